//! Which part of the configuration `-target` and `-exclude` leave in a run.

use fixedbitset::FixedBitSet;
use oxisol_config::ROOT;
use oxisol_model::{BlockAddress, InstanceAddress, Target};

use super::{Graph, Kind, NodeId};

pub(crate) struct Selection<'t> {
    targets: &'t [Target],
    excludes: &'t [Target],
    nodes: FixedBitSet,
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
        if targets.is_empty() {
            let dependents = named(excludes).flat_map(|id| graph.nodes.neighbors(id));
            let excluded = graph.closure(dependents, |id| graph.nodes.neighbors(id));
            let is_wholly_excluded = |id| graph.block(id).is_some_and(|block| covers_block(excludes, &block.address));
            roots.extend(graph.nodes.node_indices().filter(|id| {
                !excluded.contains(id.index())
                    && !is_wholly_excluded(*id)
                    && !matches!(graph.nodes[*id].kind, Kind::Provider(_))
            }));
        } else {
            let targeted = graph.with_needs(named(targets));
            roots.extend(named(targets));
            roots.extend(
                graph.symbols[ROOT].variables.values().filter(|id| graph.upstream_resources(**id).next().is_none()),
            );
            // An output is kept up to date if it rests on targeted resources alone.
            roots.extend(graph.symbols[ROOT].outputs.values().filter(|output| {
                let mut resources = graph.upstream_resources(**output).peekable();
                resources.peek().is_some() && resources.all(|id| targeted.contains(id.index()))
            }));
            roots.extend(graph.nodes.node_indices().filter(
                |id| matches!(graph.nodes[*id].kind, Kind::Triggers(resource) if targeted.contains(resource.index())),
            ));
        }
        Self { targets, excludes, nodes: graph.with_needs(roots) }
    }

    /// Adds nodes, with all that they need.
    pub(crate) fn require(&mut self, graph: &Graph<'_>, nodes: impl IntoIterator<Item = NodeId>) {
        self.nodes.union_with(&graph.with_needs(nodes));
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty()
    }

    pub(crate) fn has_node(&self, id: NodeId) -> bool {
        self.nodes.contains(id.index())
    }

    /// For the instances of a selected block. One that is only there because a target needs it is there whole.
    pub(crate) fn instance_filter(&self, block: &BlockAddress) -> impl Fn(&InstanceAddress) -> bool + use<'t> {
        let touching = |all: &'t [Target]| all.iter().filter(|it| it.touches_block(block)).collect::<Vec<_>>();
        let (targets, excludes) = (touching(self.targets), touching(self.excludes));
        move |address| {
            (targets.is_empty() || targets.iter().any(|target| target.contains(address)))
                && !excludes.iter().any(|exclude| exclude.contains(address))
        }
    }

    /// Whether the addresses themselves select an instance, whatever it needs or is needed by.
    pub(crate) fn names(&self, address: &InstanceAddress) -> bool {
        is_named(self.targets, self.excludes, address)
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
