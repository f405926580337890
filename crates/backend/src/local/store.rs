//! One state file, with its lock and its backup.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek};
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use oxisol_context::UserPath;
use oxisol_syntax::Diagnostic;

use super::file_lock;
use crate::files::{self, Durability, failure, optional};
use crate::{LockError, LockInfo, Result, StateStore};

const PAUSE_FOR_ROOM: Duration = Duration::from_millis(250);

pub(super) struct LocalStore {
    /// Read until the first write.
    input: UserPath,
    output: UserPath,
    /// Until the first write.
    backup: Option<UserPath>,
    /// What was read from the locked file, while a backup of it is due. This spares a second copy of a large state.
    to_back_up: Option<Bytes>,
    /// The output file, while it is locked.
    locked: Option<File>,
    /// The file before it. It stays locked and whole for a while, for those who opened it just before it was replaced.
    replaced: Option<File>,
    waits_for_room: bool,
}

impl LocalStore {
    pub(super) fn new(input: UserPath, output: UserPath, backup: Option<UserPath>, waits_for_room: bool) -> Self {
        Self { input, output, backup, to_back_up: None, locked: None, replaced: None, waits_for_room }
    }

    /// Gives the new file, unless the old one was written in place.
    fn replace_output(&self, bytes: &[u8]) -> io::Result<Option<File>> {
        let keep_lock = |new: &File| if self.locked.is_some() { file_lock::lock(new) } else { Ok(()) };
        fs::create_dir_all(files::folder_of(&self.output))?;
        loop {
            match files::replace_with(&self.output, bytes, Durability::Synced, keep_lock) {
                Err(error) if self.waits_for_room && is_out_of_room(&error) => std::thread::sleep(PAUSE_FOR_ROOM),
                result => return result,
            }
        }
    }

    fn info_path(&self) -> UserPath {
        files::hidden_sibling(&self.output, ".lock.info")
    }

    fn contents(&self, path: &Path) -> io::Result<Bytes> {
        if let Some(mut file) = self.locked.as_ref()
            && file_lock::is_at(file, path)?
        {
            file.rewind()?;
            return files::read_whole(file);
        }
        loop {
            let Some(file) = optional(File::open(path))? else { return Ok(Bytes::new()) };
            let bytes = files::read_whole(&file);
            // A writer spoils a file some time after replacing it.
            if file_lock::is_at(&file, path)? {
                return bytes;
            }
        }
    }
}

fn is_out_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge)
}

impl StateStore for LocalStore {
    fn location(&self) -> String {
        self.input.to_string()
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let bytes = self.contents(&self.input).map_err(failure("Cannot read the state", &self.input))?;
        if self.backup.is_some() && self.locked.is_some() && self.input == self.output {
            self.to_back_up = Some(bytes.clone());
        }
        // Taking the lock makes an empty file.
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        if self.backup.is_some() {
            let old = match self.to_back_up.take() {
                Some(old) => old,
                None => self.contents(&self.output).map_err(failure("Cannot back up the state", &self.output))?,
            };
            self.back_up_as(&old)?;
        }
        let new = self.replace_output(&bytes).map_err(failure("Cannot write the state", &self.output))?;
        if self.locked.is_some() && new.is_some() {
            let old = std::mem::replace(&mut self.locked, new);
            if let Some(older) = std::mem::replace(&mut self.replaced, old) {
                file_lock::retire(older);
            }
        }
        self.input.clone_from(&self.output);
        Ok(())
    }

    fn back_up_as(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(backup) = &self.backup
            && !bytes.is_empty()
        {
            files::replace(backup, bytes, Durability::Cached).map_err(failure("Cannot back up the state", backup))?;
        }
        self.backup = None;
        self.to_back_up = None;
        Ok(())
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        let path = &self.output;
        match fs::create_dir_all(files::folder_of(path)).and_then(|()| file_lock::open_locked(path)) {
            Ok(file) => self.locked = Some(file),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                return Err(LockError::Held(LockInfo::from_json(&fs::read(self.info_path()).unwrap_or_default())));
            }
            Err(error) => return Err(failure("Error acquiring the state lock", path)(error).into()),
        }
        // The description only helps a blocked run to name this one, so a full disk need not stop a plan.
        files::survive_size_limit();
        let _ = fs::write(self.info_path(), info.to_json());
        // Copies that a killed run had half written.
        for stale in files::hidden_siblings(&files::follow_links(path), ".tmp").unwrap_or_default() {
            let _ = fs::remove_file(stale);
        }
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        let Some(file) = self.locked.take() else { return Ok(()) };
        let _ = fs::remove_file(self.info_path());
        let is_empty = file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0);
        if is_empty && file_lock::is_at(&file, &self.output).unwrap_or(false) {
            let _ = fs::remove_file(files::follow_links(&self.output));
        }
        if let Some(replaced) = self.replaced.take() {
            file_lock::retire(replaced);
        }
        file_lock::retire(file);
        Ok(())
    }

    fn adopt_lock(&mut self, id: &str, _: Option<&LockInfo>) -> Result<()> {
        // This only gives the reason why the lock cannot be taken from its holder.
        self.force_unlock(id)
    }

    fn force_unlock(&mut self, _: &str) -> Result<()> {
        let detail = "The lock on a local state belongs to a running process, and ends with it.";
        Err(Diagnostic::error("Failed to unlock state", detail).hint("wait for that process, or stop it"))
    }

    fn local_path(&self) -> Option<&UserPath> {
        Some(&self.output)
    }
}
