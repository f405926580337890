//! Plans one instance of a data source: reads it now, or puts the read off until the apply.

use oxisol_model::{Action, ModuleInstance, PlanMode, Reason, ResourceChange};
use oxisol_value::{Marks, Value};

use super::{Owner, Planner};
use crate::graph::NodeId;
use crate::objects;
use crate::resource::{Instance, Live};
use crate::schedule::Outcome;
use crate::walk::Rule;

impl Planner<'_> {
    /// `blockers` are the resources whose changes must come before the read. In a knot, `is_awaiting` says the
    /// same of single instances.
    pub(super) async fn data_source(
        &self,
        instance: &Instance<'_>,
        blockers: &[NodeId],
        is_awaiting: bool,
    ) -> Outcome<Value> {
        let (subject, block) = (instance.subject(), instance.block);
        let (schema, lifecycle) = (&*block.schema, &block.config.lifecycle);
        let _permit = self.walk.permit().await?;
        instance.conditions(&lifecycle.preconditions, Rule::Precondition, None)?;
        let config = instance.config()?;
        let (provider, key) = instance.provider().await?;
        let owner = Owner { provider: block.provider.clone(), key };
        let nothing = Live::absent(schema);
        let later = |reason, after| ResourceChange {
            action: Action::Read,
            reason: Some(reason),
            after,
            ..self.no_change(&instance.address, &owner, &nothing)
        };

        let unread = || {
            subject.storable(
                &objects::planned_data(&schema.block, &config.unmarked_deep()),
                &config.marked_paths(Marks::SENSITIVE),
            )
        };

        let module = &instance.address.resource.module;
        let reason = match config.is_wholly_known() {
            false => Some(Reason::ReadBecauseConfigUnknown),
            true => (is_awaiting || blockers.iter().any(|id| self.is_pending(*id, module)))
                .then_some(Reason::ReadBecauseDependencyPending),
        };
        let value = match reason {
            Some(_) if self.mode != PlanMode::Normal => return self.unplanned_value(instance.subject()),
            Some(reason) => {
                subject.problems(provider.validate(subject.ty, &config).await)?;
                let planned = unread()?;
                self.add_change(Some(instance.id), later(reason, planned.clone()));
                self.store(&instance.address, &owner, None, None);
                planned
            }
            None => {
                let value = instance.read(&*provider, &config).await?.map_or_else(unread, Ok)?;
                let known = if value.is_wholly_known() {
                    value.clone()
                } else {
                    subject.storable(&value.unknown_as_null(), &[])?
                };
                self.store(
                    &instance.address,
                    &owner,
                    None,
                    Some(Live { value: known, ..nothing.clone() }.stored(schema)),
                );
                // A check looks at the world again once the apply has changed it.
                if block.config.check.is_some() && self.mode == PlanMode::Normal {
                    self.add_change(Some(instance.id), later(Reason::ReadBecauseCheckNested, value.clone()));
                }
                value
            }
        };
        instance.conditions(&lifecycle.postconditions, Rule::Postcondition, Some(&value))?;
        Ok(value.into_value())
    }

    /// Whether a block has a change that a data source in `module` must wait for. Other instances of the same module
    /// do not count.
    fn is_pending(&self, id: NodeId, module: &ModuleInstance) -> bool {
        let Some(block) = self.walk.graph.block(id) else { return false };
        let planned = &self.blocks[id.index()];
        let modules = planned.modules_with_changes.get_or_init(|| match self.mode {
            // No create is planned, but what does not exist cannot be read about either.
            PlanMode::Destroy => {
                let places = self.walk.places(self.walk.graph.nodes[id].module);
                let missing =
                    places.filter(|place| self.walk.value(id, place.frame).is_none_or(|it| !it.is_wholly_known()));
                missing.map(|place| place.address().clone()).chain(planned.modules_with_previews.take()).collect()
            }
            _ => {
                let changes = planned.changes.borrow();
                let pending = changes.iter().filter(|change| change.action != Action::NoOp);
                pending.map(|change| change.address.resource.module.clone()).collect()
            }
        });
        if module.is_instance_of(&block.address.module) { modules.contains(module) } else { !modules.is_empty() }
    }
}
