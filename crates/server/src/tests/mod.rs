//! The server through HTTP, with the tests in the workers' place. They run on SQLite, or on the PostgreSQL server that
//! `OXISOL_TEST_DATABASE` names.

mod access;
pub(crate) mod harness;
mod retention;
mod runs;
mod secrets;
mod states;
mod variables;
mod workspaces;
