//! Finds the cycles in the graph that need not be cycles among instances.
//!
//! A node stands for all its instances, so `a.b[1]` referring to `a.b[0]` makes the node `a.b` need itself. Nodes that
//! need each other form a *cycle group* if every cycle among them has a reference to something repeated: a resource or
//! a data source with `count` or `for_each`, or a module that is called with one of them. Whether the instances then
//! form a cycle depends on their keys, and [`crate::walk::cycle_group`] finds that out. Any other cycle is an error at
//! once.
//!
//! A group gets a node of its own, in whose task its instances are worked out. The tasks run in this order:
//!
//! ```text
//! all that any member needs -> the group's node -> each member, in a row -> all that needs any member
//! ```

use itertools::Itertools;
use oxisol_config::ROOT;
use oxisol_model::Mode;
use oxisol_syntax::Diagnostics;
use petgraph::Direction;
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;

use super::{Block, Graph, Node, NodeId, NodeKind};

/// Nodes that refer to each other, and are ordered instance by instance.
pub(crate) struct CycleGroup {
    /// The group's own node, which is not a member.
    pub node: NodeId,
    /// Each after all that it needs, references to repeated things aside.
    pub members: Vec<NodeId>,
}

impl Block<'_> {
    /// Whether other nodes can need one of its instances. Nothing outside a `check` block sees a data source in it.
    fn has_shared_instances(&self) -> bool {
        matches!(self.mode(), Mode::Managed | Mode::Data) && self.config.check.is_none()
    }
}

/// Forming the groups.
impl Graph<'_> {
    /// Puts the nodes in order, or explains the cycles that no choice of instances could avoid.
    pub(super) fn sort(&mut self) -> Result<(), Diagnostics> {
        // The graph has no edge from a node to itself, so the sort cannot notice a block that refers to its siblings.
        let has_sibling_references = self.blocks().any(|(id, block)| block.names_itself && self.is_repeated(id));
        if !has_sibling_references && let Ok(order) = toposort(&self.nodes, None) {
            self.order = order;
            return Ok(());
        }

        // A strongly connected component is a largest set of nodes that all need each other.
        let components: Vec<_> =
            kosaraju_scc(&self.nodes).into_iter().filter(|nodes| self.can_be_group(nodes)).collect();
        for (position, members) in components.iter().enumerate() {
            self.group_positions.extend(members.iter().map(|id| (*id, position)));
        }
        let unavoidable = self.without_references_by_key();
        let Ok(order) = toposort(&unavoidable, None) else {
            // The error must show a cycle that is to blame, and not one that a group could have dealt with.
            self.nodes.clear_edges();
            for edge in unavoidable.edge_references() {
                self.nodes.add_edge(edge.source(), edge.target(), ());
            }
            return Err(self.cycle_errors());
        };

        let mut groups = vec![Vec::new(); components.len()];
        for id in order {
            if let Some(&position) = self.group_positions.get(&id) {
                groups[position].push(id);
            }
        }
        for members in groups {
            self.add_group(members);
        }
        self.order = toposort(&self.tasks::<_, ()>(|_| ()), None).map_err(|_| self.cycle_errors())?;
        Ok(())
    }

    fn can_be_group(&self, component: &[NodeId]) -> bool {
        let is_cyclic = component.len() > 1 || self.block(component[0]).is_some_and(|block| block.names_itself);
        // These are set up for all their instances at once.
        let is_indivisible = |id: &NodeId| match &self.nodes[*id].kind {
            NodeKind::Block(block) => matches!(block.mode(), Mode::Ephemeral | Mode::List),
            kind => matches!(kind, NodeKind::Provider(_)),
        };
        is_cyclic && component.iter().any(|id| self.is_repeated(*id)) && !component.iter().any(is_indivisible)
    }

    /// Whether a reference to the node may pick one instance by its key.
    fn is_repeated(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        match &node.kind {
            NodeKind::Block(block) => block.has_shared_instances() && block.config.repetition.is_keyed(),
            NodeKind::Output(_) | NodeKind::Closed => {
                self.config.call(node.module).is_some_and(|call| call.repetition.is_keyed())
            }
            _ => false,
        }
    }

    /// The same nodes, without the edges inside a group that may stand for a reference to a single instance.
    fn without_references_by_key(&self) -> DiGraph<(), ()> {
        let mut rest = self.nodes.filter_map(|_, _| Some(()), |_, ()| None);
        for edge in self.nodes.edge_references() {
            let needed = edge.source();
            let position = self.group_positions.get(&needed);
            let is_inside_group = position.is_some() && position == self.group_positions.get(&edge.target());
            if !(is_inside_group && self.is_repeated(needed)) {
                rest.add_edge(needed, edge.target(), ());
            }
        }
        rest
    }

    fn add_group(&mut self, members: Vec<NodeId>) {
        let node = self.nodes.add_node(Node { module: ROOT, kind: NodeKind::CycleGroup });
        for &member in &members {
            // With edges both ways, whatever follows the edges from one member, as `-target` does, finds the whole
            // group.
            self.nodes.add_edge(node, member, ());
            self.nodes.add_edge(member, node, ());
            // The block may now name itself. If an instance does, the walk reports that as a cycle.
            if let NodeKind::Block(block) = &mut self.nodes[member].kind
                && block.config.repetition.is_keyed()
                && block.has_shared_instances()
            {
                block.self_reference = None;
            }
        }
        self.group_positions.insert(node, self.cycle_groups.len());
        self.cycle_groups.push(CycleGroup { node, members });
    }
}

/// Asking about the groups.
impl<'c> Graph<'c> {
    /// For a member, and for the group's own node.
    pub(crate) fn group_of(&self, id: NodeId) -> Option<&CycleGroup> {
        self.group_positions.get(&id).map(|position| &self.cycle_groups[*position])
    }

    /// Only for the group's own node.
    pub(crate) fn group_with_node(&self, id: NodeId) -> Option<&CycleGroup> {
        self.group_of(id).filter(|group| group.node == id)
    }

    /// Whether the task of its group gives a node its values, so that its own task has nothing to do. The other
    /// members, such as local values, are evaluated as usual in their own tasks.
    pub(crate) fn is_evaluated_by_group(&self, id: NodeId) -> bool {
        if self.group_of(id).is_none() {
            return false;
        }
        match &self.nodes[id].kind {
            NodeKind::Block(block) => block.has_shared_instances(),
            kind => matches!(kind, NodeKind::Call | NodeKind::Variable(_) | NodeKind::Output(_)),
        }
    }

    /// The resources and data sources whose instances a group orders.
    pub(crate) fn blocks_of<'g>(&'g self, group: &'g CycleGroup) -> impl Iterator<Item = (NodeId, &'g Block<'c>)> {
        let blocks = group.members.iter().filter_map(|id| Some((*id, self.block(*id)?)));
        blocks.filter(|(_, block)| block.has_shared_instances())
    }

    pub(crate) fn in_same_group(&self, one: NodeId, other: NodeId) -> bool {
        match (self.group_of(one), self.group_of(other)) {
            (Some(one), Some(other)) => one.node == other.node,
            _ => false,
        }
    }

    /// The neighbours of a node, or if it is in a group, those that the whole group has outside.
    pub(super) fn neighbours_beyond_group(&self, id: NodeId, direction: Direction) -> impl Iterator<Item = NodeId> {
        let members = self.group_of(id).map_or(&[][..], |group| &group.members);
        let own = members.iter().copied().chain([id]);
        let neighbours = own.flat_map(move |node| self.nodes.neighbors_directed(node, direction));
        neighbours.filter(move |neighbour| !self.in_same_group(id, *neighbour))
    }

    /// Each pair of an earlier and a later task. Unlike the edges, these form no cycle: see the top of this file.
    pub(crate) fn waits(&self) -> impl Iterator<Item = (NodeId, NodeId)> {
        let first_task = |id| self.group_of(id).map_or(id, |group| group.node);
        let last_task = |id| self.group_of(id).and_then(|group| group.members.last().copied()).unwrap_or(id);
        let outside_groups =
            self.nodes.edge_references().filter(|edge| !self.in_same_group(edge.source(), edge.target()));
        let between_groups = outside_groups.map(move |edge| (last_task(edge.source()), first_task(edge.target())));
        let rows =
            self.cycle_groups.iter().map(|group| std::iter::once(group.node).chain(group.members.iter().copied()));
        between_groups.chain(rows.flat_map(Itertools::tuple_windows))
    }
}
