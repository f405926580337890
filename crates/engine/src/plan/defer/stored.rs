//! Deferred objects stay for now, so what they depend on should stay too.

use foldhash::HashSet;
use oxisol_config::ROOT;
use oxisol_model::{
    Action, BlockAddress, DeferralReason, InstanceAddress, Mode, ModuleInstance, PlanMode, ResourceChange, Storable,
};
use oxisol_syntax::Diagnostic;

use crate::graph::NodeId;
use crate::plan::Planner;
use crate::plan::orphans::Leftover;
use crate::schedule::Outcome;

impl Planner<'_> {
    /// Defers the objects of a block that only the state knows, if their module or provider is deferred.
    pub(in crate::plan) fn defer_undeclared(&self, block: &BlockAddress) -> bool {
        let Some(origin) = self.undeclared_origin(block) else {
            return false;
        };
        let cause = self.prerequisite(origin);
        for leftover in self.selected_orphans(block) {
            self.defer(block, &leftover.address, &cause, None);
        }
        true
    }

    /// Under `-allow-deferral`, the call of the innermost module that the configuration still has around a block.
    pub(in crate::plan) fn deferrable_call(&self, block: &BlockAddress) -> Option<NodeId> {
        if !self.walk.may_defer {
            return None;
        }
        let graph = self.walk.graph;
        let mut module = ROOT;
        for name in block.module.0.iter() {
            match graph.config.modules[module].children.get(name) {
                Some(child) => module = *child,
                None => break,
            }
        }
        if module == ROOT { None } else { Some(graph.symbols[module].call) }
    }

    fn undeclared_origin(&self, block: &BlockAddress) -> Option<NodeId> {
        let mut needed = self.stored_provider_nodes(block).into_iter().chain(self.deferrable_call(block));
        needed.find_map(|id| self.deferrals.origin(id))
    }

    /// Defers the deletes of what deferred objects depend on. For when all else is planned.
    pub(in crate::plan) fn keep_deferred_objects(&self) -> Outcome {
        if self.mode != PlanMode::Normal || self.deferrals.list.borrow().is_empty() {
            return Ok(());
        }
        // Each block, with the instance of its module where only that one is meant.
        let mut needed: HashSet<(BlockAddress, Option<ModuleInstance>)> = HashSet::default();
        for kept in self.deferred_objects() {
            let module = &kept.address.resource.module;
            for block in kept.object.dependencies.iter() {
                let instance = if module.is_instance_of(&block.module) { Some(module.clone()) } else { None };
                needed.insert((block.clone(), instance));
            }
            for instance in kept.object.instance_dependencies.iter() {
                needed.insert((instance.resource.block(), None));
            }
            self.show_move_of(&kept)?;
        }

        let is_needed = |address: &InstanceAddress| {
            let resource = &address.resource;
            needed.contains(&(resource.block(), None))
                || needed.contains(&(resource.block(), Some(resource.module.clone())))
        };
        for block in &self.blocks {
            let mut changes = block.changes.borrow_mut();
            changes.retain(|change| !change.action.deletes() || !is_needed(&change.address) || self.goes_ahead(change));
        }
        self.drop_actions_of_deferred_deletes();
        Ok(())
    }

    /// The plan that has the delete triggers them again.
    fn drop_actions_of_deferred_deletes(&self) {
        let deferrals = self.deferrals.list.borrow();
        let deletes = deferrals.iter().filter(|it| it.reason == DeferralReason::StillNeeded);
        let objects: HashSet<_> =
            deletes.filter_map(|it| it.change.as_ref()).map(|change| (&change.address, &change.deposed)).collect();
        self.invocations.borrow_mut().retain(|invocation| {
            invocation.destroy_trigger().is_none_or(|trigger| !objects.contains(&(&trigger.resource, &trigger.deposed)))
        });
    }

    /// The stored objects that have no change because their block is deferred.
    fn deferred_objects(&self) -> Vec<Leftover<'_>> {
        let mut planned = HashSet::default();
        for block in &self.blocks {
            planned.extend(block.changes.borrow().iter().map(|change| change.address.clone()));
        }
        let mut objects = Vec::new();
        for block in self.stored_by_block.keys().filter(|block| block.resource.mode == Mode::Managed) {
            let origin = match self.walk.graph.find_block(block) {
                Some(id) => self.deferrals.origin(id),
                None => self.undeclared_origin(block),
            };
            if origin.is_some() {
                objects.extend(self.stored_objects(block).filter(|object| !planned.contains(&object.address)));
            }
        }
        objects
    }

    /// A deferred object moves all the same, and the plan must show that.
    fn show_move_of(&self, kept: &Leftover<'_>) -> Outcome {
        let graph = self.walk.graph;
        if kept.deposed.is_none()
            && self.moves.origin(&kept.address).is_some()
            && let Some(id) = graph.block_of(&kept.address.resource)
            && let Some(block) = graph.block(id)
        {
            let mut change = self.stored_change(block, &kept.address)?;
            change.provider_key = kept.instance.provider_key.clone();
            self.add_change(Some(id), change);
        }
        Ok(())
    }

    /// Defers the delete of an object that is still needed, where that is possible. Says whether the change stays in the
    /// plan: a replacement does, though with `create_before_destroy` it leaves the old object deposed.
    fn goes_ahead(&self, change: &ResourceChange) -> bool {
        if change.action == Action::DeleteThenCreate {
            let detail =
                "It is destroyed in this round, while deferred objects that rest on it stay until a later one.";
            let warning = Diagnostic::warning("A replaced object is still needed", detail).address(&change.address);
            let block = self.walk.graph.block_of(&change.address.resource).and_then(|id| self.walk.graph.block(id));
            let hint = "with create_before_destroy = true, the old object is kept until then";
            self.walk.reporter.report(warning.at(block.map(|block| block.config.span)).hint(hint));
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
