//! Creates and updates objects, and reads the data sources that the plan put off.

use std::sync::Arc;

use oxisol_config::When;
use oxisol_model::{
    Action, DeposedKey, InstanceAddress, InstanceState, Operation, Provider, ResourceChange, StoredObject,
};
use oxisol_value::Value;

use super::record::Commit;
use super::result::ApplyResult;
use super::{Applier, order};
use crate::graph::NodeId;
use crate::provision;
use crate::resource::{Instance, Live};
use crate::schedule::{Chain, Failed, Outcome};
use crate::walk::{Permit, Rule};

/// One change of the plan, with its arguments as they are now that all it depends on is applied.
struct Job<'j> {
    /// Of the change in the plan.
    position: usize,
    change: &'j ResourceChange,
    instance: &'j Instance<'j>,
    config: Value,
    provider: Arc<dyn Provider>,
    /// The instances of its cycle group that it refers to, for the state.
    instance_dependencies: Arc<[InstanceAddress]>,
}

impl Applier<'_> {
    pub(super) async fn create_or_update(&self, node: NodeId, position: usize, chain: Chain) -> Outcome {
        let change = &self.plan.changes[position];
        let permit = self.permit(order::Operation::CreateOrUpdate { node, change: position }, chain).await?;
        let (instance, instance_dependencies) = if self.walk.cycle_groups.is_open(node) {
            Box::pin(self.instance_in_group(node, &change.address)).await?
        } else {
            (self.instance(node, &change.address)?, Arc::default())
        };
        let lifecycle = &instance.block.config.lifecycle;
        instance.conditions(&lifecycle.preconditions, Rule::Precondition, None)?;

        let value = if change.action == Action::NoOp {
            instance.subject().note_secrets(&change.after);
            (*change.after).clone()
        } else {
            let config = instance.config()?;
            if !config.is_wholly_known() {
                let detail = "They depend on objects that this apply leaves out.";
                return instance.subject().fail("Arguments are still unknown", detail);
            }
            let provider =
                self.walk.connections.provider_of(&change.address, &change.provider, &change.provider_key).await?;
            let job = Job { position, change, instance: &instance, config, provider, instance_dependencies };
            if change.action == Action::Read {
                self.read(&job).await?
            } else {
                self.change_object(&job, permit).await?
            }
        };
        self.unmade.borrow_mut().remove(&change.address);
        instance.conditions(&lifecycle.postconditions, Rule::Postcondition, Some(&value))
    }

    async fn read(&self, job: &Job<'_>) -> Outcome<Value> {
        let Some(value) = job.instance.read(&*job.provider, &job.config).await? else {
            // The read failed inside a `check` block, which fails only the check.
            return Ok((*job.change.after).clone());
        };
        let schema = &job.instance.block.schema;
        let live = Live { value, ..Live::absent(schema) };
        let object = Arc::new(live.stored(schema));
        // A read can be repeated, so nothing waits for its record.
        drop(self.commit(job.change, |stored| stored.current = Some(object)));
        Ok(live.value.into_value())
    }

    /// Updates an object, or creates one, which may be the second half of a replacement.
    async fn change_object(&self, job: &Job<'_>, permit: Permit<'_>) -> Outcome<Value> {
        let change = job.change;
        let subject = job.instance.subject();
        let is_update = change.action == Action::Update;
        let prior = self.prior_object(job.instance, change);
        let diff = job.instance.plan_again(&*job.provider, change, &prior, &job.config).await?;
        if diff.action == Action::NoOp {
            // The values that were unknown in the plan turned out to be the same as before.
            let mut object = self.to_stored(job, &prior, false);
            // Terraform leaves the object as the plan stored it. The next plan drops any old dependency.
            if let Some(stored) = self.object_to_update(change) {
                object.dependencies = stored.dependencies.clone();
                object.create_before_destroy = stored.create_before_destroy;
            }
            drop(self.commit(change, |instance| instance.current = Some(Arc::new(object))));
            return Ok(prior.value.into_value());
        }

        let operation = if is_update { Operation::Update } else { Operation::Create };
        // The built-in provider leaves no traces outside the state, so a crash cannot orphan anything.
        if !change.provider.source.is_built_in() {
            self.begin(change, operation)?;
        }
        let step = subject.start(operation, None, &prior.value);
        let mut result = if prior.value.eq_unmarked(&diff.planned.value) {
            // Only what is sensitive changes, and that is no business of the provider.
            ApplyResult { object: Some(Live { value: diff.planned.value, ..prior.clone() }), outcome: Ok(()) }
        } else {
            let reply = job.provider.apply(subject.ty, &prior.value, &diff.planned.object(), &job.config).await;
            subject.result_of_apply(reply, &diff.planned)
        };

        let provisioners = &job.instance.block.provisioners;
        let has_provisioners = !is_update && provisioners.iter().any(|it| it.config.when == When::Create);
        let mut commit = self.commit_result(job, &result, has_provisioners);
        if has_provisioners
            && result.outcome.is_ok()
            && let Some(created) = &result.object
        {
            result.outcome = Box::pin(self.provision_created(job, created, commit)).await;
            let object = self.to_stored(job, created, result.outcome.is_err());
            commit = self.commit(change, |instance| instance.current = Some(Arc::new(object)));
        }

        // Other operations may start while this one waits for the disk.
        drop(permit);
        let outcome = self.durable(commit).await.and(result.outcome);
        let applied = outcome.and(result.object.ok_or(Failed));
        step.end(applied.as_ref().ok().map(|live| &*live.value));
        if applied.is_ok() && change.action.forgets() {
            subject.start(Operation::Forget, None, &change.before).end(Some(&change.before));
        }
        Ok(applied?.value.into_value())
    }

    fn object_to_update(&self, change: &ResourceChange) -> Option<&StoredObject> {
        if change.action != Action::Update {
            return None;
        }
        self.plan.prior_state.instance(&change.address)?.current.as_deref()
    }

    /// What a change starts from. That is nothing, unless it is an update.
    pub(super) fn prior_object(&self, instance: &Instance<'_>, change: &ResourceChange) -> Live {
        match self.object_to_update(change) {
            Some(stored) => Live {
                value: change.before.clone(),
                private: stored.private.clone(),
                identity: change.before_identity.clone(),
            },
            None => Live::absent(&instance.block.schema),
        }
    }

    /// Stores whatever object now exists, also after a failure.
    fn commit_result(&self, job: &Job<'_>, result: &ApplyResult, has_provisioners: bool) -> Commit {
        let updated = self.object_to_update(job.change);
        let is_create = job.change.action != Action::Update;
        self.commit(job.change, |instance| {
            let Some(live) = &result.object else {
                return;
            };
            // A new object counts as tainted until all of its creation has succeeded.
            let mut object = self.to_stored(job, live, is_create && (result.outcome.is_err() || has_provisioners));
            if let Some(updated) = updated
                && result.outcome.is_err()
            {
                // The update may not have taken effect, so the old dependencies may still hold.
                object.dependencies = updated.dependencies.clone();
                object.instance_dependencies = updated.instance_dependencies.clone();
            }
            if let Some(updated) = updated
                && job.change.before.eq_unmarked(&live.value)
            {
                // Where only the sensitivity changes, Terraform keeps the flag that the plan gave the object.
                object.create_before_destroy = updated.create_before_destroy;
            }
            // One record both stores the new object and deposes the old one, so that a crash loses neither.
            let replaced = instance.current.replace(Arc::new(object));
            // With `destroy = false`, the same record forgets it.
            if is_create
                && !job.change.action.forgets()
                && let Some(old) = replaced
            {
                self.deposed.borrow_mut().insert(job.position, depose(instance, old));
            }
        })
    }

    /// Provisioners may run for long, so the object is safely on record before they start.
    async fn provision_created(&self, job: &Job<'_>, created: &Live, commit: Commit) -> Outcome {
        self.durable(commit).await?;
        self.begin(job.change, Operation::Create)?;
        let place = job.instance.scope_with_self(&created.value);
        provision::run(&job.instance.block.provisioners, When::Create, place, &job.change.address).await
    }

    fn to_stored(&self, job: &Job<'_>, live: &Live, is_tainted: bool) -> StoredObject {
        let instance = job.instance;
        StoredObject {
            is_tainted,
            dependencies: self.walk.graph.dependencies(instance.id),
            instance_dependencies: job.instance_dependencies.clone(),
            create_before_destroy: self.create_before_destroy.holds_for(instance.id, &instance.address.key),
            skip_destroy: instance.block.config.lifecycle.skips_destroy(),
            ..live.stored(&instance.block.schema)
        }
    }
}

fn depose(instance: &mut InstanceState, object: Arc<StoredObject>) -> DeposedKey {
    loop {
        let key = DeposedKey::from(format!("{:08x}", uuid::Uuid::new_v4().as_fields().0));
        if !instance.deposed.contains_key(&key) {
            instance.deposed.insert(key.clone(), object);
            return key;
        }
    }
}
