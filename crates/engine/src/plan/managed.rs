//! Plans one declared instance of a managed resource.

use std::sync::Arc;

use itertools::{Either, Itertools};
use oxisol_config::{ReplaceTrigger, Selector};
use oxisol_model::{
    Action, BlockAddress, DeposedKey, Import, ImportKey, InstanceAddress, InstanceKey, PlanMode, Provider, Reason,
    ResourceAddress, ResourceChange, StoredObject,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Path, Step, Value};

use super::{Owner, Planner};
use crate::resource::{Diff, Instance, Live, Prior, Subject};
use crate::schedule::Outcome;
use crate::walk::Rule;

impl Planner<'_> {
    pub(super) async fn managed(&self, instance: &Instance<'_>, import: Option<&ImportKey>) -> Outcome<Value> {
        let (subject, block, address) = (instance.subject(), instance.block, &instance.address);
        let (schema, lifecycle) = (&*block.schema, &block.config.lifecycle);
        let stored = self.stored.instance(address).and_then(|instance| instance.current.as_deref());
        let is_previewed = self.previewed.contains(instance.id.index());
        if stored.is_none() && self.mode != PlanMode::Normal && !is_previewed {
            return Ok(Value::unknown(schema.block.ty().clone()));
        }
        let _turn = self.walk.turn().await?;
        let (provider, key) = instance.provider().await?;
        let owner = Owner { provider: block.provider.clone(), key };
        let import = import.filter(|_| stored.is_none());
        let live = match (stored, import) {
            (Some(stored), _) => {
                // A provider may send requests to upgrade an object from an older schema.
                let permit =
                    if stored.schema_version < schema.version { Some(self.walk.permit().await?) } else { None };
                let upgraded = subject.upgrade(&*provider, stored).await?;
                drop(permit);
                let _permit = self.walk.permit().await?;
                self.catch_up(subject, &*provider, &owner, upgraded, None).await?
            }
            (None, Some(key)) => {
                let _permit = self.walk.permit().await?;
                Box::pin(subject.import(&*provider, key)).await?
            }
            (None, None) => Live::absent(schema),
        };
        let is_tainted = stored.is_some_and(|stored| stored.is_tainted);

        let checked = instance.conditions(&lifecycle.preconditions, Rule::Precondition, None);
        let diff = match self.mode {
            PlanMode::Normal if checked.is_ok() => Some(self.decide(instance, &*provider, &live, is_tainted).await),
            PlanMode::Destroy if checked.is_ok() && is_previewed => {
                Some(Box::pin(self.preview(instance, &*provider, &live, is_tainted)).await)
            }
            _ => None,
        };
        if stored.is_some() || import.is_some() {
            // Until its change is applied, an object may rest on its old dependencies as well as on its new ones.
            let declared = self.walk.graph.dependencies(instance.id);
            let dependencies = match (stored, &diff) {
                (_, Some(Ok(Diff { action: Action::NoOp, .. }))) => declared,
                (None, _) => Arc::default(),
                (Some(stored), _) if self.options.skip_refresh => stored.dependencies.clone(),
                (Some(stored), _) => merged(&stored.dependencies, declared),
            };
            let is_unchanged = matches!(diff, Some(Ok(Diff { action: Action::NoOp, .. })));
            let instance_dependencies =
                stored.map(|it| self.instance_dependencies(address, it, is_unchanged)).unwrap_or_default();
            let create_before_destroy = block.create_before_destroy;
            let object = || StoredObject {
                is_tainted,
                dependencies,
                instance_dependencies,
                create_before_destroy,
                ..live.stored(schema)
            };
            self.store(address, &owner, None, (!live.value.is_null()).then(object));
        }
        checked?;

        let value = match diff.transpose()? {
            None if live.value.is_null() => return Ok(Value::unknown(schema.block.ty().clone())),
            None => live.value.into_value(),
            Some(diff) if is_previewed => diff.planned.value.into_value(),
            Some(Diff { action, reason, planned, replace_paths }) => {
                let change = ResourceChange {
                    action,
                    reason,
                    replace_paths,
                    after: planned.value.clone(),
                    before_identity: live.identity.clone().filter(|_| !is_tainted),
                    after_identity: planned.identity,
                    private: planned.private,
                    import: import.map(|key| Box::new(Import { key: key.clone(), generated_config: None })),
                    ..self.no_change(address, &owner, &live)
                };
                self.add_change(Some(instance.id), change);
                if action.deletes() {
                    subject.check_may_destroy()?;
                }
                planned.value.into_value()
            }
        };
        instance.conditions(&lifecycle.postconditions, Rule::Postcondition, Some(&value))?;
        Ok(value)
    }

    async fn decide(
        &self,
        instance: &Instance<'_>,
        provider: &dyn Provider,
        live: &Live,
        is_tainted: bool,
    ) -> Outcome<Diff> {
        let mut forced = self.replace.contains(&instance.address).then_some(Reason::ReplaceByRequest);
        for trigger in &instance.block.config.lifecycle.replace_triggered_by {
            if self.walk.accept(self.is_triggered(instance, trigger))? {
                forced = Some(Reason::ReplaceByTriggers);
            }
        }
        let config = instance.config()?;
        instance.validate(provider, &config).await?;
        let _permit = self.walk.permit().await?;
        let diff = instance.diff_of_valid(provider, Prior { live, is_tainted, forced }, &config).await?;
        // Terraform gives this reason even for an object that is new or tainted.
        Ok(Diff { reason: forced.filter(|it| *it == Reason::ReplaceByTriggers).or(diff.reason), ..diff })
    }

    /// Refreshes a stored object, and notes what changed outside.
    pub(super) async fn catch_up(
        &self,
        subject: Subject<'_>,
        provider: &dyn Provider,
        owner: &Owner,
        upgraded: Live,
        deposed: Option<&DeposedKey>,
    ) -> Outcome<Live> {
        if self.options.skip_refresh {
            return Ok(upgraded);
        }
        let live = subject.refresh(provider, &upgraded, deposed).await?;
        let action = match live.value.is_null() {
            true => Action::Delete,
            false if live.value != upgraded.value => Action::Update,
            false => Action::NoOp,
        };
        // Elsewhere a move shows among the changes.
        let is_shown_move = || self.mode == PlanMode::RefreshOnly && self.moves.origin(subject.address).is_some();
        if deposed.is_none() && self.mode != PlanMode::Destroy && (action != Action::NoOp || is_shown_move()) {
            let (after, before_identity, after_identity) = (live.value.clone(), None, None);
            let unchanged = self.no_change(subject.address, owner, &upgraded);
            self.drift.borrow_mut().push(ResourceChange {
                action,
                after,
                before_identity,
                after_identity,
                ..unchanged
            });
        }
        Ok(live)
    }

    /// The value of an instance that `-target` or `-exclude` left out.
    pub(super) fn unplanned_value(&self, subject: Subject<'_>) -> Outcome<Value> {
        match self.prior.borrow().instance(subject.address).and_then(|stored| stored.current.as_ref()) {
            Some(object) if object.schema_version == subject.ty.schema.version => subject.stored_value(object),
            _ => Ok(Value::unknown(subject.ty.schema.block.ty().clone())),
        }
    }

    pub(super) fn is_triggered(&self, instance: &Instance<'_>, trigger: &ReplaceTrigger) -> Result<bool, Diagnostic> {
        let place = instance.place();
        let refuse =
            |detail: String| Diagnostic::error("Invalid replace_triggered_by reference", detail).at(trigger.expr.span);
        self.walk.graph.check_evaluated_reference(place.module, || trigger.instance.span)?;
        let Some(id) = self.walk.graph.symbols[place.module].blocks.get(&trigger.instance.name) else {
            return Ok(false);
        };
        let resource = ResourceAddress { module: place.address().clone(), name: trigger.instance.name.clone() };
        let key = trigger.instance.key.as_ref().map(|key| place.evaluate(key)).transpose()?;
        let key = key
            .map(|key| InstanceKey::from_value(&key).ok_or_else(|| refuse("The key is not known.".into())))
            .transpose()?;
        let step = |selector: &Selector| match selector {
            Selector::Attribute(name) => Ok(Step::Attribute(name.clone())),
            Selector::Index(key) => place.evaluate(key).map(|key| Step::Index(key.unmarked())),
        };
        let path: Path = trigger.path.iter().map(step).collect::<Result<_, _>>()?;

        let all = self.blocks[id.index()].changes.borrow();
        let first = InstanceAddress { resource, key: key.clone().unwrap_or_default() };
        let positions = self.blocks[id.index()].positions.borrow();
        let sorted = match self.walk.is_open(*id) {
            true => Either::Left(positions.range(&first..).map(|(_, position)| &all[*position])),
            false => Either::Right(all[all.partition_point(|change| change.address < first)..].iter()),
        };
        let changes = sorted.take_while(|change| {
            change.address.resource == first.resource && (key.is_none() || change.address.key == first.key)
        });
        let mut changes = changes.filter(|change| change.deposed.is_none()).peekable();
        if changes.peek().is_none() && self.selection.is_everything() {
            return Err(refuse(format!("There is no instance {first}, so nothing could trigger a replacement.")));
        }
        Ok(changes.any(|change| {
            let differs = || {
                path.apply(&change.before).map(Value::unmarked_deep)
                    != path.apply(&change.after).map(Value::unmarked_deep)
            };
            (change.action == Action::Update || change.action.is_replace()) && (path.is_empty() || differs())
        }))
    }
}

pub(super) fn merged(stored: &Arc<[BlockAddress]>, declared: Arc<[BlockAddress]>) -> Arc<[BlockAddress]> {
    if *stored == declared {
        return declared;
    }
    stored.iter().chain(declared.iter()).cloned().sorted_by_cached_key(ToString::to_string).dedup().collect()
}

impl Subject<'_> {
    pub(super) fn check_may_destroy(&self) -> Outcome {
        match self.block {
            _ if self.walk.engine.hooks.ignores_prevent_destroy() => Ok(()),
            Some(block) if block.config.lifecycle.prevent_destroy => {
                let detail = format!("This plan would destroy {}, which has prevent_destroy = true.", self.address);
                let error = Diagnostic::error("Instance cannot be destroyed", detail).at(block.config.span);
                self.walk
                    .fail(error.address(self.address).hint("remove prevent_destroy, or narrow the plan with -target"))
            }
            _ => Ok(()),
        }
    }
}
