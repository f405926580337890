//! Warns of an address after `-target` or `-exclude` that names nothing. Such a plan succeeds, but a typo makes it skip
//! what it was meant to do, or do what it was meant to skip.

use itertools::Itertools;
use oxisol_config::ROOT;
use oxisol_model::{InstanceAddress, InstanceKey, ModuleInstance, Plan, PlanMode, Target};
use oxisol_syntax::{Code, Diagnostic, SuggestionBudget, did_you_mean};

use super::{Name, Pattern, Planner, moves};

const MOST_EXAMPLES: usize = 3;

impl Planner<'_> {
    pub(super) fn warn_of_unmatched_addresses(&self, plan: &Plan) {
        let options = self.options;
        // A plan that failed may not have come as far as the instances.
        if self.selection.is_everything() || !options.invoke.is_empty() || self.walk.reporter.has_errors() {
            return;
        }
        let mut known: Vec<InstanceAddress> = self.stored.instances().map(|(address, ..)| address).collect();
        for change in &plan.changes {
            known.extend(change.moved_from.as_deref().into_iter().chain([&change.address]).cloned());
        }
        let budget = SuggestionBudget::default();
        for (flag, addresses) in [("-target", &options.targets), ("-exclude", &options.excludes)] {
            for target in addresses {
                if known.iter().any(|address| target.contains(address)) || self.may_be_declared_at(target, plan) {
                    continue;
                }
                let detail = format!("{flag} names {target}, which is neither in the configuration nor in the state.");
                let mut warning =
                    Diagnostic::warning("The address matches nothing", detail).code(Code::UnmatchedTarget);
                if budget.spend(known.len() + self.walk.graph.len()) {
                    warning.hint = self.hint_for_unmatched(target, &known);
                }
                self.walk.reporter.report(warning);
            }
        }
    }

    /// A block or a module call with no instances counts, since scripts name those whatever the variables are.
    fn may_be_declared_at(&self, target: &Target, plan: &Plan) -> bool {
        let graph = self.walk.graph;
        let Some(module) = graph.config.find(&target.module().path()) else { return false };
        let block = target.resource().map(|resource| graph.block_of(resource));
        let is_expanded = match block {
            Some(None) => return false,
            Some(Some(id)) => self.expansions(id).is_some(),
            None => self.walk.modules.is_expanded(module),
        };
        let has_key = matches!(target, Target::Instance(_)) || *target.module() != target.module().path().unkeyed();
        if !is_expanded || !plan.deferred.is_empty() {
            // A destroy can act only on what is stored, and nothing stored has this key.
            return !(has_key && self.mode == PlanMode::Destroy);
        }
        let has_no_instance = self.walk.scopes(module).next().is_none();
        (has_no_instance && !has_key)
            || moves::is_declared(self.walk, &|id| self.expansions(id), ROOT, 0, &pattern(target))
    }

    fn hint_for_unmatched(&self, target: &Target, known: &[InstanceAddress]) -> Option<String> {
        let graph = self.walk.graph;
        let mut instances: Vec<_> =
            known.iter().filter(|it| target.touches_block(&it.resource.block())).cloned().collect();
        instances.extend(self.instances_of_block(target));
        let shown = |address: &InstanceAddress| match target {
            Target::Module(module) => ModuleInstance(address.resource.module.0[..module.0.len()].into()).to_string(),
            Target::Resource(_) | Target::Instance(_) => address.to_string(),
        };
        let instances = instances.iter().map(shown).unique().collect_vec();
        if !instances.is_empty() {
            return Some(match did_you_mean(&target.to_string(), instances.iter().map(String::as_str)) {
                Some(close) if !matches!(target, Target::Resource(_)) => format!("did you mean {close}?"),
                _ => format!("there is, for example, {}", instances.iter().take(MOST_EXAMPLES).join(", ")),
            });
        }

        let modules = graph.config.modules.iter().skip(1).map(|node| node.path.to_string());
        let blocks = graph.blocks().map(|(_, block)| block.address.to_string());
        let stored = known.iter().map(|address| address.resource.block().to_string());
        let candidates = modules.chain(blocks).chain(stored).collect_vec();
        let written = target.resource().map_or_else(|| target.module().path().to_string(), |it| it.block().to_string());
        let in_a_module = candidates.iter().map(String::as_str).find(|it| it.ends_with(&format!(".{written}")));
        let close = in_a_module.or_else(|| did_you_mean(&written, candidates.iter().map(String::as_str)))?;
        Some(format!("did you mean {close}?"))
    }

    /// The instances of the target's block, whatever the target's keys.
    fn instances_of_block(&self, target: &Target) -> Vec<InstanceAddress> {
        let graph = self.walk.graph;
        let mut instances = Vec::new();
        if let Some(id) = target.resource().and_then(|resource| graph.block_of(resource))
            && let Some((block, expansions)) = graph.block(id).zip(self.expansions(id))
        {
            for (scope, expansion) in self.walk.scopes(graph.nodes[id].module).zip(expansions) {
                let resource = block.resource_in(scope.address());
                instances.extend((0..expansion.len()).map(|position| resource.instance(expansion.key(position))));
            }
        }
        instances
    }
}

/// Only the last part of a target stands for all instances if it has no key.
fn pattern(target: &Target) -> Pattern {
    let calls = target.module().0.iter().map(|step| (Name::Call(step.name.clone()), Some(step.key.clone())));
    let mut pattern: Pattern = calls.collect();
    if let Some(resource) = target.resource() {
        let key = if let Target::Instance(instance) = target { instance.key.clone() } else { InstanceKey::None };
        pattern.push((Name::Resource(resource.name.clone()), Some(key)));
    }
    if let Some((_, key)) = pattern.last_mut() {
        key.take_if(|key| *key == InstanceKey::None);
    }
    pattern
}
