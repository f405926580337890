//! The journal of an apply: each operation's intent and result, appended to a file until a stored state holds them.
//!
//! Each apply has its own file, which it keeps locked. A file that is not locked was left by an apply that died.

mod entry;
mod log;
mod recorder;
mod recovery;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub(crate) use self::recorder::Recorder;
pub(crate) use self::recovery::{Leftover, recover};
use crate::{DataFolder, StateStore, files};

pub(crate) const SUFFIX: &str = ".journal";

/// The path that a state's journals are named after, and lie beside.
pub(crate) fn anchor(store: &dyn StateStore, data_folder: &DataFolder) -> PathBuf {
    store.local_path().map_or_else(
        || {
            let name = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, store.location().as_bytes());
            data_folder.path().join("journals").join(name.simple().to_string())
        },
        files::follow_links,
    )
}
