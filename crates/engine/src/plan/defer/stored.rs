//! Deferred objects stay for now, so what they rest on should stay too.

use foldhash::HashSet;
use oxisol_config::ROOT;
use oxisol_model::{
    Action, BlockAddress, DeferralReason, InstanceAddress, Mode, ModuleInstance, PlanMode, ResourceChange, Storable,
};
use oxisol_syntax::Diagnostic;

use crate::graph::NodeId;
use crate::plan::Planner;
use crate::schedule::Outcome;

impl Planner<'_> {
    /// Defers the objects of a block that only the state knows, if their module or provider is deferred.
    pub(in crate::plan) fn defer_undeclared(&self, block: &BlockAddress) -> bool {
        let Some(origin) = self.undeclared_origin(block) else { return false };
        let cause = self.prerequisite(origin);
        let selected = self.stored_objects(block).filter(|leftover| self.selection.names(&leftover.address));
        selected.for_each(|leftover| self.defer(block, &leftover.address, &cause, None));
        true
    }

    /// The call of the innermost module that the configuration still has of those around a block.
    pub(in crate::plan) fn deferrable_call(&self, block: &BlockAddress) -> Option<NodeId> {
        let modules = (1..=block.module.0.len())
            .map_while(|depth| self.walk.engine.config.descend(ROOT, &block.module.0[..depth]));
        modules.last().filter(|_| self.walk.may_defer).map(|module| self.walk.graph.symbols[module].call)
    }

    fn undeclared_origin(&self, block: &BlockAddress) -> Option<NodeId> {
        let mut needed = self.stored_provider_nodes(block).into_iter().chain(self.deferrable_call(block));
        needed.find_map(|id| self.deferrals.origin(id))
    }

    /// For when all else is planned.
    pub(in crate::plan) fn keep_deferred_objects(&self) -> Outcome {
        if self.mode != PlanMode::Normal || self.deferrals.list.borrow().is_empty() {
            return Ok(());
        }
        let graph = self.walk.graph;
        let mut planned = HashSet::default();
        self.blocks.iter().for_each(|it| planned.extend(it.changes.borrow().iter().map(|it| it.address.clone())));
        // With the instance of its module, where only that one is meant.
        let mut needed: HashSet<(BlockAddress, Option<ModuleInstance>)> = HashSet::default();
        for block in self.stored_by_block.keys().filter(|block| block.resource.mode == Mode::Managed) {
            let id = graph.find_block(block);
            if id.map_or_else(|| self.undeclared_origin(block), |id| self.deferrals.origin(id)).is_none() {
                continue;
            }
            for kept in self.stored_objects(block).filter(|kept| !planned.contains(&kept.address)) {
                let module =
                    |other: &BlockAddress| (other.module == block.module).then(|| kept.address.resource.module.clone());
                needed.extend(kept.object.dependencies.iter().map(|other| (other.clone(), module(other))));
                needed.extend(kept.object.instance_dependencies.iter().map(|other| (other.resource.block(), None)));
                // Its move is carried out all the same, and so must be shown.
                if let Some(block) = id.and_then(|id| graph.block(id))
                    && kept.deposed.is_none()
                    && self.moves.origin(&kept.address).is_some()
                {
                    let provider_key = kept.instance.provider_key.clone();
                    self.add_change(id, ResourceChange { provider_key, ..self.stored_change(block, &kept.address)? });
                }
            }
        }
        let is_needed = |InstanceAddress { resource, .. }: &InstanceAddress| {
            [None, Some(resource.module.clone())].into_iter().any(|module| needed.contains(&(resource.block(), module)))
        };
        for block in &self.blocks {
            block
                .changes
                .borrow_mut()
                .retain(|it| !it.action.deletes() || !is_needed(&it.address) || self.goes_ahead(it));
        }
        Ok(())
    }

    /// Defers the delete of an object that is still needed, where that is possible.
    fn goes_ahead(&self, change: &ResourceChange) -> bool {
        if change.action == Action::DeleteThenCreate {
            let detail =
                "It is destroyed in this round, while deferred objects that rest on it stay until a later one.";
            let warning = Diagnostic::warning("A replaced object is still needed", detail).address(&change.address);
            let block = self.walk.graph.block_of(&change.address.resource).and_then(|id| self.walk.graph.block(id));
            let hint = "with create_before_destroy = true, the old object is kept until then";
            self.walk.report(warning.at(block.map(|block| block.config.span)).hint(hint));
            return true;
        }
        let cause = (DeferralReason::StillNeeded, "its object is destroyed only after those that rest on it".into());
        let after = Storable::null(change.before.ty().clone());
        let delete = ResourceChange {
            action: Action::Delete,
            after,
            after_identity: None,
            replace_paths: Vec::new(),
            ..change.clone()
        };
        self.defer(change.address.resource.block(), &change.address, &cause, Some(delete));
        change.action == Action::CreateThenDelete
    }
}
