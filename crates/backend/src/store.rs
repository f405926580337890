//! What each type of backend provides.

use std::time::Duration;

use bytes::Bytes;
use oxisol_context::UserPath;
use oxisol_syntax::Diagnostic;

use crate::{FindHost, LockInfo, Result};

/// The place where one state is kept.
pub(crate) trait StateStore: Send {
    /// Names the place for people, and tells it from every other. Holds no secret.
    fn location(&self) -> String;

    /// `None` only where the store was reached and holds no state.
    fn read(&mut self) -> Result<Option<Bytes>>;

    /// Replaces the state in one durable step.
    fn write(&mut self, bytes: Bytes) -> Result<()>;

    /// Tries once.
    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError>;

    /// Whether the lock just taken also shuts out other states, until this one has been written for the first time.
    fn needs_state_to_lock(&self) -> bool {
        false
    }

    /// Keeps `bytes` as the backup in place of what the next write replaces, where this store keeps backups.
    fn back_up_as(&mut self, _bytes: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Releases the lock that [`Self::lock`] took.
    fn unlock(&mut self) -> Result<()>;

    /// Lets this store write under someone else's lock, which stays as it is. Fails unless the lock has this id.
    /// `holder` is what [`Self::lock`] has just said of it.
    fn adopt_lock(&mut self, id: &str, holder: Option<&LockInfo>) -> Result<()>;

    /// Releases someone else's lock, if it has this id.
    fn force_unlock(&mut self, id: &str) -> Result<()>;

    /// The least time between the snapshots of an apply.
    fn snapshot_pause(&self) -> Duration {
        Duration::ZERO
    }

    /// The file that is written, for a state on this machine. Its journal lies beside it.
    fn local_path(&self) -> Option<&UserPath> {
        None
    }
}

#[derive(Debug)]
pub(crate) enum LockError {
    /// By this holder, where the store tells.
    Held(Option<Box<LockInfo>>),
    Failed(Diagnostic),
}

impl From<Diagnostic> for LockError {
    fn from(error: Diagnostic) -> Self {
        Self::Failed(error)
    }
}

/// The states of one configured backend.
pub(crate) trait Workspaces: Send + Sync {
    /// The workspaces beside the default one, in any order.
    fn list(&self) -> Result<Vec<String>>;

    /// Touches nothing until the store is used.
    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>>;

    fn delete(&self, workspace: &str) -> Result<()>;

    /// Makes a workspace exist with no state, if this backend can. Otherwise it is given an empty state.
    fn create_without_state(&self, _workspace: &str) -> Result<bool> {
        Ok(false)
    }

    /// Whether the default workspace exists without being listed.
    fn has_default(&self) -> bool {
        true
    }

    /// Its name, where there can be no other.
    fn only_workspace(&self) -> Option<&str> {
        None
    }

    /// What a workspace server calls the workspace.
    fn name_on_server(&self, _workspace: &str) -> Option<String> {
        None
    }

    fn use_hosts(&mut self, _find_host: FindHost) {}

    /// A state with only the outputs, where they are all that the user may read.
    fn outputs_alone(&self, _workspace: &str) -> Result<Option<Bytes>> {
        Ok(None)
    }

    #[cfg(feature = "remote")]
    fn cloud(&self) -> Option<&crate::cloud::Cloud> {
        None
    }
}
