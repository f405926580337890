//! From an address to the items that it names.

use foldhash::HashSet;
use itertools::Itertools;
use oxisol_engine::inspect::{Expansion, NodeId};
use oxisol_model::{Action, InstanceKey, ModuleInstance, ResourceChange, Target};
use oxisol_syntax::Diagnostic;

use super::Address;
use super::item::Item;
use crate::outline::{Outline, is_under};

impl<'e> Outline<'e> {
    /// The items of the node `id` that `address` names. With a plan, the instances that it changes come first.
    pub(super) fn matches(&self, id: NodeId, address: &Address) -> Vec<Item> {
        let mut items = Vec::new();
        for scope in self.evaluation().scopes(self.graph.module_of(id)) {
            if !is_under(scope.address(), address.module()) {
                continue;
            }
            if let Address::Other(Target::Instance(wanted)) = address {
                if self
                    .run
                    .expansion(id, scope.module_instance())
                    .is_some_and(|all| all.position(&wanted.key).is_some())
                {
                    items.push(Item::instance(id, scope.module_instance(), wanted.key.clone()));
                }
            } else {
                items.extend(self.instances(&Item::new(id, scope.module_instance())));
            }
        }
        if items.is_empty()
            && let Address::Other(Target::Module(module)) = address
        {
            items = self.calls_without_instances(id, module);
        }
        if self.knowledge.plan().is_some() {
            items.sort_by_cached_key(|item| self.change_of(item).is_none_or(|change| change.action == Action::NoOp));
        }
        items
    }

    /// A module call with no instances can still be explained, once for each instance of its caller.
    fn calls_without_instances(&self, id: NodeId, address: &ModuleInstance) -> Vec<Item> {
        let module = self.graph.module_of(id);
        let Some(parent) = self.graph.config().modules[module].parent else { return Vec::new() };
        let Some((last, outer)) = address.0.split_last() else { return Vec::new() };
        if last.key != InstanceKey::None || !self.evaluation().is_expanded(module) {
            return Vec::new();
        }
        let outer = ModuleInstance(outer.into());
        let callers = self.evaluation().scopes(parent).filter(|caller| is_under(caller.address(), &outer));
        callers.map(|caller| Item::new(self.graph.module_end(module), caller.module_instance())).collect()
    }

    pub(super) fn change_of(&self, item: &Item) -> Option<&'e ResourceChange> {
        self.change(&self.instance_address(item)?)
    }

    /// The planned deletes of what the address names and the configuration no longer gives.
    pub(super) fn undeclared_deletes(&self, address: &Address, declared: &[Item]) -> Vec<&'e ResourceChange> {
        let Some(plan) = self.knowledge.plan() else { return Vec::new() };
        let Address::Other(target) = address else { return Vec::new() };
        let declared: HashSet<_> = declared.iter().filter_map(|item| Some(&self.change_of(item)?.address)).collect();
        let is_named = |change: &ResourceChange| {
            let resource = &change.address.resource;
            is_under(&resource.module, target.module())
                && target.touches_block(&resource.block())
                && !matches!(target, Target::Instance(wanted) if wanted.key != change.address.key)
        };
        plan.changes
            .iter()
            .filter(|change| matches!(change.action, Action::Delete | Action::Forget) && is_named(change))
            .filter(|change| change.deposed.is_some() || !declared.contains(&change.address))
            .collect()
    }

    /// The error for an address that is declared, but matches no instance.
    pub(super) fn no_instance(&self, id: NodeId, address: &Address) -> Diagnostic {
        const MOST_EXAMPLES: usize = 5;
        let module = self.graph.module_of(id);
        let wholes = || self.evaluation().scopes(module).map(|scope| Item::new(id, scope.module_instance()));
        let is_unknown =
            |whole: Item| matches!(self.run.expansion(id, whole.module_instance), Some(Expansion::Unknown));
        if self.evaluation().has_unknown_instances(module) || wholes().any(is_unknown) {
            let detail = format!("Whether {address} exists depends on values that are not known yet.");
            return Diagnostic::error("Instances are not known", detail).hint("`oxisol preview` shows which values");
        }
        let error = Diagnostic::error("No such instance", format!("The configuration does not expand to {address}."));
        let examples = wholes().flat_map(|whole| self.instances(&whole)).take(MOST_EXAMPLES);
        let examples = examples.map(|item| self.fact(&item).name).join(", ");
        if examples.is_empty() { error } else { error.hint(format!("it has, for example, {examples}")) }
    }
}
