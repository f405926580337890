//! Plans the actions that resources' changes trigger.
//!
//! An apply evaluates the arguments of an action again, except for one that a destroy triggers. Deletes come before
//! most evaluation, and in the opposite order, so that action runs with the arguments in the plan.

use oxisol_config::{ActionTrigger, InstanceReference};
use oxisol_model::{
    Action, ActionInvocation, InstanceAddress, InstanceKey, ResourceChange, Storable, Trigger, TriggerEvent,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Marks, Type, Value, convert};

use super::Planner;
use crate::graph::{Block, NodeId};
use crate::objects;
use crate::resource::{BlockInstances, Instance};
use crate::schedule::{Failed, Outcome};
use crate::walk::{Each, Expansion, ModuleScope};

impl Planner<'_> {
    pub(super) async fn trigger_actions(&self, resource: NodeId) -> Outcome {
        let Some(block) = self.walk.graph.block(resource) else { return Ok(()) };
        let triggers = &block.config.lifecycle.action_triggers;
        let changes = self.blocks[resource.index()].changes.borrow().clone();
        for change in changes {
            let mut events = events_of(change.action).to_vec();
            events.retain(|event| triggers.iter().any(|trigger| trigger.events.contains(event)));
            if events.is_empty() {
                continue;
            }
            let Some(instance) = self.triggering_instance(resource, block, &change.address) else {
                let detail =
                    "Its module is no longer declared, and so neither are the actions that its destroy triggers.";
                let warning = Diagnostic::warning("Destroy actions will not run", detail).address(&change.address);
                let hint = "to run them, destroy the module with -target while it is still declared";
                self.walk.reporter.report(warning.at(block.config.span).hint(hint));
                continue;
            };
            self.trigger_for_change(&instance, &change, &events).await?;
        }
        Ok(())
    }

    async fn trigger_for_change(
        &self,
        instance: &Instance<'_>,
        change: &ResourceChange,
        events: &[TriggerEvent],
    ) -> Outcome {
        let schema = &instance.block.schema.block;
        for (block_index, trigger) in instance.block.config.lifecycle.action_triggers.iter().enumerate() {
            let events: Vec<_> = events.iter().filter(|event| trigger.events.contains(event)).collect();
            if events.is_empty() || !self.walk.reporter.accept(holds(trigger, instance.scope()))? {
                continue;
            }
            for (&event, action_index) in itertools::iproduct!(events, 0..trigger.actions.len()) {
                let caller = if event.is_destroy() { &change.before } else { &change.after };
                let action = self.triggered_action(&trigger.actions[action_index], instance.scope())?;
                let resource = change.address.clone();
                let cause = Trigger { resource, deposed: change.deposed.clone(), event, block_index, action_index };
                self.plan_action(&action.called_by(schema.mark_sensitive(caller)), Some(cause), None).await?;
            }
        }
        Ok(())
    }

    /// An instance that is no longer declared has its key, and no `each.value`. `None` if its module is gone too.
    fn triggering_instance<'s>(
        &'s self,
        id: NodeId,
        block: &'s Block<'s>,
        address: &InstanceAddress,
    ) -> Option<Instance<'s>> {
        let module = ModuleScope::at(self.walk, &address.resource.module)?;
        let key = &address.key;
        let declared =
            self.expansions(id).and_then(|it| Instance::find(self.walk, id, it, module.module_instance, key));
        Some(declared.unwrap_or_else(|| Instance::new(id, block, module, key.clone(), Each::of_key(key))))
    }

    pub(super) fn triggered_action(
        &self,
        reference: &InstanceReference,
        scope: ModuleScope<'_>,
    ) -> Outcome<Instance<'_>> {
        let key = match &reference.key {
            Some(expr) => InstanceKey::from_value(&self.walk.reporter.accept(scope.evaluate(expr))?),
            None => Some(InstanceKey::None),
        };
        if let Some(&id) = self.walk.graph.symbols[scope.module].blocks.get(&reference.name)
            && let Some(key) = key
            && let Some(action) =
                Instance::find(self.walk, id, self.action_expansions(id)?, scope.module_instance, &key)
        {
            return Ok(action);
        }
        let detail = format!("{} has no instance with this key.", reference.name);
        self.walk.reporter.fail(Diagnostic::error("No such action", detail).at(reference.span))
    }

    /// A destroy expands only the blocks that it refreshes, so this may be the first to ask.
    fn action_expansions(&self, id: NodeId) -> Outcome<&[Expansion]> {
        if let Some(expansions) = self.expansions(id) {
            return Ok(expansions);
        }
        let block = self.walk.graph.block(id).ok_or(Failed)?;
        let expansions = BlockInstances::new(self.walk, id, block).expand()?;
        Ok(self.blocks[id.index()].expansions.get_or_init(|| expansions))
    }

    pub(super) async fn plan_action(
        &self,
        action: &Instance<'_>,
        trigger: Option<Trigger>,
        caller: Option<InstanceAddress>,
    ) -> Outcome {
        let subject = action.subject();
        let schema = &action.block.schema.block;
        let _permit = self.walk.limits.request_permit().await?;
        let config = action.config()?;
        let (provider, provider_key) = action.provider().await?;
        if let Some(trigger) = &trigger
            && trigger.event.is_destroy()
            && let Some(why) = why_plan_cannot_hold(action, &config, &provider_key)
        {
            let detail = format!("The destroy of {} triggers this action, so {why}.", trigger.resource);
            return subject.fail("Invalid configuration for a destroy action", detail);
        }
        subject.problems(provider.validate(subject.ty, &config).await)?;
        subject.problems(provider.plan_action(subject.ty, &config).await)?;
        let stored = schema.mark_sensitive(&objects::without_write_only(schema, config));
        self.invocations.borrow_mut().push(ActionInvocation {
            address: action.address.clone(),
            provider: action.block.provider.clone(),
            config: Storable::sensitive_at(&stored, &stored.marked_paths(Marks::SENSITIVE)),
            trigger,
            caller,
        });
        Ok(())
    }
}

/// In the order in which they happen. To forget an object is not to destroy it.
fn events_of(action: Action) -> &'static [TriggerEvent] {
    use TriggerEvent::{AfterCreate, AfterDestroy, AfterUpdate, BeforeCreate, BeforeDestroy, BeforeUpdate};

    match action {
        Action::NoOp | Action::Read | Action::Forget => &[],
        Action::Create | Action::ForgetThenCreate | Action::CreateThenForget => &[BeforeCreate, AfterCreate],
        Action::Update => &[BeforeUpdate, AfterUpdate],
        Action::Delete => &[BeforeDestroy, AfterDestroy],
        Action::DeleteThenCreate => &[BeforeDestroy, AfterDestroy, BeforeCreate, AfterCreate],
        Action::CreateThenDelete => &[BeforeCreate, AfterCreate, BeforeDestroy, AfterDestroy],
    }
}

fn why_plan_cannot_hold(action: &Instance<'_>, config: &Value, provider_key: &InstanceKey) -> Option<&'static str> {
    if !config.is_wholly_known() {
        Some("all its arguments must be known during the plan")
    } else if !objects::write_only_paths(&action.block.schema.block, config).is_empty() {
        Some("it cannot set a write-only argument, which no plan holds")
    } else if *provider_key != InstanceKey::None {
        Some("its provider cannot have for_each")
    } else {
        None
    }
}

fn holds(trigger: &ActionTrigger, scope: ModuleScope<'_>) -> Result<bool, Diagnostic> {
    let Some(condition) = &trigger.condition else { return Ok(true) };
    let flag = convert(&scope.evaluate(condition)?, &Type::Bool).ok().and_then(|flag| flag.as_bool());
    let detail = "The condition of an action_trigger must be true or false, and known during the plan.";
    flag.ok_or_else(|| Diagnostic::error("Invalid condition", detail).at(condition.span))
}
