//! Deletes and forgets.

use std::sync::Arc;

use oxisol_config::When;
use oxisol_model::{Mode, Operation, ResourceChange, ResourceType, Storable, StoredObject};
use oxisol_value::Marks;

use super::Applier;
use crate::plan::removed_block;
use crate::resource::{Live, Subject};
use crate::schedule::Outcome;
use crate::walk::{Each, Place};
use crate::{providers, provision};

impl Applier<'_> {
    pub(super) async fn delete(&self, position: usize) -> Outcome {
        let (walk, change) = (self.walk, &self.plan.changes[position]);
        let address = &change.address;
        let permit = self.permit().await?;
        let deposed = self.deposed.borrow().get(&position).or(change.deposed.as_ref()).cloned();
        let deposed = deposed.as_ref();
        let Some(stored) = self.state.borrow().instance(address).and_then(|it| it.object(deposed)).cloned() else {
            return Ok(());
        };
        if address.mode() != Mode::Managed {
            drop(self.commit(change, |instance| instance.set_object(deposed, None)));
            return Ok(());
        }
        let block = walk.graph.block_of(&address.resource).and_then(|id| walk.graph.block(id));
        let schema = match block {
            Some(block) => block.schema.clone(),
            None => walk.accept(providers::resource_schema(
                walk.engine.host.catalog,
                &change.provider.source,
                &address.resource.name,
                None,
            ))?,
        };
        let meta = block.and_then(|block| block.provider_meta.as_ref());
        let ty = ResourceType { mode: Mode::Managed, name: address.type_name(), schema: &schema, meta };
        // The block describes the new object, if anything, so errors about the old one do not point into it.
        let subject = Subject { walk, address, ty, block: None };

        if !change.action.deletes() {
            let step = subject.start(Operation::Forget, deposed, &change.before);
            let synced = self.commit(change, |instance| instance.set_object(deposed, None));
            drop(permit);
            let outcome = self.durable(synced).await;
            step.end(outcome.ok().map(|()| &*change.before));
            return outcome;
        }

        let provider = walk.provider_of(address, &change.provider, &change.provider_key).await?;
        let is_provisioned = !stored.is_tainted && deposed.is_none();
        let removed = block.is_none().then(|| removed_block(walk.engine.config, &address.resource.block())).flatten();
        let removed = removed.map(|(_, it)| provision::bind(&it.provisioners, it.connection.as_ref())).transpose();
        let removed = walk.accept(removed)?.unwrap_or_default();
        let provisioners = if is_provisioned { block.map_or(&removed[..], |block| &block.provisioners) } else { &[] };
        let start = || subject.start(Operation::Delete, deposed, &change.before);
        // What touches only the state takes no time, and is announced once it is done.
        let mut step = None;
        if !change.provider.source.is_built_in() || !provisioners.is_empty() {
            self.begin(change, Operation::Delete)?;
            step = Some(start());
        }
        let (mut left, mut outcome) = (None, Ok(()));
        if !provisioners.is_empty() {
            outcome = Box::pin(self.provision_destroy(change, provisioners)).await;
        }
        if outcome.is_ok() {
            let nothing = Live {
                private: change.private.clone(),
                identity: change.before_identity.clone(),
                ..Live::absent(&schema)
            };
            let reply = provider.apply(ty, &change.before, &nothing.object(), &nothing.value).await;
            (left, outcome) = subject.result_of_apply(reply, &nothing);
        }
        let synced = self.commit(change, |instance| match (left, outcome) {
            (_, Ok(())) => instance.set_object(deposed, None),
            (Some(left), Err(_)) => {
                let value = Storable::sensitive_at(&left.value, &change.before.marked_paths(Marks::SENSITIVE));
                // Terraform forgets this flag here. Whatever had to come before the delete is done by now.
                let object = StoredObject {
                    create_before_destroy: false,
                    ..Live { value, ..left }.stored_like(&schema, &stored)
                };
                instance.set_object(deposed, Some(Arc::new(object)));
            }
            (None, Err(_)) => {}
        });
        drop(permit);
        let outcome = self.durable(synced).await.and(outcome);
        step.unwrap_or_else(start).end(outcome.ok().map(|()| &*change.before));
        outcome
    }

    /// Destroy provisioners see only the object, its key and paths, so they need no instance of their module.
    async fn provision_destroy(
        &self,
        change: &ResourceChange,
        provisioners: &[provision::BoundProvisioner<'_>],
    ) -> Outcome {
        let config = self.walk.engine.config;
        let block = change.address.resource.block();
        let module = match config.resource(&block) {
            Some(_) => config.find(&block.module),
            None => removed_block(config, &block).map(|(module, _)| module),
        };
        let each = Each::of_key(&change.address.key);
        let place = Place::new(self.walk, module.unwrap_or_default(), 0).with_each(&each).with_self(&change.before);
        provision::run(provisioners, When::Destroy, place, &change.address).await
    }
}
