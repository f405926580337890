//! From an address to the items that it names.

use foldhash::HashSet;
use itertools::Itertools;
use oxisol_model::{Action, InstanceKey, ModuleInstance, ResourceChange, Target};
use oxisol_syntax::Diagnostic;

use super::Address;
use super::item::Item;
use crate::graph::NodeId;
use crate::outline::{Knowledge, Outline, is_under};
use crate::walk::Expansion;

impl<'e> Outline<'e> {
    /// With a plan, the instances that it changes come first.
    pub(super) fn matches(&self, id: NodeId, address: &Address) -> Vec<Item> {
        let places = self.walk.places(self.walk.graph.nodes[id].module);
        let wholes = places.filter(|it| is_under(it.address(), address.module())).map(|it| Item::new(id, it.frame));
        let mut items = match address {
            Address::Other(Target::Instance(wanted)) => wholes
                .filter(|it| self.expansion(id, it.frame).is_some_and(|all| all.position(&wanted.key).is_some()))
                .map(|whole| Item { key: Some(wanted.key.clone()), ..whole })
                .collect_vec(),
            _ => wholes.flat_map(|whole| self.instances(&whole)).collect(),
        };
        if let Address::Other(Target::Module(module)) = address
            && let Some((last, outer)) = module.0.split_last()
            && items.is_empty()
            && last.key == InstanceKey::None
        {
            // A call with no instances.
            let (child, outer) = (self.walk.graph.nodes[id].module, ModuleInstance(outer.into()));
            let callers = self.walk.engine.config.modules[child].parent.into_iter().flat_map(|it| self.walk.places(it));
            let callers = callers.filter(|it| is_under(it.address(), &outer) && self.walk.frames(child).is_some());
            items.extend(callers.map(|caller| Item::new(self.walk.graph.symbols[child].closed, caller.frame)));
        }
        if let Knowledge::Plan(_) = self.knowledge {
            items.sort_by_cached_key(|item| self.change_of(item).is_none_or(|change| change.action == Action::NoOp));
        }
        items
    }

    pub(super) fn change_of(&self, item: &Item) -> Option<&'e ResourceChange> {
        self.change(&self.resource_address(item)?.instance(item.key.clone()?))
    }

    /// The planned deletes of what the address names and the configuration no longer gives.
    pub(super) fn leaving(&self, address: &Address, declared: &[Item]) -> Vec<&'e ResourceChange> {
        let (Knowledge::Plan(plan), Address::Other(target)) = (self.knowledge, address) else { return Vec::new() };
        let declared: HashSet<_> = declared.iter().filter_map(|it| Some(&self.change_of(it)?.address)).collect();
        let is_named = |change: &&ResourceChange| {
            let resource = &change.address.resource;
            is_under(&resource.module, target.module())
                && target.touches_block(&resource.block())
                && !matches!(target, Target::Instance(wanted) if wanted.key != change.address.key)
                && (change.deposed.is_some() || !declared.contains(&change.address))
        };
        plan.changes.iter().filter(|it| matches!(it.action, Action::Delete | Action::Forget)).filter(is_named).collect()
    }

    pub(super) fn no_instance(&self, id: NodeId, address: &Address) -> Diagnostic {
        let module = self.walk.graph.nodes[id].module;
        let wholes = || self.walk.places(module).map(|place| Item::new(id, place.frame));
        let is_unknown = |it: Item| matches!(self.expansion(id, it.frame), Some(Expansion::Unknown));
        if self.walk.has_unknown_instances(module) || wholes().any(is_unknown) {
            let detail = format!("Whether {address} exists depends on values that are not known yet.");
            return Diagnostic::error("Instances are not known", detail).hint("`oxisol preview` shows which values");
        }
        let error = Diagnostic::error("No such instance", format!("The configuration does not expand to {address}."));
        let others = wholes().flat_map(|it| self.instances(&it)).take(5).map(|it| self.fact(&it).name).join(", ");
        if others.is_empty() { error } else { error.hint(format!("it has, for example, {others}")) }
    }
}
