//! Runs the `oxisol` binary as a user would. To add tests, add a module here and use [`harness::Project`].

mod apply;
mod console;
mod flags;
mod fmt;
mod generate;
mod harness;
mod inspect;
mod install;
mod interrupt;
mod mocks;
mod plan;
mod saved_plan;
mod state;
mod test;
mod workspace;
