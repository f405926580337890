//! Which part of the configuration `-target` and `-exclude` leave in a run.

use fixedbitset::FixedBitSet;
use oxisol_config::ROOT;
use oxisol_model::{BlockAddress, InstanceAddress, Target};

use super::{Graph, Kind, Node, NodeId};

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
        let is_root_output = |id: NodeId| matches!(graph.nodes[id], Node { module: ROOT, kind: Kind::Output(_) });
        if targets.is_empty() {
            let dependents = named(excludes).flat_map(|id| graph.nodes.neighbors(id));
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
