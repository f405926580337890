//! Runs the `oxisol` binary as a user would. To add tests, add a module here and use [`harness::Project`].

mod apply;
mod console;
mod errors;
mod flags;
mod fmt;
mod generate;
mod harness;
mod inspect;
mod install;
mod interrupt;
mod lifecycle;
mod mocks;
mod opentofu;
mod plan;
mod providers;
mod refactoring;
mod saved_plan;
mod secrets;
mod state;
mod story;
mod test;
mod workspace;
