//! Runs the `oxisol` binary as a user would. To add tests, add a module here and use [`harness::Project`].

mod apply;
mod big_plans;
mod console;
mod errors;
mod explain;
mod flags;
mod fmt;
mod generate;
mod harness;
mod inspect;
mod install;
mod interrupt;
mod lifecycle;
mod loops_page;
mod mocks;
mod opentofu;
mod plan;
mod preview;
mod providers;
mod refactoring;
mod saved_plan;
mod secrets;
mod state;
mod story;
mod test;
mod workspace;
