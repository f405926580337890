//! Finds an order where the rules contradict each other, and Terraform would report a cycle.
//!
//! Say that `b` depended on `a`, now `a` depends on `b`, and both are replaced. The plan adds the new dependency to the
//! state beside the old one, so each delete waits for the other. The old objects know only the old dependency, whose
//! edge has the higher [`Priority`]. The other edge is dropped: delete b, delete a, create b, create a.

use itertools::Itertools;
use oxisol_model::Plan;
use oxisol_syntax::{Code, Diagnostic};
use petgraph::algo::{DfsSpace, has_path_connecting, kosaraju_scc, toposort};
use petgraph::graph::NodeIndex;

use super::Operations;
use super::rules::Priority;

const MOST_NAMED: usize = 20;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    priority: Priority,
    earlier: NodeIndex,
    later: NodeIndex,
}

/// Leaves the graph with no cycle, or fails if required edges alone form one.
pub(super) fn resolve(operations: &mut Operations, plan: &Plan) -> Result<(), Diagnostic> {
    if toposort(&*operations, None).is_ok() {
        return Ok(());
    }

    let mut removed = remove_optional_edges_in_cycles(operations);
    if let Some(cycle) = kosaraju_scc(&*operations).into_iter().find(|component| component.len() > 1) {
        let names = cycle.into_iter().filter_map(|operation| operations[operation].describe(plan));
        let detail = format!("These operations wait for each other: {}.", names.sorted().take(MOST_NAMED).join(", "));
        return Err(Diagnostic::error("Cycle", detail)
            .code(Code::Cycle)
            .hint("apply the change in two steps, with -target"));
    }

    // Put back every edge that closes no cycle, the more important ones first.
    removed.sort_unstable();
    let mut search = DfsSpace::new(&*operations);
    for edge in removed {
        if !has_path_connecting(&*operations, edge.later, edge.earlier, Some(&mut search)) {
            operations.add_edge(edge.earlier, edge.later, edge.priority);
        }
    }
    Ok(())
}

fn remove_optional_edges_in_cycles(operations: &mut Operations) -> Vec<Edge> {
    // An edge is in a cycle exactly if both its ends are in one strongly connected component.
    let mut component_of = vec![0; operations.node_count()];
    for (number, component) in kosaraju_scc(&*operations).into_iter().enumerate() {
        for operation in component {
            component_of[operation.index()] = number;
        }
    }

    let mut removed = Vec::new();
    operations.retain_edges(|operations, edge| {
        let priority = operations[edge];
        let Some((earlier, later)) = operations.edge_endpoints(edge) else {
            return true;
        };
        if priority == Priority::Required || component_of[earlier.index()] != component_of[later.index()] {
            return true;
        }
        removed.push(Edge { priority, earlier, later });
        false
    });
    removed
}
