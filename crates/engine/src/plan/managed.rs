//! Plans one declared instance of a managed resource.
//!
//! 1. Find the object as it is now: refresh the stored one, or import one, or there is none.
//! 2. Check the preconditions.
//! 3. Ask the provider what the configuration means for that object, which decides the action.
//! 4. Put the refreshed object into the plan's prior state. This happens even if step 2 or 3 failed, so that a failed
//!    plan still shows what the refresh found.
//! 5. Record the change, and check the postconditions against the planned value.
//!
//! `-minimal-refresh` first takes steps 2 and 3 with the object as it is stored. Only if that gives a change does it
//! refresh the object, and take step 3 again.
//!
//! `-refresh-only` skips step 3, and records no change. So does `-destroy`, whose deletes [`super::destroy`] plans
//! afterwards. But a destroy still takes step 3 for the blocks in [`Planner::previewed_by_destroy`], as a preview.

use oxisol_model::{Action, Dependencies, Import, ImportKey, PlanMode, Provider, Reason, ResourceChange, StoredObject};
use oxisol_value::Value;

use super::refresh::Stored;
use super::{Owner, Planner, Refresh};
use crate::builtin::store;
use crate::resource::{Diff, Instance, Live, Prior, Subject};
use crate::schedule::Outcome;
use crate::walk::Rule;

/// An instance's object before any change.
struct Current<'a> {
    origin: Origin<'a>,
    /// What the provider says of the object now. Null if it does not exist.
    live: Live,
    owner: Owner,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Stored(&'a StoredObject),
    Imported(&'a ImportKey),
    /// The instance is new.
    Nowhere,
}

impl Current<'_> {
    fn is_tainted(&self) -> bool {
        matches!(self.origin, Origin::Stored(stored) if stored.is_tainted)
    }
}

impl Planner<'_> {
    /// Gives the value that references to the instance see: the planned one, with unknowns for what the apply decides.
    pub(super) async fn managed(&self, instance: &Instance<'_>, import: Option<&ImportKey>) -> Outcome<Value> {
        let lifecycle = &instance.block.config.lifecycle;
        let unknown = || Value::unknown(instance.block.schema.block.ty().clone());
        // An import into an instance that has an object was carried out earlier, and its block was left in place.
        let stored = self.stored.instance(&instance.address).and_then(|stored| stored.current.as_deref());
        let origin = match (stored, import) {
            (Some(stored), _) => Origin::Stored(stored),
            (None, Some(key)) => Origin::Imported(key),
            (None, None) => Origin::Nowhere,
        };
        let needs_diff = self.mode == PlanMode::Normal || self.previewed.contains(instance.id.index());
        if stored.is_none() && !needs_diff {
            return Ok(unknown());
        }

        let (provider, provider_key) = instance.provider().await?;
        let owner = Owner { provider: instance.block.provider.clone(), key: provider_key };
        let live = self.read_current(instance.subject(), &*provider, &owner, origin).await?;
        let mut current = Current { origin, live, owner };

        let mut diff = instance.conditions(&lifecycle.preconditions, Rule::Precondition, None).map(|()| None);
        if needs_diff && diff.is_ok() {
            diff = self.diff_of_fresh(instance, &*provider, &mut current).await.map(Some);
        }
        let is_unchanged = matches!(diff, Ok(Some(Diff { action: Action::NoOp, .. })));
        // No apply will tell the state that the input of an unchanged `store` is a secret.
        if is_unchanged
            && let Ok(Some(diff)) = &diff
            && store::has_secret_input(&diff.planned.value)
        {
            current.live.value = diff.planned.value.clone();
        }
        self.store_current(instance, &current, is_unchanged);

        let value = match diff? {
            Some(diff) if self.mode == PlanMode::Normal => self.record_change(instance, &current, diff)?,
            Some(preview) => preview.planned.value.into_value(),
            None if current.live.value.is_null() => return Ok(unknown()),
            None => current.live.value.into_value(),
        };
        instance.conditions(&lifecycle.postconditions, Rule::Postcondition, Some(&value))?;
        Ok(value)
    }

    async fn read_current(
        &self,
        subject: Subject<'_>,
        provider: &dyn Provider,
        owner: &Owner,
        origin: Origin<'_>,
    ) -> Outcome<Live> {
        match origin {
            Origin::Stored(object) => {
                let stored = Stored { subject, provider, owner, deposed: None, object };
                if self.refreshes_before_diff(&stored) {
                    self.refreshed(stored).await
                } else {
                    self.upgraded(stored).await
                }
            }
            Origin::Imported(key) => {
                let _planning = self.walk.limits.planning_permit().await?;
                let _permit = self.walk.limits.request_permit().await?;
                // Boxed, so that the rare import does not enlarge the future of every instance.
                Box::pin(subject.import(provider, key)).await
            }
            Origin::Nowhere => Ok(Live::absent(subject.ty.schema)),
        }
    }

    fn refreshes_before_diff(&self, stored: &Stored<'_>) -> bool {
        match self.refresh {
            Refresh::All => true,
            // The upgrade may have left out what only a read can fill in.
            Refresh::Minimal => stored.has_older_schema(),
            Refresh::Skip => false,
        }
    }

    /// Under `-minimal-refresh`, an object that would change as it is stored is refreshed after all, and planned again.
    async fn diff_of_fresh(
        &self,
        instance: &Instance<'_>,
        provider: &dyn Provider,
        current: &mut Current<'_>,
    ) -> Outcome<Diff> {
        let diff = self.diff(instance, provider, current).await?;
        let Origin::Stored(object) = current.origin else {
            return Ok(diff);
        };
        let stored = Stored { subject: instance.subject(), provider, owner: &current.owner, deposed: None, object };
        if self.refresh != Refresh::Minimal || diff.action == Action::NoOp || self.refreshes_before_diff(&stored) {
            return Ok(diff);
        }
        current.live = Box::pin(self.refreshed(stored)).await?;
        Box::pin(self.diff(instance, provider, current)).await
    }

    async fn diff(&self, instance: &Instance<'_>, provider: &dyn Provider, current: &Current<'_>) -> Outcome<Diff> {
        let _planning = self.walk.limits.planning_permit().await?;
        let mut prior = Prior { live: &current.live, is_tainted: current.is_tainted(), forced: None };
        if self.mode == PlanMode::Destroy {
            return Box::pin(self.preview(instance, provider, prior)).await;
        }
        let forced = self.walk.reporter.accept(self.forced_replacement(instance))?;
        prior.forced = forced;

        let config = instance.config()?;
        instance.validate(provider, &config).await?;
        let _permit = self.walk.limits.request_permit().await?;
        let mut diff = instance.diff_of_valid(provider, prior, &config).await?;

        if diff.action.is_replace() {
            diff.action = self.replacement_action(instance);
        }
        // Terraform gives this reason even for an object that is new or tainted.
        if forced == Some(Reason::ReplaceByTriggers) {
            diff.reason = forced;
        }
        Ok(diff)
    }

    /// Updates the prior state, from which the apply starts. The apply does not rewrite an unchanged object, so this
    /// is also how the state learns its new dependencies, `create_before_destroy` and `destroy`.
    fn store_current(&self, instance: &Instance<'_>, current: &Current<'_>, is_unchanged: bool) {
        let address = &instance.address;
        let stored = match current.origin {
            Origin::Stored(stored) => Some(stored),
            Origin::Imported(_) => None,
            Origin::Nowhere => return,
        };
        if current.live.value.is_null() {
            self.store(address, &current.owner, None, None);
            return;
        }

        let mut object = current.live.stored(&instance.block.schema);
        object.is_tainted = current.is_tainted();
        object.skip_destroy = instance.block.config.lifecycle.skips_destroy();
        object.dependencies = self.dependencies_until_applied(instance, stored, is_unchanged);
        // Terraform stores the flag for an imported object only along with dependencies.
        if stored.is_some() || !object.dependencies.is_empty() {
            object.create_before_destroy = self.create_before_destroy.contains(instance.id.index());
        }
        if let Some(stored) = stored {
            object.instance_dependencies = self.instance_dependencies(address, stored, is_unchanged);
        }
        self.store(address, &current.owner, None, Some(object));
    }

    /// These order the object's delete if it is replaced, and they stay in the state if its change fails.
    fn dependencies_until_applied(
        &self,
        instance: &Instance<'_>,
        stored: Option<&StoredObject>,
        is_unchanged: bool,
    ) -> Dependencies {
        let declared = || self.orphans.added_to_dependencies(self.walk.graph, instance.id);
        match stored {
            _ if is_unchanged => declared(),
            // Terraform adds the new dependencies while it refreshes, so `-refresh=false` adds none.
            Some(stored) if self.refresh == Refresh::Skip => stored.dependencies.clone(),
            // Until its change is applied, the object may still depend on what the old configuration gave it.
            Some(stored) => stored.dependencies.union(&declared()),
            None => Dependencies::default(),
        }
    }

    /// Adds the change to the plan, and gives the planned value.
    fn record_change(&self, instance: &Instance<'_>, current: &Current<'_>, diff: Diff) -> Outcome<Value> {
        let mut change = ResourceChange {
            action: diff.action,
            reason: diff.reason,
            replace_paths: diff.replace_paths,
            after: diff.planned.value.clone(),
            after_identity: diff.planned.identity,
            private: diff.planned.private,
            ..self.no_change(&instance.address, &current.owner, &current.live)
        };
        // Terraform plans the replacement of a tainted object from nothing, and shows no identity for the old one.
        if current.is_tainted() {
            change.before_identity = None;
        }
        if let Origin::Imported(key) = current.origin {
            change.import = Some(Box::new(Import { key: key.clone(), generated_config: None }));
        }

        // The change is recorded first, so that the failed plan shows what `prevent_destroy` refused.
        self.add_change(Some(instance.id), change);
        if diff.action.deletes() {
            instance.subject().check_may_destroy()?;
        }
        Ok(diff.planned.value.into_value())
    }

    /// The value of an instance that `-target` or `-exclude` left out.
    pub(super) fn unplanned_value(&self, subject: Subject<'_>) -> Outcome<Value> {
        let prior = self.prior.borrow();
        match prior.instance(subject.address).and_then(|stored| stored.current.as_ref()) {
            // Only the provider can read an object from another version of its schema.
            Some(object) if object.schema_version == subject.ty.schema.version => subject.stored_value(object),
            _ => Ok(Value::unknown(subject.ty.schema.block.ty().clone())),
        }
    }
}
