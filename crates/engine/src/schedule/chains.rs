//! Which task should go first, where several are ready and not all may run.
//!
//! An apply cannot end sooner than its longest chain of operations. If that chain starts last, its time is added to
//! all the rest; if it starts first, the rest happens beside it. How long an operation takes is not known in advance,
//! so a chain's length is its number of operations.

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

/// The longest chain through a task. The greater one goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Chain {
    /// The task itself, and what waits for it.
    pub remaining: u32,
    /// This breaks ties, so that the last link of a long chain does not queue behind a crowd of single operations.
    /// What rests on many other objects, such as a database or a cluster, also tends to be slow.
    done: u32,
}

/// By task. The default has no chains, so tasks go in the order in which they become ready.
#[derive(Default)]
pub(crate) struct Chains(Vec<Chain>);

impl Chains {
    /// Only the tasks that are `counted` add to a chain.
    pub(crate) fn of<T, E>(tasks: &DiGraph<T, E>, counted: impl Fn(&T) -> bool) -> Self {
        // The scheduler reports a cycle, as tasks that never started.
        let Ok(order) = petgraph::algo::toposort(tasks, None) else {
            return Self::default();
        };
        let own = |task: NodeIndex| u32::from(counted(&tasks[task]));
        let mut chains = vec![Chain::default(); tasks.node_count()];
        for &task in &order {
            let earlier = tasks.neighbors_directed(task, Direction::Incoming);
            chains[task.index()].done = earlier.map(|it| chains[it.index()].done + own(it)).max().unwrap_or(0);
        }
        for &task in order.iter().rev() {
            let later = tasks.neighbors(task).map(|it| chains[it.index()].remaining).max().unwrap_or(0);
            chains[task.index()].remaining = own(task) + later;
        }
        Self(chains)
    }

    pub(crate) fn through(&self, task: NodeIndex) -> Chain {
        self.0.get(task.index()).copied().unwrap_or_default()
    }
}
