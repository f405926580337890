//! Plans the actions that resources' changes trigger, or that the command line asks for.

use oxisol_config::ActionTrigger;
use oxisol_model::{Action, ActionInvocation, InstanceKey, Mode, Storable, Target, Trigger, TriggerEvent};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Marks, Type, convert};

use super::Planner;
use crate::graph::NodeId;
use crate::objects;
use crate::resource::Instance;
use crate::schedule::Outcome;
use crate::walk::ModuleScope;

impl Planner<'_> {
    pub(super) async fn trigger_actions(&self, resource: NodeId) -> Outcome {
        let Some(block) = self.walk.graph.block(resource) else { return Ok(()) };
        let module = self.walk.graph.nodes[resource].module;
        let changes = self.blocks[resource.index()].changes.borrow().clone();
        for change in changes {
            let events = match change.action {
                Action::Update => [TriggerEvent::BeforeUpdate, TriggerEvent::AfterUpdate],
                action if action.creates() => [TriggerEvent::BeforeCreate, TriggerEvent::AfterCreate],
                _ => continue,
            };
            let module_instance = self.walk.modules.find(module, &change.address.resource.module);
            let Some(instance) = module_instance
                .and_then(|module_instance| self.instance(resource, module_instance, &change.address.key))
            else {
                continue;
            };
            for (block_index, trigger) in block.config.lifecycle.action_triggers.iter().enumerate() {
                let events: Vec<_> = events.into_iter().filter(|event| trigger.events.contains(event)).collect();
                if events.is_empty() || !self.walk.reporter.accept(holds(trigger, instance.scope()))? {
                    continue;
                }
                for (event, action_index) in itertools::iproduct!(events, 0..trigger.actions.len()) {
                    let action = self.triggered_action(trigger, action_index, instance.scope());
                    let cause = Trigger { resource: change.address.clone(), event, block_index, action_index };
                    self.plan_action(&self.walk.reporter.accept(action)?, Some(cause)).await?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn invoke_actions(&self) {
        for target in &self.options.invoke {
            let actions = self.actions_named(target);
            if actions.is_empty() {
                let detail = format!("The configuration has no action {target}.");
                self.walk.reporter.report(Diagnostic::error("No such action", detail));
            }
            for action in actions {
                let _reported = self.plan_action(&action, None).await;
            }
        }
    }

    fn actions_named(&self, target: &Target) -> Vec<Instance<'_>> {
        let mut actions = Vec::new();
        for (id, block) in self.walk.graph.blocks() {
            if block.mode() != Mode::Action || !target.touches_block(&block.address) {
                continue;
            }
            for (module_instance, expansion) in self.expansions(id).unwrap_or_default().iter().enumerate() {
                let keys = (0..expansion.len()).map(|position| expansion.key(position));
                let instances = keys.filter_map(|key| self.instance(id, module_instance, &key));
                actions.extend(instances.filter(|action| target.contains(&action.address)));
            }
        }
        actions
    }

    fn instance(&self, id: NodeId, module_instance: usize, key: &InstanceKey) -> Option<Instance<'_>> {
        Instance::find(self.walk, id, self.expansions(id)?, module_instance, key)
    }

    fn triggered_action(
        &self,
        trigger: &ActionTrigger,
        index: usize,
        scope: ModuleScope<'_>,
    ) -> Result<Instance<'_>, Diagnostic> {
        let reference = &trigger.actions[index];
        let key = match &reference.key {
            Some(expr) => InstanceKey::from_value(&scope.evaluate(expr)?),
            None => Some(InstanceKey::None),
        };
        let id = self.walk.graph.symbols[scope.module].blocks.get(&reference.name);
        id.zip(key).and_then(|(id, key)| self.instance(*id, scope.module_instance, &key)).ok_or_else(|| {
            Diagnostic::error("No such action", format!("{} has no instance with this key.", reference.name))
                .at(reference.span)
        })
    }

    async fn plan_action(&self, action: &Instance<'_>, trigger: Option<Trigger>) -> Outcome {
        let subject = action.subject();
        let schema = &action.block.schema.block;
        let _permit = self.walk.limits.request_permit().await?;
        let config = action.config()?;
        let (provider, _) = action.provider().await?;
        subject.problems(provider.validate(subject.ty, &config).await)?;
        subject.problems(provider.plan_action(subject.ty, &config).await)?;
        let stored = schema.mark_sensitive(&objects::without_write_only(schema, config));
        self.invocations.borrow_mut().push(ActionInvocation {
            address: action.address.clone(),
            provider: action.block.provider.clone(),
            config: Storable::sensitive_at(&stored, &stored.marked_paths(Marks::SENSITIVE)),
            trigger,
        });
        Ok(())
    }
}

fn holds(trigger: &ActionTrigger, scope: ModuleScope<'_>) -> Result<bool, Diagnostic> {
    let Some(condition) = &trigger.condition else { return Ok(true) };
    let flag = convert(&scope.evaluate(condition)?, &Type::Bool).ok().and_then(|flag| flag.as_bool());
    let detail = "The condition of an action_trigger must be true or false, and known during the plan.";
    flag.ok_or_else(|| Diagnostic::error("Invalid condition", detail).at(condition.span))
}
