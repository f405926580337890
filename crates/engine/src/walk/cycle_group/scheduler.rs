//! Attempts parts until they are done, or until they can only wait for each other.

use std::collections::VecDeque;

use futures::stream::{FuturesUnordered, StreamExt};

use super::attempt::{self, Attempt};
use super::dependencies::DependencySet;
use super::part::{Part, PartResult};
use super::request::MissingPart;
use super::table::{PartId, Wait};
use super::{InstanceDependencies, InstanceSource, error};
use crate::resource::Instance;
use crate::schedule::{Failed, Outcome};
use crate::walk::{Expansion, Walk};

/// Calls `request`, works out the parts that it lacked, and repeats that until it lacks none. It takes several rounds
/// because one part tells which others there are: the instances of a block can be requested only after its expansion.
///
/// Returns the result of the last call, and the instances that this result depends on.
pub(super) async fn repeat_until_complete<T>(
    walk: &Walk<'_>,
    source: &impl InstanceSource,
    request: impl Fn() -> T,
) -> Outcome<(T, InstanceDependencies)> {
    let groups = &walk.cycle_groups;
    loop {
        let (result, requests) = groups.requests.record(&request);
        if requests.missing.is_empty() {
            let received = groups.dependencies.received_from(&requests.used);
            return Ok((result, groups.dependencies.with_addresses(&received)));
        }
        let scheduler = Scheduler { walk, added: Vec::new(), to_attempt: VecDeque::new(), ready: VecDeque::new() };
        scheduler.work_out(requests.missing, source).await?;
    }
}

/// A part is first in `to_attempt`. Its attempt then finishes it, or fails, or leaves it waiting in the table, from
/// where it returns to `to_attempt`. An instance has one more step: it goes to `ready`, and its source finishes it.
struct Scheduler<'w> {
    walk: &'w Walk<'w>,
    /// The parts that this scheduler has added to the table.
    added: Vec<PartId>,
    to_attempt: VecDeque<PartId>,
    ready: VecDeque<ReadyInstance<'w>>,
}

/// All that its expressions need is done.
struct ReadyInstance<'w> {
    id: PartId,
    instance: Instance<'w>,
    received: DependencySet,
}

impl<'w> Scheduler<'w> {
    async fn work_out<S: InstanceSource>(mut self, missing: Vec<MissingPart>, source: &S) -> Outcome {
        let walk = self.walk;
        let groups = &walk.cycle_groups;
        let mut wanted = Vec::new();
        for MissingPart { part, .. } in missing {
            wanted.push(self.schedule(part));
        }

        // Attempts are quick and run one by one. A source may call a provider, so several of those run at a time.
        let mut running = FuturesUnordered::new();
        loop {
            while let Some(id) = self.to_attempt.pop_front() {
                self.attempt(id, S::EVALUATES_ARGUMENTS);
            }
            while running.len() < walk.limits.parallelism()
                && let Some(ready) = self.ready.pop_front()
            {
                running.push(async move {
                    let dependencies = groups.dependencies.with_addresses(&ready.received);
                    let value = source.value(&ready.instance, dependencies).await;
                    (ready, value)
                });
            }
            let Some((ReadyInstance { id, instance, received }, value)) = running.next().await else { break };
            // After a failure, the instances that do not need the failed one go on.
            if let Ok(value) = value {
                groups.dependencies.add_instance(id, instance.address, received);
                self.finish(id, value.into());
            }
        }

        if wanted.iter().all(|id| groups.parts.is_done(*id)) {
            return Ok(());
        }
        match error::describe_cycle(walk, &self.added) {
            Some(error) => walk.reporter.fail(error),
            // Without a cycle, some part has failed, and has reported why.
            None => Err(Failed),
        }
    }

    /// A part that the table has already is on its way, or has failed.
    fn schedule(&mut self, part: Part) -> PartId {
        let parts = &self.walk.cycle_groups.parts;
        if let Some(id) = parts.id_of(&part) {
            return id;
        }
        let id = parts.add(part);
        self.added.push(id);
        self.to_attempt.push_back(id);
        id
    }

    fn attempt(&mut self, id: PartId, evaluates_arguments: bool) {
        let walk = self.walk;
        let groups = &walk.cycle_groups;
        let part = groups.parts.part(id);
        let (attempt, requests) = groups.requests.record(|| attempt::attempt(walk, &part, evaluates_arguments));
        // An attempt may have a result though it lacked a part. That result was made from placeholders.
        if !requests.missing.is_empty() {
            self.wait_for(id, requests.missing);
            return;
        }
        match attempt {
            Some(Attempt::Finished(Ok(result))) => {
                let used = if evaluates_arguments { &requests.used[..] } else { &[] };
                let mut received = groups.dependencies.received_from(used);
                if matches!(result, PartResult::Expansion { expansion: Expansion::Unknown, .. }) {
                    received.is_deferred = true;
                }
                groups.dependencies.add_other(id, received);
                self.finish(id, result);
            }
            Some(Attempt::InstanceReady(instance)) => {
                let received = groups.dependencies.received_from(&requests.used);
                self.ready.push_back(ReadyInstance { id, instance, received });
            }
            // It failed, or its module was never expanded. It stays unfinished.
            Some(Attempt::Finished(Err(Failed))) | None => self.wait_for(id, Vec::new()),
        }
    }

    fn wait_for(&mut self, id: PartId, missing: Vec<MissingPart>) {
        let mut waits = Vec::new();
        for MissingPart { part, reference } in missing {
            waits.push(Wait { needed: self.schedule(part), reference });
        }
        self.walk.cycle_groups.parts.set_waits(id, waits);
    }

    fn finish(&mut self, id: PartId, result: PartResult) {
        let released = self.walk.cycle_groups.parts.finish(id, result);
        self.to_attempt.extend(released);
    }
}
