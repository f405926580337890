//! The server through HTTP, with the tests in the workers' place. They run on SQLite, or on the PostgreSQL server that
//! `OXISOL_TEST_DATABASE` names.

mod access;
mod browser;
mod forms;
pub(crate) mod harness;
mod pages;
mod panics;
mod retention;
mod runs;
mod secrets;
mod sign_in;
mod states;
mod variables;
mod workspaces;
mod world;
