//! What the tests have made and not yet destroyed, kept where another thread can save it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;
use oxisol_model::{InstanceAddress, InstanceUpdate, Journal, JournalError, Operation, State};
use oxisol_value::Str;

/// The current file's states, up to the last operation that finished. Clones share them.
#[derive(Clone, Default)]
pub struct Undestroyed(Arc<Mutex<BTreeMap<Str, State>>>);

/// The journal of one of those states.
pub(super) struct MemoryJournal<'a> {
    pub all: &'a Undestroyed,
    pub key: &'a Str,
}

impl Undestroyed {
    /// Those that hold an object.
    pub fn states(&self) -> Vec<State> {
        self.lock().values().filter(|state| state.managed_instances().next().is_some()).cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Str, State>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl MemoryJournal<'_> {
    pub(super) fn reset(&self, state: State) {
        self.all.lock().insert(self.key.clone(), state);
    }
}

impl Journal for MemoryJournal<'_> {
    fn check(&self) -> Result<(), JournalError> {
        Ok(())
    }

    fn begin(&self, _: &InstanceAddress, _: Operation) -> Result<(), JournalError> {
        Ok(())
    }

    fn record(&self, update: InstanceUpdate) -> BoxFuture<'static, Result<(), JournalError>> {
        self.all.lock().entry(self.key.clone()).or_default().update(update);
        Box::pin(std::future::ready(Ok(())))
    }
}
