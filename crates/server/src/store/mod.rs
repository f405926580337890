//! All that the server keeps: records in SQLite or PostgreSQL, sealed blobs, and the keys that seal them.

mod automation;
mod blobs;
mod bucket;
mod column;
mod connect;
mod copy;
mod database;
mod driver;
mod facts;
mod keys;
mod migrations;
mod policies;
mod postgres;
mod records;
mod registry;
mod replicas;
mod run_events;
mod sql;
mod sqlite;
#[cfg(test)]
mod tests;
mod vcs;
mod wakeups;

pub(crate) use self::automation::*;
pub(crate) use self::blobs::{Blob, Blobs};
#[cfg(test)]
pub(crate) use self::column::Cell;
pub(crate) use self::column::Json;
pub(crate) use self::connect::Use;
pub(crate) use self::copy::copy;
pub(crate) use self::database::{Db, Page, Paged};
pub(crate) use self::facts::Fact;
pub use self::keys::MasterKey;
pub(crate) use self::keys::{Keys, PassingKey, random_text};
pub(crate) use self::policies::*;
pub(crate) use self::records::*;
pub(crate) use self::registry::*;
pub(crate) use self::run_events::{Discard, Failure, RecordedEvent, RunEvent};
pub(crate) use self::sql::{Record, Sql, sql};
pub(crate) use self::vcs::*;

/// An id such as `ws-8kq3...`, in the form that HCP Terraform's clients expect.
pub(crate) fn new_id(prefix: &str) -> String {
    format!("{prefix}-{}", random_text(16))
}
