//! The order of an apply: one pure function from a plan's changes and the dependencies to a graph of operations.
//!
//! Creates, updates and reads follow the configuration's references. Deletes follow the dependencies in the state:
//! - an object is deleted before what it depends on is deleted, created or updated;
//! - an object is deleted before what depends on it is created or updated.
//!
//! With `create_before_destroy`, a delete instead comes after all those creates and updates. Operations wait for whole
//! blocks through barriers, so the edges number no more than the operations and the stored dependencies together.

use std::cell::LazyCell;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use itertools::{Itertools, iproduct};
use oxisol_model::{
    Action, BlockAddress, DeferralReason, InstanceAddress, Mode, Plan, ProviderAddress, ResourceAddress,
    ResourceChange, StoredObject, TriggerEvent,
};
use oxisol_syntax::Diagnostic;
use petgraph::algo::{has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

use super::order_instances::{self, Step};
use crate::graph::{Graph, NodeId};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    /// Evaluates a node. For a block, it comes after the block's operations.
    Evaluate(NodeId),
    /// Works out a block's instances, or opens a knot, before their operations.
    Expand(NodeId),
    /// Creates, updates or reads for a change; for a no-op, checks the conditions.
    Make {
        node: NodeId,
        change: usize,
    },
    /// Deletes or forgets for a change.
    Delete {
        change: usize,
    },
    Invoke {
        node: NodeId,
        invocation: usize,
    },
    Barrier,
}

/// How much an edge matters. Where the rules contradict each other, the weakest edges give way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Link {
    #[default]
    Required,
    /// Between two deletes, for a dependency that the configuration no longer has. So it was once applied.
    Former,
    /// The same for one that it has, which a failed apply may have stored and never applied.
    Declared,
    /// The same where each of the two objects lists the other.
    Reversed,
    /// Between a delete and another object's create or update.
    Mixed,
    /// A provider that is configured from an object needs it created before it can delete anything.
    AcrossProviders,
}

pub(crate) type Operations = DiGraph<Operation, Link>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Make,
    EarlyDelete,
    LateDelete,
}

/// Operations on one resource that are alike in everything that orders them.
struct Group<'p> {
    resource: &'p ResourceAddress,
    provider: &'p ProviderAddress,
    kind: Kind,
    dependencies: Arc<[BlockAddress]>,
    start: NodeIndex,
    end: NodeIndex,
}

struct Builder<'p> {
    graph: &'p Graph<'p>,
    plan: &'p Plan,
    operations: Operations,
    /// By node, for blocks with operations.
    expands: HashMap<NodeId, NodeIndex>,
    groups: Vec<Group<'p>>,
    /// Only where some instances have an order of their own.
    steps: Option<Vec<Step<'p>>>,
    deferred: FixedBitSet,
    /// The replaced objects that deferred ones still rest on. They stay, deposed.
    kept: HashSet<&'p InstanceAddress>,
    has_deletes: bool,
}

pub(crate) fn order(graph: &Graph<'_>, plan: &Plan) -> Result<Operations, Diagnostic> {
    let mut operations = Operations::with_capacity(graph.len() + plan.changes.len(), 2 * plan.changes.len());
    graph.nodes.node_indices().for_each(|id| _ = operations.add_node(Operation::Evaluate(id)));
    let has_deletes = plan.changes.iter().any(|change| change.action.deletes());
    let mut objects =
        plan.prior_state.resources.values().flat_map(|it| it.instances.iter()).flat_map(|(_, it)| it.objects());
    let has_steps =
        has_deletes && (!plan.instance_needs.is_empty() || objects.any(|(_, it)| !it.instance_dependencies.is_empty()));
    let kept =
        plan.deferred.iter().filter(|it| it.reason == DeferralReason::StillNeeded).filter_map(|it| it.change.as_ref());
    let mut builder = Builder {
        graph,
        plan,
        operations,
        expands: HashMap::default(),
        groups: Vec::new(),
        steps: has_steps.then(Vec::new),
        deferred: graph.deferred_nodes(plan),
        kept: kept.filter(|it| it.deposed.is_none()).map(|it| &it.address).collect(),
        has_deletes,
    };
    let makes = builder.add_changes();
    builder.add_invocations(&makes);
    builder.add_references();
    builder.add_stored_dependencies();
    order_instances::add_needs(&mut builder.operations, plan, &makes);
    order_instances::add_stored_dependencies(&mut builder.operations, plan, &builder.steps.take().unwrap_or_default());
    let needs_check = has_deletes || !plan.action_invocations.is_empty();
    if needs_check && has_cycle(&builder.operations) { builder.untangle() } else { Ok(builder.operations) }
}

fn has_cycle(operations: &Operations) -> bool {
    petgraph::algo::toposort(operations, None).is_err()
}

impl<'p> Builder<'p> {
    fn link(&mut self, earlier: NodeIndex, later: NodeIndex) {
        self.operations.add_edge(earlier, later, Link::Required);
    }

    fn expand(&mut self, node: NodeId) -> NodeIndex {
        *self.expands.entry(node).or_insert_with(|| {
            let expand = self.operations.add_node(Operation::Expand(node));
            self.operations.add_edge(expand, node, Link::Required);
            expand
        })
    }

    /// Gives each change's `Make`, if it has one.
    fn add_changes(&mut self) -> Vec<Option<NodeIndex>> {
        let (graph, plan) = (self.graph, self.plan);
        let mut makes = vec![None; plan.changes.len()];
        let mut position = 0;
        for changes in plan.changes.chunk_by(|a, b| a.address.resource == b.address.resource) {
            let node = graph.block_of(&changes[0].address.resource);
            let planned = node.filter(|id| !self.deferred.contains(id.index()));
            let has_conditions =
                planned.and_then(|id| graph.block(id)).is_some_and(|block| block.condition_count() > 0);
            let first_group = self.groups.len();
            for change in changes {
                let is_made = match change.action {
                    Action::Delete | Action::Forget => false,
                    Action::NoOp => has_conditions && change.deposed.is_none(),
                    _ => true,
                };
                if let Some(node) = node.filter(|_| is_made) {
                    makes[position] = Some(self.add_make(node, position, first_group));
                }
                let is_kept = change.action == Action::CreateThenDelete && self.kept.contains(&change.address);
                if !matches!(change.action, Action::NoOp | Action::Create | Action::Read | Action::Update) && !is_kept {
                    // A deposed object's change follows that of its instance's current object.
                    let same_instance =
                        (0..=position).rev().take_while(|at| plan.changes[*at].address == change.address);
                    let make = same_instance.last().and_then(|first| makes[first]);
                    self.add_delete(position, make, first_group);
                }
                position += 1;
            }
        }
        makes
    }

    fn stored(&self, change: &ResourceChange) -> Option<&'p Arc<StoredObject>> {
        self.plan.prior_state.instance(&change.address)?.object(change.deposed.as_ref())
    }

    fn add_make(&mut self, node: NodeId, position: usize, first_group: usize) -> NodeIndex {
        let change = &self.plan.changes[position];
        let make = self.operations.add_node(Operation::Make { node, change: position });
        let owner = self.graph.knot(node).filter(|_| self.graph.is_left_to_knot(node)).map_or(node, |knot| knot.node);
        let expand = self.expand(owner);
        self.link(expand, make);
        self.link(make, owner);
        if self.has_deletes && change.action != Action::NoOp {
            let dependencies =
                self.stored(change).map_or_else(|| self.graph.dependencies(node), |it| it.dependencies.clone());
            self.join_group(first_group, change, Kind::Make, dependencies, make);
        }
        make
    }

    fn add_delete(&mut self, position: usize, make: Option<NodeIndex>, first_group: usize) {
        let change = &self.plan.changes[position];
        let delete = self.operations.add_node(Operation::Delete { change: position });
        match make {
            Some(make) if change.action == Action::DeleteThenCreate => self.link(delete, make),
            // An object that an earlier apply deposed does not need this one's new object to take its place.
            Some(make) if change.deposed.is_some() => drop(self.operations.add_edge(make, delete, Link::Mixed)),
            Some(make) => self.link(make, delete),
            None => {}
        }
        let Some(stored) =
            self.stored(change).filter(|_| change.action.deletes() && change.address.mode() == Mode::Managed)
        else {
            return;
        };
        if let Some(provider) = self.graph.providers.get(&*change.provider) {
            self.link(*provider, delete);
        }
        let is_late = match change.action {
            Action::Delete => change.deposed.is_some() || stored.create_before_destroy,
            action => action == Action::CreateThenDelete,
        };
        let kind = if is_late { Kind::LateDelete } else { Kind::EarlyDelete };
        self.join_group(first_group, change, kind, stored.dependencies.clone(), delete);
    }

    fn join_group(
        &mut self,
        first: usize,
        change: &'p ResourceChange,
        kind: Kind,
        dependencies: Arc<[BlockAddress]>,
        operation: NodeIndex,
    ) {
        let stored = self.steps.as_ref().and_then(|_| self.stored(change)).map(|stored| &**stored);
        if let Some(steps) = &mut self.steps {
            steps.push(Step {
                address: &change.address,
                stored,
                is_deposed: change.deposed.is_some(),
                kind,
                operation,
            });
        }
        let is_alike = |group: &&Group<'_>| {
            group.kind == kind
                && (Arc::ptr_eq(&group.dependencies, &dependencies) || group.dependencies == dependencies)
        };
        let (start, end) =
            self.groups[first..].iter().find(is_alike).map(|group| (group.start, group.end)).unwrap_or_else(|| {
                let (start, end) =
                    (self.operations.add_node(Operation::Barrier), self.operations.add_node(Operation::Barrier));
                self.groups.push(Group {
                    resource: &change.address.resource,
                    provider: &change.provider,
                    kind,
                    dependencies,
                    start,
                    end,
                });
                (start, end)
            });
        self.link(start, operation);
        self.link(operation, end);
    }

    /// The actions of one instance run one after another, around its own operation.
    fn add_invocations(&mut self, makes: &[Option<NodeIndex>]) {
        let (graph, plan) = (self.graph, self.plan);
        let mut previous: HashMap<(usize, bool), NodeIndex> = HashMap::default();
        for (invocation, planned) in plan.action_invocations.iter().enumerate() {
            let Some(node) = graph.block_of(&planned.address.resource) else { continue };
            let invoke = self.operations.add_node(Operation::Invoke { node, invocation });
            self.expand(node);
            self.link(node, invoke);
            let Some(trigger) = &planned.trigger else { continue };
            let change = plan.changes.partition_point(|change| change.address < trigger.resource);
            let Some(make) = makes.get(change).copied().flatten() else { continue };
            let is_before = matches!(trigger.event, TriggerEvent::BeforeCreate | TriggerEvent::BeforeUpdate);
            if let Some(earlier) = previous.insert((change, is_before), invoke) {
                self.link(earlier, invoke);
            }
            if is_before { self.link(invoke, make) } else { self.link(make, invoke) }
        }
    }

    fn add_references(&mut self) {
        let graph = self.graph;
        for (earlier, later) in graph.waits() {
            self.link(earlier, self.expands.get(&later).copied().unwrap_or(later));
        }
        // A check reads the world as the apply leaves it.
        let is_scoped = |id: &NodeId| graph.block(*id).is_some_and(|block| block.config.check.is_some());
        let scoped: Vec<NodeId> = self.expands.keys().copied().filter(is_scoped).collect();
        if !scoped.is_empty() {
            let after_checks = graph.closure(scoped.iter().copied(), |id| graph.nodes.neighbors(id));
            let barrier = self.operations.add_node(Operation::Barrier);
            let changing: Vec<NodeId> =
                self.expands.keys().copied().filter(|id| !after_checks.contains(id.index())).collect();
            changing.into_iter().for_each(|id| self.link(id, barrier));
            scoped.into_iter().for_each(|id| self.link(barrier, self.expands[&id]));
        }
    }

    fn add_stored_dependencies(&mut self) {
        let Self { graph, groups, operations, .. } = self;
        let mut by_block: HashMap<BlockAddress, Vec<&Group<'_>>> = HashMap::default();
        let mut by_resource: HashMap<&ResourceAddress, Vec<&Group<'_>>> = HashMap::default();
        for group in groups.iter() {
            by_block.entry(group.resource.block()).or_default().push(group);
            by_resource.entry(group.resource).or_default().push(group);
        }
        let mut mutual = HashMap::default();
        // Each stands before, or after, the groups of one kind in one block.
        let mut gates = HashMap::default();

        for group in groups.iter() {
            let own_block = group.resource.block();
            let declared = graph.find_block(&own_block).map(|id| graph.dependencies(id)).unwrap_or_default();
            let declared = LazyCell::new(|| declared.iter().collect::<HashSet<_>>());
            for dependency in group.dependencies.iter().filter(|dependency| **dependency != own_block) {
                let Some(all) = by_block.get(dependency) else { continue };
                let is_declared = declared.contains(dependency);
                let lists_back = |other: &Group<'_>| is_declared && other.dependencies.contains(&own_block);
                let is_mutual = *mutual
                    .entry((dependency, own_block.clone()))
                    .or_insert_with(|| all.iter().any(|other| lists_back(other)));
                // Within one module, an instance of it has nothing to do with the other instances.
                let sibling =
                    ResourceAddress { module: group.resource.module.clone(), name: dependency.resource.clone() };
                let siblings = (dependency.module == own_block.module)
                    .then(|| by_resource.get(&sibling).map_or(&[][..], Vec::as_slice));

                for ((kind, goes_first), is_reversed) in iproduct!(rules(group.kind), [false, true]) {
                    let link = match kind {
                        _ if is_reversed && !is_mutual => continue,
                        _ if all[0].provider != group.provider => Link::AcrossProviders,
                        _ if kind == Kind::Make || group.kind == Kind::Make => Link::Mixed,
                        _ if is_reversed => Link::Reversed,
                        _ if is_declared => Link::Declared,
                        _ => Link::Former,
                    };
                    let side = |other: &&Group<'_>| {
                        let is_meant = other.kind == kind && (is_mutual && lists_back(other)) == is_reversed;
                        is_meant.then_some(if goes_first { other.start } else { other.end })
                    };
                    let others: Vec<NodeIndex> = match siblings {
                        Some(siblings) => siblings.iter().filter_map(side).collect(),
                        None => {
                            let key =
                                (dependency, kind, goes_first, is_mutual.then(|| (own_block.clone(), is_reversed)));
                            let new = || gate(operations, all.iter().filter_map(side), goes_first);
                            gates.entry(key).or_insert_with(new).iter().copied().collect()
                        }
                    };
                    for other in others {
                        let (earlier, later) = if goes_first { (group.end, other) } else { (other, group.start) };
                        operations.add_edge(earlier, later, link);
                    }
                }
            }
        }
    }

    /// Keeps as many of the edges on cycles as fit, the stronger first.
    fn untangle(mut self) -> Result<Operations, Diagnostic> {
        let mut tangle_of = vec![0; self.operations.node_count()];
        for (number, tangle) in kosaraju_scc(&self.operations).into_iter().enumerate() {
            tangle.into_iter().for_each(|operation| tangle_of[operation.index()] = number);
        }
        let mut doubtful = Vec::new();
        self.operations.retain_edges(|operations, edge| {
            let Some((earlier, later)) = operations.edge_endpoints(edge) else { return true };
            let stays = operations[edge] == Link::Required || tangle_of[earlier.index()] != tangle_of[later.index()];
            doubtful.extend((!stays).then_some((operations[edge], earlier, later)));
            stays
        });
        if let Some(tangle) = kosaraju_scc(&self.operations).into_iter().find(|tangle| tangle.len() > 1) {
            let names = tangle.into_iter().filter_map(|operation| match self.operations[operation] {
                Operation::Make { change, .. } => Some(self.plan.changes[change].address.to_string()),
                Operation::Delete { change } => Some(format!("{} (destroy)", self.plan.changes[change].address)),
                Operation::Invoke { invocation, .. } => {
                    Some(self.plan.action_invocations[invocation].address.to_string())
                }
                _ => None,
            });
            let detail = format!("These operations wait for each other: {}.", names.sorted().take(20).join(", "));
            return Err(Diagnostic::error("Cycle", detail).hint("apply the change in two steps, with -target"));
        }
        doubtful.sort_unstable();
        for (link, earlier, later) in doubtful {
            if !has_path_connecting(&self.operations, later, earlier, None) {
                self.operations.add_edge(earlier, later, link);
            }
        }
        Ok(self.operations)
    }
}

/// For a kind of operation on a dependent: each kind on its dependency that matters, and whether the dependent's goes first.
fn rules(kind: Kind) -> Vec<(Kind, bool)> {
    match kind {
        Kind::Make => vec![(Kind::EarlyDelete, false), (Kind::LateDelete, true)],
        _ => vec![(Kind::EarlyDelete, true), (Kind::LateDelete, true), (Kind::Make, kind == Kind::EarlyDelete)],
    }
}

fn gate(operations: &mut Operations, barriers: impl Iterator<Item = NodeIndex>, is_before: bool) -> Option<NodeIndex> {
    let mut gate = None;
    for barrier in barriers {
        let gate = *gate.get_or_insert_with(|| operations.add_node(Operation::Barrier));
        let (earlier, later) = if is_before { (gate, barrier) } else { (barrier, gate) };
        operations.add_edge(earlier, later, Link::Required);
    }
    gate
}
