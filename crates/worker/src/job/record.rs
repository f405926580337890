//! A job's place on the disk: its folder, and beside it a record that the run cannot read. A worker keeps the record
//! locked, so one that is not locked was left by a worker that died.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::ops::Deref;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::files;
use crate::protocol::{Assignment, Job, Phase};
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
    pub(super) phase: Phase,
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
    let file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(files::is_at(&file, path).then_some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => Err(error),
    }
}

impl Record {
    /// Waits for an earlier job of the same run to clear its folder away.
    pub(super) async fn create(work_folder: &Path, job: Job, assignment: &Assignment) -> Result<Self> {
        let (run_id, phase) = (assignment.run_id.clone(), assignment.phase);
        if !run_id.starts_with("run-") || !run_id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(format!("{run_id:?} is not a run's id."));
        }
        let folder = Folder(work_folder.join(&run_id));
        let path = folder.0.with_extension(EXTENSION);
        let mut lock = loop {
            match try_lock(&path).map_err(failure(&path))? {
                Some(lock) => break lock,
                None => tokio::time::sleep(LOCK_INTERVAL).await,
            }
        };
        if folder.0.exists() {
            files::remove_tree(folder.0.clone()).await?;
        }
        let work_folder = work_folder.to_owned();
        let create = move || -> io::Result<Self> {
            let mut private = DirBuilder::new();
            private.recursive(true).mode(0o700);
            let mut temporary = folder.0.join("tmp");
            if temporary.as_os_str().len() > LONGEST_TEMPORARY_PATH {
                let mut builder = tempfile::Builder::new();
                let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o700);
                temporary = builder.prefix("oxisol-run-").permissions(permissions).tempdir_in("/tmp")?.keep();
            }
            let stored = Stored { job, run_id, phase, temporary };
            lock.set_len(0)?;
            lock.write_all(&serde_json::to_vec(&stored)?)?;
            let record = Self { stored, folder, lock };
            let others = [record.folder.input(), record.folder.shared()];
            record.writable().iter().chain(&others).try_for_each(|path| private.create(path))?;
            // The journal survives a power cut, so the way to it must too.
            if phase == Phase::Apply {
                record.lock.sync_all()?;
                [&record.folder.0, &work_folder].iter().try_for_each(|path| File::open(path)?.sync_all())?;
            }
            Ok(record)
        };
        files::blocking(move || create().map_err(failure(&path))).await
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
        fs::create_dir_all(unsent).and_then(|()| fs::rename(self.folder.state_folder(), &target)).map(|()| target)
    }

    pub(super) async fn remove(self) {
        let removed = async {
            if !self.temporary.starts_with(&self.folder.0) {
                files::remove_tree(self.temporary.clone()).await?;
            }
            files::remove_tree(self.folder.0.clone()).await
        };
        let path = self.folder.0.with_extension(EXTENSION);

        if let Err(why) = removed.await.and(fs::remove_file(&path).map_err(failure(&path))) {
            tracing::warn!(run = self.run_id, why, "a job's folder cannot be removed");
        }
    }
}
