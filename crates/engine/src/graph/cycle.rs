//! Explains a graph that has cycles.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Span};
use petgraph::Direction;
use petgraph::graph::DiGraph;

use super::{Graph, NodeId, NodeKind};

/// The shortest cycle of each strongly connected component. Each of its nodes needs the next, and the last needs
/// the first.
pub(crate) fn shortest_cycles<N, E>(graph: &DiGraph<N, E>) -> Vec<Vec<NodeId>> {
    // Each search is linear in the component, so a huge one is searched from only some of its nodes.
    const MOST_VISITS: usize = 4_000_000;
    let components = petgraph::algo::kosaraju_scc(graph).into_iter();
    let cycles = components.filter_map(|component| {
        let members: HashSet<NodeId> = component.iter().copied().collect();
        let starts = component.into_iter().sorted().take(MOST_VISITS.div_ceil(members.len()));
        starts.filter_map(|start| shortest_cycle(graph, start, &members)).min_by_key(Vec::len)
    });
    cycles.collect()
}

fn shortest_cycle<N, E>(graph: &DiGraph<N, E>, start: NodeId, members: &HashSet<NodeId>) -> Option<Vec<NodeId>> {
    let mut needed_by: HashMap<NodeId, NodeId> = HashMap::default();
    let mut pending = VecDeque::from([start]);
    while let Some(id) = pending.pop_front() {
        for needed in graph.neighbors_directed(id, Direction::Incoming).filter(|needed| members.contains(needed)) {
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

impl Graph<'_> {
    /// One error for each strongly connected component, with the shortest cycle in it.
    pub(super) fn cycle_errors(&self) -> Diagnostics {
        shortest_cycles(&self.nodes).iter().map(|cycle| self.cycle_error(cycle)).collect()
    }

    fn cycle_error(&self, cycle: &[NodeId]) -> Diagnostic {
        let steps: Vec<_> = cycle.iter().map(|id| self.describe(*id)).dedup().collect();
        let edges = cycle.iter().circular_tuple_windows();
        let mentions: HashMap<_, _> =
            edges.filter_map(|(id, needed)| Some((self.describe(*id).0, self.mention(*id, *needed)?))).collect();
        let error = self
            .cycle_with(&steps, &mentions)
            .hint("remove one of these references; one in a branch that is not taken counts too");
        match cycle {
            [only] if matches!(self.nodes[*only].kind, NodeKind::Local(_)) => {
                error.titled("Self-referencing local value")
            }
            _ => error,
        }
    }

    pub(crate) fn cycle_among(&self, steps: &[(String, Option<Span>)]) -> Diagnostic {
        self.cycle_with(steps, &HashMap::default())
    }

    /// `mentions` has, by the name of a step, where it refers to the next.
    fn cycle_with(&self, steps: &[(String, Option<Span>)], mentions: &HashMap<String, Span>) -> Diagnostic {
        const MOST_SHOWN: usize = 40;
        let location = |span: &Span| self.config.sources.location(*span);
        let mut detail = "These need each other, so none of them can come first:".to_owned();
        for ((name, span), (next, _)) in steps.iter().circular_tuple_windows().take(MOST_SHOWN) {
            let declared = span.as_ref().map(location);
            detail += &format!("\n  {name}");
            if let Some(declared) = &declared {
                detail += &format!(" ({declared})");
            }
            detail += &format!(" needs {next}");
            if let Some(written) = mentions.get(name).map(location)
                && declared.as_ref() != Some(&written)
            {
                detail += &format!(", at {written}");
            }
        }
        if steps.len() > MOST_SHOWN {
            detail += &format!("\n  and so on, for {} steps in all", steps.len());
        }
        let mut spans = steps.iter().filter_map(|(_, span)| *span);
        let mut error = Diagnostic::error("Cycle", detail).code(Code::Cycle).at(spans.next());
        for span in spans.take(MOST_SHOWN) {
            error = error.related(span, "also in the cycle");
        }
        error
    }
}
