//! A job's place on the disk: its folder, and beside it a record that the run cannot read. A worker keeps the record
//! locked, so one that is not locked was left by a worker that died.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use oxisol_os::Access;
use serde::{Deserialize, Serialize};

use super::files;
use crate::protocol::{Assignment, Job, RunPhase};
use crate::task::Folder;
use crate::{Result, failure};

const EXTENSION: &str = "job";
const UNSENT_FOLDER: &str = "unsent";
const LOCK_INTERVAL: Duration = Duration::from_millis(5);
/// Providers listen on sockets in the temporary folder, and a socket's path may have about 100 bytes.
const LONGEST_TEMPORARY_PATH: usize = 80;

pub(crate) struct Record {
    stored: Stored,
    pub(super) folder: Folder,
    lock: File,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    pub(super) job: Job,
    pub(super) run_id: String,
    pub(super) phase: RunPhase,
    pub(super) temporary: PathBuf,
}

impl Deref for Record {
    type Target = Stored;

    fn deref(&self) -> &Stored {
        &self.stored
    }
}

pub(crate) fn abandoned(work_folder: &Path) -> Vec<Record> {
    let paths = fs::read_dir(work_folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let open = |path: PathBuf| {
        let lock = try_lock(&path).ok()??;
        let stored = serde_json::from_reader(io::BufReader::new(&lock)).ok()?;
        Some(Record { stored, folder: Folder(path.with_extension("")), lock })
    };
    paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)).filter_map(open).collect()
}

/// Whether the folder holds a state that the server lacks.
pub(crate) fn has_unsent_state(work_folder: &Path) -> bool {
    work_folder.join(UNSENT_FOLDER).exists() || !abandoned(work_folder).is_empty()
}

fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let file = Access::PrivateFile.options().read(true).append(true).create(true).open(path)?;
    match file.try_lock() {
        Ok(()) if files::is_at(&file, path) => Ok(Some(file)),
        // Its last holder removed it between the opening and the locking.
        Ok(()) => Ok(None),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

impl Record {
    /// Waits for an earlier job of the same run to clear its folder away.
    pub(super) async fn create(work_folder: &Path, job: Job, assignment: &Assignment) -> Result<Self> {
        let run_id = assignment.run_id.clone();
        let phase = assignment.phase;
        if !run_id.starts_with("run-") || !run_id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(format!("{run_id:?} is not a run's id."));
        }
        let folder = Folder(work_folder.join(&run_id));
        let path = folder.0.with_extension(EXTENSION);
        let lock = loop {
            match try_lock(&path).map_err(failure(&path))? {
                Some(lock) => break lock,
                None => tokio::time::sleep(LOCK_INTERVAL).await,
            }
        };
        if folder.0.exists() {
            files::remove_tree(folder.0.clone()).await?;
        }
        let work_folder = work_folder.to_owned();
        let create = move || Self::lay_out(&work_folder, folder, lock, job, run_id, phase).map_err(failure(&path));
        files::blocking(create).await
    }

    /// Writes the record into its locked file, and then makes the job's folders.
    fn lay_out(
        work_folder: &Path,
        folder: Folder,
        mut lock: File,
        job: Job,
        run_id: String,
        phase: RunPhase,
    ) -> io::Result<Self> {
        let mut temporary = folder.0.join("tmp");
        if temporary.as_os_str().len() > LONGEST_TEMPORARY_PATH {
            let mut builder = tempfile::Builder::new();
            builder.prefix("oxisol-run-").permissions(Access::PrivateFolder.permissions());
            temporary = builder.tempdir_in("/tmp")?.keep();
        }
        let stored = Stored { job, run_id, phase, temporary };
        lock.set_len(0)?;
        lock.write_all(&serde_json::to_vec(&stored)?)?;
        let record = Self { stored, folder, lock };
        for path in record.writable().into_iter().chain([record.folder.input(), record.folder.shared()]) {
            oxisol_os::create_private_folder(path)?;
        }
        // The journal survives a power cut, so the way to it must too.
        if phase == RunPhase::Apply {
            oxisol_os::sync(&record.lock)?;
            oxisol_os::sync(&File::open(&record.folder.0)?)?;
            oxisol_os::sync(&File::open(work_folder)?)?;
        }
        Ok(record)
    }

    /// The folders that are the run's own.
    pub(super) fn writable(&self) -> Vec<PathBuf> {
        let folder = &self.folder;
        vec![folder.configuration(), folder.home(), folder.state_folder(), folder.results(), self.temporary.clone()]
    }

    /// Moves the state and its journal to where no worker deletes them.
    pub(super) fn keep_state(&self) -> io::Result<PathBuf> {
        let unsent = self.folder.0.with_file_name(UNSENT_FOLDER);
        let target = unsent.join(&self.run_id);
        fs::create_dir_all(unsent)?;
        fs::rename(self.folder.state_folder(), &target)?;
        Ok(target)
    }

    pub(super) async fn remove(self) {
        let removed = async {
            if !self.temporary.starts_with(&self.folder.0) {
                files::remove_tree(self.temporary.clone()).await?;
            }
            files::remove_tree(self.folder.0.clone()).await
        };
        let path = self.folder.0.with_extension(EXTENSION);

        let folders_removed = removed.await;
        let record_removed = fs::remove_file(&path).map_err(failure(&path));
        if let Err(why) = folders_removed.and(record_removed) {
            tracing::warn!(run = self.run_id, why, "a job's folder cannot be removed");
        }
    }
}
