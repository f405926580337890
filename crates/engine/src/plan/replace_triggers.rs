//! Replacements that no change to an object's own arguments calls for: `-replace` and `replace_triggered_by`.

use itertools::Either;
use oxisol_config::{ReplaceTrigger, Selector};
use oxisol_model::{Action, InstanceAddress, InstanceKey, Reason, ResourceAddress, ResourceChange};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Path, Step, Value};

use super::Planner;
use crate::resource::Instance;
use crate::walk::ModuleScope;

impl Planner<'_> {
    /// Why the instance must be replaced whatever its provider says, if it must.
    pub(super) fn forced_replacement(&self, instance: &Instance<'_>) -> Result<Option<Reason>, Diagnostic> {
        let mut reason = None;
        if self.replace.contains(&instance.address) {
            reason = Some(Reason::ReplaceByRequest);
        }
        // This does not stop at the first trigger that fires, so that a mistake in a later one is reported.
        for trigger in &instance.block.config.lifecycle.replace_triggered_by {
            if self.is_triggered(instance, trigger)? {
                reason = Some(Reason::ReplaceByTriggers);
            }
        }
        Ok(reason)
    }

    /// Looks at the planned changes of what `trigger` names. Those are complete, since the instance depends on them.
    pub(super) fn is_triggered(&self, instance: &Instance<'_>, trigger: &ReplaceTrigger) -> Result<bool, Diagnostic> {
        let scope = instance.scope();
        self.walk.graph.check_evaluated_reference(scope.module, || trigger.instance.span)?;
        let Some(&id) = self.walk.graph.symbols[scope.module].blocks.get(&trigger.instance.name) else {
            return Ok(false);
        };
        let resource = ResourceAddress { module: scope.address().clone(), name: trigger.instance.name.clone() };
        let key = instance_key(trigger, scope)?;
        let path = attribute_path(trigger, scope)?;

        // With no key, the trigger names every instance, and their addresses all sort after the one with no key.
        let first = InstanceAddress { resource, key: key.clone().unwrap_or_default() };
        let is_named = |change: &&ResourceChange| {
            change.address.resource == first.resource && (key.is_none() || change.address.key == first.key)
        };
        let changes = self.blocks[id.index()].changes.borrow();
        let positions = self.blocks[id.index()].positions.borrow();
        // Where blocks refer to each other, this block is still being planned and its changes are not sorted yet.
        let from_first = if self.walk.cycle_groups.is_open(id) {
            Either::Left(positions.range(&first..).map(|(_, position)| &changes[*position]))
        } else {
            Either::Right(changes[changes.partition_point(|change| change.address < first)..].iter())
        };
        let mut named = from_first.take_while(is_named).filter(|change| change.deposed.is_none()).peekable();

        // Under `-target` the instance may exist, and only be left out.
        if named.peek().is_none() && self.selection.is_everything() {
            let detail = format!("There is no instance {first}, so nothing could trigger a replacement.");
            return Err(invalid(trigger, detail));
        }
        // A create or a delete triggers nothing.
        let mut changed =
            named.filter(|change| change.action == Action::Update || change.action.is_replace()).peekable();
        if changed.peek().is_some()
            && let Some(block) = self.walk.graph.block(id)
        {
            block.check_trigger_path(trigger)?;
        }
        Ok(changed.any(|change| fires(change, &path)))
    }
}

/// With a path, the attribute there must change.
fn fires(change: &ResourceChange, path: &Path) -> bool {
    if path.is_empty() {
        return true;
    }
    let before = path.apply(&change.before).map(Value::unmarked_deep);
    let after = path.apply(&change.after).map(Value::unmarked_deep);
    before != after
}

fn instance_key(trigger: &ReplaceTrigger, scope: ModuleScope<'_>) -> Result<Option<InstanceKey>, Diagnostic> {
    let Some(expr) = &trigger.instance.key else {
        return Ok(None);
    };
    match InstanceKey::from_value(&scope.evaluate(expr)?) {
        Some(key) => Ok(Some(key)),
        None => Err(invalid(trigger, "The key is not known.".into())),
    }
}

fn attribute_path(trigger: &ReplaceTrigger, scope: ModuleScope<'_>) -> Result<Path, Diagnostic> {
    let step = |selector: &Selector| match selector {
        Selector::Attribute(name) => Ok(Step::Attribute(name.clone())),
        Selector::Index(key) => Ok(Step::Index(scope.evaluate(key)?.unmarked())),
    };
    trigger.path.iter().map(step).collect()
}

fn invalid(trigger: &ReplaceTrigger, detail: String) -> Diagnostic {
    Diagnostic::error("Invalid replace_triggered_by reference", detail).at(trigger.expr.span)
}
