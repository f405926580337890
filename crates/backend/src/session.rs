//! One command's use of one state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use oxisol_model::{Journal, State};
use oxisol_syntax::{Code, Diagnostic, Diagnostics};
use parking_lot::Mutex;

use crate::encryption::is_sealed;
use crate::files::{self, Durability};
use crate::journal::{self, Leftover, Recorder};
use crate::keeper::{Keeper, Snapshot, new_lineage};
use crate::{DataFolder, Encryption, LockError, Locking, Result, StateStore, lock, state_file};

/// Where a result goes that the store would not take.
const ERRORED_FILE: &str = "errored.tfstate";

/// A plan does `read`, `close`. An apply does `read`, `journal`, `write`, `close`; a `state` command `read`, `write`,
/// `close`. Dropping a session releases its lock too, but cannot report a failure.
pub struct Session {
    keeper: Arc<Mutex<Keeper>>,
    /// Journals are named after this path, and lie beside it.
    anchor: PathBuf,
    lock_id: Option<String>,
    is_loaded: bool,
    /// A state with crashed applies replayed, and their journals, until it is stored.
    recovered: Option<(State, Vec<Leftover>)>,
    recorder: Option<Recorder>,
}

impl Session {
    pub(crate) fn open(
        mut store: Box<dyn StateStore>,
        data_folder: &DataFolder,
        encryption: Encryption,
        locking: Option<Locking<'_>>,
    ) -> Result<Self> {
        let anchor = journal::anchor(&*store, data_folder);
        let lock_id = match locking.map(|locking| locking.acquire(&mut *store)).transpose() {
            Ok(info) => info.map(|info| info.id),
            Err(LockError::Failed(error)) => return Err(error),
            Err(LockError::Held(holder)) => {
                let leftovers = Leftover::find(&anchor, &encryption.state, &mut Diagnostics::new()).unwrap_or_default();
                let died = holder.iter().any(|holder| leftovers.iter().any(|journal| journal.held_lock(&holder.id)));
                return Err(lock::held_error(&*store, holder.as_deref(), died));
            }
        };
        let needs_state = store.needs_state_to_lock();
        let keeper = Arc::new(Mutex::new(Keeper::new(store, encryption.state)));
        let session = Self { keeper, anchor, lock_id, is_loaded: false, recovered: None, recorder: None };
        if needs_state {
            session.keeper.lock().commit(Snapshot::new(State { lineage: new_lineage(), ..State::default() })?)?;
        }
        Ok(session)
    }

    /// Where the state is, for people.
    pub fn location(&self) -> String {
        self.keeper.lock().store.location()
    }

    /// The state, empty where there is none, with whatever a crashed apply finished. A locked session also stores that.
    pub fn read(&mut self, warnings: &mut Diagnostics) -> Result<State> {
        // After a panic in this session's own apply, its journal is replayed like that of any crash.
        self.recorder = None;
        self.recovered = None;
        let mut keeper = self.keeper.lock();
        // Journals come first: an apply that ends in between has stored its result before it removes its journal.
        let leftovers = Leftover::find(&self.anchor, &keeper.cipher, warnings)?;
        keeper.load()?;
        self.is_loaded = true;
        let mut state = keeper.state();
        let replayed = journal::recover(leftovers, &keeper, &mut state, self.lock_id.is_some(), warnings);
        drop(keeper);
        if replayed.is_empty() {
            return Ok(state);
        }
        self.recovered = Some((state.clone(), replayed));
        if self.lock_id.is_some()
            && let Err(error) = self.store_recovered()
        {
            let detail = format!("{} It stays in the journal, and the next command tries again.", error.detail);
            warnings.push(Diagnostic::warning("Cannot store the recovered state", detail));
        }
        Ok(state)
    }

    /// Whether the last `read` found a state, even one with nothing in it.
    pub fn has_state(&self) -> bool {
        self.keeper.lock().stored.is_some() || self.recovered.as_ref().is_some_and(|(state, _)| !state.is_empty())
    }

    /// Starts to record an apply that begins from `prior`, and to store snapshots of it. `write` ends that.
    pub fn journal(&mut self, prior: &State) -> Result<Arc<dyn Journal>> {
        self.recorder = None;
        self.load()?;
        self.store_recovered()?;
        let recorder = Recorder::start(&self.anchor, self.keeper.clone(), prior.clone(), self.lock_id.clone())?;
        Ok(self.recorder.insert(recorder).journal())
    }

    /// Stores `state` under the stored lineage, with the next serial, unless nothing changed. If the store fails
    /// after an apply, the result is kept locally, and the error says how to recover it.
    pub fn write(&mut self, state: &State) -> Result<()> {
        self.load()?;
        let journal = self.recorder.take().map(Recorder::stop);
        let mut keeper = self.keeper.lock();
        if let Some(snapshot) = keeper.prepare(state.clone())? {
            if let Some(journal) = &journal {
                journal.announce(&snapshot);
            }
            let (text, fingerprint) = (snapshot.text.clone(), snapshot.fingerprint());
            if let Err(error) = keeper.commit(snapshot) {
                return Err(match journal {
                    Some(journal) => self.keep_locally(error, keeper.cipher.seal(text), &journal.leave(&fingerprint)),
                    None => error,
                });
            }
        }
        journal.into_iter().for_each(|journal| journal.remove());
        self.recovered.take().into_iter().flat_map(|(_, journals)| journals).for_each(Leftover::remove);
        Ok(())
    }

    /// Stores a state from elsewhere with its own lineage and serial, for `state push`; needs no `read`. Unless
    /// forced, it must be a later state of the stored lineage.
    pub fn push(&mut self, mut state: State, force: bool) -> Result<()> {
        // Forcing is how a state that cannot be decoded is mended.
        if let Err(error) = self.load()
            && !(force && error.has_code(Code::UnreadableState))
        {
            return Err(error);
        }
        let mut keeper = self.keeper.lock();
        if let Some(Snapshot { state: stored, .. }) = &keeper.stored {
            if !force {
                check_succession(stored, &state)?;
            }
            if stored.lineage == state.lineage && state.serial <= stored.serial {
                let is_same = state_file::same_content(stored, &state);
                if is_same && !keeper.needs_resealing && keeper.store.local_path().is_none() {
                    return Ok(());
                }
                // A saved plan would otherwise take this state for the one that it was made from.
                state.serial = stored.serial.saturating_add((!is_same).into());
            }
        }
        if state.lineage.is_empty() {
            state.lineage = new_lineage();
        }
        keeper.commit(Snapshot::new(state)?)
    }

    /// Decodes a state file for `push`, decrypting it if it is encrypted. `origin` names it in errors.
    pub fn decode(&self, text: Bytes, origin: &str) -> Result<State> {
        let text = if is_sealed(&text) { self.keeper.lock().cipher.open(text, origin)?.0 } else { text };
        state_file::decode(&text, origin)
    }

    /// Releases the lock.
    pub fn close(mut self) -> Result<()> {
        self.release()
    }

    fn load(&mut self) -> Result<()> {
        if !self.is_loaded {
            self.keeper.lock().load()?;
            self.is_loaded = true;
        }
        Ok(())
    }

    fn store_recovered(&mut self) -> Result<()> {
        let Some((state, _)) = &self.recovered else { return Ok(()) };
        let mut keeper = self.keeper.lock();
        if keeper.stored.as_ref().map_or(0, |stored| stored.state.serial) != state.serial {
            keeper.commit(Snapshot::new(state.clone())?)?;
        }
        self.recovered.take().into_iter().flat_map(|(_, journals)| journals).for_each(Leftover::remove);
        Ok(())
    }

    fn keep_locally(&self, mut error: Diagnostic, text: Result<Bytes>, journal: &Path) -> Diagnostic {
        error.detail += &format!("\nEvery operation that was reported complete is kept in {}.", journal.display());
        let mut hint = "mend the cause, then run `oxisol plan` in this folder: it stores them first".to_owned();
        // Where this folder's disk is full, so is the journal, which then lacks the operations that were under way.
        let elsewhere = std::env::temp_dir().join(format!("{}.{ERRORED_FILE}", uuid::Uuid::new_v4().simple()));
        let is_kept = |path: &&Path| text.iter().any(|text| files::replace(path, text, Durability::Synced).is_ok());
        if let Some(path) = [Path::new(ERRORED_FILE), &elsewhere].into_iter().find(is_kept).map(Path::display) {
            error.detail += &format!(" The whole result is in {path}.");
            hint = format!("mend the cause, then run `oxisol state push {path}`");
        }
        error.hint(hint)
    }

    fn release(&mut self) -> Result<()> {
        self.recorder = None;
        let Some(id) = self.lock_id.take() else { return Ok(()) };
        self.keeper.lock().store.unlock().map_err(|error| {
            Diagnostic::error("Cannot release the state lock", error.detail.clone())
                .hint(format!("if the lock is still there, run `oxisol force-unlock {id}`"))
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.release();
    }
}

fn check_succession(stored: &State, pushed: &State) -> Result<()> {
    let (old, new) = (stored.serial, pushed.serial);
    let why = if stored.is_empty() {
        return Ok(());
    } else if stored.lineage != pushed.lineage && !stored.lineage.is_empty() && !pushed.lineage.is_empty() {
        format!("Its lineage is {:?}, but that of the stored state is {:?}.", pushed.lineage, stored.lineage)
    } else if new < old {
        format!("Its serial is {new}, but the stored state has reached {old}.")
    } else if new == old && !state_file::same_content(stored, pushed) {
        format!("It differs from the stored state, which also has the serial {old}.")
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("The state does not follow from the stored one", why)
        .hint("compare it with `oxisol state pull`; -force overwrites the stored state all the same"))
}
