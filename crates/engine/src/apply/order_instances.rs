//! The order among the instances of knots: the rules of [`super::order`], with instances in place of blocks.

use foldhash::HashMap;
use oxisol_model::{InstanceAddress, Plan, StoredObject};
use petgraph::graph::NodeIndex;

use super::order::{Kind, Link, Operation, Operations, rules};

/// An operation on an instance, and the stored object that it is about.
pub(super) struct Step<'p> {
    pub address: &'p InstanceAddress,
    pub stored: Option<&'p StoredObject>,
    pub is_deposed: bool,
    pub kind: Kind,
    pub operation: NodeIndex,
}

/// Creates, updates and reads follow the plan's needs, also through instances that have none of these.
pub(super) fn add_needs(operations: &mut Operations, plan: &Plan, makes: &[Option<NodeIndex>]) {
    if plan.instance_needs.is_empty() {
        return;
    }
    let made = plan.changes.iter().zip(makes).filter_map(|(change, make)| Some((&change.address, (*make)?)));
    let mut points: HashMap<_, _> = made.collect();
    for (address, needs) in &plan.instance_needs {
        for needed in needs {
            let [earlier, later] = [needed, address]
                .map(|it| *points.entry(it).or_insert_with(|| operations.add_node(Operation::Barrier)));
            operations.add_edge(earlier, later, Link::Required);
        }
    }
}

/// Deletes follow the stored dependencies, also through objects that stay.
pub(super) fn add_stored_dependencies(operations: &mut Operations, plan: &Plan, steps: &[Step<'_>]) {
    let mut by_instance: HashMap<&InstanceAddress, Vec<&Step<'_>>> = HashMap::default();
    steps.iter().for_each(|step| by_instance.entry(step.address).or_default().push(step));
    let steps_of = |address| by_instance.get(address).into_iter().flatten();

    // Each comes after the deletes of all that rests on an instance.
    let mut released: HashMap<&InstanceAddress, NodeIndex> = HashMap::default();
    let mut pending: Vec<(NodeIndex, &InstanceAddress, Link)> = Vec::new();
    for step in steps {
        let declared = || plan.instance_needs.get(step.address).map(Vec::as_slice).unwrap_or_default();
        for needed in step.stored.map_or_else(declared, |stored| &stored.instance_dependencies) {
            pending.extend((step.kind != Kind::Make).then_some((step.operation, needed, Link::Former)));
            for (kind, goes_first) in rules(step.kind).into_iter().filter(|it| [step.kind, it.0].contains(&Kind::Make))
            {
                for other in steps_of(needed).filter(|other| other.kind == kind).map(|other| other.operation) {
                    let (earlier, later) = if goes_first { (step.operation, other) } else { (other, step.operation) };
                    operations.add_edge(earlier, later, Link::Mixed);
                }
            }
        }
    }
    while let Some((earlier, needed, link)) = pending.pop() {
        let barrier = *released.entry(needed).or_insert_with(|| {
            let barrier = operations.add_node(Operation::Barrier);
            // A dependency does not say which of an instance's objects it means, and seldom means a deposed one.
            for delete in steps_of(needed).filter(|step| step.kind != Kind::Make) {
                operations.add_edge(
                    barrier,
                    delete.operation,
                    if delete.is_deposed { Link::Declared } else { Link::Required },
                );
            }
            let current = plan.prior_state.instance(needed).and_then(|instance| instance.current.as_ref());
            let further = current.into_iter().flat_map(|object| object.instance_dependencies.iter());
            pending.extend(further.map(|further| (barrier, further, Link::Reversed)));
            barrier
        });
        operations.add_edge(earlier, barrier, link);
    }
}
