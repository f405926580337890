//! Paths on this machine.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use oxisol_context::Context;

use crate::Error;

/// A path from the configuration. The file system is given the absolute path, and messages show the written one.
pub struct LocalPath {
    pub(crate) written: PathBuf,
    pub(crate) absolute: PathBuf,
}

impl LocalPath {
    pub fn new(context: &Context, written: impl Into<PathBuf>) -> Self {
        let written = written.into();
        Self { absolute: context.resolve(&written), written }
    }

    /// Something inside this folder, from its absolute path.
    pub(crate) fn descendant(&self, absolute: &Path) -> Self {
        let written = match absolute.strip_prefix(&self.absolute) {
            Ok(inside) => self.written.join(inside),
            Err(_) => absolute.to_owned(),
        };
        Self { written, absolute: absolute.to_owned() }
    }

    pub(crate) fn metadata(&self) -> Result<std::fs::Metadata, Error> {
        std::fs::metadata(&self.absolute).map_err(|error| self.unreadable(error))
    }

    pub(crate) fn unreadable(&self, reason: impl Display) -> Error {
        Error::new("The source cannot be read.", format!("{}: {reason}.", self.written.display()))
    }
}
