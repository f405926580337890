//! Explains parts that wait for each other.

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_syntax::{Diagnostic, Span};
use petgraph::graph::DiGraph;

use super::part::{Part, PartKind};
use super::table::{PartId, PartTable};
use crate::graph::{NodeKind, shortest_cycles};
use crate::walk::Walk;

/// The error for the shortest cycle among those of `candidates` that are not done, if they have one.
pub(super) fn describe_cycle(walk: &Walk<'_>, candidates: &[PartId]) -> Option<Diagnostic> {
    let parts = &walk.cycle_groups.parts;
    let waits = graph_of_waits(parts, candidates);
    let cycle = shortest_cycles(&waits).into_iter().min_by_key(|cycle| (cycle.len(), cycle[0]))?;

    // Each step is a name, and where that refers to the next.
    let mut steps: Vec<(String, Option<Span>)> = Vec::new();
    for (waiter, needed) in cycle.iter().circular_tuple_windows() {
        let part = parts.part(waits[*waiter]);
        let Some(name) = name_of(walk, &part) else { continue };
        // Several parts of one node may follow each other. Only the last of them refers to something else.
        if steps.last().is_some_and(|(previous, _)| *previous == name) {
            steps.pop();
        }
        let reference = waits.find_edge(*needed, *waiter).and_then(|edge| waits[edge]);
        let (_, declaration) = walk.graph.describe(part.node);
        steps.push((name, reference.or(declaration)));
    }
    let mut error = walk.graph.cycle_among(&steps);
    if steps.len() == 1 {
        error.summary += ": Self-referential block";
    }
    Some(error.hint(
        "change one of these references. An instance may refer to another by a key that the plan knows; \
         a whole block, or a key that is not known until the apply, stands for every instance",
    ))
}

/// An edge runs from a part to one that waits for it, and has the reference that made it wait.
fn graph_of_waits(parts: &PartTable, candidates: &[PartId]) -> DiGraph<PartId, Option<Span>> {
    let mut graph = DiGraph::new();
    let mut nodes = HashMap::default();
    for &id in candidates {
        if !parts.is_done(id) {
            nodes.insert(id, graph.add_node(id));
        }
    }
    for waiter in graph.node_indices() {
        for wait in parts.waits(graph[waiter]) {
            if let Some(&needed) = nodes.get(&wait.needed) {
                graph.add_edge(needed, waiter, wait.reference);
            }
        }
    }
    graph
}

/// `None` for a part that only gathers others, and so means nothing to the reader.
fn name_of(walk: &Walk<'_>, part: &Part) -> Option<String> {
    let node = &walk.graph.nodes[part.node];
    let name = match (&node.kind, &part.kind) {
        (NodeKind::Block(block), PartKind::Instance(position)) => {
            let expansion = walk.cycle_groups.finished_expansion(part.node, part.module_instance)?;
            format!("{}{}", block.address.resource, expansion.key(*position))
        }
        (NodeKind::Block(block), PartKind::Expansion) => block.address.resource.to_string(),
        (NodeKind::Call, PartKind::Expansion) => return Some(walk.graph.describe(part.node).0),
        (NodeKind::Variable(variable), _) => format!("var.{}", variable.name),
        (NodeKind::Local(local), _) => format!("local.{}", local.name),
        (NodeKind::Output(output), _) => format!("output.{}", output.name),
        _ => return None,
    };
    let module = walk.modules.address(node.module, part.module_instance)?;
    Some(if module.is_root() { name } else { format!("{module}.{name}") })
}
