//! Applies the instances of a knot. The plan has ordered them, so all that one of them needs is in the state by then.

use std::sync::Arc;

use itertools::Itertools;
use oxisol_model::{InstanceAddress, Mode};
use oxisol_value::Value;

use super::Applier;
use crate::graph::{Knot, NodeId};
use crate::resource::Instance;
use crate::schedule::Outcome;

impl Applier<'_> {
    /// With the objects that its own is to rest on: those of the plan, and any that it only now turns out to name.
    pub(super) async fn instance_in_knot(
        &self,
        id: NodeId,
        address: &InstanceAddress,
    ) -> Outcome<(Instance<'_>, Arc<[InstanceAddress]>)> {
        let source = |needed: &Instance<'_>| self.made_value(needed);
        let (instance, needs) = self.walk.settle_arguments(id, address, &source).await?;
        let planned = self.plan.instance_needs.get(address).into_iter().flatten().cloned();
        let needed = planned.merge(needs.instances).dedup().filter(|it| it.mode() == Mode::Managed);
        Ok((self.declared(id, address, instance)?, needed.collect()))
    }

    pub(super) async fn close_knot(&self, knot: &Knot) -> Outcome {
        self.walk.close_knot(knot, &|instance: &Instance<'_>| self.made_value(instance)).await?;
        self.walk.graph.blocks_of(knot).try_for_each(|(id, block)| self.values_from_state(id, block))
    }

    fn made_value(&self, instance: &Instance<'_>) -> Outcome<Value> {
        if self.unmade.borrow().contains(&instance.address) {
            let detail = "Another instance refers to it in a way that the plan could not foresee. Apply again.";
            return instance.subject().fail("An instance is needed before it is ready", detail);
        }
        self.with_state(|state| instance.value_in(state))
    }
}
