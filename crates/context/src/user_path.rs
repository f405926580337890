use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Context;

/// A path that may be relative to a [`Context`]'s folder, and that both the system and people will see.
///
/// It dereferences to the resolved path, so it can be given to `std::fs`, and it is displayed as it was written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UserPath {
    written: PathBuf,
    resolved: PathBuf,
    folder: Arc<Path>,
}

impl Context {
    pub fn path(&self, written: impl Into<PathBuf>) -> UserPath {
        UserPath::new(self.folder.clone(), written.into())
    }
}

impl UserPath {
    fn new(folder: Arc<Path>, written: PathBuf) -> Self {
        Self { resolved: folder.join(&written), written, folder }
    }

    /// The path for messages, plans and states.
    pub fn written(&self) -> &Path {
        &self.written
    }

    /// Another path, relative to the same context's folder.
    #[must_use]
    pub fn with_written(&self, written: impl Into<PathBuf>) -> Self {
        Self::new(self.folder.clone(), written.into())
    }

    #[must_use]
    pub fn join(&self, rest: impl AsRef<Path>) -> Self {
        self.with_written(self.written.join(rest))
    }

    /// Takes the place of [`Path::display`], which would show the resolved path.
    pub fn display(&self) -> std::path::Display<'_> {
        self.written.display()
    }
}

impl Deref for UserPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.resolved
    }
}

impl AsRef<Path> for UserPath {
    fn as_ref(&self) -> &Path {
        &self.resolved
    }
}

impl fmt::Display for UserPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.display().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_system_sees_the_resolved_path_and_people_the_written_one() {
        let path = Context::new("/project").path("../states").join("main");
        assert_eq!(&*path, Path::new("/project/../states/main"));
        assert_eq!(path.to_string(), "../states/main");
        assert_eq!(&*path.with_written("/other"), Path::new("/other"));
    }
}
