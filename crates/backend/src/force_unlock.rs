//! Releases the lock of a run that is gone.
//!
//! After a crash, the stored state may lack results that only the journal in this folder has. Until they are stored,
//! the dead run's lock is all that keeps others from planning with the stale state, and from creating the same objects
//! again. So the results are stored first, and the lock stays if that fails.

use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::encryption::Cipher;
use crate::journal::{self, Anchor, Journals};
use crate::{LockError, LockInfo, Result, Session, StateStore};

const NOT_RELEASED: &str = "Failed to unlock state";

/// `open_store` gives the store of the one state, anew each time.
pub(crate) fn force_unlock(
    open_store: impl Fn() -> Result<Box<dyn StateStore>>,
    anchor: &Anchor,
    cipher: &Cipher,
    id: &str,
    warnings: &mut Diagnostics,
) -> Result<()> {
    let mut store = open_store()?;
    // A local lock ends with its process, and the journal lies beside the state, where every command finds it.
    if store.local_path().is_some() {
        return store.force_unlock(id);
    }
    let journals = Journals::find(anchor, cipher).map_err(|error| lock_is_kept(error, anchor))?;
    if let Some(path) = journals.forbidden.first() {
        return Err(lock_is_kept(journal::forbidden(path), anchor));
    }
    if journals.leftovers.is_empty() && journals.live.is_empty() {
        return store.force_unlock(id);
    }

    // Trying to lock is the one way that every store has to tell who holds the lock.
    let own_lock = LockInfo::new("force-unlock", store.location());
    let holder = match store.lock(&own_lock) {
        Err(LockError::Held(holder)) => holder,
        Err(LockError::Failed(error)) => return Err(error),
        Ok(()) => {
            // There is no lock to force, as with PostgreSQL, where it ends with the connection. The stale state is open
            // to others already, so the results are all the more due.
            let mut session = Session::new(store, anchor.clone(), cipher.clone(), Some(own_lock.id))?;
            session.store_journals(warnings)?;
            session.close()?;
            return open_store()?.force_unlock(id);
        }
    };

    // This checks `id`, so nothing is written under a wrong one. Some stores take another name for the lock than the
    // one in its description, which is the one that a journal has.
    store.adopt_lock(id, holder.as_deref())?;
    let held_id = holder.as_ref().map_or(id, |holder| &holder.id);
    if journals.is_running_under(held_id, cipher) {
        let detail = "The apply that holds it was started in this folder, and is still running.";
        return Err(Diagnostic::error(NOT_RELEASED, detail).hint("wait for that apply to end, or stop it first"));
    }
    // The session is given no lock id, so that it leaves the lock in place whatever happens.
    let mut session = Session::new(store, anchor.clone(), cipher.clone(), None)?;
    if let Err(error) = session.store_journals(warnings) {
        if journals.died_under(held_id) {
            return Err(lock_is_kept(error, anchor));
        }
        // The lock is someone else's, so it protects nothing of ours, and a server may not let us write under it.
        warnings.push(journal::not_stored(&error));
    }
    open_store()?.force_unlock(id)
}

fn lock_is_kept(cause: Diagnostic, anchor: &Anchor) -> Diagnostic {
    let detail = format!(
        "An earlier apply left a journal in this folder, whose results must be stored before others use the state.\n\
         {}: {}",
        cause.summary, cause.detail
    );
    let fix = cause.hint.as_deref().unwrap_or("mend the cause, then run this command again");
    let folder = crate::files::folder_of(anchor.path.written()).display();
    let hint = format!("{fix}\nto unlock without those results, first move the journal out of {folder}");
    Diagnostic::error(NOT_RELEASED, detail).hint(hint)
}
