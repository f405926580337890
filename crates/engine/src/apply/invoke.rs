//! Runs the actions that a plan holds.

use std::sync::Arc;

use foldhash::HashMap;
use futures::StreamExt;
use oxisol_config::OnActionFailure;
use oxisol_model::{
    ActionInvocation, ActionUpdate, Event, InstanceKey, Plan, Provider, ResourceChange, Stage, StoredObject, Trigger,
    TriggerEvent,
};
use oxisol_syntax::Severity;
use oxisol_value::Value;

use super::Applier;
use super::order::Operation;
use crate::graph::{Block, NodeId};
use crate::resource::Subject;
use crate::schedule::{Chain, Failed, Outcome};

/// The actions that each delete triggers, by the position of its change.
pub(super) type DestroyActions<'p> = HashMap<usize, Vec<&'p ActionInvocation>>;

pub(super) fn destroy_actions(plan: &Plan) -> DestroyActions<'_> {
    let mut actions = DestroyActions::default();
    for invocation in &plan.action_invocations {
        if let Some(position) = invocation.destroy_trigger().and_then(|trigger| plan.position_of(trigger)) {
            actions.entry(position).or_default().push(invocation);
        }
    }
    actions
}

impl Applier<'_> {
    /// Runs an action that no destroy triggers, with its arguments as they are now.
    pub(super) async fn invoke(&self, node: NodeId, invocation: usize, chain: Chain) -> Outcome {
        let _permit = self.permit(Operation::Invoke { node, invocation }, chain).await?;
        let invocation = &self.plan.action_invocations[invocation];
        let mut action = self.instance(node, &invocation.address)?;
        if action.block.uses_caller {
            action = action.called_by(self.calling_object(invocation).await?);
        }
        let subject = action.subject();
        let config = action.config()?;
        if !config.is_wholly_known() {
            return subject.fail("Action's arguments are unknown", "They rest on an object that does not exist yet.");
        }
        let (provider, _) = action.provider().await?;
        let outcome = self.run_action(invocation, subject, &*provider, &config).await;
        if outcome.is_err() && self.on_failure(invocation) == OnActionFailure::Taint {
            self.taint_caller(invocation).await?;
        }
        outcome
    }

    /// Runs the actions for one event of a delete, with the arguments in the plan.
    pub(super) async fn invoke_around_delete(&self, position: usize, event: TriggerEvent, chain: Chain) -> Outcome {
        let graph = self.walk.graph;
        for &invocation in self.destroy_actions.get(&position).into_iter().flatten() {
            if invocation.trigger.as_ref().is_none_or(|trigger| trigger.event != event) {
                continue;
            }
            let _permit = self.permit(Operation::Delete { change: position }, chain).await?;
            let address = &invocation.address;
            let block = graph.block_of(&address.resource).and_then(|id| graph.block(id)).ok_or(Failed)?;
            let provider = self.walk.connections.provider_of(address, &invocation.provider, &InstanceKey::None).await?;
            let subject = Subject::of_block(self.walk, block, address);
            self.run_action(invocation, subject, &*provider, &invocation.config).await?;
        }
        Ok(())
    }

    async fn run_action(
        &self,
        invocation: &ActionInvocation,
        subject: Subject<'_>,
        provider: &dyn Provider,
        config: &Value,
    ) -> Outcome {
        self.walk.engine.secrets.given.add_marked(config);
        let announce = |step| self.walk.reporter.announce(Event::Action { invocation, step });
        announce(Stage::Started);
        let mut problems = Vec::new();
        let mut updates = provider.invoke_action(subject.ty, config).await;
        while let Some(update) = updates.next().await {
            match update {
                ActionUpdate::Progress(mut text) => {
                    self.walk.engine.secrets.given.hide(&mut text);
                    self.walk.reporter.announce(Event::Action { invocation, step: Stage::Output(&text) })
                }
                ActionUpdate::Completed(found) => problems = found,
            }
        }
        announce(if problems.iter().any(|problem| problem.is_error()) { Stage::Failed } else { Stage::Finished });
        if self.on_failure(invocation) == OnActionFailure::Continue {
            for problem in &mut problems {
                problem.severity = Severity::Warning;
            }
        }
        subject.problems(problems)
    }

    fn on_failure(&self, invocation: &ActionInvocation) -> OnActionFailure {
        let graph = self.walk.graph;
        let written = invocation.trigger.as_ref().and_then(|trigger| {
            let block = graph.block(graph.block_of(&trigger.resource.resource)?)?;
            block.config.lifecycle.action_triggers.get(trigger.block_index)
        });
        written.map(|trigger| trigger.on_failure).unwrap_or_default()
    }

    async fn taint_caller(&self, invocation: &ActionInvocation) -> Outcome {
        // Before a create, the only object is the one that the failed replacement leaves as it was.
        let trigger = invocation.trigger.as_ref().filter(|trigger| trigger.event != TriggerEvent::BeforeCreate);
        let Some(change) = trigger.and_then(|trigger| self.triggering_change(trigger)) else { return Ok(()) };
        let commit = self.commit(change, |instance| {
            if let Some(object) = &mut instance.current {
                *object = Arc::new(StoredObject { is_tainted: true, ..StoredObject::clone(object) });
            }
        });
        self.durable(commit).await
    }

    fn triggering_change(&self, trigger: &Trigger) -> Option<&ResourceChange> {
        Some(&self.plan.changes[self.plan.position_of(trigger)?])
    }

    /// The value of `caller`: the planned object before a change, and otherwise the stored one.
    async fn calling_object(&self, invocation: &ActionInvocation) -> Outcome<Value> {
        let graph = self.walk.graph;
        let trigger = invocation.trigger.as_ref();
        let address = trigger.map(|trigger| &trigger.resource).or(invocation.caller.as_ref()).ok_or(Failed)?;
        let node = graph.block_of(&address.resource).ok_or(Failed)?;
        let block = graph.block(node).ok_or(Failed)?;
        if let Some(trigger) = trigger
            && trigger.event.is_before()
        {
            return self.planned_object(node, block, self.triggering_change(trigger).ok_or(Failed)?).await;
        }
        match self.state.borrow().instance(address).and_then(|instance| instance.current.as_ref()) {
            Some(object) => Subject::of_block(self.walk, block, address).stored_value(object),
            None => Ok(Value::unknown(block.schema.block.ty().clone())),
        }
    }

    /// Arguments that were unknown in the plan may be known by now, so the provider plans the object again.
    async fn planned_object(&self, node: NodeId, block: &Block<'_>, change: &ResourceChange) -> Outcome<Value> {
        // Among blocks that refer to each other, what the instance needs may not be applied yet.
        if change.after.is_wholly_known() || self.walk.graph.is_evaluated_by_group(node) {
            return Ok(block.schema.block.mark_sensitive(&change.after));
        }
        let instance = self.instance(node, &change.address)?;
        let (provider, _) = instance.provider().await?;
        let prior = self.prior_object(&instance, change);
        let diff = instance.plan_again(&*provider, change, &prior, &instance.config()?).await?;
        Ok(diff.planned.value.into_value())
    }
}
