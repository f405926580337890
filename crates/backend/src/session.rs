//! One command's use of one state.

use std::sync::Arc;

use bytes::Bytes;
use oxisol_context::{Context, UserPath};
use oxisol_formats::state_file;
use oxisol_model::{Journal, State};
use oxisol_syntax::{Code, Diagnostic, Diagnostics};
use parking_lot::Mutex;

use crate::encryption::{Cipher, is_sealed};
use crate::files::{self, Durability};
use crate::journal::{self, Anchor, Journals, Leftover, Recorder};
use crate::tracked_store::{Snapshot, TrackedStore, new_lineage};
use crate::{LockError, Locking, Result, StateStore, lock};

/// Where a result goes that the store would not take.
const ERRORED_FILE: &str = "errored.tfstate";

/// A plan does `read`, `close`. An apply does `read`, `journal`, `write`, `close`; a `state` command `read`, `write`,
/// `close`. Dropping a session releases its lock too, but cannot report a failure.
pub struct Session {
    tracked: Arc<Mutex<TrackedStore>>,
    anchor: Anchor,
    /// Of the lock that this session took, and so must release.
    lock_id: Option<String>,
    is_loaded: bool,
    /// A state with crashed applies replayed, and their journals, until it is stored.
    recovered: Option<(State, Vec<Leftover>)>,
    recorder: Option<Recorder>,
}

impl Session {
    pub(crate) fn open(
        mut store: Box<dyn StateStore>,
        anchor: Anchor,
        cipher: Cipher,
        locking: Option<Locking<'_>>,
    ) -> Result<Self> {
        let Some(locking) = locking else { return Self::new(store, anchor, cipher, None) };
        match locking.acquire(&mut *store) {
            Ok(info) => Self::new(store, anchor, cipher, Some(info.id)),
            Err(LockError::Failed(error)) => Err(error),
            Err(LockError::Held(holder)) => {
                // The journals only improve the hint, so one that cannot be read is no error here.
                let journals = Journals::find(&anchor, &cipher).unwrap_or_default();
                let holder_died = holder.as_ref().is_some_and(|holder| journals.died_under(&holder.id));
                Err(lock::held_error(&*store, holder.as_deref(), holder_died))
            }
        }
    }

    /// `lock_id` is that of the lock which `store` has just taken, if it has.
    pub(crate) fn new(
        store: Box<dyn StateStore>,
        anchor: Anchor,
        cipher: Cipher,
        lock_id: Option<String>,
    ) -> Result<Self> {
        let needs_state = store.needs_state_to_lock();
        let tracked = Arc::new(Mutex::new(TrackedStore::new(store, cipher)));
        let session = Self { tracked, anchor, lock_id, is_loaded: false, recovered: None, recorder: None };
        if needs_state {
            session.tracked.lock().commit(Snapshot::new(State { lineage: new_lineage(), ..State::default() })?)?;
        }
        Ok(session)
    }

    /// Where the state is, for people.
    pub fn location(&self) -> String {
        self.tracked.lock().store.location()
    }

    /// The state, empty where there is none, with whatever a crashed apply finished. A locked session also stores that.
    pub fn read(&mut self, warnings: &mut Diagnostics) -> Result<State> {
        let is_locked = self.lock_id.is_some();
        let state = self.replay_journals(is_locked, warnings)?;
        if is_locked && let Err(error) = self.store_recovered() {
            warnings.push(journal::not_stored(&error));
        }
        Ok(state)
    }

    /// Stores whatever a crashed apply finished. The caller has made sure that nobody else is writing.
    pub(crate) fn store_journals(&mut self, warnings: &mut Diagnostics) -> Result<()> {
        // The warnings say that the results are in the state, so they wait until that is true.
        let mut held_back = Diagnostics::new();
        self.replay_journals(true, &mut held_back)?;
        self.store_recovered()?;
        warnings.extend(held_back);
        Ok(())
    }

    /// `may_write` allows files beside the journals. Nothing is stored.
    fn replay_journals(&mut self, may_write: bool, warnings: &mut Diagnostics) -> Result<State> {
        // If this session's own apply was cut short by a panic, ending its journal makes it one to replay.
        if let Some(recorder) = self.recorder.take() {
            recorder.abandon();
        }
        self.recovered = None;
        let mut tracked = self.tracked.lock();
        // Journals come first: an apply that ends in between has stored its result before it removes its journal.
        let journals = Journals::find(&self.anchor, &tracked.cipher)?;
        warnings.extend(journals.forbidden.iter().map(journal::forbidden));
        tracked.load()?;
        self.is_loaded = true;
        let mut state = tracked.state();
        let replayed = journal::recover(journals.leftovers, &tracked, &mut state, may_write, warnings);
        if !replayed.is_empty() {
            self.recovered = Some((state.clone(), replayed));
        }
        Ok(state)
    }

    /// Whether the last `read` found a state, even one with nothing in it.
    pub fn has_state(&self) -> bool {
        self.tracked.lock().stored.is_some() || self.recovered.as_ref().is_some_and(|(state, _)| !state.is_empty())
    }

    /// Starts to record an apply that begins from `prior`, and to store snapshots of it. `write` ends that.
    pub fn journal(&mut self, prior: &State) -> Result<Arc<dyn Journal>> {
        self.recorder = None;
        self.load()?;
        self.store_recovered()?;
        let recorder = Recorder::start(&self.anchor, self.tracked.clone(), prior.clone(), self.lock_id.clone())?;
        Ok(self.recorder.insert(recorder).journal())
    }

    /// Stores `state` under the stored lineage, with the next serial, unless nothing changed. If the store fails
    /// after an apply, the result is kept locally, and the error says how to recover it.
    pub fn write(&mut self, state: &State) -> Result<()> {
        self.load()?;
        let journal = self.recorder.take().map(Recorder::stop);
        let mut tracked = self.tracked.lock();
        if let Some(snapshot) = tracked.prepare(state.clone())? {
            if let Some(journal) = &journal {
                journal.announce(&snapshot);
            }
            let text = snapshot.text.clone();
            let fingerprint = snapshot.fingerprint();
            if let Err(error) = tracked.commit(snapshot) {
                let Some(journal) = journal else { return Err(error) };
                let result = tracked.cipher.seal(text).ok();
                return Err(keep_locally(&self.anchor.context, error, result, &journal.leave(&fingerprint)));
            }
        }
        drop(tracked);
        if let Some(journal) = journal {
            journal.remove();
        }
        self.remove_recovered_journals();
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
        let mut tracked = self.tracked.lock();
        if let Some(Snapshot { state: stored, .. }) = &tracked.stored {
            if !force {
                check_succession(stored, &state)?;
            }
            if stored.lineage == state.lineage && state.serial <= stored.serial {
                let is_same = state_file::same_content(stored, &state);
                if is_same && !tracked.needs_reencryption && tracked.store.local_path().is_none() {
                    return Ok(());
                }
                // A saved plan would otherwise take this state for the one that it was made from.
                state.serial = stored.serial.saturating_add((!is_same).into());
            }
        }
        if state.lineage.is_empty() {
            state.lineage = new_lineage();
        }
        tracked.commit(Snapshot::new(state)?)
    }

    /// Decodes a state file for `push`, decrypting it if it is encrypted. `origin` names it in errors.
    pub fn decode(&self, text: Bytes, origin: &str) -> Result<State> {
        let text = if is_sealed(&text) { self.tracked.lock().cipher.open(text, origin)?.plain } else { text };
        state_file::decode(&text, origin)
    }

    /// Releases the lock.
    pub fn close(mut self) -> Result<()> {
        self.release()
    }

    /// Keeps the lock from being released, and gives its id.
    #[cfg(all(test, feature = "remote"))]
    pub(crate) fn forget_lock(&mut self) -> String {
        self.lock_id.take().unwrap()
    }

    fn load(&mut self) -> Result<()> {
        if !self.is_loaded {
            self.tracked.lock().load()?;
            self.is_loaded = true;
        }
        Ok(())
    }

    fn store_recovered(&mut self) -> Result<()> {
        let Some((state, _)) = &self.recovered else { return Ok(()) };
        let mut tracked = self.tracked.lock();
        // Replaying raises the serial only if it changes the state.
        if tracked.stored.as_ref().map_or(0, |stored| stored.state.serial) != state.serial {
            tracked.commit(Snapshot::new(state.clone())?)?;
        }
        drop(tracked);
        self.remove_recovered_journals();
        Ok(())
    }

    fn remove_recovered_journals(&mut self) {
        let Some((_, journals)) = self.recovered.take() else { return };
        for journal in journals {
            journal.remove();
        }
    }

    fn release(&mut self) -> Result<()> {
        self.recorder = None;
        let Some(id) = self.lock_id.take() else { return Ok(()) };
        self.tracked.lock().store.unlock().map_err(|error| {
            Diagnostic::error("Error releasing the state lock", error.detail.clone())
                .hint(format!("if the lock is still there, run `oxisol force-unlock {id}`"))
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.release();
    }
}

/// Writes the `result` of an apply that the store would not take to a file, and adds to `error` how to recover it.
fn keep_locally(context: &Context, mut error: Diagnostic, result: Option<Bytes>, journal: &UserPath) -> Diagnostic {
    error.detail += &format!("\nEvery operation that was reported complete is kept in {journal}.");
    // Where this folder's disk is full, so is the journal, which then lacks the operations that were under way.
    let temporary_folder = context.path(context.non_empty_variable("TMPDIR").unwrap_or("/tmp"));
    let elsewhere = temporary_folder.join(format!("{}.{ERRORED_FILE}", uuid::Uuid::new_v4().simple()));
    if let Some(result) = result {
        for path in [context.path(ERRORED_FILE), elsewhere] {
            if files::replace(&path, &result, Durability::Synced).is_ok() {
                error.detail += &format!(" The whole result is in {path}.");
                return error.hint(format!("mend the cause, then run `oxisol state push {path}`"));
            }
        }
    }
    error.hint("mend the cause, then run `oxisol plan` in this folder: it stores them first")
}

fn check_succession(stored: &State, pushed: &State) -> Result<()> {
    if stored.is_empty() {
        return Ok(());
    }
    let old = stored.serial;
    let new = pushed.serial;
    let why = if stored.lineage != pushed.lineage && !stored.lineage.is_empty() && !pushed.lineage.is_empty() {
        format!("Its lineage is {:?}, but that of the stored state is {:?}.", pushed.lineage, stored.lineage)
    } else if new < old {
        format!("Its serial is {new}, but the stored state has reached {old}.")
    } else if new == old && !state_file::same_content(stored, pushed) {
        format!("It differs from the stored state, which also has the serial {old}.")
    } else {
        return Ok(());
    };
    Err(Diagnostic::error("Failed to write state", why)
        .hint("compare it with `oxisol state pull`; -force overwrites the stored state all the same"))
}
