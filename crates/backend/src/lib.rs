//! Keeps states and saved plans. A [`Backend`] holds one state for each workspace, and a command works on one of them
//! through a [`Session`].
//!
//! Invariants:
//! - A state that cannot be read, or a store that cannot be reached, is an error and never an empty state.
//! - A stored state is always whole: it is replaced in one step, and its serial rises only with its content.
//! - An operation is in the journal before it is reported complete, and the journal goes only once a stored state
//!   holds it. A journal is replayed only over a state that its own apply read or wrote.
//! - A `StateStore` sees only bytes. The format, encryption and the journal all lie above it.
//! - Paths are resolved against the `Context` that the [`DataFolder`] was made with, and shown as they were written.
//! - Every call may block.

mod backend;
mod backend_type;
mod data_folder;
mod encryption;
mod files;
mod force_unlock;
mod host;
mod journal;
mod local;
mod lock;
mod migrate;
mod plan_file;
#[cfg(feature = "remote")]
mod remote;
mod remote_states;
mod session;
mod settings;
mod store;
#[cfg(test)]
mod testing;
mod tracked_store;

use backend::check_workspace_name;
pub use backend::{Backend, DEFAULT_WORKSPACE};
pub use data_folder::{BackendRecord, DataFolder, workspace_override};
pub use encryption::Encryption;
pub use host::{FindHost, Host};
pub use local::StateFlags;
use lock::LockInfo;
pub use lock::Locking;
pub use migrate::{Migration, MigrationQuestion};
pub use plan_file::PlanFile;
#[cfg(feature = "remote")]
pub use remote::cloud;
pub use remote_states::RemoteStateReader;
pub use session::Session;
pub use settings::BackendSettings;
use store::{LockError, StateStore};

type Result<T, E = oxisol_syntax::Diagnostic> = std::result::Result<T, E>;
