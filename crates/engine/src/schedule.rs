//! Runs the tasks of an acyclic graph, each once all that it waits for have succeeded.

use std::collections::VecDeque;

use futures::stream::{FuturesUnordered, StreamExt};
use petgraph::graph::{DiGraph, NodeIndex};

/// A task failed, and has reported why.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed;

pub(crate) type Outcome<T = ()> = Result<T, Failed>;

/// Bounds memory. It is far above `-parallelism` so that many finished operations can share one sync of the journal.
const MOST_TASKS_BEGUN: usize = 2048;

/// An edge runs from the earlier task to the later. What waits for a failed task never runs.
pub(crate) async fn run<'g, T, E, F>(tasks: &'g DiGraph<T, E>, start: impl Fn(&'g T) -> F)
where
    F: Future<Output = Outcome>,
{
    let mut waiting_for = vec![0_u32; tasks.node_count()];
    for edge in tasks.raw_edges() {
        waiting_for[edge.target().index()] += 1;
    }
    let mut ready: VecDeque<NodeIndex> = tasks.node_indices().filter(|task| waiting_for[task.index()] == 0).collect();
    let mut running = FuturesUnordered::new();
    let mut released = Vec::new();
    loop {
        while running.len() < MOST_TASKS_BEGUN
            && let Some(task) = ready.pop_front()
        {
            let start = &start;
            running.push(async move { (task, start(&tasks[task]).await) });
        }
        let Some((task, outcome)) = running.next().await else { return };
        if outcome.is_ok() {
            released.extend(tasks.neighbors(task).filter(|later| {
                waiting_for[later.index()] -= 1;
                waiting_for[later.index()] == 0
            }));
            released.sort_unstable();
            ready.extend(released.drain(..));
        }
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
        futures::executor::block_on(run(&tasks, async |name| {
            ran.borrow_mut().push(*name);
            if *name == "fails" { Err(Failed) } else { Ok(()) }
        }));
        assert_eq!(ran.into_inner(), ["fails", "free", "early", "late"]);
    }
}
