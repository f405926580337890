//! The user's cache folder.

use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// What is in it is trusted, so it is used only if no one else can write there. Everything works without it.
#[derive(Clone, Debug, Default)]
pub struct Cache(Option<PathBuf>);

impl Cache {
    /// `OXISOL_CACHE_DIR`, or `oxisol` in `XDG_CACHE_HOME` or `~/.cache`.
    pub fn from_environment() -> Self {
        let variable = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let shared = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        variable("OXISOL_CACHE_DIR").or_else(|| Some(shared()?.join("oxisol"))).map_or_else(Self::default, Self::new)
    }

    pub fn new(folder: PathBuf) -> Self {
        let metadata = fs::metadata(&folder).or_else(|_| {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| fs::metadata(&folder))
        });
        let is_ours = metadata.is_ok_and(|it| it.uid() == nix::unistd::geteuid().as_raw() && it.mode() & 0o022 == 0);
        Self(is_ours.then_some(folder))
    }

    pub fn folder(&self) -> Option<&Path> {
        self.0.as_deref()
    }
}
