//! Stored objects that the configuration no longer asks for, and deposed ones.

use oxisol_config::{Config, ModuleId, Removed};
use oxisol_model::{
    Action, BlockAddress, DeposedKey, Dialect, InstanceAddress, InstanceKey, InstanceState, Mode, PlanMode, Provider,
    Reason, ResourceChange, ResourceState, ResourceType, Storable, StoredObject,
};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use super::{Owner, Planner};
use crate::graph::{Block, NodeId};
use crate::providers;
use crate::resource::{Live, Subject};
use crate::schedule::{self, Outcome};
use crate::walk::Expansion;

/// One stored object.
pub(super) struct Leftover<'s> {
    pub address: InstanceAddress,
    pub resource: &'s ResourceState,
    pub instance: &'s InstanceState,
    pub deposed: Option<&'s DeposedKey>,
    pub object: &'s StoredObject,
}

/// The `removed` block that covers a block, with its module. The one nearest to the resource wins.
pub(crate) fn removed_block<'c>(config: &'c Config, block: &BlockAddress) -> Option<(ModuleId, &'c Removed)> {
    let calls = &block.module.0;
    let modules =
        (0..=calls.len()).filter_map(|depth| Some((depth, config.descend(oxisol_config::ROOT, &calls[..depth])?)));
    let candidates =
        modules.flat_map(|(depth, id)| config.modules[id].module.removed.iter().map(move |it| (depth, id, it)));
    let covering = candidates.filter(|(depth, _, removed)| match &removed.resource {
        Some(name) => *name == block.resource && calls[*depth..] == *removed.module.0,
        None => calls[*depth..].starts_with(&removed.module.0),
    });
    let nearest =
        covering.max_by_key(|(depth, _, removed)| (removed.resource.is_some(), depth + removed.module.0.len()));
    nearest.map(|(_, id, removed)| (id, removed))
}

/// An error for each `removed` block whose subject is still there.
pub(super) fn check_removed_are_gone(config: &Config) -> Diagnostics {
    let blocks =
        config.modules.iter().enumerate().flat_map(|(id, node)| node.module.removed.iter().map(move |it| (id, it)));
    let still_declared = blocks.filter_map(|(id, removed)| {
        let module = config.descend(id, removed.module.0.iter())?;
        let declared = match &removed.resource {
            Some(name) => config.modules[module].module.resources.get(name)?.span,
            None => config.call(module)?.span,
        };
        Some((declared, removed))
    });
    let refuse = |(declared, removed): (_, &Removed)| {
        let detail =
            format!("The removed block at {} takes the place of this one.", config.sources.location(removed.span));
        Diagnostic::error("Removed object is still declared", detail).at(declared).hint("delete one of the two blocks")
    };
    still_declared.map(refuse).collect()
}

impl<'p> Planner<'p> {
    pub(super) fn stored_objects(&self, block: &BlockAddress) -> impl Iterator<Item = Leftover<'p>> {
        let stored = self.stored;
        self.stored_by_block.get(block).into_iter().flatten().flat_map(move |address| {
            let resource = &stored.resources[*address];
            resource.instances.iter().flat_map(move |(key, instance)| {
                instance.objects().map(move |(deposed, object)| Leftover {
                    address: address.instance(key.clone()),
                    resource,
                    instance,
                    deposed,
                    object,
                })
            })
        })
    }

    /// The `provider` blocks that the state names for a block's objects.
    pub(super) fn stored_provider_nodes(&self, block: &BlockAddress) -> Vec<NodeId> {
        let providers = self.stored_by_block[block].iter().map(|address| &self.stored.resources[*address].provider);
        let mut nodes: Vec<_> = providers.filter_map(|it| self.walk.graph.providers.get(&**it).copied()).collect();
        nodes.dedup();
        nodes
    }

    /// No declared block may need these, but an undeclared one does.
    pub(super) fn providers_of_undeclared_blocks(&self) -> Vec<NodeId> {
        let (graph, config) = (self.walk.graph, self.walk.engine.config);
        let orphaned = self.stored_by_block.keys().filter(|block| {
            block.resource.mode == Mode::Managed
                && graph.find_block(block).is_none()
                && self.stored_objects(block).any(|leftover| self.selection.names(&leftover.address))
        });
        let imports =
            config.root().module.imports.iter().filter(|import| graph.find_block(&import.to.block()).is_none());
        let importing =
            imports.filter_map(|it| graph.providers.get(&*config.root().provider(&it.provider).address).copied());
        orphaned.flat_map(|block| self.stored_provider_nodes(block)).chain(importing).collect()
    }

    pub(super) async fn undeclared_block(&self, block: &BlockAddress) -> Outcome {
        let selected = self.stored_objects(block).filter(|leftover| self.selection.names(&leftover.address));
        schedule::for_each(selected, self.walk.engine.host.parallelism, async |leftover| {
            let reason = match self.moves.origin(&leftover.address) {
                Some(_) => Reason::DeleteBecauseNoMoveTarget,
                None => Reason::DeleteBecauseNoResourceConfig,
            };
            self.leftover(None, leftover, reason).await
        })
        .await
    }

    pub(super) async fn leftovers(
        &self,
        id: NodeId,
        block: &Block<'_>,
        expansions: &[Expansion],
        is_selected: impl Fn(&InstanceAddress) -> bool,
    ) -> Outcome {
        let plan = async |(leftover, reason)| self.leftover(Some(id), leftover, reason).await;
        schedule::for_each(
            self.leftovers_of(id, block, expansions, is_selected),
            self.walk.engine.host.parallelism,
            plan,
        )
        .await
    }

    /// The stored objects of a declared block that are known not to be the current object of a declared instance.
    pub(super) fn leftovers_of(
        &self,
        id: NodeId,
        block: &Block<'_>,
        expansions: &[Expansion],
        is_selected: impl Fn(&InstanceAddress) -> bool,
    ) -> impl Iterator<Item = (Leftover<'p>, Reason)> {
        let (walk, module) = (self.walk, self.walk.graph.nodes[id].module);
        let (frames, may_have_more_frames) =
            (walk.frames(module), walk.may_defer && walk.has_unknown_instances(module));
        self.stored_objects(&block.address).filter_map(move |leftover| {
            let key = &leftover.address.key;
            let frame = frames.and_then(|frames| frames.position(&leftover.address.resource.module));
            let reason = match (frame.map(|frame| &expansions[frame]), key) {
                (Some(it), _) if leftover.deposed.is_none() && it.position(key).is_some() => return None,
                (Some(Expansion::Unknown), _) if walk.may_defer => return None,
                (None, _) if may_have_more_frames => return None,
                (None, _) => Reason::DeleteBecauseNoModule,
                (Some(Expansion::Count(_)), InstanceKey::Index(_)) => Reason::DeleteBecauseCountIndex,
                (Some(Expansion::ForEach(_)), InstanceKey::Name(_)) => Reason::DeleteBecauseEachKey,
                (Some(Expansion::Disabled), InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
                _ => Reason::DeleteBecauseWrongRepetition,
            };
            // Nothing refers to a deposed object, so no target brings one in with its block.
            let is_wanted = leftover.deposed.is_none() || self.selection.names(&leftover.address);
            (is_wanted && is_selected(&leftover.address)).then_some((leftover, reason))
        })
    }

    async fn leftover(&self, id: Option<NodeId>, leftover: Leftover<'_>, reason: Reason) -> Outcome {
        let Leftover { address, deposed, object, .. } = &leftover;
        if address.mode() != Mode::Managed {
            self.prior.borrow_mut().remove_instance(address);
            return Ok(());
        }
        self.with_provider(id, &leftover, async |subject, provider, owner| {
            let upgraded = subject.upgrade(provider, object).await?;
            let live = self.catch_up(subject, provider, owner, upgraded, *deposed).await?;
            self.store(
                address,
                owner,
                *deposed,
                (!live.value.is_null()).then(|| live.stored_like(subject.ty.schema, object)),
            );
            if self.mode == PlanMode::Normal && live.value.is_null() && deposed.is_some() {
                self.add_change(
                    id,
                    ResourceChange { deposed: deposed.cloned(), ..self.no_change(address, owner, &live) },
                );
            }
            if self.mode != PlanMode::Normal || live.value.is_null() {
                return Ok(());
            }
            let change = self.removal(subject, provider, owner, &live, *deposed).await?;
            let may_destroy =
                if change.action == Action::Delete && deposed.is_none() { subject.check_may_destroy() } else { Ok(()) };
            self.add_change(id, ResourceChange { reason: deposed.is_none().then_some(reason), ..change });
            may_destroy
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
        let (walk, address) = (self.walk, &leftover.address);
        let _permit = walk.permit().await?;
        let block = id.and_then(|id| walk.graph.block(id));
        let provider = block.map_or(&leftover.resource.provider, |block| &block.provider).clone();
        let owner = Owner { provider, key: leftover.instance.provider_key.clone() };
        let provider = walk.provider_of(address, &owner.provider, &owner.key).await?;
        if let Some(block) = block {
            return work(Subject::of_block(walk, block, address), &*provider, &owner).await;
        }
        let schema =
            providers::resource_schema(walk.engine.host.catalog, &owner.provider.source, &address.resource.name, None);
        let schema = walk.accept(schema.map_err(|error| error.address(address)))?;
        let ty = ResourceType { mode: address.mode(), name: address.type_name(), schema: &schema, meta: None };
        work(Subject { walk, address, ty, block: None }, &*provider, &owner).await
    }

    /// The change that destroys an object, or forgets it where the configuration says to keep it.
    pub(super) async fn removal(
        &self,
        subject: Subject<'_>,
        provider: &dyn Provider,
        owner: &Owner,
        live: &Live,
        deposed: Option<&DeposedKey>,
    ) -> Outcome<ResourceChange> {
        let config = self.walk.engine.config;
        let ty = subject.ty.schema.block.ty();
        let mut change = ResourceChange {
            action: Action::Delete,
            deposed: deposed.cloned(),
            after: Storable::null(ty.clone()),
            after_identity: None,
            private: live.private.clone(),
            ..self.no_change(subject.address, owner, live)
        };
        let removed =
            subject.block.is_none().then(|| removed_block(config, &subject.address.resource.block())).flatten();
        if removed.is_some_and(|(_, removed)| !removed.destroy.unwrap_or(config.dialect == Dialect::Terraform)) {
            let detail = "It will no longer be managed, but is not destroyed. To manage it again, import it.";
            self.walk.report(Diagnostic::warning("An object will be forgotten", detail).address(subject.address));
            return Ok(ResourceChange { action: Action::Forget, ..change });
        }
        if self.walk.accept(self.walk.engine.host.catalog.schema(&owner.provider.source))?.capabilities().plan_destroy {
            let nothing = Value::null(ty.clone());
            let planned = subject.reply(provider.plan(subject.ty, &live.object(), &nothing, &nothing).await)?.object;
            if !planned.value.is_null() {
                return subject.provider_fault(
                    "an invalid plan",
                    ["It plans an object where one is to be destroyed.".to_owned()],
                );
            }
            change.private = planned.private;
        }
        Ok(change)
    }
}
