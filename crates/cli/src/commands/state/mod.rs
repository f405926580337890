pub(super) mod identities;
pub(super) mod list;
pub(super) mod mv;
pub(super) mod pull;
pub(super) mod push;
pub(super) mod replace_provider;
pub(super) mod rm;
pub(super) mod show;

use std::path::PathBuf;

use oxisol_backend::{DEFAULT_WORKSPACE, StateFlags};
use oxisol_project::{LockRequest, OpenState, Project};

use crate::Result;

/// Opens a state to edit it: the workspace's, or the file `path` whatever the backend. Each edit keeps its own backup.
fn open_for_edit(
    project: &Project,
    path: Option<PathBuf>,
    backup: Option<PathBuf>,
    lock: Option<LockRequest<'_>>,
) -> Result<OpenState> {
    // To these commands `-` is the default backup: an edit by hand always has one.
    let backup = backup.filter(|path| path.as_os_str() != "-");
    let flags = StateFlags { state: path, backup, timestamped_backup: true, ..StateFlags::default() };
    if flags.state.is_none() {
        return project.open_state(flags, lock);
    }
    OpenState::open(&project.context, &project.local_backend(flags)?, DEFAULT_WORKSPACE, lock)
}
