//! The server through HTTP, with the tests in the workers' place. They run on SQLite, or on the PostgreSQL server that
//! `OXISOL_TEST_DATABASE` names.

mod access;
mod audit;
mod browser;
mod forms;
pub(crate) mod harness;
mod pages;
mod panics;
mod people;
mod retention;
mod runs;
mod search;
mod secrets;
mod sign_in;
mod states;
mod variables;
mod workspaces;
mod world;
