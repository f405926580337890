//! Finds the critical path of a walk, for `-timings`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use oxisol_model::CriticalStep;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

/// When each task ended.
pub(crate) struct Stopwatch {
    started: Instant,
    ends: Vec<Cell<Duration>>,
}

impl Stopwatch {
    pub(crate) fn start(tasks: usize) -> Self {
        Self { started: Instant::now(), ends: vec![Cell::default(); tasks] }
    }

    pub(crate) fn note_end(&self, task: NodeIndex) {
        self.ends[task.index()].set(self.elapsed());
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The task that ended last, the one that it waited for longest, and so on; the earliest first. A step's time runs
    /// from when it was ready, so it includes waiting for a permit. The tasks that `describe` does not name are left out.
    pub(crate) fn critical_path<T, E>(
        &self,
        tasks: &DiGraph<T, E>,
        describe: impl Fn(&T) -> Option<String>,
    ) -> Vec<CriticalStep> {
        let end = |task: &NodeIndex| self.ends[task.index()].get();
        let mut path = Vec::new();
        let mut next = tasks.node_indices().max_by_key(end);
        // A task that never ran has no end, and may be part of a cycle.
        while let Some(task) = next.filter(|task| !end(task).is_zero()) {
            next = tasks.neighbors_directed(task, Direction::Incoming).max_by_key(end);
            if let Some(name) = describe(&tasks[task]) {
                let ready = next.as_ref().map_or(Duration::ZERO, end);
                path.push(CriticalStep { name, ready, time: end(&task).saturating_sub(ready) });
            }
        }
        path.reverse();
        path
    }
}
