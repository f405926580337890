//! What follows from the graph for resources: the dependencies that the state records, and the spread of
//! `create_before_destroy`.

use std::rc::Rc;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use oxisol_model::{BlockAddress, Mode};
use petgraph::Direction;
use petgraph::graph::NodeIndex;

use super::{Graph, Kind, Knot, NodeId};

/// For each node, the resources that it needs at any distance.
pub(super) struct Upstream {
    /// Sorted by the text of their addresses, as the state lists them.
    resources: Vec<NodeId>,
    /// By node: positions in `resources`.
    sets: Vec<Rc<FixedBitSet>>,
}

impl Upstream {
    fn of(graph: &Graph<'_>) -> Self {
        let is_resource = |mode| matches!(mode, Mode::Managed | Mode::Data | Mode::Ephemeral);
        let mut resources: Vec<_> = graph.blocks().filter(|(_, block)| is_resource(block.mode())).collect();
        resources.sort_by_cached_key(|(_, block)| block.address.to_string());
        let mut positions = vec![None; graph.len()];
        for (position, (id, _)) in resources.iter().enumerate() {
            positions[id.index()] = Some(position);
        }
        let nothing = Rc::new(FixedBitSet::new());
        let mut sets = vec![nothing.clone(); graph.len()];
        for &id in &graph.order {
            let knot = graph.knot(id);
            if knot.is_some_and(|knot| knot.node != id) {
                continue;
            }
            let mut set = nothing.clone();
            for needed in graph.beyond_knot(id, Direction::Incoming) {
                let inherited = &sets[graph.knot(needed).map_or(needed, |knot| knot.node).index()];
                if set.is_empty() {
                    set = inherited.clone();
                } else if !inherited.is_subset(&set) {
                    Rc::make_mut(&mut set).union_with(inherited);
                }
                if let Some(position) = positions[needed.index()] {
                    Rc::make_mut(&mut set).grow_and_insert(position);
                }
            }
            // The blocks of a knot would list each other, which is a cycle to whoever reads the state.
            if let Some(Knot { members, .. }) = knot {
                let outside = set.clone();
                Rc::make_mut(&mut set).extend(members.iter().filter_map(|member| positions[member.index()]));
                for member in members {
                    sets[member.index()] = if graph.block(*member).is_some() { outside.clone() } else { set.clone() };
                }
            }
            sets[id.index()] = set;
        }
        Self { resources: resources.into_iter().map(|(id, _)| id).collect(), sets }
    }
}

impl Graph<'_> {
    /// The resources that a node needs at any distance.
    pub(crate) fn upstream_resources(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let upstream = self.upstream.get_or_init(|| Upstream::of(self));
        upstream.sets[id.index()].ones().map(|position| upstream.resources[position])
    }

    /// The same, as the state records it.
    pub(crate) fn dependencies(&self, id: NodeId) -> Arc<[BlockAddress]> {
        let collect = || self.upstream_resources(id).filter_map(|id| Some(self.block(id)?.address.clone())).collect();
        self.block(id).map(|block| block.dependencies.get_or_init(collect).clone()).unwrap_or_default()
    }

    /// The managed resources whose pending changes put off the read of a data source until the apply.
    pub(crate) fn read_blockers(&self, id: NodeId) -> Vec<NodeId> {
        let Some(block) = self.block(id) else { return Vec::new() };
        let is_managed = |id: &NodeId| self.block(*id).is_some_and(|block| block.mode() == Mode::Managed);
        if block.condition_count() > 0 {
            return self.upstream_resources(id).filter(is_managed).collect();
        }
        let calls = self.config.ancestry(self.nodes[id].module).flat_map(|module| &self.symbols[module].depends_on);
        let mut blockers: Vec<NodeId> = self.needs(id).collect();
        for &named in block.depends_on.iter().chain(calls) {
            match self.block(named) {
                Some(_) => blockers.push(named),
                None => blockers.extend(self.upstream_resources(named)),
            }
        }
        blockers.retain(is_managed);
        blockers.sort_unstable();
        blockers.dedup();
        blockers
    }

    /// Without this, the dependent's late delete and the dependency's early one would wait for each other.
    pub(super) fn spread_create_before_destroy(&mut self) {
        let declared = self.blocks().filter(|(_, block)| block.create_before_destroy).map(|(id, _)| id);
        for index in self.with_needs(declared).ones() {
            if let Kind::Block(block) = &mut self.nodes[NodeIndex::new(index)].kind {
                block.create_before_destroy = block.mode() == Mode::Managed;
            }
        }
    }
}
