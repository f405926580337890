//! Runs the tasks of an acyclic graph, each once all that it waits for have succeeded.

mod chains;
mod stopwatch;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::task::Poll;

use fixedbitset::FixedBitSet;
use futures::stream::{FuturesUnordered, StreamExt};
use itertools::Itertools;
use oxisol_syntax::Diagnostic;
use petgraph::graph::{DiGraph, NodeIndex};

pub(crate) use self::chains::{Chain, Chains};
pub(crate) use self::stopwatch::Stopwatch;

/// A task failed, and has reported why.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed;

pub(crate) type Outcome<T = ()> = Result<T, Failed>;

/// Bounds memory. It is far above `-parallelism` so that many finished operations can share one sync of the journal.
const MOST_TASKS_BEGUN: usize = 2048;

/// The tasks that failed or never started.
pub(crate) struct Unfinished(FixedBitSet);

impl Unfinished {
    /// The error for a run that reported none. Only a fault in Oxisol leaves tasks behind in silence, but the run must
    /// not pass for a success then. `describe` names the tasks that mean something to the user.
    pub(crate) fn into_error(self, describe: impl Fn(NodeIndex) -> Option<String>) -> Option<Diagnostic> {
        const MOST_NAMED: usize = 20;
        if self.0.is_clear() {
            return None;
        }
        let names = self.0.ones().map(NodeIndex::new).filter_map(describe).take(MOST_NAMED).join(", ");
        let detail = format!("Some of the work was never done, though nothing reported an error: {names}.");
        Some(Diagnostic::error("The run is incomplete", detail).hint("this is a fault in Oxisol; please report it"))
    }
}

/// The tasks that may start: the longest chain first, and otherwise in the order in which they became ready.
struct Ready<'c> {
    chains: &'c Chains,
    arrivals: u32,
    tasks: BinaryHeap<(Chain, Reverse<u32>, NodeIndex)>,
}

impl Ready<'_> {
    fn extend(&mut self, tasks: impl Iterator<Item = NodeIndex>) {
        for task in tasks {
            self.tasks.push((self.chains.through(task), Reverse(self.arrivals), task));
            self.arrivals += 1;
        }
    }
}

/// An edge runs from the earlier task to the later. What waits for a failed task never runs.
pub(crate) async fn run<T, E, F>(tasks: &DiGraph<T, E>, chains: &Chains, start: impl Fn(NodeIndex) -> F) -> Unfinished
where
    F: Future<Output = Outcome>,
{
    let mut unfinished = FixedBitSet::with_capacity(tasks.node_count());
    unfinished.insert_range(..);
    let mut waiting_for = vec![0_u32; tasks.node_count()];
    for edge in tasks.raw_edges() {
        waiting_for[edge.target().index()] += 1;
    }
    let mut ready = Ready { chains, arrivals: 0, tasks: BinaryHeap::new() };
    ready.extend(tasks.node_indices().filter(|task| waiting_for[task.index()] == 0));
    let mut running = FuturesUnordered::new();
    let mut released = Vec::new();
    loop {
        // Tasks start one by one. Most only evaluate something and end at once, and what that makes ready may have a
        // longer chain than the tasks that would otherwise have taken the permits.
        let ended = if running.len() < MOST_TASKS_BEGUN
            && let Some((.., task)) = ready.tasks.pop()
        {
            let start = &start;
            running.push(async move { (task, start(task).await) });
            match futures::poll!(running.next()) {
                Poll::Ready(ended) => ended,
                Poll::Pending => continue,
            }
        } else {
            running.next().await
        };
        let Some((task, outcome)) = ended else {
            return Unfinished(unfinished);
        };
        if outcome.is_err() {
            continue;
        }

        unfinished.remove(task.index());
        for later in tasks.neighbors(task) {
            waiting_for[later.index()] -= 1;
            if waiting_for[later.index()] == 0 {
                released.push(later);
            }
        }
        // Tasks that become ready together start in the order of their addresses.
        released.sort_unstable();
        ready.extend(released.drain(..));
    }
}

/// Runs `start` on every item, `limit` at a time, even after one has failed.
pub(crate) async fn for_each<I, F>(items: impl IntoIterator<Item = I>, limit: usize, start: impl Fn(I) -> F) -> Outcome
where
    F: Future<Output = Outcome>,
{
    let outcomes = futures::stream::iter(items).map(start).buffer_unordered(limit);
    outcomes.fold(Ok(()), |all, one| std::future::ready(all.and(one))).await
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn a_failure_holds_back_only_what_waits_for_it() {
        let mut tasks = DiGraph::<&str, ()>::new();
        let [fails, blocked, _, late, early] = ["fails", "blocked", "free", "late", "early"].map(|t| tasks.add_node(t));
        tasks.extend_with_edges([(fails, blocked), (early, blocked), (early, late)]);
        let ran = RefCell::new(Vec::new());
        futures::executor::block_on(run(&tasks, &Chains::default(), async |task| {
            ran.borrow_mut().push(tasks[task]);
            if task == fails { Err(Failed) } else { Ok(()) }
        }));
        assert_eq!(ran.into_inner(), ["fails", "free", "early", "late"]);
    }

    #[test]
    fn the_longest_chain_goes_first_and_is_followed_to_its_end() {
        let mut tasks = DiGraph::<&str, ()>::new();
        let [_, local, subnet, database] = ["rule", "local", "subnet", "database"].map(|name| tasks.add_node(name));
        tasks.extend_with_edges([(local, subnet), (subnet, database)]);
        let chains = Chains::of(&tasks, |name| *name != "local");
        let ran = RefCell::new(Vec::new());
        futures::executor::block_on(run(&tasks, &chains, async |task| {
            ran.borrow_mut().push(tasks[task]);
            Ok(())
        }));
        assert_eq!(ran.into_inner(), ["local", "subnet", "database", "rule"]);
    }

    #[test]
    fn tasks_that_never_become_ready_give_an_error() {
        let mut tasks = DiGraph::<&str, ()>::new();
        let [hen, egg, _] = ["hen", "egg", "free"].map(|name| tasks.add_node(name));
        let error_of = |tasks: &DiGraph<&str, ()>| {
            let unfinished = futures::executor::block_on(run(tasks, &Chains::default(), async |_| Ok(())));
            unfinished.into_error(|task| Some(tasks[task].to_owned()))
        };
        tasks.add_edge(hen, egg, ());
        assert_eq!(error_of(&tasks), None);
        tasks.add_edge(egg, hen, ());
        assert!(error_of(&tasks).unwrap().detail.ends_with(": hen, egg."));
    }
}
