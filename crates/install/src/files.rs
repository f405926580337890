//! Small steps on the file system. Every path here is resolved already.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use oxisol_os::Access;
use oxisol_syntax::Diagnostic;
use tempfile::TempDir;
use walkdir::WalkDir;

/// For `map_err`: `summary`, with the path and the system's reason.
pub(crate) fn failure(summary: &str, path: impl Display) -> impl Fn(io::Error) -> Diagnostic {
    move |error| Diagnostic::error(summary, format!("{path}: {error}."))
}

/// `None` where the path leads nowhere.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// The sorted names in a folder, which need not exist.
pub(crate) fn names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = optional(fs::read_dir(folder))?.into_iter().flatten();
    let mut names =
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Everything but folders under `root`, relative to it. Links are listed, not followed.
pub(crate) fn walk(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    // The closing slash makes it an error if the root is a file.
    for entry in WalkDir::new(root.join("")).min_depth(1) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            found.push(entry.path().strip_prefix(root).map_err(io::Error::other)?.to_owned());
        }
    }
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(found)
}

pub(crate) fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map(|()| parent)
}

/// Writes a file in one step. A link to the file stays a link.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = &optional(path.canonicalize())?.unwrap_or_else(|| path.into());
    let permissions = optional(fs::metadata(path))?.map_or(Access::PublicFile.permissions(), |old| old.permissions());
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(create_parent(path)?)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// A place to prepare something, which then takes the place of `target` by a rename.
pub(crate) struct Staging {
    /// Reserves a name, and has room for files that are needed on the way.
    pub(crate) scratch: TempDir,
    /// Does not exist at first. It lies in the target's own folder, because the sandbox of a remote run on Linux before
    /// 5.19 refuses a rename into another.
    pub(crate) path: PathBuf,
}

impl Staging {
    pub(crate) fn beside(target: &Path) -> io::Result<Self> {
        let scratch = tempfile::tempdir_in(create_parent(target)?)?;
        Ok(Self { path: scratch.path().with_added_extension("new"), scratch })
    }

    pub(crate) fn publish(self, target: &Path) -> io::Result<()> {
        // A link replaces a link in one step. Anything else must first be moved away.
        if fs::rename(&self.path, target).is_err() {
            optional(fs::rename(target, self.replaced()))?;
            fs::rename(&self.path, target)?;
        }
        Ok(())
    }

    fn replaced(&self) -> PathBuf {
        self.path.with_extension("old")
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        for path in [&self.path, &self.replaced()] {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
    }
}

/// Makes `target` a symbolic link to `original`.
pub(crate) fn link(original: &Path, target: &Path) -> io::Result<()> {
    // With `-plugin-dir=.terraform/providers`, the two are one.
    if optional(target.canonicalize())? == Some(original.canonicalize()?) {
        return Ok(());
    }
    let staging = Staging::beside(target)?;
    // Going through the components drops each `.` from the link.
    oxisol_os::symlink(original.components().collect::<PathBuf>(), &staging.path)?;
    staging.publish(target)
}

/// Gives `target` the files of `original` that are wanted, each by `duplicate`. Links stay links.
pub(crate) fn copy_tree(
    original: &Path,
    target: &Path,
    is_wanted: impl Fn(&Path) -> bool,
    duplicate: impl Fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let names = walk(original)?;
    fs::create_dir_all(target)?;
    for name in names.iter().filter(|name| is_wanted(name)) {
        let from = original.join(name);
        let to = target.join(name);
        create_parent(&to)?;
        if from.is_symlink() {
            oxisol_os::symlink(fs::read_link(from)?, to)?;
        } else {
            duplicate(&from, &to)?;
        }
    }
    Ok(())
}

pub(crate) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to).map(drop)
}

/// Waits for other processes that hold the lock on `subject`. Dropping the file releases it.
pub(crate) fn lock(subject: &Path) -> io::Result<File> {
    create_parent(subject)?;
    let file = File::options().create(true).append(true).open(subject.with_added_extension("lock"))?;
    file.lock().map(|()| file)
}
