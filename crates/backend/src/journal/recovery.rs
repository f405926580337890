//! Finds the journals of applies that died, and replays them.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use oxisol_model::{InstanceUpdate, State};
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::SUFFIX;
use super::entry::{self, Entry, HEADER, MAGIC};
use crate::Result;
use crate::encryption::Cipher;
use crate::files::{self, Durability, failure, optional};
use crate::keeper::{Fingerprint, Keeper, Snapshot};
use crate::state_file::{self, Decoder};

const UNREADABLE: &str = "Cannot read the journal of an earlier apply";

/// How many finished operations a warning names.
const LONGEST_LIST: usize = 20;

/// The journal of an apply that died.
#[derive(Default)]
pub(crate) struct Leftover {
    path: PathBuf,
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
    /// Oldest first.
    pub(crate) fn find(anchor: &Path, cipher: &Cipher, warnings: &mut Diagnostics) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        // Where the folder cannot be listed, reading the state gives the better error.
        for path in files::hidden_siblings(anchor, SUFFIX).unwrap_or_default() {
            match read_unless_live(&path) {
                Ok(None) => {}
                Ok(Some(bytes)) => found.push(Self::decode(path, bytes, cipher)?),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    let detail = format!("{} belongs to another user, whose apply is running or died.", path.display());
                    let hint = "if it died, the state lacks its last results until that user runs `oxisol plan`";
                    warnings.push(Diagnostic::warning(UNREADABLE, detail).hint(hint));
                }
                Err(error) => return Err(failure(UNREADABLE, &path)(error)),
            }
        }
        Ok(found)
    }

    fn decode(path: PathBuf, bytes: Bytes, cipher: &Cipher) -> Result<Self> {
        let mut journal = Self { path: path.clone(), ..Self::default() };
        let foreign = || {
            Diagnostic::error(UNREADABLE, format!("{} was written by another release of Oxisol.", path.display()))
                .hint("run `oxisol plan` once with that release, which recovers it")
        };
        let Some(body) = bytes.strip_prefix(HEADER) else {
            return if bytes.starts_with(MAGIC) && !HEADER.starts_with(&bytes) { Err(foreign()) } else { Ok(journal) };
        };
        for payload in entry::payloads(bytes.slice_ref(body)) {
            let (text, _) = cipher.open(payload, &path.display().to_string())?;
            journal.add(&text).ok_or_else(foreign)?;
        }
        Ok(journal)
    }

    fn add(&mut self, text: &Bytes) -> Option<()> {
        let mut decoder = Decoder::new(text);
        match serde_json::from_slice(text).ok()? {
            Entry::Start { base, lineage, lock_id, prior } => {
                (self.base, self.lineage, self.lock_id) = (Some(base), lineage, lock_id);
                for (replaced, update) in prior {
                    self.prior.push((replaced, decoder.update(update.get())?));
                }
            }
            Entry::Begin(address, operation) => drop(self.in_flight.insert(address.into(), operation.into())),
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

    pub(crate) fn held_lock(&self, id: &str) -> bool {
        self.lock_id.as_deref() == Some(id)
    }

    pub(crate) fn remove(self) {
        let _ = fs::remove_file(self.merged_path());
        let _ = fs::remove_file(&self.path);
    }

    fn merged_path(&self) -> PathBuf {
        self.path.with_extension("merged")
    }

    /// `state` with the updates from `first` on. With `from_base`, the prior state's changes come before them, each
    /// only where the instance is still the one that the plan saw.
    fn replay(&self, state: &State, from_base: bool, first: usize) -> State {
        let mut replayed = state.clone();
        let prior = self.prior.iter().filter(|_| from_base && !self.updates.is_empty());
        let prior = prior.filter(|(replaced, update)| entry::checksum(&present(state, update)) == *replaced);
        let updates = prior.map(|(_, update)| update).chain(self.updates.iter().skip(first));
        updates.for_each(|update| replayed.update(update.clone()));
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

    fn conflict(&self, keeper: &Keeper, current: &State, mut merged: State, may_write: bool) -> Diagnostic {
        let missing: BTreeMap<_, _> = (self.updates.iter().skip(self.stored))
            .map(|update| (&update.address, present(&merged, update).instance, present(current, update).instance))
            .filter(|(_, ours, theirs)| !state_file::same_instance(ours, theirs))
            .map(|(address, ours, _)| (address, if ours.is_empty() { "removed" } else { "created or changed" }))
            .collect();
        let (journal, merged_path) = (self.path.display(), self.merged_path());
        let mut detail = format!(
            "An earlier apply did not end cleanly, and {} has been changed since. Its journal, {journal}, holds these \
             results, which the state lacks:",
            keeper.store.location()
        );
        missing.iter().take(LONGEST_LIST).for_each(|(address, what)| detail += &format!("\n  {address} ({what})"));
        if missing.len() > LONGEST_LIST {
            detail += &format!("\n  and {} more", missing.len() - LONGEST_LIST);
        }
        detail += &self.describe_in_flight();
        keeper.stamp(&mut merged);
        let write = |text: Bytes| files::replace(&merged_path, &text, Durability::Cached).is_ok();
        let is_written = may_write && Snapshot::new(merged).and_then(|it| keeper.cipher.seal(it.text)).is_ok_and(write);
        let merged_path = merged_path.display();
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
    keeper: &Keeper,
    state: &mut State,
    may_write: bool,
    warnings: &mut Diagnostics,
) -> Vec<Leftover> {
    let mut settled = Vec::new();
    let mut fingerprint = if journals.is_empty() { None } else { Some(keeper.fingerprint()) };
    for journal in journals {
        if fingerprint.as_ref().is_some_and(|stored| journal.path.to_string_lossy().ends_with(&stored.suffix())) {
            settled.push(journal);
            continue;
        }
        let snapshot = journal.snapshots.iter().rfind(|(stored, _)| Some(stored) == fingerprint.as_ref());
        let follows = snapshot.is_some() || (journal.base == fingerprint && journal.stored == 0);
        let first = snapshot.map_or(journal.stored, |(_, count)| *count);
        let replayed = journal.replay(state, snapshot.is_none() && journal.stored == 0, first);
        let is_new = !state_file::same_content(state, &replayed);
        if is_new && !follows {
            warnings.push(journal.conflict(keeper, state, replayed, may_write));
            continue;
        }
        if is_new {
            *state = replayed;
            keeper.stamp(state);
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

/// `None` for the journal of an apply that is running, or that has just ended well.
fn read_unless_live(path: &Path) -> io::Result<Option<Bytes>> {
    let Some(mut file) = optional(File::open(path))? else { return Ok(None) };
    if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok((file.metadata()?.nlink() > 0).then(|| bytes.into()))
}
