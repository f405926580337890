//! Finds the journals of applies that died, and replays them.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};

use bytes::Bytes;
use oxisol_context::UserPath;
use oxisol_model::{InstanceUpdate, State};
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::entry::{self, Entry, HEADER, MAGIC};
use super::{Anchor, SUFFIX};
use crate::Result;
use crate::encryption::Cipher;
use crate::files::{self, Durability, failure, optional};
use crate::tracked_store::{Fingerprint, Snapshot, TrackedStore};
use oxisol_formats::state_file::{self, Decoder};

const UNREADABLE: &str = "Cannot read the journal of an earlier apply";

/// How many finished operations a warning names.
const LONGEST_LIST: usize = 20;

/// The journals of one state that lie in this folder.
#[derive(Default)]
pub(crate) struct Journals {
    /// Those of applies that died, oldest first.
    pub(crate) leftovers: Vec<Leftover>,
    /// Those of applies that are running.
    pub(crate) live: Vec<UserPath>,
    /// Those that this user may not read.
    pub(crate) forbidden: Vec<UserPath>,
}

/// What is at the path of a journal.
enum Found {
    /// Its apply has just ended well.
    Nothing,
    Live,
    Leftover(Bytes),
}

impl Journals {
    pub(crate) fn find(anchor: &Anchor, cipher: &Cipher) -> Result<Self> {
        let mut journals = Self::default();
        // Where the folder cannot be listed, reading the state gives the better error.
        for path in files::hidden_siblings(&anchor.path, SUFFIX).unwrap_or_default() {
            match read_unless_live(&path) {
                Ok(Found::Nothing) => {}
                Ok(Found::Live) => journals.live.push(path),
                Ok(Found::Leftover(bytes)) => journals.leftovers.push(Leftover::decode(&path, bytes, cipher)?),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => journals.forbidden.push(path),
                Err(error) => return Err(failure(UNREADABLE, &path)(error)),
            }
        }
        Ok(journals)
    }

    /// Whether an apply died while it held the lock with this id.
    pub(crate) fn died_under(&self, lock_id: &str) -> bool {
        self.leftovers.iter().any(|journal| journal.held_lock(lock_id))
    }

    /// Whether an apply that is still running took the lock with this id.
    pub(crate) fn is_running_under(&self, lock_id: &str, cipher: &Cipher) -> bool {
        // A journal that is being written reads like one that was cut off.
        let read = |path: &UserPath| Leftover::decode(path, fs::read(path).ok()?.into(), cipher).ok();
        self.live.iter().filter_map(read).any(|journal| journal.held_lock(lock_id))
    }
}

/// The warning about one of [`Journals::forbidden`].
pub(crate) fn forbidden(path: &UserPath) -> Diagnostic {
    let detail = format!("{path} belongs to another user, whose apply is running or died.");
    let hint = "if it died, the state lacks its last results until that user runs `oxisol plan`";
    Diagnostic::warning(UNREADABLE, detail).hint(hint)
}

/// The warning that a replayed state could not be stored.
pub(crate) fn not_stored(cause: &Diagnostic) -> Diagnostic {
    let detail = format!("{} It stays in the journal, and the next command tries again.", cause.detail);
    Diagnostic::warning("Cannot store the recovered state", detail)
}

/// The journal of an apply that died.
pub(crate) struct Leftover {
    path: UserPath,
    /// `None` where the apply died before its first entry.
    base: Option<Fingerprint>,
    lineage: String,
    lock_id: Option<String>,
    prior: Vec<(u32, InstanceUpdate)>,
    updates: Vec<InstanceUpdate>,
    /// States that the apply may have stored, with how many of the updates each holds.
    snapshots: Vec<(Fingerprint, usize)>,
    /// How many of the updates are known to have been stored.
    stored: usize,
    /// What was being done to each address.
    in_flight: BTreeMap<String, String>,
}

impl Leftover {
    fn decode(path: &UserPath, bytes: Bytes, cipher: &Cipher) -> Result<Self> {
        let mut journal = Self {
            path: path.clone(),
            base: None,
            lineage: String::new(),
            lock_id: None,
            prior: Vec::new(),
            updates: Vec::new(),
            snapshots: Vec::new(),
            stored: 0,
            in_flight: BTreeMap::new(),
        };
        let foreign = || {
            Diagnostic::error(UNREADABLE, format!("{} was written by another release of Oxisol.", path.display()))
                .hint("run `oxisol plan` once with that release, which recovers it")
        };
        let Some(body) = bytes.strip_prefix(HEADER) else {
            // Anything but another version's header is what a crash left of ours, before any operation started.
            return if bytes.starts_with(MAGIC) && !HEADER.starts_with(&bytes) { Err(foreign()) } else { Ok(journal) };
        };
        for payload in entry::payloads(bytes.slice_ref(body)) {
            let opened = cipher.open(payload, &path.to_string())?;
            journal.add(&opened.plain).ok_or_else(foreign)?;
        }
        Ok(journal)
    }

    fn add(&mut self, text: &Bytes) -> Option<()> {
        let mut decoder = Decoder::new(text);
        match serde_json::from_slice(text).ok()? {
            Entry::Start { base, lineage, lock_id, prior } => {
                self.base = Some(base);
                self.lineage = lineage;
                self.lock_id = lock_id;
                for (replaced, update) in prior {
                    self.prior.push((replaced, decoder.update(update.get())?));
                }
            }
            Entry::Begin(address, operation) => {
                self.in_flight.insert(address.into(), operation.into());
            }
            Entry::Update(update) => {
                let update = decoder.update(update.get())?;
                self.in_flight.remove(&update.address.to_string());
                self.updates.push(update);
            }
            Entry::Storing(fingerprint, count) => self.snapshots.push((fingerprint, count)),
            Entry::Stored(count) => self.stored = count,
        }
        Some(())
    }

    fn held_lock(&self, id: &str) -> bool {
        self.lock_id.as_deref() == Some(id)
    }

    pub(crate) fn remove(self) {
        let _ = fs::remove_file(self.merged_path());
        let _ = fs::remove_file(&self.path);
    }

    fn merged_path(&self) -> UserPath {
        self.path.with_written(self.path.written().with_extension("merged"))
    }

    /// `state` with the updates from `first` on. With `from_base`, the prior state's changes come before them, each
    /// only where the instance is still the one that the plan saw.
    fn replay(&self, state: &State, from_base: bool, first: usize) -> State {
        let mut replayed = state.clone();
        // An apply that finished nothing leaves the state as it was, without the plan's moves and refreshes.
        if from_base && !self.updates.is_empty() {
            for (replaced, update) in &self.prior {
                if entry::checksum(&present(state, update)) == *replaced {
                    replayed.update(update.clone());
                }
            }
        }
        for update in self.updates.iter().skip(first) {
            replayed.update(update.clone());
        }
        if replayed.lineage.is_empty() {
            replayed.lineage = self.lineage.as_str().into();
        }
        replayed
    }

    fn describe_in_flight(&self) -> String {
        let lines = self.in_flight.iter().map(|(address, operation)| format!("\n  {address} ({operation})"));
        let lines: String = lines.collect();
        if lines.is_empty() { lines } else { format!("\nThese were under way, and may have taken effect:{lines}") }
    }

    fn interrupted(&self) -> Diagnostic {
        let detail = format!("Everything that it finished is in the state.{}", self.describe_in_flight());
        let warning = Diagnostic::warning("An earlier apply did not end cleanly", detail);
        if self.in_flight.is_empty() {
            return warning;
        }
        warning.hint("check whether an object that was being created exists, and if so import or delete it")
    }

    fn conflict(&self, tracked: &TrackedStore, current: &State, mut merged: State, may_write: bool) -> Diagnostic {
        let mut missing = BTreeMap::new();
        for update in self.updates.iter().skip(self.stored) {
            let ours = present(&merged, update).instance;
            if !state_file::same_instance(&ours, &present(current, update).instance) {
                missing.insert(&update.address, if ours.is_empty() { "removed" } else { "created or changed" });
            }
        }
        let journal = &self.path;
        let merged_path = self.merged_path();
        let mut detail = format!(
            "An earlier apply did not end cleanly, and {} has been changed since. Its journal, {journal}, holds these \
             results, which the state lacks:",
            tracked.store.location()
        );
        for (address, what) in missing.iter().take(LONGEST_LIST) {
            detail += &format!("\n  {address} ({what})");
        }
        if missing.len() > LONGEST_LIST {
            detail += &format!("\n  and {} more", missing.len() - LONGEST_LIST);
        }
        detail += &self.describe_in_flight();
        tracked.stamp(&mut merged);
        let write = |text: Bytes| files::replace(&merged_path, &text, Durability::Cached).is_ok();
        let is_written =
            may_write && Snapshot::new(merged).and_then(|it| tracked.cipher.seal(it.text)).is_ok_and(write);
        let hint = format!(
            "{} the present state with those results added\nto recover them, review it and run `oxisol state push \
             {merged_path}`\nto give them up, delete {journal}",
            if is_written { format!("{merged_path} is") } else { format!("`oxisol plan` writes {merged_path}:") },
        );
        Diagnostic::warning("A journal was not replayed, because the state has changed", detail).hint(hint)
    }
}

/// Replays over `state`, the stored one, the journals that follow from it. Gives those that may go once it is stored.
pub(crate) fn recover(
    journals: Vec<Leftover>,
    tracked: &TrackedStore,
    state: &mut State,
    may_write: bool,
    warnings: &mut Diagnostics,
) -> Vec<Leftover> {
    let mut settled = Vec::new();
    // Of `state`, for as long as that is the stored one. Making it reads the whole text, so it is made only if needed.
    let mut fingerprint = if journals.is_empty() { None } else { Some(tracked.fingerprint()) };
    for journal in journals {
        // The name of a broken journal says which state makes it needless.
        if fingerprint.as_ref().is_some_and(|stored| journal.path.to_string_lossy().ends_with(&stored.suffix())) {
            settled.push(journal);
            continue;
        }
        // A journal follows from a state that its own apply stored, or from the one that it read if it stored none.
        let snapshot = journal.snapshots.iter().rfind(|(stored, _)| Some(stored) == fingerprint.as_ref());
        let follows = snapshot.is_some() || (journal.base == fingerprint && journal.stored == 0);
        let first = snapshot.map_or(journal.stored, |(_, count)| *count);
        let replayed = journal.replay(state, snapshot.is_none() && journal.stored == 0, first);
        let is_new = !state_file::same_content(state, &replayed);
        if is_new && !follows {
            warnings.push(journal.conflict(tracked, state, replayed, may_write));
            continue;
        }
        if is_new {
            *state = replayed;
            tracked.stamp(state);
            fingerprint = None;
        }
        if is_new || !journal.in_flight.is_empty() {
            warnings.push(journal.interrupted());
        }
        settled.push(journal);
    }
    settled
}

/// What `state` holds where `update` would go.
pub(super) fn present(state: &State, update: &InstanceUpdate) -> InstanceUpdate {
    let InstanceUpdate { address, provider, .. } = update;
    let instance = state.instance(address).cloned().unwrap_or_default();
    InstanceUpdate { address: address.clone(), provider: provider.clone(), instance }
}

fn read_unless_live(path: &UserPath) -> io::Result<Found> {
    let Some(mut file) = optional(File::open(path))? else { return Ok(Found::Nothing) };
    if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        return Ok(Found::Live);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    // The apply may have removed the file between our opening and our locking it.
    let is_removed = oxisol_os::is_deleted(&file.metadata()?);
    Ok(if is_removed { Found::Nothing } else { Found::Leftover(bytes.into()) })
}
