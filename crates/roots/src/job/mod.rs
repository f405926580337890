//! What a workspace server's jobs need to know about many root modules. There, a root is a workspace.

mod upstream;

use oxisol_project::ProjectContext;
use oxisol_worker::survey::FoundRoot;

pub use self::upstream::attach_upstream;
pub use crate::discovery::workspaces::impact;
use crate::{Result, discover};

/// The roots of the repository in the context's folder.
pub fn find_roots(context: &ProjectContext, (): ()) -> Result<Vec<FoundRoot>> {
    let mut found = Vec::new();
    for root in discover(context, &[], None)?.set.roots() {
        let state = root.state.as_ref();
        found.push(FoundRoot {
            name: root.name.clone(),
            folder: root.folder.clone(),
            workspace: state.and_then(|state| state.workspace()).map(Into::into),
            other_backend: state.and_then(|state| state.other_backend()).map(Into::into),
            variable_files: root.variable_files.clone(),
        });
    }
    Ok(found)
}
