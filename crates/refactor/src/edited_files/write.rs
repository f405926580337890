//! Writes the edited files: all, or none.
//!
//! Half of a refactoring may be a configuration that destroys objects. So each text first goes to a temporary file
//! beside its own, where a full disk or a missing permission shows, and only then do they all take their places.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use oxisol_os::{Access, copy_owner, name_count, sync};
use oxisol_syntax::Diagnostic;
use tempfile::NamedTempFile;

use super::{Change, EditedFiles};

pub(super) fn changed_meanwhile(path: &str) -> Diagnostic {
    unwritable(path, "it has changed since it was read").hint("run the command again")
}

fn unwritable(path: &str, reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Cannot write the edit", format!("{path} cannot be written: {reason}. No file was changed."))
}

impl EditedFiles {
    pub fn write(&self) -> Result<(), Diagnostic> {
        let mut staged = Vec::new();
        for (path, change) in &self.changes {
            let target = self.original.resolve(path.as_str());
            check_replaceable(path, &target, change)?;
            let temporary = stage(&target, &change.after).map_err(|error| unwritable(path, error))?;
            staged.push((path, change, target, temporary.into_temp_path()));
        }
        // Until the other files name them, new files change nothing.
        staged.sort_by_key(|(_, change, ..)| !change.is_new());
        self.original.check_interrupt()?;

        let mut written = Vec::new();
        for (path, change, target, temporary) in staged {
            if let Err(error) = create_folder_of(&target).and_then(|()| Ok(temporary.persist(&target)?)) {
                return Err(undo(&written, unwritable(path, error)));
            }
            written.push((target, change));
        }
        Ok(())
    }
}

fn check_replaceable(path: &str, target: &Path, change: &Change) -> Result<(), Diagnostic> {
    if fs::read(target).ok().as_deref() != change.before.as_deref().map(str::as_bytes) {
        return Err(changed_meanwhile(path));
    }
    let Ok(metadata) = fs::symlink_metadata(target) else { return Ok(()) };
    if metadata.is_symlink() || name_count(&metadata) > 1 {
        return Err(unwritable(path, "it is a link, so configurations that were not checked may share it")
            .hint("see the edit with -diff, and make it by hand"));
    }
    if metadata.permissions().readonly() {
        return Err(unwritable(path, "it is read-only"));
    }
    Ok(())
}

/// Writes `text` to a hidden file with the owner and the permissions of `target`, in the nearest folder that exists.
fn stage(target: &Path, text: &str) -> io::Result<NamedTempFile> {
    let folder = target.ancestors().skip(1).find(|folder| folder.exists()).ok_or(io::ErrorKind::NotFound)?;
    let existing = fs::metadata(target).ok();
    let access = if existing.is_some() { Access::PrivateFile } else { Access::PublicFile };
    let mut temporary = tempfile::Builder::new().permissions(access.permissions()).tempfile_in(folder)?;
    if let Some(existing) = existing {
        copy_owner(&existing, temporary.as_file());
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    temporary.as_file_mut().write_all(text.as_bytes())?;
    sync(temporary.as_file())?;
    Ok(temporary)
}

fn create_folder_of(target: &Path) -> io::Result<()> {
    target.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Puts back the files that were written before `failure`.
fn undo(written: &[(PathBuf, &Change)], mut failure: Diagnostic) -> Diagnostic {
    for (target, change) in written {
        let restored = match &change.before {
            Some(text) => fs::write(target, text.as_bytes()),
            None => fs::remove_file(target),
        };
        if let Err(error) = restored {
            failure.detail += &format!(" The exception is {}, which cannot be restored: {error}.", target.display());
        }
    }
    failure
}
