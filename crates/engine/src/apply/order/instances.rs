//! Applies the [rules](super::rules) to the state's `instance_dependencies`.
//!
//! The blocks of one [cycle group](crate::graph::CycleGroup) do not list each other in `dependencies`, so
//! [`super::blocks`] cannot order them. Their objects list the instances that they refer to instead, as `group["team"]`
//! lists `group["org"]`.
//!
//! These lists are not transitive: `group["squad"]` lists only `group["team"]`. If the squad and the org are deleted and
//! the team stays, the squad must still go first. So an operation that goes before a dependency's delete also goes before
//! the deletes further up, through a chain of barriers with one link for each instance:
//!
//! ```text
//! delete squad ── [after the team's dependents] ── [after the org's dependents] ── delete org
//! ```
//!
//! Only deletes wait through the chain, since only a delete takes away what the instances further down stand on. The
//! other rules order direct neighbours alone. A cycle group holds no provider, so no edge needs to give way for one.

use foldhash::HashMap;
use oxisol_model::{InstanceAddress, Plan};
use petgraph::graph::NodeIndex;

use super::changes::Step;
use super::rules::{Effect, First, Priority, goes_first};
use super::{Operation, Operations};

pub(super) fn add(operations: &mut Operations, plan: &Plan, steps: &[Step<'_>]) {
    if steps.iter().all(|step| dependencies_of(step, plan).is_empty()) {
        return;
    }
    let mut steps_by_instance: HashMap<_, Vec<_>> = HashMap::default();
    for step in steps {
        steps_by_instance.entry(&step.change.address).or_default().push(step);
    }
    let mut linker = Linker { operations, plan, steps_by_instance, barriers: HashMap::default(), unlinked: Vec::new() };

    for step in steps {
        for dependency in dependencies_of(step, plan) {
            linker.link(step, dependency);
        }
    }
    // A list and not recursion, since a chain of instances may be as long as a user likes.
    while let Some(barrier) = linker.unlinked.pop() {
        linker.link_barrier(barrier);
    }
}

/// A new object has none in the state yet, but the plan knows what it refers to.
fn dependencies_of<'p>(step: &Step<'p>, plan: &'p Plan) -> &'p [InstanceAddress] {
    match step.stored {
        Some(stored) => &stored.instance_dependencies,
        None => plan.instance_needs.get(&step.change.address).map_or(&[], Vec::as_slice),
    }
}

/// The point by which all operations with one effect are done, on everything that depends on an instance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct AfterDependents<'p> {
    instance: &'p InstanceAddress,
    effect: Effect,
}

struct Linker<'l, 'p> {
    operations: &'l mut Operations,
    plan: &'p Plan,
    steps_by_instance: HashMap<&'p InstanceAddress, Vec<&'l Step<'p>>>,
    barriers: HashMap<AfterDependents<'p>, NodeIndex>,
    /// The barriers that nothing waits for yet.
    unlinked: Vec<AfterDependents<'p>>,
}

impl<'p> Linker<'_, 'p> {
    /// Orders an operation against those on an instance that its object lists.
    fn link(&mut self, step: &Step<'p>, dependency: &'p InstanceAddress) {
        for other in self.steps_by_instance.get(dependency).into_iter().flatten() {
            let forgets = step.effect == Effect::Forget || other.effect == Effect::Forget;
            let priority = if forgets { Priority::Precaution } else { Priority::DeleteAndCreate };
            match goes_first(step.effect, other.effect) {
                // The barrier below sees to this.
                Some(First::Dependent) if other.effect.is_delete() => {}
                Some(First::Dependent) => {
                    self.operations.add_edge(step.operation, other.operation, priority);
                }
                Some(First::Dependency) => {
                    self.operations.add_edge(other.operation, step.operation, priority);
                }
                None => {}
            }
        }

        let barrier = self.barrier(AfterDependents { instance: dependency, effect: step.effect });
        // Unlike `dependencies`, this list gains no entry before its change is applied.
        let priority = if step.effect.is_delete() { Priority::AppliedDependency } else { Priority::DeleteAndCreate };
        self.operations.add_edge(step.operation, barrier, priority);
    }

    /// Makes the instance's own deletes wait for the barrier, and the barriers of what the instance depends on.
    fn link_barrier(&mut self, point: AfterDependents<'p>) {
        let barrier = self.barriers[&point];
        for step in self.steps_by_instance.get(point.instance).into_iter().flatten() {
            if !step.effect.is_delete() || goes_first(point.effect, step.effect) != Some(First::Dependent) {
                continue;
            }
            let is_in_doubt = step.change.deposed.is_some() && point.effect.is_delete();
            let priority = if point.effect == Effect::Forget || step.effect == Effect::Forget {
                Priority::Precaution
            } else if is_in_doubt {
                Priority::OnDeposedObject
            } else {
                Priority::Required
            };
            self.operations.add_edge(barrier, step.operation, priority);
        }

        let instance = self.plan.prior_state.instance(point.instance);
        let Some(current) = instance.and_then(|instance| instance.current.as_ref()) else {
            return;
        };
        let priority = if point.effect.is_delete() { Priority::IndirectDependency } else { Priority::DeleteAndCreate };
        for further in current.instance_dependencies.iter() {
            let next = self.barrier(AfterDependents { instance: further, ..point });
            self.operations.add_edge(barrier, next, priority);
        }
    }

    fn barrier(&mut self, point: AfterDependents<'p>) -> NodeIndex {
        if let Some(barrier) = self.barriers.get(&point) {
            return *barrier;
        }
        let barrier = self.operations.add_node(Operation::Barrier);
        self.barriers.insert(point, barrier);
        self.unlinked.push(point);
        barrier
    }
}
