//! Plans the stored objects that the configuration no longer asks for.
//!
//! An object is left over because its block is gone, or its key is, or because a replacement deposed it and then
//! failed to destroy it.

use oxisol_config::ModuleId;
use oxisol_model::{
    Action, BlockAddress, DeposedKey, InstanceAddress, InstanceKey, InstanceState, Mode, PlanMode, Provider, Reason,
    ResourceChange, ResourceState, ResourceType, State, Storable, StoredObject, Target,
};
use oxisol_value::Value;

use super::refresh::Stored;
use super::{Owner, Planner, Refresh};
use crate::graph::{Block, Graph, NodeId, is_named};
use crate::providers;
use crate::resource::{Live, Subject};
use crate::schedule::{self, Outcome};
use crate::walk::Expansion;

/// One stored object, current or deposed, with its place in the state.
pub(super) struct Leftover<'s> {
    pub address: InstanceAddress,
    pub resource: &'s ResourceState,
    pub instance: &'s InstanceState,
    pub deposed: Option<&'s DeposedKey>,
    pub object: &'s StoredObject,
}

impl<'s> Leftover<'s> {
    pub(super) fn of_instance(
        address: InstanceAddress,
        resource: &'s ResourceState,
        instance: &'s InstanceState,
    ) -> impl Iterator<Item = Self> {
        let objects = instance.objects();
        objects.map(move |(deposed, object)| Self { address: address.clone(), resource, instance, deposed, object })
    }
}

/// The declared modules in which a target names an instance of a block that was removed.
pub(super) fn modules_of_named(graph: &Graph<'_>, stored: &State, targets: &[Target]) -> Vec<ModuleId> {
    let mut modules = Vec::new();
    if targets.is_empty() {
        return modules;
    }
    for (address, resource) in &stored.resources {
        let is_targeted = |key: &InstanceKey| is_named(targets, &[], &address.instance(key.clone()));
        if graph.block_of(address).is_none() && resource.instances.keys().any(is_targeted) {
            modules.extend(graph.config.find(&address.module.path()));
        }
    }
    modules
}

impl<'p> Planner<'p> {
    pub(super) fn stored_objects(&self, block: &BlockAddress) -> impl Iterator<Item = Leftover<'p>> {
        let stored = self.stored;
        self.stored_by_block.get(block).into_iter().flatten().flat_map(move |address| {
            let resource = &stored.resources[*address];
            let instances = resource.instances.iter();
            instances
                .flat_map(|(key, instance)| Leftover::of_instance(address.instance(key.clone()), resource, instance))
        })
    }

    /// The objects of an undeclared block that this plan covers.
    pub(super) fn selected_orphans(&self, block: &BlockAddress) -> impl Iterator<Item = Leftover<'p>> {
        let graph = self.walk.graph;
        let is_needed =
            graph.config.find(&block.module).is_some_and(|module| self.selection.needs_whole_module(graph, module));
        self.stored_objects(block).filter(move |leftover| {
            (is_needed && leftover.deposed.is_none()) || self.selection.names(&leftover.address)
        })
    }

    /// The `provider` blocks that the state names for a block's objects.
    pub(super) fn stored_provider_nodes(&self, block: &BlockAddress) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        for address in &self.stored_by_block[block] {
            let provider = &self.stored.resources[*address].provider;
            nodes.extend(self.walk.graph.providers.get(&**provider));
        }
        nodes.dedup();
        nodes
    }

    /// The providers that orphans and undeclared import targets need. No declared block may need them.
    pub(super) fn providers_of_undeclared_blocks(&self) -> Vec<NodeId> {
        let graph = self.walk.graph;
        let mut nodes = Vec::new();
        for block in self.stored_by_block.keys() {
            let is_orphan = block.resource.mode == Mode::Managed && graph.find_block(block).is_none();
            if is_orphan && self.selected_orphans(block).next().is_some() {
                nodes.extend(self.stored_provider_nodes(block));
            }
        }
        let root = graph.config.root();
        for import in &root.module.imports {
            if graph.find_block(&import.to.block(&root.path)).is_none() {
                nodes.extend(graph.providers.get(&*root.provider(&import.provider).address));
            }
        }
        nodes
    }

    /// Plans the objects of a block that only the state knows.
    pub(super) async fn undeclared_block(&self, block: &BlockAddress) -> Outcome {
        schedule::for_each(self.selected_orphans(block), self.walk.limits.refreshes_at_once(), async |leftover| {
            let reason = match self.moves.origin(&leftover.address) {
                Some(_) => Reason::DeleteBecauseNoMoveTarget,
                None => Reason::DeleteBecauseNoResourceConfig,
            };
            self.leftover(None, leftover, reason).await
        })
        .await
    }

    /// Plans the objects that a declared block no longer asks for.
    pub(super) async fn leftovers(
        &self,
        id: NodeId,
        block: &Block<'_>,
        expansions: &[Expansion],
        is_selected: impl Fn(&InstanceAddress) -> bool,
    ) -> Outcome {
        let leftovers = self.leftovers_of(id, block, expansions, is_selected);
        let plan = async |(leftover, reason)| self.leftover(Some(id), leftover, reason).await;
        schedule::for_each(leftovers, self.walk.limits.refreshes_at_once(), plan).await
    }

    /// The stored objects of a declared block that are known not to be the current object of a declared instance.
    pub(super) fn leftovers_of(
        &self,
        id: NodeId,
        block: &Block<'_>,
        expansions: &[Expansion],
        is_selected: impl Fn(&InstanceAddress) -> bool,
    ) -> impl Iterator<Item = (Leftover<'p>, Reason)> {
        let walk = self.walk;
        let module = walk.graph.nodes[id].module;
        let may_have_more_module_instances = walk.may_defer && walk.modules.has_unknown_instances(module);

        self.stored_objects(&block.address).filter_map(move |leftover| {
            let key = &leftover.address.key;
            let module_instance = walk.modules.find(module, &leftover.address.resource.module);
            let reason = match (module_instance.map(|module_instance| &expansions[module_instance]), key) {
                (Some(expansion), _) if leftover.deposed.is_none() && expansion.position(key).is_some() => return None,
                (Some(Expansion::Unknown), _) if walk.may_defer => return None,
                (None, _) if may_have_more_module_instances => return None,
                (None, _) => Reason::DeleteBecauseNoModule,
                (Some(Expansion::Count(_)), InstanceKey::Index(_)) => Reason::DeleteBecauseCountIndex,
                (Some(Expansion::ForEach(_)), InstanceKey::Name(_)) => Reason::DeleteBecauseEachKey,
                (Some(Expansion::Disabled), InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
                _ => Reason::DeleteBecauseWrongRepetition,
            };
            let is_covered = match leftover.deposed {
                None => is_selected(&leftover.address),
                // Nothing depends on a deposed object, so a target does not bring one in with its block or its module.
                Some(_) => self.selection.names(&leftover.address),
            };
            is_covered.then_some((leftover, reason))
        })
    }

    /// Refreshes an object, and in a normal plan removes it. `id` is its block, if that is declared.
    async fn leftover(&self, id: Option<NodeId>, leftover: Leftover<'_>, reason: Reason) -> Outcome {
        let Leftover { address, deposed, object, .. } = &leftover;
        if address.mode() != Mode::Managed {
            self.prior.borrow_mut().remove_instance(address);
            return Ok(());
        }
        self.with_provider(id, &leftover, async |subject, provider, owner| {
            let stored = Stored { subject, provider, owner, deposed: *deposed, object };
            let live = if self.refresh == Refresh::All {
                self.refreshed(stored).await?
            } else {
                self.upgraded(stored).await?
            };
            if live.value.is_null() {
                self.store(address, owner, *deposed, None);
                // Terraform lists a deposed object that is already gone, and no other.
                if self.mode == PlanMode::Normal && deposed.is_some() {
                    let change = ResourceChange { deposed: deposed.cloned(), ..self.no_change(address, owner, &live) };
                    self.add_change(id, change);
                }
                return Ok(());
            }

            self.store(address, owner, *deposed, Some(live.stored_like(subject.ty.schema, object)));
            if id.is_none()
                && deposed.is_none()
                && self.mode != PlanMode::RefreshOnly
                && let Some(module) = self.walk.graph.config.find(&address.resource.module.path())
            {
                self.modules_losing_objects.borrow_mut().insert(module);
            }
            if self.mode != PlanMode::Normal {
                return Ok(());
            }
            let mut change = self.removal(subject, provider, owner, &leftover, &live).await?;
            if deposed.is_none() {
                change.reason = Some(reason);
            }
            self.add_removal(id, subject, change)
        })
        .await
    }

    /// Runs `work` with the provider of a stored object: its block's, or else the one that the state names.
    pub(super) async fn with_provider(
        &self,
        id: Option<NodeId>,
        leftover: &Leftover<'_>,
        work: impl AsyncFnOnce(Subject<'_>, &dyn Provider, &Owner) -> Outcome,
    ) -> Outcome {
        let walk = self.walk;
        let address = &leftover.address;
        let block = id.and_then(|id| walk.graph.block(id));
        let provider = block.map_or(&leftover.resource.provider, |block| &block.provider).clone();
        let owner = Owner { provider, key: leftover.instance.provider_key.clone() };
        let provider = walk.connections.provider_of(address, &owner.provider, &owner.key).await?;
        if let Some(block) = block {
            return work(Subject::of_block(walk, block, address), &*provider, &owner).await;
        }

        let catalog = walk.engine.host.catalog;
        let schema = providers::resource_schema(catalog, &owner.provider.source, &address.resource.name, None);
        let schema = walk.reporter.accept(schema.map_err(|error| error.address(address)))?;
        let ty = ResourceType { mode: address.mode(), name: address.type_name(), schema: &schema, meta: None };
        work(Subject::without_block(walk, address, ty), &*provider, &owner).await
    }

    /// The change that destroys an object, or forgets it where the configuration or the state says to keep it.
    pub(super) async fn removal(
        &self,
        subject: Subject<'_>,
        provider: &dyn Provider,
        owner: &Owner,
        leftover: &Leftover<'_>,
        live: &Live,
    ) -> Outcome<ResourceChange> {
        let ty = subject.ty.schema.block.ty();
        let mut change = ResourceChange {
            action: Action::Delete,
            deposed: leftover.deposed.cloned(),
            after: Storable::null(ty.clone()),
            after_identity: None,
            private: live.private.clone(),
            ..self.no_change(subject.address, owner, live)
        };

        if !subject.is_destroyed(leftover.object) {
            self.walk.reporter.report(subject.forgetting_warning(leftover.object));
            change.action = Action::Forget;
            return Ok(change);
        }

        let provider_schema =
            self.walk.reporter.accept(self.walk.engine.host.catalog.schema(&owner.provider.source))?;
        if provider_schema.capabilities().plan_destroy {
            let nothing = Value::null(ty.clone());
            let limits = &self.walk.limits;
            let _planning = limits.planning_permit().await?;
            let _request = limits.request_permit().await?;
            let prior = live.object();
            let reply = limits.call(provider, || provider.plan(subject.ty, &prior, &nothing, &nothing)).await;
            let planned = subject.reply(reply)?.object;
            if !planned.value.is_null() {
                let fault = "It plans an object where one is to be destroyed.".to_owned();
                return subject.provider_fault("invalid plan", [fault]);
            }
            change.private = planned.private;
        }
        Ok(change)
    }

    /// The change is recorded even if `prevent_destroy` refuses it, so that the failed plan shows it.
    pub(super) fn add_removal(&self, id: Option<NodeId>, subject: Subject<'_>, change: ResourceChange) -> Outcome {
        // `prevent_destroy` does not protect a deposed object, which has been replaced already.
        let destroys_current = change.action == Action::Delete && change.deposed.is_none();
        self.add_change(id, change);
        if destroys_current {
            subject.check_may_destroy()?;
        }
        Ok(())
    }
}
