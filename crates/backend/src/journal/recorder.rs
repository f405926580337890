//! Runs the journal of one apply, and stores snapshots while the apply lasts.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use oxisol_context::Context;
use oxisol_formats::state_file;
use oxisol_model::{InstanceState, InstanceUpdate, Journal, State};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::Anchor;
use super::entry::{self, Entry};
use super::log::Log;
use crate::Result;
use crate::files::failure;
use crate::tracked_store::TrackedStore;

/// Snapshots take at most a tenth of the time, unless that would leave the stored state more than `LAG` behind.
const PAUSE_FOR_COST: u32 = 9;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LAG: Duration = Duration::from_secs(5);
/// What a file's snapshot takes for each instance, until one has been measured.
const COST_OF_INSTANCE: Duration = Duration::from_micros(5);
/// Terraform takes any smaller or malformed `TF_STATE_PERSIST_INTERVAL` for this many seconds.
const SHORTEST_INTERVAL: u64 = 20;

pub(crate) struct Recorder {
    log: Arc<Log>,
    threads: Vec<JoinHandle<()>>,
}

impl Recorder {
    pub(crate) fn start(
        anchor: &Anchor,
        tracked: Arc<Mutex<TrackedStore>>,
        mut prior: State,
        lock_id: Option<String>,
    ) -> Result<Self> {
        let log = {
            let tracked = tracked.lock();
            let base = tracked.fingerprint();
            let nothing = State::default();
            let changes = differences(tracked.stored.as_ref().map_or(&nothing, |stored| &stored.state), &prior)?;
            let lineage = if base.lineage.is_empty() { uuid::Uuid::new_v4().to_string() } else { base.lineage.clone() };
            prior.lineage = lineage.as_str().into();
            let prior = changes.iter().map(|(replaced, update)| (*replaced, &**update)).collect();
            Arc::new(Log::create(
                &anchor.path,
                tracked.cipher.clone(),
                &Entry::Start { base, lineage, lock_id, prior },
            )?)
        };
        let mut recorder = Self { log, threads: Vec::new() };
        recorder.spawn("journal", Log::keep_syncing)?;
        let context = anchor.context.clone();
        recorder.spawn("snapshots", move |log| keep_storing(&context, log, &tracked, prior))?;
        Ok(recorder)
    }

    pub(crate) fn journal(&self) -> Arc<dyn Journal> {
        self.log.clone()
    }

    /// Waits for the records and the snapshot under way.
    pub(crate) fn stop(self) -> Arc<Log> {
        let log = self.log.clone();
        drop(self);
        log
    }

    /// Stops, and leaves the journal as a crash would.
    pub(crate) fn abandon(self) {
        self.stop().abandon();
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
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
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

/// The least time between snapshots that the user asks for.
fn asked_interval(context: &Context) -> Duration {
    let Some(text) = context.non_empty_variable("TF_STATE_PERSIST_INTERVAL") else { return Duration::ZERO };
    Duration::from_secs(text.trim().parse().unwrap_or(0).max(SHORTEST_INTERVAL))
}

fn keep_storing(context: &Context, log: &Log, tracked: &Mutex<TrackedStore>, mut state: State) {
    let shortest_pause = tracked.lock().store.snapshot_pause();
    let is_local = tracked.lock().store.local_path().is_some();
    // The size says little about what a remote store takes.
    let cost_of_instance = if is_local { COST_OF_INSTANCE } else { Duration::ZERO };
    // Terraform keeps a local state up to date whatever the interval is.
    let interval = if is_local { Duration::ZERO } else { asked_interval(context) };
    let prior_count: usize = state.resources.values().map(|resource| resource.instances.keys().count()).sum();
    let mut measured_cost = None;
    loop {
        let pause_after = |update_count: usize| {
            let size = u32::try_from(prior_count + update_count).unwrap_or(u32::MAX);
            let usual = pause(measured_cost.unwrap_or(cost_of_instance.saturating_mul(size))).max(shortest_pause);
            // A kill often follows an interrupt, and in CI the journal is then lost with the machine.
            if context.interrupt().is_raised() { usual } else { usual.max(interval) }
        };
        let Some((updates, update_count)) = log.next_updates(pause_after) else { return };
        let started = Instant::now();
        for update in updates {
            state.update(update);
        }
        if let Err(error) = store_snapshot(log, &mut tracked.lock(), &state, update_count) {
            log::warn!("no new operation starts, since a snapshot failed: {error}");
            log.halt(&error.to_string());
            return;
        }
        measured_cost = Some(started.elapsed());
    }
}

/// `state` holds the first `update_count` updates of the journal.
fn store_snapshot(log: &Log, tracked: &mut TrackedStore, state: &State, update_count: usize) -> Result<()> {
    let Some(snapshot) = tracked.prepare(state.clone())? else { return Ok(()) };
    // A state that the journal does not know would pass for someone else's, so it is stored only once announced.
    if log.append(&Entry::Storing(snapshot.fingerprint(), update_count)).is_ok() {
        tracked.commit(snapshot)?;
        let _ = log.append(&Entry::Stored(update_count));
    }
    Ok(())
}

/// An update that just missed a snapshot waits for it, for the pause and for the next one.
fn pause(cost: Duration) -> Duration {
    (cost * PAUSE_FOR_COST).max(SHORTEST_PAUSE).min(LAG.saturating_sub(cost * 2))
}
