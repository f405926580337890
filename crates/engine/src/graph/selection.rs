//! Which part of the configuration `-target` and `-exclude` leave in a run.

use fixedbitset::FixedBitSet;
use foldhash::HashSet;
use oxisol_config::ROOT;
use oxisol_model::{BlockAddress, DeferralReason, InstanceAddress, Plan, Target};
use petgraph::Direction;

use super::{Graph, Kind, Node, NodeId};

pub(crate) struct Selection<'t> {
    targets: &'t [Target],
    excludes: &'t [Target],
    nodes: FixedBitSet,
    /// The nodes that targets outside knots need. Of another knot, a target needs only some instances.
    needed_whole: FixedBitSet,
}

impl<'t> Selection<'t> {
    /// A target brings in what it needs; an exclusion takes out what needs it.
    pub(crate) fn new(graph: &Graph<'_>, targets: &'t [Target], excludes: &'t [Target]) -> Self {
        let named = |addresses: &'t [Target]| {
            let blocks =
                graph.blocks().filter(move |(_, block)| addresses.iter().any(|it| it.touches_block(&block.address)));
            blocks.map(|(id, _)| id)
        };
        let mut roots = vec![graph.symbols[ROOT].call];
        let is_root_output = |id: NodeId| matches!(graph.nodes[id], Node { module: ROOT, kind: Kind::Output(_) });
        if targets.is_empty() {
            // Inside a knot, the plan finds the instances that need an excluded one.
            let dependents = named(excludes).flat_map(|id| graph.beyond_knot(id, Direction::Outgoing));
            let mut excluded = graph.closure(dependents, |id| graph.nodes.neighbors(id));
            excluded
                .extend(graph.blocks().filter(|(_, it)| covers_block(excludes, &it.address)).map(|(id, _)| id.index()));
            roots.extend(graph.nodes.node_indices().filter(|id| {
                !excluded.contains(id.index())
                    && !matches!(graph.nodes[*id].kind, Kind::Provider(_))
                    && (excludes.is_empty() || !is_root_output(*id) && *id != graph.symbols[ROOT].closed)
            }));
        } else {
            roots.extend(named(targets));
        }
        if !targets.is_empty() || !excludes.is_empty() {
            let selected = graph.with_needs(roots.iter().copied());
            roots.extend(graph.nodes.node_indices().filter(|id| match graph.nodes[*id].kind {
                Kind::Triggers(resource) => !targets.is_empty() && selected.contains(resource.index()),
                // An output is kept up to date if it rests on selected resources alone.
                _ if is_root_output(*id) => {
                    let mut resources = graph.upstream_resources(*id).peekable();
                    resources.peek().is_some() && resources.all(|id| selected.contains(id.index()))
                }
                _ => false,
            }));
        }
        let outer_needs = named(targets)
            .filter(|_| !graph.knots.is_empty())
            .flat_map(|id| graph.beyond_knot(id, Direction::Incoming));
        Self { targets, excludes, nodes: graph.with_needs(roots), needed_whole: graph.with_needs(outer_needs) }
    }

    /// Adds nodes, with all that they need.
    pub(crate) fn require(&mut self, graph: &Graph<'_>, nodes: impl IntoIterator<Item = NodeId>) {
        let needed = graph.with_needs(nodes);
        self.nodes.union_with(&needed);
        self.needed_whole.union_with(&needed);
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty()
    }

    pub(crate) fn has_node(&self, id: NodeId) -> bool {
        self.nodes.contains(id.index())
    }

    /// For the instances of a selected block. One that is only there because a target needs it is there whole.
    pub(crate) fn instance_filter(&self, graph: &Graph<'_>, id: NodeId) -> impl Fn(&InstanceAddress) -> bool + use<'t> {
        let touches = |it: &&Target| graph.block(id).is_some_and(|block| it.touches_block(&block.address));
        let touching = |all: &'t [Target]| all.iter().filter(touches).collect::<Vec<_>>();
        let (targets, excludes) = (touching(self.targets), touching(self.excludes));
        let is_whole = self.targets.is_empty()
            || targets.is_empty() && (!graph.is_left_to_knot(id) || self.needed_whole.contains(id.index()));
        move |address| {
            (is_whole || targets.iter().any(|target| target.contains(address)))
                && !excludes.iter().any(|exclude| exclude.contains(address))
        }
    }

    pub(crate) fn excludes(&self, address: &InstanceAddress) -> bool {
        !is_named(&[], self.excludes, address)
    }

    /// Whether the addresses themselves select an instance, whatever it needs or is needed by.
    pub(crate) fn names(&self, address: &InstanceAddress) -> bool {
        is_named(self.targets, self.excludes, address)
    }
}

impl Graph<'_> {
    /// The nodes of which a plan defers at least one instance.
    pub(crate) fn deferred_nodes(&self, plan: &Plan) -> FixedBitSet {
        let deferred = plan.deferred.iter().filter(|deferral| deferral.reason != DeferralReason::StillNeeded);
        let names: HashSet<&str> = deferred.map(|deferral| deferral.block.as_str()).collect();
        let named = self.nodes.node_indices().filter(|id| !names.is_empty() && names.contains(&*self.describe(*id).0));
        self.closure(named, |id| self.nodes.neighbors(id))
    }
}

pub(crate) fn is_named(targets: &[Target], excludes: &[Target], address: &InstanceAddress) -> bool {
    (targets.is_empty() || targets.iter().any(|target| target.contains(address)))
        && !excludes.iter().any(|exclude| exclude.contains(address))
}

/// Whether one of the addresses covers every instance that the block can have.
fn covers_block(addresses: &[Target], block: &BlockAddress) -> bool {
    addresses.iter().any(|address| {
        address.touches_block(block)
            && !matches!(address, Target::Instance(_))
            && *address.module() == address.module().path().unkeyed()
    })
}
