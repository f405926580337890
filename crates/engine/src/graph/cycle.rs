//! Explains a graph that has cycles.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::{Graph, NodeId};

impl Graph<'_> {
    /// One error for each tangle, with the shortest cycle in it.
    pub(super) fn cycle_errors(&self) -> Diagnostics {
        // Each search is linear in the tangle, so a huge one is searched from only some of its nodes.
        const MOST_SEARCHES: usize = 200;
        let tangles = petgraph::algo::kosaraju_scc(&self.nodes).into_iter();
        let cycles = tangles.filter_map(|tangle| {
            let members: HashSet<NodeId> = tangle.iter().copied().collect();
            let starts = tangle.into_iter().sorted().take(MOST_SEARCHES);
            starts.filter_map(|start| self.shortest_cycle(start, &members)).min_by_key(Vec::len)
        });
        cycles.map(|cycle| self.cycle_error(&cycle)).collect()
    }

    /// Each node of the result needs the next, and the last needs the first.
    fn shortest_cycle(&self, start: NodeId, members: &HashSet<NodeId>) -> Option<Vec<NodeId>> {
        let mut needed_by: HashMap<NodeId, NodeId> = HashMap::default();
        let mut pending = VecDeque::from([start]);
        while let Some(id) = pending.pop_front() {
            for needed in self.needs(id).filter(|needed| members.contains(needed)) {
                if needed == start {
                    let mut cycle: Vec<_> = std::iter::successors(Some(id), |id| needed_by.get(id).copied()).collect();
                    cycle.reverse();
                    return Some(cycle);
                }
                needed_by.entry(needed).or_insert_with(|| {
                    pending.push_back(needed);
                    id
                });
            }
        }
        None
    }

    fn cycle_error(&self, cycle: &[NodeId]) -> Diagnostic {
        let steps: Vec<_> = cycle.iter().map(|id| self.describe(*id)).dedup().collect();
        let lines = steps.iter().circular_tuple_windows().map(|((name, span), (next, _))| {
            let place = span.map(|span| format!(" ({})", self.config.sources.location(span))).unwrap_or_default();
            format!("  {name}{place} needs {next}")
        });
        let detail = format!("These need each other, so none of them can come first:\n{}", lines.format("\n"));
        Diagnostic::error("Cycle", detail)
            .at(steps.iter().find_map(|(_, span)| *span))
            .hint("remove one of these references; one in a branch that is not taken counts too")
    }
}
