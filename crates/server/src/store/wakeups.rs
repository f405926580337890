//! Wakes requests that wait for a change. It only saves time: a waiter also looks again by itself.

use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::error::Result;

/// Topics are hashed into so many slots. Two topics in one slot cost only a needless look, and the numbers of all the
/// slots fit into one of PostgreSQL's notifications.
const SLOTS: usize = 1024;
const LOOK_AGAIN: Duration = Duration::from_secs(2);

pub(crate) struct Wakeups {
    slots: Vec<Notify>,
    /// The slots that were woken here, and of which the other replicas have not been told yet.
    unshared: Mutex<BTreeSet<usize>>,
    has_unshared: Notify,
    pub(super) closed: CancellationToken,
}

impl Default for Wakeups {
    fn default() -> Self {
        let slots = (0..SLOTS).map(|_| Notify::new()).collect();
        Self { slots, unshared: Mutex::default(), has_unshared: Notify::new(), closed: CancellationToken::new() }
    }
}

impl Wakeups {
    /// Calls `look` now and whenever `topic` is announced, until it finds something or `patience` is over.
    pub(crate) async fn wait_for<T, F>(
        &self,
        topic: &str,
        patience: Duration,
        look: impl Fn() -> F,
    ) -> Result<Option<T>>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let end = Instant::now() + patience;
        loop {
            // Before the look, so that a change during the look is not missed.
            let woken = self.slots[Self::slot_of(topic)].notified();
            let found = look().await?;
            if found.is_some() || Instant::now() >= end || self.closed.is_cancelled() {
                return Ok(found);
            }
            let _ = timeout_at(end.min(Instant::now() + LOOK_AGAIN), woken).await;
        }
    }

    pub(crate) fn wake_all(&self) {
        for slot in &self.slots {
            slot.notify_waiters();
        }
    }

    /// From now on nobody waits.
    pub(crate) fn close(&self) {
        self.closed.cancel();
        self.wake_all();
    }

    pub(super) fn slot_of(topic: &str) -> usize {
        crc32fast::hash(topic.as_bytes()) as usize % SLOTS
    }

    /// Wakes the slot's waiters on every replica.
    pub(super) fn wake(&self, slot: usize) {
        self.wake_here(slot);
        self.unshared.lock().insert(slot);
        self.has_unshared.notify_one();
    }

    pub(super) fn wake_here(&self, slot: usize) {
        if let Some(slot) = self.slots.get(slot) {
            slot.notify_waiters();
        }
    }

    /// Waits until there are slots to tell the other replicas of.
    pub(super) async fn take_unshared(&self) -> BTreeSet<usize> {
        loop {
            let slots = std::mem::take(&mut *self.unshared.lock());
            if !slots.is_empty() {
                return slots;
            }
            self.has_unshared.notified().await;
        }
    }
}
