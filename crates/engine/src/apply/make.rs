//! Creates, updates and reads.

use std::sync::Arc;

use oxisol_config::When;
use oxisol_model::{
    Action, AppliedObject, DeposedKey, InstanceAddress, InstanceState, Operation, Provider, Reply, ResourceChange,
    StoredObject,
};
use oxisol_value::{Marks, Value};

use super::Applier;
use crate::graph::NodeId;
use crate::objects;
use crate::provision;
use crate::resource::{Instance, Live, Prior, Subject};
use crate::schedule::{Failed, Outcome};
use crate::walk::Rule;

impl Applier<'_> {
    pub(super) async fn make(&self, node: NodeId, position: usize) -> Outcome {
        let change = &self.plan.changes[position];
        let permit = self.permit().await?;
        let (instance, needed) = match self.walk.is_open(node) {
            true => Box::pin(self.instance_in_knot(node, &change.address)).await?,
            false => (self.instance(node, &change.address)?, Arc::default()),
        };
        let lifecycle = &instance.block.config.lifecycle;
        instance.conditions(&lifecycle.preconditions, Rule::Precondition, None)?;
        let value = if change.action == Action::NoOp {
            instance.subject().note_secrets(&change.after);
            (*change.after).clone()
        } else {
            let config = instance.config()?;
            if !config.is_wholly_known() {
                return instance
                    .subject()
                    .fail("Arguments are still unknown", "They rest on objects that this apply leaves out.");
            }
            let provider = self.walk.provider_of(&change.address, &change.provider, &change.provider_key).await?;
            match change.action {
                Action::Read => self.read(&instance, change, &*provider, &config).await?,
                _ => self.create_or_update(&instance, position, needed, &*provider, &config, permit).await?,
            }
        };
        self.unmade.borrow_mut().remove(&change.address);
        instance.conditions(&lifecycle.postconditions, Rule::Postcondition, Some(&value))
    }

    async fn read(
        &self,
        instance: &Instance<'_>,
        change: &ResourceChange,
        provider: &dyn Provider,
        config: &Value,
    ) -> Outcome<Value> {
        let schema = &instance.block.schema;
        let Some(value) = instance.read(provider, config).await? else { return Ok((*change.after).clone()) };
        let live = Live { value, ..Live::absent(schema) };
        let object = Some(Arc::new(live.stored(schema)));
        // A read can be repeated, so nothing waits for its record.
        drop(self.commit(change, |stored| stored.current = object));
        Ok(live.value.into_value())
    }

    async fn create_or_update(
        &self,
        instance: &Instance<'_>,
        position: usize,
        needed: Arc<[InstanceAddress]>,
        provider: &dyn Provider,
        config: &Value,
        permit: tokio::sync::SemaphorePermit<'_>,
    ) -> Outcome<Value> {
        let change = &self.plan.changes[position];
        let (subject, block) = (instance.subject(), instance.block);
        let is_update = change.action == Action::Update;
        let earlier =
            self.plan.prior_state.instance(&change.address).and_then(|it| it.current.as_ref()).filter(|_| is_update);
        let prior = match earlier {
            Some(stored) => Live {
                value: change.before.clone(),
                private: stored.private.clone(),
                identity: change.before_identity.clone(),
            },
            None => Live::absent(&block.schema),
        };
        let stored = |live: &Live, is_tainted| {
            let (dependencies, create_before_destroy) =
                (self.walk.graph.dependencies(instance.id), block.create_before_destroy);
            Arc::new(StoredObject {
                is_tainted,
                dependencies,
                instance_dependencies: needed.clone(),
                create_before_destroy,
                ..live.stored(&block.schema)
            })
        };

        let diff = instance.diff(provider, Prior { live: &prior, is_tainted: false, forced: None }, config).await?;
        let mut faults = objects::check_compatible(&block.schema.block, &change.after, &diff.planned.value);
        if is_update && diff.action.is_replace() {
            faults.push("The plan was to update the object, and now it is to replace it.".into());
        }
        if !faults.is_empty() {
            return subject.provider_fault("an inconsistent final plan", faults);
        }
        if diff.action == Action::NoOp {
            drop(self.commit(change, |instance| instance.current = Some(stored(&prior, false))));
            return Ok(prior.value.into_value());
        }

        let operation = if is_update { Operation::Update } else { Operation::Create };
        if !change.provider.source.is_built_in() {
            self.begin(change, operation)?;
        }
        let step = subject.start(operation, None, &prior.value);
        let (made, mut outcome) = if prior.value.eq_unmarked(&diff.planned.value) {
            // Only what is sensitive changes, and that is no business of the provider.
            (Some(Live { value: diff.planned.value, ..prior.clone() }), Ok(()))
        } else {
            let reply = provider.apply(subject.ty, &prior.value, &diff.planned.object(), config).await;
            subject.result_of_apply(reply, &diff.planned)
        };

        let has_provisioners = !is_update && block.provisioners.iter().any(|it| it.config.when == When::Create);
        // A new object counts as tainted until all of its creation has succeeded.
        let is_tainted = !is_update && (outcome.is_err() || has_provisioners);
        let mut synced = self.commit(change, |current| {
            let Some(made) = &made else { return };
            let mut object = stored(made, is_tainted);
            if let Some(earlier) = earlier.filter(|_| outcome.is_err()) {
                let object = Arc::make_mut(&mut object);
                object.dependencies = earlier.dependencies.clone();
                object.instance_dependencies = earlier.instance_dependencies.clone();
            }
            if let Some(old) = current.current.replace(object).filter(|_| !is_update) {
                self.deposed.borrow_mut().insert(position, depose(current, old));
            }
        });
        if let Some(made) = made.as_ref().filter(|_| has_provisioners && outcome.is_ok()) {
            outcome = self.durable(synced).await.and_then(|()| self.begin(change, operation));
            if outcome.is_ok() {
                let place = instance.place_with_self(&made.value);
                outcome = Box::pin(provision::run(&block.provisioners, When::Create, place, &change.address)).await;
            }
            let object = stored(made, outcome.is_err());
            synced = self.commit(change, |current| current.current = Some(object));
        }
        drop(permit);
        let made = self.durable(synced).await.and(outcome).and(made.ok_or(Failed));
        step.end(made.as_ref().ok().map(|made| &*made.value));
        Ok(made?.value.into_value())
    }
}

fn depose(instance: &mut InstanceState, object: Arc<StoredObject>) -> DeposedKey {
    let keys = std::iter::repeat_with(|| DeposedKey::from(format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)));
    let key = keys.into_iter().find(|key| !instance.deposed.contains_key(key)).unwrap_or_default();
    instance.deposed.insert(key.clone(), object);
    key
}

impl Subject<'_> {
    /// Whatever object the provider says now exists, which must be kept even if the operation counts as failed.
    pub(super) fn result_of_apply(&self, reply: Reply<AppliedObject>, planned: &Live) -> (Option<Live>, Outcome) {
        let mut outcome = self.problems(reply.problems);
        let Some(AppliedObject { object, is_legacy }) = reply.value.filter(|applied| !applied.object.value.is_null())
        else {
            if outcome.is_ok() && !planned.value.is_null() {
                outcome =
                    self.provider_fault("an inconsistent result", ["The object is absent after the apply.".to_owned()]);
            }
            return (None, outcome);
        };
        let schema = &self.ty.schema.block;
        let mut value = object.value;
        if !value.is_wholly_known() {
            value = value.unknown_as_null();
            outcome = outcome
                .and_then(|()| self.provider_fault("an invalid object", ["It still holds unknown values.".to_owned()]));
        }
        if is_legacy {
            value = objects::normalize_legacy(schema, &value);
        }
        let sensitive = planned.value.marked_paths(Marks::SENSITIVE);
        let value = self.storable(&value, &sensitive).or_else(|failed| {
            outcome = Err(failed);
            self.storable(&objects::without_write_only(schema, value), &sensitive)
        });
        let Ok(value) = value else { return (None, outcome) };
        if outcome.is_ok() && planned.value.is_null() {
            outcome =
                self.provider_fault("an inconsistent result", ["The object still exists after its delete.".to_owned()]);
        } else if outcome.is_ok() && !is_legacy {
            let faults = objects::check_compatible(schema, &planned.value, &value);
            if !faults.is_empty() {
                outcome = self.provider_fault("an inconsistent result", faults);
            }
        }
        (Some(Live { value, private: object.private, identity: object.identity }), outcome)
    }
}
