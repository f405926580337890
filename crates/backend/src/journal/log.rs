//! The open journal file, shared by the engine, the thread that syncs it and the thread that stores snapshots.

use std::fs::{self, File};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::BoxFuture;
use oxisol_context::UserPath;
use oxisol_model::{InstanceAddress, InstanceUpdate, Journal, JournalError, Operation};
use oxisol_os::Access;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::SUFFIX;
use super::entry::{self, Entry, HEADER};
use crate::Result;
use crate::encryption::Cipher;
use crate::files::{self, failure};
use crate::tracked_store::{Fingerprint, Snapshot};

/// A sync waits for the rest of a burst of records: until none has come for `QUIET`, but not past `LONGEST_DELAY`.
const QUIET: Duration = Duration::from_micros(100);
const LONGEST_DELAY: Duration = Duration::from_millis(10);

pub(crate) struct Log {
    path: UserPath,
    file: File,
    cipher: Cipher,
    pending: Mutex<Pending>,
    has_waiters: Condvar,
    has_updates: Condvar,
}

#[derive(Default)]
struct Pending {
    /// Frames that the system does not have yet.
    frames: Vec<u8>,
    waiters: Vec<oneshot::Sender<Result<(), JournalError>>>,
    /// Those that no snapshot has taken yet, and how many there have been in all.
    updates: Vec<InstanceUpdate>,
    update_count: usize,
    /// The file failed. It may end in a torn frame, so nothing more is appended.
    broken: Option<JournalError>,
    /// Why no operation may start.
    halted: Option<JournalError>,
    is_stopping: bool,
}

impl Log {
    pub(super) fn create(anchor: &UserPath, cipher: Cipher, start: &Entry<'_>) -> Result<Self> {
        files::survive_size_limit();
        let name = format!(".{}-{}{SUFFIX}", jiff::Timestamp::now().as_microsecond(), std::process::id());
        let path = files::hidden_sibling(anchor, &name);
        let head = [HEADER, &start.to_frame(&cipher)?].concat();
        let create = || {
            fs::create_dir_all(files::folder_of(&path))?;
            let mut file = Access::PrivateFile.options().append(true).create_new(true).open(&path)?;
            // Some file systems have no locks, and are used with `-lock=false`.
            let _ = file.lock();
            if let Err(error) = file.write_all(&head) {
                let _ = fs::remove_file(&path);
                return Err(error);
            }
            Ok(file)
        };
        let file = create().map_err(failure("Cannot start the journal", &path))?;
        Ok(Self {
            path,
            file,
            cipher,
            pending: Mutex::default(),
            has_waiters: Condvar::new(),
            has_updates: Condvar::new(),
        })
    }

    pub(super) fn path(&self) -> &UserPath {
        &self.path
    }

    /// Notes that a state with every update is about to be stored. The journal need not work for that to go ahead.
    pub(crate) fn announce(&self, snapshot: &Snapshot) {
        let count = self.pending.lock().update_count;
        let _ = self.append(&Entry::Storing(snapshot.fingerprint(), count));
    }

    /// For an apply whose `result` was not stored; gives the journal's path. A broken journal could not announce that
    /// state, and would take it for someone else's once it is pushed. So its name says it, which takes no space.
    pub(crate) fn leave(&self, result: &Fingerprint) -> UserPath {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let renamed = files::sibling(&self.path, &format!("{stem}{}", result.suffix()));
        let is_renamed = self.pending.lock().broken.is_some() && fs::rename(&self.path, &renamed).is_ok();
        if is_renamed { renamed } else { self.path.clone() }
    }

    /// If this fails, the next command finds that the journal holds nothing new.
    pub(crate) fn remove(&self) {
        let _ = fs::remove_file(&self.path);
    }

    /// Hands the entry, and all before it, to the system.
    pub(super) fn append(&self, entry: &Entry<'_>) -> Result<(), JournalError> {
        let frame = entry.to_frame(&self.cipher).map_err(|error| self.halt(&error.to_string()))?;
        let mut pending = self.pending.lock();
        pending.frames.extend_from_slice(&frame);
        self.flush(&mut pending)
    }

    /// Lets no new operation start. Those under way are still recorded.
    pub(super) fn halt(&self, why: &str) -> JournalError {
        self.pending.lock().halted.get_or_insert_with(|| JournalError(why.to_owned())).clone()
    }

    pub(super) fn stop(&self) {
        self.pending.lock().is_stopping = true;
        self.has_waiters.notify_all();
        self.has_updates.notify_all();
    }

    /// Makes the file count as that of an apply that died, even while the engine still holds this log.
    pub(super) fn abandon(&self) {
        let _ = self.file.unlock();
    }

    /// Waits for an update, and for the `pause` that suits the count of all updates. Gives those since the last call,
    /// and that count. `None` once stopped.
    pub(super) fn next_updates(&self, pause: impl Fn(usize) -> Duration) -> Option<(Vec<InstanceUpdate>, usize)> {
        let started = Instant::now();
        let mut pending = self.pending.lock();
        while !pending.is_stopping
            && let Some(rest) = pause(pending.update_count).checked_sub(started.elapsed())
        {
            // The pause may shrink meanwhile, with nothing to wake this thread.
            self.has_updates.wait_for(&mut pending, rest.min(Duration::from_secs(1)));
        }
        self.has_updates.wait_while(&mut pending, |pending| !pending.is_stopping && pending.updates.is_empty());
        if pending.is_stopping {
            return None;
        }
        Some((std::mem::take(&mut pending.updates), pending.update_count))
    }

    /// Makes records durable, in groups, until the log is stopped.
    pub(super) fn keep_syncing(&self) {
        let mut is_first_sync = true;
        let mut pending = self.pending.lock();
        loop {
            self.has_waiters.wait_while(&mut pending, |pending| pending.waiters.is_empty() && !pending.is_stopping);
            if pending.waiters.is_empty() {
                return;
            }
            self.wait_for_burst(&mut pending);
            let waiters = std::mem::take(&mut pending.waiters);
            let mut result = self.flush(&mut pending);
            if result.is_ok() {
                // Records that come during the sync join the next group.
                let synced = MutexGuard::unlocked(&mut pending, || self.sync(is_first_sync));
                result = synced.map_err(|error| self.break_off(&mut pending, error));
                is_first_sync = false;
            }
            MutexGuard::unlocked(&mut pending, || {
                for waiter in waiters {
                    // The engine may have given up waiting.
                    let _ = waiter.send(result.clone());
                }
            });
        }
    }

    /// Waits while more records keep coming, so that they share one sync.
    fn wait_for_burst(&self, pending: &mut MutexGuard<'_, Pending>) {
        let started = Instant::now();
        let mut seen = 0;
        while self.flush(pending).is_ok() && pending.waiters.len() > seen && started.elapsed() < LONGEST_DELAY {
            seen = pending.waiters.len();
            MutexGuard::unlocked(pending, || std::thread::sleep(QUIET));
        }
    }

    /// A new file outlasts a power cut only once its folder has been synced too.
    fn sync(&self, is_first: bool) -> io::Result<()> {
        oxisol_os::sync_contents(&self.file)?;
        if is_first {
            files::sync_folder_of(&self.path)?;
        }
        Ok(())
    }

    fn flush(&self, pending: &mut Pending) -> Result<(), JournalError> {
        let result = match &pending.broken {
            Some(error) => Err(error.clone()),
            None => (&self.file).write_all(&pending.frames).map_err(|error| self.break_off(pending, error)),
        };
        pending.frames.clear();
        result
    }

    fn break_off(&self, pending: &mut Pending, error: io::Error) -> JournalError {
        let error = JournalError(format!("Cannot write the journal {}: {error}.", self.path.display()));
        pending.broken.get_or_insert(error).clone()
    }
}

impl Journal for Log {
    fn check(&self) -> Result<(), JournalError> {
        let pending = self.pending.lock();
        pending.halted.as_ref().or(pending.broken.as_ref()).map_or(Ok(()), |error| Err(error.clone()))
    }

    fn begin(&self, address: &InstanceAddress, operation: Operation) -> Result<(), JournalError> {
        let verb = match operation {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
            // Nothing outside changes, so nothing can be lost.
            _ => return Ok(()),
        };
        self.append(&Entry::Begin(address.to_string().into(), verb.into()))
    }

    fn record(&self, update: InstanceUpdate) -> BoxFuture<'static, Result<(), JournalError>> {
        let frame = match entry::update_frame(&update, &self.cipher) {
            Ok(frame) => frame,
            Err(error) => return std::future::ready(Err(self.halt(&error.to_string()))).boxed(),
        };
        let (sender, receiver) = oneshot::channel();
        let mut pending = self.pending.lock();
        if !pending.is_stopping {
            pending.frames.extend_from_slice(&frame);
            pending.waiters.push(sender);
            pending.updates.push(update);
            pending.update_count += 1;
            self.has_waiters.notify_one();
            if pending.updates.len() == 1 {
                self.has_updates.notify_one();
            }
        }
        receiver.map(|sent| sent.unwrap_or_else(|_| Err(JournalError("The journal is closed.".into())))).boxed()
    }
}
