//! The files of a run, which are only those that were uploaded.

use std::io;
use std::path::{Component, Path};

use oxisol_config::Files;
use oxisol_value::Str;

const OUTSIDE: &str = "it lies outside the uploaded folder. To upload a folder that holds it too, set the workspace's \
    working directory to the root module's path in that folder, such as `envs/prod`";

/// Says why a module's folder is missing, where its path leaves the upload.
pub(super) struct Uploaded<'a> {
    pub(super) files: &'a dyn Files,
    pub(super) working_directory: &'a Path,
}

impl Uploaded<'_> {
    fn is_outside(&self, directory: &str) -> bool {
        let mut depth = 0;
        for step in self.working_directory.join(directory).components() {
            match step {
                Component::ParentDir if depth == 0 => return true,
                Component::ParentDir => depth -= 1,
                Component::Normal(_) => depth += 1,
                Component::CurDir => {}
                Component::RootDir | Component::Prefix(_) => return false,
            }
        }
        false
    }
}

impl Files for Uploaded<'_> {
    fn list(&self, directory: &str) -> io::Result<Vec<Str>> {
        let explain = |error| if self.is_outside(directory) { io::Error::other(OUTSIDE) } else { error };
        self.files.list(directory).map_err(explain)
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        self.files.read(path)
    }

    fn follow_links(&self, directory: &str) -> Str {
        self.files.follow_links(directory)
    }
}
