//! Deletes and forgets objects.

use std::sync::Arc;

use oxisol_config::When;
use oxisol_model::{
    DeposedKey, Mode, Operation, Provider, ResourceChange, ResourceType, Schema, Storable, StoredObject, TriggerEvent,
};
use oxisol_value::Marks;

use super::record::Commit;
use super::result::ApplyResult;
use super::{Applier, order};
use crate::graph::Block;
use crate::plan::removed_block;
use crate::providers;
use crate::provision::{self, BoundProvisioner};
use crate::resource::{Live, Subject};
use crate::schedule::{Chain, Outcome};
use crate::walk::{Each, ModuleScope, Permit};

/// An object that is to leave the state.
struct Removal<'r> {
    change: &'r ResourceChange,
    /// `None` once the block is gone from the configuration.
    block: Option<&'r Block<'r>>,
    subject: Subject<'r>,
    deposed: Option<&'r DeposedKey>,
    stored: &'r StoredObject,
}

impl Applier<'_> {
    /// The actions are part of the operation, so whatever is ordered against the delete is ordered against them too.
    pub(super) async fn delete(&self, position: usize, chain: Chain) -> Outcome {
        if !self.destroy_actions.contains_key(&position) {
            return self.remove_object(position, chain).await;
        }
        Box::pin(self.invoke_around_delete(position, TriggerEvent::BeforeDestroy, chain)).await?;
        self.remove_object(position, chain).await?;
        Box::pin(self.invoke_around_delete(position, TriggerEvent::AfterDestroy, chain)).await
    }

    async fn remove_object(&self, position: usize, chain: Chain) -> Outcome {
        let change = &self.plan.changes[position];
        let address = &change.address;
        let permit = self.permit(order::Operation::Delete { change: position }, chain).await?;
        // A replacement that created first has just deposed the old object, under a key that the plan cannot know.
        let deposed = self.deposed.borrow().get(&position).or(change.deposed.as_ref()).cloned();
        let deposed = deposed.as_ref();
        let stored = self.state.borrow().instance(address).and_then(|instance| instance.object(deposed)).cloned();
        let Some(stored) = stored else {
            return Ok(());
        };
        if address.mode() != Mode::Managed {
            drop(self.commit(change, |instance| instance.set_object(deposed, None)));
            return Ok(());
        }

        let graph = self.walk.graph;
        let block = graph.block_of(&address.resource).and_then(|id| graph.block(id));
        let schema = self.schema_for(change, block)?;
        let meta = block.and_then(|block| block.provider_meta.as_ref());
        let ty = ResourceType { mode: Mode::Managed, name: address.type_name(), schema: &schema, meta };
        // The block describes the new object, if anything, so errors about the old one do not point into it.
        let subject = Subject::without_block(self.walk, address, ty);
        let removal = Removal { change, block, subject, deposed, stored: &stored };
        if change.action.deletes() { self.destroy(&removal, permit).await } else { self.forget(&removal, permit).await }
    }

    fn schema_for(&self, change: &ResourceChange, block: Option<&Block<'_>>) -> Outcome<Arc<Schema>> {
        if let Some(block) = block {
            return Ok(block.schema.clone());
        }
        let catalog = self.walk.engine.host.catalog;
        let name = &change.address.resource.name;
        self.walk.reporter.accept(providers::resource_schema(catalog, &change.provider.source, name, None))
    }

    async fn forget(&self, removal: &Removal<'_>, permit: Permit<'_>) -> Outcome {
        let Removal { change, subject, deposed, .. } = *removal;
        let step = subject.start(Operation::Forget, deposed, &change.before);
        let commit = self.commit(change, |instance| instance.set_object(deposed, None));
        drop(permit);
        let outcome = self.durable(commit).await;
        step.end(outcome.ok().map(|()| &*change.before));
        outcome
    }

    async fn destroy(&self, removal: &Removal<'_>, permit: Permit<'_>) -> Outcome {
        let Removal { change, block, subject, deposed, stored } = *removal;
        let provider =
            self.walk.connections.provider_of(&change.address, &change.provider, &change.provider_key).await?;
        let of_removed_block = if block.is_none() { self.provisioners_of_removed_block(change)? } else { Vec::new() };
        let provisioners = match block {
            // As in Terraform, no provisioner runs for a tainted or a deposed object.
            _ if stored.is_tainted || deposed.is_some() => &[],
            Some(block) => block.provisioners.as_slice(),
            None => of_removed_block.as_slice(),
        };

        // What touches only the state takes no time, and is announced once it is done.
        let start = || subject.start(Operation::Delete, deposed, &change.before);
        let mut step = None;
        if !change.provider.source.is_built_in() || !provisioners.is_empty() {
            self.begin(change, Operation::Delete)?;
            step = Some(start());
        }
        let mut result = ApplyResult { object: None, outcome: Ok(()) };
        if !provisioners.is_empty() {
            result.outcome = Box::pin(self.provision_destroy(change, provisioners)).await;
        }
        if result.outcome.is_ok() {
            result = ask_to_delete(removal, &*provider).await;
        }

        let outcome = result.outcome;
        let commit = self.commit_delete(removal, result);
        drop(permit);
        let outcome = self.durable(commit).await.and(outcome);
        step.unwrap_or_else(start).end(outcome.ok().map(|()| &*change.before));
        outcome
    }

    fn commit_delete(&self, removal: &Removal<'_>, result: ApplyResult) -> Commit {
        let Removal { change, subject, deposed, stored, .. } = *removal;
        self.commit(change, |instance| {
            if result.outcome.is_ok() {
                instance.set_object(deposed, None);
            } else if let Some(mut left) = result.object {
                // The delete got part of the way, and the provider says what is left.
                left.value = Storable::sensitive_at(&left.value, &change.before.marked_paths(Marks::SENSITIVE));
                let mut object = left.stored_like(subject.ty.schema, stored);
                // Terraform forgets this flag here. Whatever had to come before the delete is done by now.
                object.create_before_destroy = false;
                instance.set_object(deposed, Some(Arc::new(object)));
            }
        })
    }

    fn provisioners_of_removed_block(&self, change: &ResourceChange) -> Outcome<Vec<BoundProvisioner<'_>>> {
        match removed_block(self.walk.graph.config, &change.address.resource.block()) {
            Some((_, removed)) => {
                self.walk.reporter.accept(provision::bind(&removed.provisioners, removed.connection.as_ref()))
            }
            None => Ok(Vec::new()),
        }
    }

    /// Destroy provisioners see only the object, its key and paths, so they need no instance of their module.
    async fn provision_destroy(&self, change: &ResourceChange, provisioners: &[BoundProvisioner<'_>]) -> Outcome {
        let config = self.walk.graph.config;
        let block = change.address.resource.block();
        let module = match config.resource(&block) {
            Some(_) => config.find(&block.module),
            None => removed_block(config, &block).map(|(module, _)| module),
        };
        let each = Each::of_key(&change.address.key);
        let scope =
            ModuleScope::new(self.walk, module.unwrap_or_default(), 0).with_each(&each).with_self(&change.before);
        provision::run(provisioners, When::Destroy, scope, &change.address).await
    }
}

/// To a provider, a delete is the apply of a plan whose object is null.
async fn ask_to_delete(removal: &Removal<'_>, provider: &dyn Provider) -> ApplyResult {
    let Removal { change, subject, .. } = *removal;
    let nothing = Live {
        private: change.private.clone(),
        identity: change.before_identity.clone(),
        ..Live::absent(subject.ty.schema)
    };
    let reply = provider.apply(subject.ty, &change.before, &nothing.object(), &nothing.value).await;
    subject.result_of_apply(reply, &nothing)
}
