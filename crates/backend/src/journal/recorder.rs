//! Runs the journal of one apply, and stores snapshots while the apply lasts.

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use oxisol_model::{InstanceState, InstanceUpdate, Journal, State};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::entry::{self, Entry};
use super::log::Log;
use crate::files::failure;
use crate::keeper::Keeper;
use crate::{Result, state_file};

/// Snapshots take at most a tenth of the time, unless that would leave the stored state more than `LAG` behind.
const PAUSE_FOR_COST: u32 = 9;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LAG: Duration = Duration::from_secs(5);
/// What a file's snapshot takes for each instance, until one has been measured.
const COST_OF_INSTANCE: Duration = Duration::from_micros(5);

pub(crate) struct Recorder {
    log: Arc<Log>,
    threads: Vec<JoinHandle<()>>,
}

impl Recorder {
    pub(crate) fn start(
        anchor: &Path,
        keeper: Arc<Mutex<Keeper>>,
        mut prior: State,
        lock_id: Option<String>,
    ) -> Result<Self> {
        let log = {
            let keeper = keeper.lock();
            let (base, nothing) = (keeper.fingerprint(), State::default());
            let changes = differences(keeper.stored.as_ref().map_or(&nothing, |stored| &stored.state), &prior)?;
            let lineage = if base.lineage.is_empty() { uuid::Uuid::new_v4().to_string() } else { base.lineage.clone() };
            prior.lineage = lineage.as_str().into();
            let prior = changes.iter().map(|(replaced, update)| (*replaced, &**update)).collect();
            Arc::new(Log::create(anchor, keeper.cipher.clone(), &Entry::Start { base, lineage, lock_id, prior })?)
        };
        let mut recorder = Self { log, threads: Vec::new() };
        recorder.spawn("journal", Log::keep_syncing)?;
        recorder.spawn("snapshots", move |log| keep_storing(log, &keeper, prior))?;
        Ok(recorder)
    }

    pub(crate) fn journal(&self) -> Arc<dyn Journal> {
        self.log.clone()
    }

    /// Waits for the records and the snapshot under way.
    pub(crate) fn stop(self) -> Arc<Log> {
        self.log.clone()
    }

    fn spawn(&mut self, name: &str, work: impl FnOnce(&Log) + Send + 'static) -> Result<()> {
        let log = self.log.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || work(&log));
        self.threads.push(thread.map_err(failure("Cannot start the journal", self.log.path()))?);
        Ok(())
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.log.stop();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// The updates that turn `stored` into `prior`, each with the checksum of what it replaces.
fn differences(stored: &State, prior: &State) -> Result<Vec<(u32, Box<RawValue>)>> {
    let mut updates = Vec::new();
    for (address, resource) in &prior.resources {
        let old = stored.resources.get(address).filter(|old| old.provider == resource.provider);
        for (key, instance) in resource.instances.iter() {
            if !old.and_then(|old| old.instances.get(key)).is_some_and(|old| state_file::same_instance(old, instance)) {
                updates.push((address.instance(key.clone()), &resource.provider, instance.clone()));
            }
        }
    }
    for (address, resource) in &stored.resources {
        let new = prior.resources.get(address);
        for key in resource.instances.keys().filter(|key| !new.is_some_and(|new| new.instances.contains_key(key))) {
            updates.push((address.instance(key.clone()), &resource.provider, InstanceState::default()));
        }
    }
    let mut encoded = Vec::new();
    for (address, provider, instance) in updates {
        let update = InstanceUpdate { address, provider: provider.clone(), instance };
        let mut text = Vec::new();
        state_file::write_update(&mut text, &update)?;
        let replaced = entry::checksum(&super::recovery::present(stored, &update));
        encoded.extend(serde_json::from_slice(&text).map(|text| (replaced, text)));
    }
    Ok(encoded)
}

fn keep_storing(log: &Log, keeper: &Mutex<Keeper>, mut state: State) {
    let least = keeper.lock().store.snapshot_pause();
    // The size says little about what a remote store takes.
    let each = keeper.lock().store.local_path().map_or(Duration::ZERO, |_| COST_OF_INSTANCE);
    let prior: usize = state.resources.values().map(|resource| resource.instances.keys().count()).sum();
    let predicted = |count: usize| each.saturating_mul((prior + count).try_into().unwrap_or(u32::MAX));
    let mut cost = None;
    while let Some((updates, count)) = log.next_updates(|count| pause(cost.unwrap_or(predicted(count))).max(least)) {
        let started = Instant::now();
        updates.into_iter().for_each(|update| state.update(update));
        let mut keeper = keeper.lock();
        let stored = keeper.prepare(state.clone()).and_then(|snapshot| {
            let Some(snapshot) = snapshot else { return Ok(()) };
            // A state that the journal does not know would pass for someone else's.
            if log.append(&Entry::Storing(snapshot.fingerprint(), count)).is_ok() {
                keeper.commit(snapshot)?;
                let _ = log.append(&Entry::Stored(count));
            }
            Ok(())
        });
        if let Err(error) = stored {
            log::warn!("no new operation starts, since a snapshot failed: {error}");
            log.halt(&error.to_string());
            return;
        }
        cost = Some(started.elapsed());
    }
}

/// An update that just missed a snapshot waits for it, for the pause and for the next one.
fn pause(cost: Duration) -> Duration {
    (cost * PAUSE_FOR_COST).max(SHORTEST_PAUSE).min(LAG.saturating_sub(cost * 2))
}
