//! The workspace server: HCP Terraform's API, web pages and a run queue, on SQLite or PostgreSQL.
//!
//! `api`, `web` and `jobs` translate requests; `service` decides and acts; `access` says who may; `store` keeps.
//!
//! Invariants:
//! - The process holds nothing that matters: all of it is in the database, so any number of replicas can serve it.
//! - A record is reached only through a `Call`, which checks the caller's role. What a caller may not see is not found.
//! - Values of variables, states, plans, uploads and logs are stored only sealed, and tokens only as hashes.
//! - A state is written only by the holder of its workspace's lock, and is acknowledged only once it is committed.
//! - An apply is started at most once.
//! - What must follow a change, such as a notification, is stored with it in the `outbox`.
//! - No call to SQLite runs on a thread that serves requests, and a panic ends only the request in which it happens.
//! - The server never evaluates a configuration. Workers do, in a sandbox.

mod access;
mod api;
mod app;
mod error;
mod executor;
mod http;
mod issuer;
mod jobs;
mod maintenance;
mod monitor;
mod outbox;
mod panics;
mod recent;
mod serve;
mod service;
mod settings;
mod storage;
mod store;
#[cfg(test)]
mod tests;
mod web;

pub use ipnet::IpNet;

use self::app::App;
pub use self::error::Error;
pub use self::maintenance::{back_up, move_to_postgres, restore, rotate_key};
pub use self::serve::serve;
pub use self::settings::{IdentityProvider, Settings, SignIn, Tls};
pub use self::storage::{KeySource, Storage};
pub use self::store::MasterKey;
