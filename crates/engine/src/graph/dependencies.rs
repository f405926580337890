//! Which resources each node depends on, directly or not, and what follows from that for the state and for plans.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use oxisol_model::{Dependencies, Dependency, Mode};
use petgraph::Direction;

use super::{Graph, NodeId, NodeKind};

/// For each node, the resources that it depends on at any distance.
pub(super) struct Upstream {
    /// All resources, data sources and ephemeral resources, in the order in which the state lists dependencies.
    resources: Vec<(Dependency, NodeId)>,
    /// By node: positions in `resources`. A node that adds nothing to the set of another shares that set.
    sets: Vec<Rc<FixedBitSet>>,
}

impl Upstream {
    fn of(graph: &Graph<'_>) -> Self {
        let mut resources = Vec::new();
        for (id, block) in graph.blocks() {
            if matches!(block.mode(), Mode::Managed | Mode::Data | Mode::Ephemeral) {
                resources.push((Dependency::new(block.address.clone()), id));
            }
        }
        resources.sort();
        let mut positions = vec![None; graph.len()];
        for (position, (_, id)) in resources.iter().enumerate() {
            positions[id.index()] = Some(position);
        }

        // The order puts each node after all that it needs, so their sets are ready.
        let nothing = Rc::new(FixedBitSet::new());
        let mut sets = vec![nothing.clone(); graph.len()];
        for &id in &graph.order {
            let group = graph.group_of(id);
            if group.is_some_and(|group| group.node != id) {
                continue;
            }
            let mut set = nothing.clone();
            for needed in graph.neighbours_beyond_group(id, Direction::Incoming) {
                let inherited = &sets[graph.group_of(needed).map_or(needed, |group| group.node).index()];
                if set.is_empty() {
                    set = inherited.clone();
                } else if !inherited.is_subset(&set) {
                    Rc::make_mut(&mut set).union_with(inherited);
                }
                if let Some(position) = positions[needed.index()] {
                    Rc::make_mut(&mut set).grow_and_insert(position);
                }
            }
            if let Some(group) = group {
                // Blocks that refer to each other must not list each other, or Terraform would find a cycle in the
                // state. Everything else depends on all of them.
                let outside = set.clone();
                Rc::make_mut(&mut set).extend(group.members.iter().filter_map(|member| positions[member.index()]));
                for member in &group.members {
                    let is_block = graph.block(*member).is_some();
                    sets[member.index()] = if is_block { outside.clone() } else { set.clone() };
                }
            }
            sets[id.index()] = set;
        }
        Self { resources, sets }
    }
}

impl Graph<'_> {
    fn upstream(&self, id: NodeId) -> impl Iterator<Item = &(Dependency, NodeId)> {
        let upstream = self.upstream.get_or_init(|| Upstream::of(self));
        upstream.sets[id.index()].ones().map(|position| &upstream.resources[position])
    }

    /// The resources that a node depends on at any distance.
    pub(crate) fn upstream_resources(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.upstream(id).map(|(_, resource)| *resource)
    }

    /// The same for a block, as the state records it.
    pub(crate) fn dependencies(&self, id: NodeId) -> Dependencies {
        let Some(block) = self.block(id) else {
            return Dependencies::default();
        };
        let collect = || self.upstream(id).map(|(dependency, _)| dependency.clone()).collect();
        block.dependencies.get_or_init(collect).clone()
    }

    /// The managed resources whose pending changes put off the read of a data source until the apply.
    pub(crate) fn read_blockers(&self, id: NodeId) -> Vec<NodeId> {
        // A direct reference counts, in `depends_on` too. One that passes through a local value or a variable does not.
        let mut blockers: Vec<NodeId> = self.needs(id).collect();
        for node in self.awaited_with_dependencies(id) {
            blockers.push(node);
            blockers.extend(self.upstream_resources(node));
        }
        blockers.retain(|id| self.block(*id).is_some_and(|block| block.mode() == Mode::Managed));
        blockers.sort_unstable();
        blockers.dedup();
        blockers
    }

    /// The nodes of which *every* dependency, however indirect, can put off the read of a data source.
    pub(super) fn awaited_with_dependencies(&self, id: NodeId) -> Vec<NodeId> {
        let Some(block) = self.block(id) else {
            return Vec::new();
        };
        // Its conditions must be checked against the final values of all that it depends on.
        if block.condition_count() > 0 {
            return vec![id];
        }
        // Of its own `depends_on`, Terraform follows only the modules. Of that of a module call around it, everything.
        let mut nodes: Vec<_> = block.depends_on.iter().copied().filter(|named| self.block(*named).is_none()).collect();
        for module in self.config.ancestry(self.nodes[id].module) {
            nodes.extend(&self.symbols[module].depends_on);
        }
        // A direct reference to a whole module also takes over the `depends_on` of that module's call.
        for needed in self.needs(id) {
            let needed = &self.nodes[needed];
            if matches!(needed.kind, NodeKind::Closed) {
                nodes.extend(&self.symbols[needed.module].depends_on);
            }
        }
        nodes
    }
}
