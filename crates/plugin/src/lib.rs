//! Runs provider binaries, and folds plugin protocols 5 and 6 into the traits of `oxisol-model`.
//!
//! Invariants:
//! - All connections and processes are served by one thread, started on first use. The futures that this crate
//!   returns run on any executor, and its blocking calls may be made from within one.
//! - A process ends when its provider is dropped, and on Linux also when this program dies in any way.
//! - The schema cache changes only how long a run takes: an entry that is missing, damaged or stale is fetched again.

mod catalog;
mod codec;
mod connection;
mod handshake;
mod output;
mod platform;
mod process;
mod provider;
mod reattach;
mod runtime;
mod schema;
mod tls;
pub mod wire;

pub use catalog::{Catalog, Package};
pub use handshake::MAGIC_COOKIE;
pub use schema::schema_path;
