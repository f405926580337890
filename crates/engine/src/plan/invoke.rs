//! Plans the actions that `-invoke` asks for.
//!
//! An action that refers to `caller` runs once for each resource instance whose `action_trigger` lists it, whatever
//! the trigger's events and condition. `-target` picks among those instances.

use foldhash::HashSet;
use oxisol_model::{Mode, Target};
use oxisol_syntax::Diagnostic;

use super::Planner;
use crate::graph::{Block, NodeId, NodeKind, is_named};
use crate::resource::Instance;
use crate::schedule::Outcome;

impl Planner<'_> {
    pub(super) async fn invoke_actions(&self) {
        for target in &self.options.invoke {
            let earlier = self.invocations.borrow().len();
            let mut is_declared = false;
            for (id, block) in self.actions_named(target) {
                let actions = self.instances_named(id, target);
                is_declared |= !actions.is_empty();
                if self.needs_callers(block) {
                    let _reported = self.invoke_from_callers(id, target).await;
                    continue;
                }
                for action in actions {
                    let _reported = self.plan_action(&action, None, None).await;
                }
            }
            if !is_declared {
                let detail = format!("The configuration has no action {target}.");
                self.walk.reporter.report(Diagnostic::error("No such action", detail));
            } else if self.invocations.borrow().len() == earlier && !self.walk.reporter.has_errors() {
                let which = if self.options.targets.is_empty() { "" } else { " that -target names" };
                let detail = format!("No existing resource instance{which} lists {target} in an action_trigger block.");
                self.walk.reporter.report(Diagnostic::error("The action has no caller", detail));
            }
        }
    }

    /// What the walk must reach, so that the callers are refreshed and their triggers can be evaluated.
    pub(super) fn triggers_of_invoked_actions(&self) -> Vec<NodeId> {
        let actions = self.options.invoke.iter().flat_map(|target| self.actions_named(target));
        let called = actions.filter(|(_, block)| self.needs_callers(block));
        called.flat_map(|(id, _)| self.triggers_of(id)).map(|(triggers, _)| triggers).collect()
    }

    fn needs_callers(&self, action: &Block<'_>) -> bool {
        action.uses_caller || !self.options.targets.is_empty()
    }

    /// Each `Triggers` node that lists an action, and the resource that it belongs to.
    fn triggers_of(&self, action: NodeId) -> impl Iterator<Item = (NodeId, NodeId)> {
        let nodes = &self.walk.graph.nodes;
        nodes.neighbors(action).filter_map(|id| match nodes[id].kind {
            NodeKind::Triggers(resource) => Some((id, resource)),
            _ => None,
        })
    }

    async fn invoke_from_callers(&self, action: NodeId, target: &Target) -> Outcome {
        let mut callers = Vec::new();
        for (_, resource) in self.triggers_of(action) {
            callers.extend(self.declared_instances(resource));
        }
        callers.retain(|caller| is_named(&self.options.targets, &[], &caller.address));
        callers.sort_by(|one, other| one.address.cmp(&other.address));

        let mut planned = HashSet::default();
        for caller in callers {
            let object = caller.value_in(&self.prior.borrow())?;
            // An instance that has not been created calls nothing.
            if !object.is_known() {
                continue;
            }
            let symbols = &self.walk.graph.symbols[caller.scope().module];
            let listed = caller.block.config.lifecycle.action_triggers.iter().flat_map(|trigger| &trigger.actions);
            for reference in listed.filter(|reference| symbols.blocks.get(&reference.name) == Some(&action)) {
                let called = self.triggered_action(reference, caller.scope())?;
                let address = if called.block.uses_caller { Some(caller.address.clone()) } else { None };
                if target.contains(&called.address) && planned.insert((called.address.clone(), address.clone())) {
                    self.plan_action(&called.called_by(object.clone()), None, address).await?;
                }
            }
        }
        Ok(())
    }

    fn actions_named<'s>(&'s self, target: &'s Target) -> impl Iterator<Item = (NodeId, &'s Block<'s>)> {
        let blocks = self.walk.graph.blocks();
        blocks.filter(|(_, block)| block.mode() == Mode::Action && target.touches_block(&block.address))
    }

    fn instances_named(&self, id: NodeId, target: &Target) -> Vec<Instance<'_>> {
        let mut instances = self.declared_instances(id);
        instances.retain(|instance| target.contains(&instance.address));
        instances
    }

    fn declared_instances(&self, id: NodeId) -> Vec<Instance<'_>> {
        let expansions = self.expansions(id).unwrap_or_default();
        let mut instances = Vec::new();
        for (module_instance, expansion) in expansions.iter().enumerate() {
            for position in 0..expansion.len() {
                instances.extend(Instance::find(self.walk, id, expansions, module_instance, &expansion.key(position)));
            }
        }
        instances
    }
}
