//! Which part of the configuration `-target` and `-exclude` leave in a run.
//!
//! A target brings in all that it depends on. An exclusion takes out all that depends on it.

use fixedbitset::FixedBitSet;
use foldhash::HashSet;
use oxisol_config::{ModuleId, ROOT};
use oxisol_model::{BlockAddress, DeferralReason, InstanceAddress, Plan, Target};
use petgraph::Direction;

use super::{Graph, NodeId, NodeKind, Orphans};

pub(crate) struct Selection<'t> {
    targets: &'t [Target],
    excludes: &'t [Target],
    nodes: FixedBitSet,
    /// The nodes of which a target needs every instance. Among blocks that refer to each other, it needs only the
    /// instances that it refers to.
    needed_whole: FixedBitSet,
    /// The nodes that the targets depend on, before outputs and providers are added.
    needed_by_targets: FixedBitSet,
}

impl<'t> Selection<'t> {
    /// For a walk that has no state, or has planned its orphans already.
    pub(crate) fn new(graph: &Graph<'_>, targets: &'t [Target], excludes: &'t [Target]) -> Self {
        Self::with_orphans(graph, &Orphans::default(), &[], targets, excludes)
    }

    /// `modules_of_named_orphans` have an orphan that a target names. Like a declared resource, it depends on the call
    /// of its module.
    pub(crate) fn with_orphans(
        graph: &Graph<'_>,
        orphans: &Orphans,
        modules_of_named_orphans: &[ModuleId],
        targets: &'t [Target],
        excludes: &'t [Target],
    ) -> Self {
        let mut roots = vec![graph.symbols[ROOT].call];
        if targets.is_empty() {
            roots.extend(not_excluded(graph, orphans, excludes));
        } else {
            roots.extend(blocks_named(graph, targets));
            roots.extend(modules_of_named_orphans.iter().map(|module| graph.symbols[*module].call));
        }
        let nodes = graph.with_needs(roots);

        let needed_by_targets = if targets.is_empty() { FixedBitSet::new() } else { nodes.clone() };
        let needed_whole = if graph.cycle_groups.is_empty() {
            FixedBitSet::new()
        } else {
            graph.with_needs(
                blocks_named(graph, targets).flat_map(|id| graph.neighbours_beyond_group(id, Direction::Incoming)),
            )
        };
        let mut selection = Self { targets, excludes, nodes, needed_whole, needed_by_targets };
        if !selection.is_everything() {
            let followers = graph.nodes.node_indices().filter(|id| selection.follows_resources(graph, orphans, *id));
            let followers = graph.with_needs(followers);
            selection.nodes.union_with(&followers);
        }
        selection
    }

    /// Whether a node that no address can name joins the run because of the resources that it belongs to.
    fn follows_resources(&self, graph: &Graph<'_>, orphans: &Orphans, id: NodeId) -> bool {
        if let NodeKind::Triggers(resource) = graph.nodes[id].kind {
            return !self.targets.is_empty() && self.has_node(resource);
        }
        if !is_root_output(graph, id) {
            return false;
        }
        // An output is kept up to date if it depends on selected resources, and on no others.
        let declared = graph.upstream_resources(id).map(|resource| self.has_node(resource));
        let removed = orphans.upstream_of(id).map(|(module, block)| self.has_orphan(graph, module, block));
        let mut are_selected = declared.chain(removed).peekable();
        are_selected.peek().is_some() && are_selected.all(|is_selected| is_selected)
    }

    fn has_orphan(&self, graph: &Graph<'_>, module: ModuleId, block: &BlockAddress) -> bool {
        if self.targets.is_empty() {
            return !touches(self.excludes, block);
        }
        touches(self.targets, block) || self.needs_whole_module(graph, module)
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

    /// Whether a target depends on the module as a whole, and so also on the blocks that were removed from it.
    pub(crate) fn needs_whole_module(&self, graph: &Graph<'_>, module: ModuleId) -> bool {
        self.needed_by_targets.contains(graph.symbols[module].closed.index())
    }

    /// Tells which instances of a selected block are selected. Of a block that a target needs but does not name, all
    /// are.
    pub(crate) fn instance_filter(&self, graph: &Graph<'_>, id: NodeId) -> impl Fn(&InstanceAddress) -> bool + use<'t> {
        let naming_block = |addresses: &'t [Target]| -> Vec<&'t Target> {
            let names_block = |it: &&Target| graph.block(id).is_some_and(|block| it.touches_block(&block.address));
            addresses.iter().filter(names_block).collect()
        };
        let targets = naming_block(self.targets);
        let excludes = naming_block(self.excludes);

        let is_needed_whole = !graph.is_evaluated_by_group(id) || self.needed_whole.contains(id.index());
        let is_whole = self.targets.is_empty() || (targets.is_empty() && is_needed_whole);
        move |address| {
            let is_targeted = is_whole || targets.iter().any(|target| target.contains(address));
            is_targeted && !excludes.iter().any(|exclude| exclude.contains(address))
        }
    }

    pub(crate) fn excludes(&self, address: &InstanceAddress) -> bool {
        self.excludes.iter().any(|exclude| exclude.contains(address))
    }

    /// Whether the addresses themselves select an instance, whatever it needs or is needed by.
    pub(crate) fn names(&self, address: &InstanceAddress) -> bool {
        is_named(self.targets, self.excludes, address)
    }
}

/// The nodes that neither are excluded nor depend on something that is.
fn not_excluded(graph: &Graph<'_>, orphans: &Orphans, excludes: &[Target]) -> Vec<NodeId> {
    // Among blocks that refer to each other, the plan finds the instances that need an excluded one.
    let dependents =
        blocks_named(graph, excludes).flat_map(|id| graph.neighbours_beyond_group(id, Direction::Outgoing));
    let excluded_orphans = orphans.iter().filter(|(_, block)| touches(excludes, block));
    let their_modules = excluded_orphans.map(|(module, _)| graph.symbols[module].closed);
    let mut excluded = graph.with_dependents(dependents.chain(their_modules));
    for (id, block) in graph.blocks() {
        if covers_block(excludes, &block.address) {
            excluded.insert(id.index());
        }
    }

    let mut nodes = Vec::new();
    for id in graph.nodes.node_indices() {
        // A provider is configured only if a selected resource needs it.
        let is_provider = matches!(graph.nodes[id].kind, NodeKind::Provider(_));
        // These would bring the excluded resources back in.
        let needs_all = is_root_output(graph, id) || id == graph.symbols[ROOT].closed;
        if !excluded.contains(id.index()) && !is_provider && (excludes.is_empty() || !needs_all) {
            nodes.push(id);
        }
    }
    nodes
}

fn blocks_named<'g>(graph: &'g Graph<'_>, addresses: &'g [Target]) -> impl Iterator<Item = NodeId> {
    graph.blocks().filter(|(_, block)| touches(addresses, &block.address)).map(|(id, _)| id)
}

fn is_root_output(graph: &Graph<'_>, id: NodeId) -> bool {
    let node = &graph.nodes[id];
    node.module == ROOT && matches!(node.kind, NodeKind::Output(_))
}

fn touches(addresses: &[Target], block: &BlockAddress) -> bool {
    addresses.iter().any(|address| address.touches_block(block))
}

/// Whether one of the addresses covers every instance that the block can have.
fn covers_block(addresses: &[Target], block: &BlockAddress) -> bool {
    addresses.iter().any(|address| {
        address.touches_block(block)
            && !matches!(address, Target::Instance(_))
            && *address.module() == address.module().path().unkeyed()
    })
}

pub(crate) fn is_named(targets: &[Target], excludes: &[Target], address: &InstanceAddress) -> bool {
    let is_targeted = targets.is_empty() || targets.iter().any(|target| target.contains(address));
    is_targeted && !excludes.iter().any(|exclude| exclude.contains(address))
}

impl Graph<'_> {
    /// The nodes of which a plan defers at least one instance.
    pub(crate) fn deferred_nodes(&self, plan: &Plan) -> FixedBitSet {
        let deferred = plan.deferred.iter().filter(|deferral| deferral.reason != DeferralReason::StillNeeded);
        let names: HashSet<&str> = deferred.map(|deferral| deferral.block.as_str()).collect();
        if names.is_empty() {
            return FixedBitSet::with_capacity(self.len());
        }
        self.with_dependents(self.nodes.node_indices().filter(|id| names.contains(&*self.describe(*id).0)))
    }
}
