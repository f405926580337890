//! What can be said of deferred instances without their providers.

use oxisol_config::{ModuleId, Repetition};
use oxisol_model::{
    Action, DeferralReason, InstanceAddress, InstanceKey, Mode, ModuleInstance, PlanMode, Reason, ResourceChange,
    Storable,
};
use oxisol_value::{Marks, Value};

use super::Cause;
use crate::graph::{Block, NodeId, NodeKind};
use crate::objects;
use crate::plan::{Owner, Planner};
use crate::resource::{Instance, Live, Subject};
use crate::schedule::Outcome;
use crate::walk::{Each, Expansion, ModuleScope};

impl Planner<'_> {
    pub(in crate::plan) fn defer_in_group(&self, instance: &Instance<'_>) -> Outcome<Value> {
        let words = "it needs instances that are not known until the apply";
        self.defer_instance(instance, &(DeferralReason::Prerequisite, words.into()))
    }

    pub(super) fn defer_instance(&self, instance: &Instance<'_>, cause: &Cause) -> Outcome<Value> {
        let block = instance.block;
        let address = &instance.address;
        let is_selected = self.selection.instance_filter(self.walk.graph, instance.id);
        if is_selected(address) {
            let mut change = self.stored_change(block, address)?;
            change.after = self.expected(instance)?;
            if block.mode() == Mode::Data {
                change.action = Action::Read;
            } else if change.before.is_null() {
                change.action = Action::Create;
            } else {
                // Only the provider could tell whether an update is needed, or enough.
                change.reason = self.replacement_reason(instance);
                change.action =
                    if change.reason.is_some() { self.deferred_replacement(instance) } else { Action::Update };
            }
            self.defer(&block.address, address, cause, self.in_normal_plan(change));
        }
        Ok(Value::unknown(block.schema.block.ty().clone()))
    }

    fn deferred_replacement(&self, instance: &Instance<'_>) -> Action {
        let action = self.replacement_action(instance);
        if action.forgets() { action } else { Action::DeleteThenCreate }
    }

    pub(super) fn defer_leftovers(
        &self,
        id: NodeId,
        block: &Block<'_>,
        expansions: &[Expansion],
        cause: &Cause,
    ) -> Outcome {
        let is_selected = self.selection.instance_filter(self.walk.graph, id);
        for (leftover, reason) in self.leftovers_of(id, block, expansions, is_selected) {
            let change = ResourceChange {
                action: Action::Delete,
                reason: leftover.deposed.is_none().then_some(reason),
                deposed: leftover.deposed.cloned(),
                after: Live::absent(&block.schema).value,
                ..self.stored_change(block, &leftover.address)?
            };
            let change = if block.mode() == Mode::Managed { self.in_normal_plan(change) } else { None };
            self.defer(&block.address, &leftover.address, cause, change);
        }
        Ok(())
    }

    /// A refresh-only plan names what it defers, but has no change to show for it.
    fn in_normal_plan(&self, change: ResourceChange) -> Option<ResourceChange> {
        if self.mode == PlanMode::Normal { Some(change) } else { None }
    }

    /// Says whether the node has any.
    pub(super) fn list_unknown_instances(&self, id: NodeId) -> Outcome<bool> {
        let walk = self.walk;
        let node = &self.walk.graph.nodes[id];
        let config = walk.engine.config;
        let earlier = self.deferrals.list.borrow().len();
        let name = || walk.graph.describe(id).0;
        match &node.kind {
            NodeKind::Call => {
                for (address, cause) in self.unknown_calls(node.module, node.module) {
                    self.defer(name(), address.0, &cause, None);
                }
            }
            NodeKind::Block(block) if matches!(block.mode(), Mode::Managed | Mode::Data) => {
                let resource = &block.address.resource;
                let any_key = wildcard(&block.config.repetition);
                let outer = config.ancestry(node.module).flat_map(|called| self.unknown_calls(called, node.module));
                for ((text, module), cause) in outer {
                    let change =
                        self.placeholder(block, &block.resource_in(&module).instance(InstanceKey::None), None)?;
                    self.defer(&block.address, format!("{text}.{resource}{any_key}"), &cause, change);
                }
                let scopes = walk.scopes(node.module).zip(self.expansions(id).unwrap_or_default());
                for (scope, _) in scopes.filter(|(_, expansion)| matches!(expansion, Expansion::Unknown)) {
                    self.defer_unknown_keys(id, block, scope)?;
                }
            }
            NodeKind::Block(block)
                if block.config.repetition.expr().is_some_and(|it| walk.expander.was_unknown(node.module, it)) =>
            {
                let repetition = &block.config.repetition;
                self.defer(name(), name() + wildcard(repetition), &self.unknown(repetition), None);
            }
            NodeKind::Provider(provider)
                if let Some(expr) =
                    provider.config.for_each.as_ref().filter(|it| walk.expander.was_unknown(node.module, it)) =>
            {
                self.defer(name(), name() + "[*]", &self.unknown(&Repetition::ForEach(expr.clone())), None);
            }
            _ => {}
        }
        Ok(self.deferrals.list.borrow().len() > earlier)
    }

    fn defer_unknown_keys(&self, id: NodeId, block: &Block<'_>, scope: ModuleScope<'_>) -> Outcome {
        let repetition = &block.config.repetition;
        let any = Instance::new(id, block, scope, InstanceKey::None, Each::unknown(repetition));
        let cause = self.unknown(repetition);
        let change = self.placeholder(block, &any.address, Some(&any))?;
        self.defer(&block.address, format!("{}{}", any.address, wildcard(repetition)), &cause, change);
        for key in self.stored.resources.get(&any.address.resource).into_iter().flat_map(|it| it.instances.keys()) {
            let stored = Instance::new(id, block, scope, key.clone(), Each::of_key(key));
            if let Some(reason) = self.replacement_reason(&stored) {
                let change =
                    ResourceChange { after: self.expected(&any)?, ..self.stored_change(block, &stored.address)? };
                let change =
                    ResourceChange { action: self.deferred_replacement(&stored), reason: Some(reason), ..change };
                self.defer(&block.address, &stored.address, &cause, Some(change));
            }
        }
        Ok(())
    }

    /// For each unknown expansion of `called`, the instances of `inner` under it: as text, and with no unknown keys.
    fn unknown_calls(&self, called: ModuleId, inner: ModuleId) -> Vec<((String, ModuleInstance), Cause)> {
        let config = self.walk.engine.config;
        let Some((call, parent)) = config.call(called).zip(config.modules[called].parent) else { return Vec::new() };
        let mut steps: Vec<_> =
            config.ancestry(inner).take_while(|id| *id != parent).filter_map(|id| config.call(id)).collect();
        steps.reverse();
        let is_unknown = |scope: &ModuleScope<'_>| {
            matches!(self.walk.modules.call_expansion(called, scope.module_instance), Some(Expansion::Unknown))
        };
        let address = |scope: ModuleScope<'_>| {
            let mut text = scope.address().to_string();
            let mut module = scope.address().clone();
            for step in &steps {
                text += &format!(
                    "{}module.{}{}",
                    if text.is_empty() { "" } else { "." },
                    step.name,
                    wildcard(&step.repetition)
                );
                module = module.child(step.name.clone(), InstanceKey::None);
            }
            ((text, module), self.unknown(&call.repetition))
        };
        self.walk.scopes(parent).filter(is_unknown).map(address).collect()
    }

    fn unknown(&self, repetition: &Repetition) -> Cause {
        let keyword = match repetition {
            Repetition::Count(_) => "count",
            Repetition::Enabled(_) => "enabled",
            _ => "for_each",
        };
        let place = self.location(repetition.expr().map(|expr| expr.span).unwrap_or_default());
        (DeferralReason::UnknownInstances, format!("the {keyword} at {place} is not known until the apply").into())
    }

    /// The change that stands for instances whose keys are not known.
    fn placeholder(
        &self,
        block: &Block<'_>,
        address: &InstanceAddress,
        any: Option<&Instance<'_>>,
    ) -> Outcome<Option<ResourceChange>> {
        let schema = &block.schema.block;
        let unknowns = schema.members().iter().map(|member| (member.name.clone(), Value::unknown(member.ty.clone())));
        let after =
            any.map_or_else(|| Ok(Storable::sensitive_at(&Value::object(unknowns), &[])), |it| self.expected(it))?;
        let action = if block.mode() == Mode::Data { Action::Read } else { Action::Create };
        let nothing = self.no_change(address, &owner(block), &Live::absent(&block.schema));
        Ok(self.in_normal_plan(ResourceChange { action, after, moved_from: None, ..nothing }))
    }

    /// The arguments, with unknowns for all that the provider may set.
    fn expected(&self, instance: &Instance<'_>) -> Outcome<Storable> {
        let schema = &instance.block.schema.block;
        let config = objects::without_write_only(schema, instance.config()?);
        let expected = objects::without_write_only(schema, objects::planned_data(schema, &config.unmarked_deep()));
        instance.subject().storable(&expected, &config.marked_paths(Marks::SENSITIVE))
    }

    /// A change that leaves the stored object of a resource, if there is one, as it is.
    pub(super) fn stored_change(&self, block: &Block<'_>, address: &InstanceAddress) -> Outcome<ResourceChange> {
        let mut live = Live::absent(&block.schema);
        if block.mode() == Mode::Managed && self.stored.instance(address).is_some_and(|it| it.current.is_some()) {
            let value = self.unplanned_value(Subject::of_block(self.walk, block, address))?;
            live.value = Storable::sensitive_at(&value, &value.marked_paths(Marks::SENSITIVE));
        }
        Ok(self.no_change(address, &owner(block), &live))
    }

    /// A trigger that is itself deferred is left to the plan that has both.
    fn replacement_reason(&self, instance: &Instance<'_>) -> Option<Reason> {
        let mut triggers = instance.block.config.lifecycle.replace_triggered_by.iter();
        if triggers.any(|trigger| self.is_triggered(instance, trigger).unwrap_or(false)) {
            Some(Reason::ReplaceByTriggers)
        } else if self.replace.contains(&instance.address) {
            Some(Reason::ReplaceByRequest)
        } else {
            None
        }
    }
}

fn owner(block: &Block<'_>) -> Owner {
    Owner { provider: block.provider.clone(), key: InstanceKey::None }
}

fn wildcard(repetition: &Repetition) -> &'static str {
    if repetition.is_keyed() { "[*]" } else { "" }
}
