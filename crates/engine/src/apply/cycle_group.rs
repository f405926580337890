//! Applies the instances of a cycle group.
//!
//! The plan has found their order, so each instance is an operation of its own, and all that it refers to is in the
//! state by the time it starts. The group stays open from before its first operation until after its last.

use std::sync::Arc;

use itertools::Itertools;
use oxisol_model::{InstanceAddress, Mode};
use oxisol_value::Value;

use super::Applier;
use crate::graph::{CycleGroup, NodeId};
use crate::resource::Instance;
use crate::schedule::Outcome;
use crate::walk::cycle_group;

impl Applier<'_> {
    /// An instance that is about to be applied, and the instances that its object is to depend on in the state: those
    /// that the plan found, and any that it only now turns out to refer to.
    pub(super) async fn instance_in_group(
        &self,
        id: NodeId,
        address: &InstanceAddress,
    ) -> Outcome<(Instance<'_>, Arc<[InstanceAddress]>)> {
        let source = |needed: &Instance<'_>| self.applied_value(needed);
        let (instance, found) = cycle_group::prepare_instance(self.walk, id, address, &source).await?;
        let instance = self.declared(id, address, instance)?;
        let planned = self.plan.instance_needs.get(address).map_or(&[][..], Vec::as_slice);
        // Both lists are sorted.
        let all = planned.iter().cloned().merge(found.instances).dedup();
        Ok((instance, all.filter(|needed| needed.mode() == Mode::Managed).collect()))
    }

    /// After the group's last operation.
    pub(super) async fn close_group(&self, group: &CycleGroup) -> Outcome {
        cycle_group::close(self.walk, group, &|instance: &Instance<'_>| self.applied_value(instance)).await?;
        for (id, block) in self.walk.graph.blocks_of(group) {
            self.values_from_state(id, block)?;
        }
        Ok(())
    }

    fn applied_value(&self, instance: &Instance<'_>) -> Outcome<Value> {
        // The state has the old object or none. To go on with that would give the other instance a stale value.
        if self.unmade.borrow().contains(&instance.address) {
            let detail = "Another instance refers to it in a way that the plan could not foresee. Apply again.";
            return instance.subject().fail("An instance is needed before it is ready", detail);
        }
        self.with_state(|state| instance.value_in(state))
    }
}
