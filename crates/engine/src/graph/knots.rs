//! Cycles that pass through a repeated block or module, and so need not be cycles among its instances.

use itertools::Itertools;
use oxisol_model::Mode;
use oxisol_syntax::Diagnostics;
use petgraph::Direction;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::visit::EdgeRef;

use super::{Block, Graph, Kind, Node, NodeId};

/// Nodes that all need each other. Their instances are worked out one by one, in the task of a node of its own.
pub(crate) struct Knot {
    pub node: NodeId,
    /// Each after all that it needs, references to repeated things aside.
    pub members: Vec<NodeId>,
}

impl Block<'_> {
    /// Whether other nodes can need one of its instances.
    fn has_objects(&self) -> bool {
        matches!(self.mode(), Mode::Managed | Mode::Data) && self.config.check.is_none()
    }
}

impl<'c> Graph<'c> {
    /// Puts the nodes in order, or explains the cycles that no choice of instances could avoid.
    pub(super) fn sort(&mut self) -> Result<(), Diagnostics> {
        if !self.blocks().any(|(id, block)| block.names_itself && self.is_repeated(id))
            && let Ok(order) = toposort(&self.nodes, None)
        {
            self.order = order;
            return Ok(());
        }
        let tangles: Vec<_> = kosaraju_scc(&self.nodes).into_iter().filter(|it| self.can_be_knot(it)).collect();
        for (position, members) in tangles.iter().enumerate() {
            self.knot_positions.extend(members.iter().map(|id| (*id, position)));
        }
        let is_by_key = |needed, id| {
            self.is_repeated(needed)
                && self.knot_positions.get(&needed).is_some_and(|at| self.knot_positions.get(&id) == Some(at))
        };
        let by_key: Vec<bool> = self.nodes.edge_references().map(|it| is_by_key(it.source(), it.target())).collect();
        let rest = self.nodes.filter_map(|_, _| Some(()), |edge, ()| (!by_key[edge.index()]).then_some(()));
        let Ok(order) = toposort(&rest, None) else {
            self.nodes.clear_edges();
            rest.edge_references().for_each(|edge| _ = self.nodes.add_edge(edge.source(), edge.target(), ()));
            return Err(self.cycle_errors());
        };
        let mut sorted = vec![Vec::new(); tangles.len()];
        for id in order {
            self.knot_positions.get(&id).into_iter().for_each(|position| sorted[*position].push(id));
        }
        sorted.into_iter().for_each(|members| self.tie(members));
        self.order = toposort(&self.tasks::<_, ()>(|_| ()), None).map_err(|_| self.cycle_errors())?;
        Ok(())
    }

    fn tie(&mut self, members: Vec<NodeId>) {
        let node = self.nodes.add_node(Node { module: oxisol_config::ROOT, kind: Kind::Knot });
        for &member in &members {
            self.nodes.add_edge(node, member, ());
            self.nodes.add_edge(member, node, ());
            if let Kind::Block(block) = &mut self.nodes[member].kind
                && block.config.repetition.is_keyed()
                && block.has_objects()
            {
                block.self_reference = None;
            }
        }
        self.knot_positions.insert(node, self.knots.len());
        self.knots.push(Knot { node, members });
    }

    /// Providers and ephemeral resources are set up for all instances at once.
    fn can_be_knot(&self, tangle: &[NodeId]) -> bool {
        let is_cyclic = tangle.len() > 1 || self.block(tangle[0]).is_some_and(|block| block.names_itself);
        let is_indivisible = |id: &NodeId| match &self.nodes[*id].kind {
            Kind::Block(block) => matches!(block.mode(), Mode::Ephemeral | Mode::List),
            kind => matches!(kind, Kind::Provider(_)),
        };
        is_cyclic && tangle.iter().any(|id| self.is_repeated(*id)) && !tangle.iter().any(is_indivisible)
    }

    /// Whether a reference to the node may pick one instance by its key.
    fn is_repeated(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        match &node.kind {
            Kind::Block(block) => block.has_objects() && block.config.repetition.is_keyed(),
            Kind::Output(_) | Kind::Closed => self.config.call(node.module).is_some_and(|it| it.repetition.is_keyed()),
            _ => false,
        }
    }

    /// For a member, and for the knot's own node.
    pub(crate) fn knot(&self, id: NodeId) -> Option<&Knot> {
        self.knot_positions.get(&id).map(|position| &self.knots[*position])
    }

    /// Only for the knot's own node.
    pub(crate) fn knot_of_node(&self, id: NodeId) -> Option<&Knot> {
        self.knot(id).filter(|knot| knot.node == id)
    }

    /// Whether the task of its knot gives a node its values. The other members are evaluated as usual, afterwards.
    pub(crate) fn is_left_to_knot(&self, id: NodeId) -> bool {
        self.knot(id).is_some()
            && match &self.nodes[id].kind {
                Kind::Block(block) => block.has_objects(),
                kind => matches!(kind, Kind::Call | Kind::Variable(_) | Kind::Output(_)),
            }
    }

    /// The resources and data sources whose instances a knot orders.
    pub(crate) fn blocks_of<'g>(&'g self, knot: &'g Knot) -> impl Iterator<Item = (NodeId, &'g Block<'c>)> {
        knot.members.iter().filter_map(|id| Some((*id, self.block(*id).filter(|block| block.has_objects())?)))
    }

    pub(crate) fn share_knot(&self, one: NodeId, other: NodeId) -> bool {
        self.knot(one).zip(self.knot(other)).is_some_and(|(one, other)| one.node == other.node)
    }

    /// The neighbours of a node, taking a knot for one node.
    pub(super) fn beyond_knot(&self, id: NodeId, direction: Direction) -> impl Iterator<Item = NodeId> {
        let members = self.knot(id).map_or(&[][..], |knot| &knot.members).iter().copied().chain([id]);
        members
            .flat_map(move |it| self.nodes.neighbors_directed(it, direction))
            .filter(move |it| !self.share_knot(id, *it))
    }

    /// Each pair of an earlier and a later task. Unlike the edges these form no cycle: a knot's node comes after all
    /// that its members need, and they follow it in a row.
    pub(crate) fn waits(&self) -> impl Iterator<Item = (NodeId, NodeId)> {
        let edges = self.nodes.edge_references().map(|edge| (edge.source(), edge.target()));
        let between = edges.filter(|(needed, id)| !self.share_knot(*needed, *id)).map(|(needed, id)| {
            let last = self.knot(needed).and_then(|knot| knot.members.last().copied());
            (last.unwrap_or(needed), self.knot(id).map_or(id, |knot| knot.node))
        });
        let rows = self.knots.iter().map(|knot| std::iter::once(knot.node).chain(knot.members.iter().copied()));
        between.chain(rows.flat_map(Itertools::tuple_windows))
    }
}
