//! Explains cells that wait for each other.

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_syntax::{Diagnostic, Span};
use petgraph::graph::DiGraph;

use super::{Cell, Piece};
use crate::graph::{Kind, shortest_cycles};
use crate::walk::Walk;

impl Walk<'_> {
    /// The shortest cycle among those of the entries that are not done.
    pub(super) fn cycle_among(&self, begun: &[usize]) -> Option<Diagnostic> {
        let entries = self.cells.entries.borrow();
        let mut waits = DiGraph::<usize, Option<Span>>::new();
        let stuck = begun.iter().filter(|at| entries[**at].found.is_none());
        let nodes: HashMap<_, _> = stuck.map(|at| (*at, waits.add_node(*at))).collect();
        for id in waits.node_indices() {
            for (needed, span) in &entries[waits[id]].waits_for {
                nodes.get(needed).map(|needed| waits.add_edge(*needed, id, *span));
            }
        }
        let cycle = shortest_cycles(&waits).into_iter().min_by_key(|cycle| (cycle.len(), cycle[0]))?;
        let steps = cycle.iter().circular_tuple_windows().filter_map(|(id, needed)| {
            let cell = &entries[waits[*id]].cell;
            let reference = waits.find_edge(*needed, *id).and_then(|edge| waits[edge]);
            Some((self.name_of(cell)?, reference.or(self.graph.describe(cell.node).1)))
        });
        let steps: Vec<_> =
            steps.coalesce(|one, next| if one.0 == next.0 { Ok(next) } else { Err((one, next)) }).collect();
        let mut error = self.graph.cycle_among(&steps);
        if steps.len() == 1 {
            error.summary += ": Self-referential block";
        }
        Some(error.hint(
            "change one of these references. An instance may refer to another by a key that the plan knows; \
             a whole block, or a key that is not known until the apply, stands for every instance",
        ))
    }

    /// `None` for a cell that only gathers others.
    fn name_of(&self, cell: &Cell) -> Option<String> {
        let node = &self.graph.nodes[cell.node];
        let name = match (&node.kind, &cell.piece) {
            (Kind::Block(block), Piece::Instance(position)) => {
                format!("{}{}", block.address.resource, self.settled_expansion(cell.node, cell.frame)?.key(*position))
            }
            (Kind::Block(block), Piece::Expansion) => block.address.resource.to_string(),
            (Kind::Call, Piece::Expansion) => return Some(self.graph.describe(cell.node).0),
            (Kind::Variable(variable), _) => format!("var.{}", variable.name),
            (Kind::Local(local), _) => format!("local.{}", local.name),
            (Kind::Output(output), _) => format!("output.{}", output.name),
            _ => return None,
        };
        let module = self.frames(node.module)?.address(cell.frame)?;
        Some(if module.is_root() { name } else { format!("{module}.{name}") })
    }
}
