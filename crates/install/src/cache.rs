//! The user's cache folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use oxisol_context::Context;

/// The folder of remembered checksums.
pub(crate) const CHECKSUMS: &str = "checksums";

/// A file's time of modification tells when it was last used, to within this much.
const USE_PRECISION: Duration = Duration::from_secs(3600);

/// What is in it is trusted, so it is used only if no one else can write there. Everything works without it.
#[derive(Clone, Debug, Default)]
pub struct Cache(Option<PathBuf>);

impl Cache {
    /// The name of the folder for providers' schemas.
    pub const SCHEMAS: &str = "schemas";

    /// `OXISOL_CACHE_DIR`, or `oxisol` in `XDG_CACHE_HOME` or `~/.cache`.
    pub fn of(context: &Context) -> Self {
        let folder = |name| context.variable_os(name).filter(|path| !path.is_empty()).map(|path| context.resolve(path));
        if let Some(own) = folder("OXISOL_CACHE_DIR") {
            return Self::new(own);
        }
        match folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache"))) {
            Some(shared) => Self::new(shared.join("oxisol")),
            None => Self::default(),
        }
    }

    /// `folder` is absolute, and is created if it is missing.
    pub(crate) fn new(folder: PathBuf) -> Self {
        let metadata = fs::metadata(&folder).or_else(|_| {
            oxisol_os::create_private_folder(&folder)?;
            fs::metadata(&folder)
        });
        let Ok(metadata) = metadata else { return Self(None) };
        if oxisol_os::is_ours_alone(&metadata) { Self(Some(folder)) } else { Self(None) }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.0.as_deref()
    }
}

/// Keeps a file from being pruned. A cache that is read-only still serves, so a failure is no error.
pub(crate) fn note_use(file: &File) {
    let modified = file.metadata().and_then(|metadata| metadata.modified());
    if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > USE_PRECISION)) {
        let _ = file.set_modified(SystemTime::now());
    }
}
