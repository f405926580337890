//! The server through HTTP, with the tests in the workers' place. They run on SQLite, or on the PostgreSQL server that
//! `OXISOL_TEST_DATABASE` names.

mod access;
mod audit;
mod awaited_states;
mod browser;
mod configurations;
mod drift;
mod former_secrets;
mod forms;
pub(crate) mod harness;
mod notifications;
mod pages;
mod panics;
mod people;
mod policies;
mod registry;
mod retention;
mod run_events;
mod run_lists;
mod run_page;
mod runs;
mod scenes;
mod search;
mod second_person;
mod secrets;
mod sign_in;
mod states;
mod tfe_provider;
mod triggers;
mod variable_pages;
mod variables;
mod version_control;
mod workspaces;
mod world;
