//! The journal of an apply: each operation's intent and result, appended to a file until a stored state holds them.
//!
//! Each apply has its own file, which it keeps locked. A file that is not locked was left by an apply that died.

mod entry;
mod log;
mod recorder;
mod recovery;
#[cfg(test)]
mod tests;

use oxisol_context::{Context, UserPath};

pub(crate) use self::recorder::Recorder;
pub(crate) use self::recovery::{Journals, Leftover, forbidden, not_stored, recover};
use crate::{DataFolder, StateStore, files};

pub(crate) const SUFFIX: &str = ".journal";

/// Where the journals of one state are.
#[derive(Clone)]
pub(crate) struct Anchor {
    /// They are named after this path, and lie beside it.
    pub(crate) path: UserPath,
    pub(crate) context: Context,
}

/// A local state's journals lie beside it, and a remote state's in `.terraform`, under a name made from its location.
pub(crate) fn anchor(store: &dyn StateStore, data_folder: &DataFolder) -> Anchor {
    let path = match store.local_path() {
        Some(path) => files::follow_links(path),
        None => {
            let name = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, store.location().as_bytes());
            data_folder.join("journals").join(name.simple().to_string())
        }
    };
    Anchor { path, context: data_folder.context().clone() }
}
