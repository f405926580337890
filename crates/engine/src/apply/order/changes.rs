//! Turns each change of a plan into its operations: one, or two for a replacement.

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use oxisol_model::{Action, DeferralReason, InstanceAddress, Mode, Plan, ResourceChange, StoredObject};
use oxisol_syntax::Diagnostic;
use petgraph::graph::NodeIndex;

use super::rules::{Effect, Priority};
use super::{Operation, Operations, require};
use crate::graph::{Graph, NodeId};

/// Where the operations are, for the passes that add edges between them.
#[derive(Default)]
pub(super) struct PlannedOperations<'p> {
    /// The `Expand` of each block that has one.
    pub expands: HashMap<NodeId, NodeIndex>,
    /// The `CreateOrUpdate` of each change that has one, by the change's position.
    pub creates: Vec<Option<NodeIndex>>,
    /// In address order. Empty if the plan removes nothing, since the state's dependencies then order nothing.
    pub steps: Vec<Step<'p>>,
}

impl PlannedOperations<'_> {
    /// The node's `Expand`, which is added on first use.
    pub(super) fn expand(&mut self, operations: &mut Operations, node: NodeId) -> NodeIndex {
        *self.expands.entry(node).or_insert_with(|| {
            let expand = operations.add_node(Operation::Expand(node));
            require(operations, expand, node);
            expand
        })
    }
}

/// An operation that the dependencies in the state may order.
pub(super) struct Step<'p> {
    pub operation: NodeIndex,
    pub effect: Effect,
    pub change: &'p ResourceChange,
    /// `None` for a new object or a data source.
    pub stored: Option<&'p StoredObject>,
}

pub(super) fn add<'p>(
    operations: &mut Operations,
    graph: &Graph<'_>,
    plan: &'p Plan,
) -> Result<PlannedOperations<'p>, Diagnostic> {
    let mut builder = Builder {
        operations,
        graph,
        plan,
        planned: PlannedOperations::default(),
        deferred: graph.deferred_nodes(plan),
        still_needed: still_needed(plan),
        has_removals: plan.changes.iter().any(|change| change.action.deletes() || change.action == Action::Forget),
    };
    builder.add_changes()?;
    Ok(builder.planned)
}

/// The replaced objects that deferred instances still depend on. They stay in the state as deposed objects.
fn still_needed(plan: &Plan) -> HashSet<&InstanceAddress> {
    let mut addresses = HashSet::default();
    for deferral in &plan.deferred {
        if deferral.reason == DeferralReason::StillNeeded
            && let Some(change) = &deferral.change
            && change.deposed.is_none()
        {
            addresses.insert(&change.address);
        }
    }
    addresses
}

struct Builder<'b, 'p> {
    operations: &'b mut Operations,
    graph: &'b Graph<'b>,
    plan: &'p Plan,
    planned: PlannedOperations<'p>,
    deferred: FixedBitSet,
    still_needed: HashSet<&'p InstanceAddress>,
    has_removals: bool,
}

impl<'p> Builder<'_, 'p> {
    fn add_changes(&mut self) -> Result<(), Diagnostic> {
        let plan = self.plan;
        let mut position = 0;
        for of_resource in plan.changes.chunk_by(|one, next| one.address.resource == next.address.resource) {
            let node = self.graph.block_of(&of_resource[0].address.resource);
            for of_instance in of_resource.chunk_by(|one, next| one.address.key == next.address.key) {
                // An instance's current object comes first, so its deposed objects can find the create.
                let mut create_of_instance = None;
                for change in of_instance {
                    let mut create = None;
                    if self.creates_or_updates(change, node) {
                        let node = node.ok_or_else(|| undeclared(&change.address))?;
                        create = Some(self.add_create_or_update(node, position));
                        create_of_instance = create;
                    }
                    if self.deletes_or_forgets(change) {
                        self.add_delete(position, create_of_instance);
                    }
                    self.planned.creates.push(create);
                    position += 1;
                }
            }
        }
        Ok(())
    }

    fn creates_or_updates(&self, change: &ResourceChange, node: Option<NodeId>) -> bool {
        match change.action {
            Action::Create | Action::Read | Action::Update => true,
            Action::DeleteThenCreate | Action::CreateThenDelete => true,
            Action::ForgetThenCreate | Action::CreateThenForget => true,
            Action::Delete | Action::Forget => false,
            // The conditions of an unchanged object may refer to others that do change.
            Action::NoOp => change.deposed.is_none() && node.is_some_and(|id| self.has_conditions_to_check(id)),
        }
    }

    fn has_conditions_to_check(&self, id: NodeId) -> bool {
        let has_conditions = self.graph.block(id).is_some_and(|block| block.condition_count() > 0);
        has_conditions && !self.deferred.contains(id.index())
    }

    fn deletes_or_forgets(&self, change: &ResourceChange) -> bool {
        match change.action {
            Action::NoOp | Action::Create | Action::Read | Action::Update => false,
            // The create itself forgets the old object, so that one record does both.
            Action::ForgetThenCreate | Action::CreateThenForget => false,
            Action::Delete | Action::Forget | Action::DeleteThenCreate => true,
            Action::CreateThenDelete => !self.still_needed.contains(&change.address),
        }
    }

    fn add_create_or_update(&mut self, node: NodeId, position: usize) -> NodeIndex {
        let change = &self.plan.changes[position];
        let operation = self.operations.add_node(Operation::CreateOrUpdate { node, change: position });

        // Blocks that refer to each other are expanded and evaluated together.
        let owner = match self.graph.group_of(node) {
            Some(group) if self.graph.is_evaluated_by_group(node) => group.node,
            _ => node,
        };
        let expand = self.planned.expand(self.operations, owner);
        require(self.operations, expand, operation);
        require(self.operations, operation, owner);

        if self.has_removals && change.action != Action::NoOp {
            let stored = self.stored(change);
            self.planned.steps.push(Step { operation, effect: Effect::CreateOrUpdate, change, stored });
        }
        operation
    }

    /// `create` is the operation that creates or updates the current object of the same instance.
    fn add_delete(&mut self, position: usize, create: Option<NodeIndex>) {
        let change = &self.plan.changes[position];
        let operation = self.operations.add_node(Operation::Delete { change: position });

        if let Some(create) = create {
            if change.action == Action::DeleteThenCreate {
                require(self.operations, operation, create);
            } else if change.deposed.is_some() {
                // An earlier apply deposed this object and made its successor, so it can go sooner if it must.
                self.operations.add_edge(create, operation, Priority::DeleteAndCreate);
            } else {
                require(self.operations, create, operation);
            }
        }

        // Dropping a data source's result waits for nothing.
        if change.address.mode() != Mode::Managed {
            return;
        }
        let Some(stored) = self.stored(change) else {
            return;
        };
        if change.action != Action::Forget
            && let Some(provider) = self.graph.providers.get(&*change.provider)
        {
            require(self.operations, *provider, operation);
        }
        let effect = match change.action {
            Action::Forget => Effect::Forget,
            Action::CreateThenDelete => Effect::LateDelete,
            Action::Delete if change.deposed.is_some() || stored.create_before_destroy => Effect::LateDelete,
            _ => Effect::EarlyDelete,
        };
        self.planned.steps.push(Step { operation, effect, change, stored: Some(stored) });
    }

    fn stored(&self, change: &ResourceChange) -> Option<&'p StoredObject> {
        let instance = self.plan.prior_state.instance(&change.address)?;
        instance.object(change.deposed.as_ref()).map(|object| &**object)
    }
}

pub(super) fn undeclared(address: &InstanceAddress) -> Diagnostic {
    let detail = format!("The plan has an operation for {address}, which the configuration does not declare.");
    Diagnostic::error("The plan does not fit the configuration", detail).hint("plan again")
}
