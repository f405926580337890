//! Orders creates, updates and reads by the references in the configuration.

use foldhash::HashMap;
use oxisol_model::{InstanceAddress, Plan};
use petgraph::graph::NodeIndex;

use super::changes::PlannedOperations;
use super::{Operation, Operations, require};
use crate::graph::{Graph, NodeId};

pub(super) fn add(operations: &mut Operations, graph: &Graph<'_>, plan: &Plan, planned: &PlannedOperations<'_>) {
    // A block's operations lie between its `Expand` and its `Evaluate`. So they all wait if the `Expand` does.
    for (earlier, later) in graph.waits() {
        let start_of_later = planned.expands.get(&later).copied().unwrap_or(later);
        require(operations, earlier, start_of_later);
    }
    read_for_checks_last(operations, graph, planned);
    add_references_between_instances(operations, plan, planned);
}

/// A data source inside a `check` block is meant to see the infrastructure as the apply leaves it.
fn read_for_checks_last(operations: &mut Operations, graph: &Graph<'_>, planned: &PlannedOperations<'_>) {
    let is_in_check = |id: &NodeId| graph.block(*id).is_some_and(|block| block.config.check.is_some());
    let in_checks: Vec<NodeId> = planned.expands.keys().copied().filter(is_in_check).collect();
    if in_checks.is_empty() {
        return;
    }

    // A block can depend on a module that has a check. That block cannot also come before the check.
    let after_checks = graph.with_dependents(in_checks.iter().copied());
    let barrier = operations.add_node(Operation::Barrier);
    for &id in planned.expands.keys() {
        if !after_checks.contains(id.index()) {
            require(operations, id, barrier);
        }
    }
    for id in in_checks {
        require(operations, barrier, planned.expands[&id]);
    }
}

/// Among blocks that refer to each other, the plan has recorded which instances each instance refers to.
fn add_references_between_instances(operations: &mut Operations, plan: &Plan, planned: &PlannedOperations<'_>) {
    if plan.instance_needs.is_empty() {
        return;
    }
    let mut by_instance: HashMap<&InstanceAddress, NodeIndex> = HashMap::default();
    for (change, create) in plan.changes.iter().zip(&planned.creates) {
        if let Some(create) = create {
            by_instance.insert(&change.address, *create);
        }
    }

    for (dependent, dependencies) in &plan.instance_needs {
        // A barrier stands in for an instance that does not change, so that the order still passes through it.
        let later = *by_instance.entry(dependent).or_insert_with(|| operations.add_node(Operation::Barrier));
        for dependency in dependencies {
            let earlier = *by_instance.entry(dependency).or_insert_with(|| operations.add_node(Operation::Barrier));
            require(operations, earlier, later);
        }
    }
}
