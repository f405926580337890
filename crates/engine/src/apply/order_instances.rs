//! The order among the instances of knots: the rules of [`super::order`], with instances in place of blocks.

use foldhash::HashMap;
use oxisol_model::{InstanceAddress, Plan, StoredObject};
use petgraph::graph::NodeIndex;

use super::order::{Kind, Link, Operation, Operations};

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

/// Deletes follow the stored dependencies.
pub(super) fn add_stored_dependencies(operations: &mut Operations, plan: &Plan, steps: &[Step<'_>]) {
    let mut by_instance: HashMap<&InstanceAddress, Vec<&Step<'_>>> = HashMap::default();
    steps.iter().for_each(|step| by_instance.entry(step.address).or_default().push(step));
    let steps_of = |address| by_instance.get(address).into_iter().flatten();

    // What comes before the deletes of an instance, and so before those of all that it rests on.
    let mut pending: Vec<(NodeIndex, &InstanceAddress, bool, Link)> = Vec::new();
    for step in steps {
        let is_make = step.kind == Kind::Make;
        let declared = || plan.instance_needs.get(step.address).map(Vec::as_slice).unwrap_or_default();
        for needed in step.stored.map_or_else(declared, |stored| &stored.instance_dependencies) {
            pending.push((step.operation, needed, is_make, if is_make { Link::Mixed } else { Link::Former }));
            for other in steps_of(needed) {
                let (earlier, later) = match (step.kind, other.kind) {
                    (Kind::EarlyDelete, Kind::Make) => (step, *other),
                    (Kind::LateDelete, Kind::Make) | (Kind::Make, Kind::EarlyDelete) => (*other, step),
                    _ => continue,
                };
                operations.add_edge(earlier.operation, later.operation, Link::Mixed);
            }
        }
    }
    // For each instance, one after the deletes of what rests on it, and one after the creates and updates.
    let mut barriers: HashMap<(&InstanceAddress, bool), NodeIndex> = HashMap::default();
    while let Some((earlier, needed, is_make, link)) = pending.pop() {
        let barrier = *barriers.entry((needed, is_make)).or_insert_with(|| {
            let barrier = operations.add_node(Operation::Barrier);
            let waits = |step: &&&Step<'_>| step.kind == Kind::LateDelete || step.kind == Kind::EarlyDelete && !is_make;
            for delete in steps_of(needed).filter(waits) {
                // A dependency does not say which of an instance's objects it means, and seldom means a deposed one.
                let link = if delete.is_deposed && !is_make { Link::Declared } else { Link::Required };
                operations.add_edge(barrier, delete.operation, link);
            }
            let current = plan.prior_state.instance(needed).and_then(|instance| instance.current.as_ref());
            let further = current.into_iter().flat_map(|object| object.instance_dependencies.iter());
            pending
                .extend(further.map(|it| (barrier, it, is_make, if is_make { Link::Mixed } else { Link::Reversed })));
            barrier
        });
        operations.add_edge(earlier, barrier, link);
    }
}
