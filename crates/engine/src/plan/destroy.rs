//! The destroy mode: once the state is refreshed, every selected object in it gets a delete.

use fixedbitset::FixedBitSet;
use oxisol_config::ROOT;
use oxisol_lang::free_traversals;
use oxisol_model::{Action, Mode, Provider, ResourceChange, Schema};

use super::orphans::Leftover;
use super::refresh::Stored;
use super::{Owner, Planner, Refresh, by_address};
use crate::graph::NodeId;
use crate::resource::{Diff, Instance, Live, Prior, Subject};
use crate::schedule::{self, Outcome};

impl Planner<'_> {
    /// What a destroy evaluates even if it refreshes nothing: all that the stored objects' providers and `lifecycle`
    /// blocks depend on, and the root module's variables, whose values must be valid.
    pub(super) fn needed_to_destroy(&self) -> FixedBitSet {
        let graph = self.walk.graph;
        let mut roots: Vec<_> = graph.symbols[ROOT].variables.values().copied().collect();
        for address in self.stored_by_block.keys() {
            match graph.find_block(address).and_then(|id| graph.block(id)) {
                Some(block) => roots.extend(graph.providers.get(&*block.provider)),
                None => roots.extend(self.stored_provider_nodes(address)),
            }
        }
        roots.extend(self.needed_by_lifecycles());
        graph.needed_from_state(roots, |_| false)
    }

    /// What decides whether a stored object may be destroyed, and which actions that triggers.
    fn needed_by_lifecycles(&self) -> Vec<NodeId> {
        let graph = self.walk.graph;
        let mut nodes = Vec::new();
        for id in self.stored_by_block.keys().filter_map(|address| graph.find_block(address)) {
            let Some(block) = graph.block(id) else { continue };
            let module = graph.nodes[id].module;
            let symbols = &graph.symbols[module];
            let lifecycle = &block.config.lifecycle;
            let mut exprs: Vec<_> = lifecycle.prevent_destroy.expr().into_iter().collect();
            for trigger in lifecycle.action_triggers.iter().filter(|it| it.events.iter().any(|it| it.is_destroy())) {
                exprs.extend(&trigger.condition);
                for action in &trigger.actions {
                    exprs.extend(&action.key);
                    nodes.extend(symbols.blocks.get(&action.name));
                }
            }
            for expr in exprs {
                nodes.push(symbols.call);
                let references = free_traversals(expr).into_iter().filter_map(|it| graph.resolved(module, it));
                nodes.extend(references.filter_map(|reference| reference.target));
            }
        }
        nodes
    }

    /// The nodes whose changes a destroy works out while it refreshes. As in Terraform, the outputs that it removes
    /// show the values that an apply would give them, and an object that would not change loses the dependencies that
    /// the configuration no longer gives it. What a provider or a `lifecycle` block depends on keeps its real values.
    pub(super) fn previewed_by_destroy(&self) -> FixedBitSet {
        let graph = self.walk.graph;
        let mut roots: Vec<_> = graph.symbols[ROOT].outputs.values().copied().collect();
        for block in self.stored_by_block.keys() {
            if let Some(id) = graph.find_block(block) {
                let declared = self.orphans.added_to_dependencies(graph, id);
                let has_stale_dependency =
                    self.stored_objects(block).any(|stored| !stored.object.dependencies.is_subset(&declared));
                // Whether a targeted data source can be read decides whether its dependents are destroyed.
                let is_targeted_read = block.resource.mode == Mode::Data
                    && self.options.targets.iter().any(|target| target.touches_block(block));
                if has_stale_dependency || is_targeted_read {
                    roots.push(id);
                }
            }
        }
        let mut nodes = graph.needed_from_state(roots, |_| true);
        let real = graph.providers.values().copied().chain(self.needed_by_lifecycles());
        nodes.difference_with(&graph.needed_from_state(real, |_| true));
        nodes
    }

    /// Works out a change that the plan will not hold.
    pub(super) async fn preview(
        &self,
        instance: &Instance<'_>,
        provider: &dyn Provider,
        prior: Prior<'_>,
    ) -> Outcome<Diff> {
        let _permit = self.walk.limits.request_permit().await?;
        let diff = instance.diff(provider, prior, &instance.config()?).await?;
        if diff.action != Action::NoOp {
            let module = instance.address.resource.module.clone();
            self.blocks[instance.id.index()].modules_with_previews.borrow_mut().insert(module);
        }
        Ok(diff)
    }

    pub(super) async fn destroy_selected(&self) -> Outcome {
        let refreshed = self.prior.borrow().clone();
        let spared = self.spared_by_destroy(&refreshed);
        let instances = refreshed.instances().filter(|(address, ..)| !spared.contains(address));
        let objects =
            instances.flat_map(|(address, resource, instance)| Leftover::of_instance(address, resource, instance));
        schedule::for_each(objects, self.walk.limits.parallelism(), async |leftover| self.destroy(leftover).await)
            .await?;

        // The walk came to each block's triggers before the block had its deletes.
        for (id, block) in self.walk.graph.blocks() {
            if !block.config.lifecycle.action_triggers.is_empty() {
                self.blocks[id.index()].changes.borrow_mut().sort_by(by_address);
                self.trigger_actions(id).await?;
            }
        }
        Ok(())
    }

    async fn destroy(&self, leftover: Leftover<'_>) -> Outcome {
        if leftover.address.mode() != Mode::Managed {
            self.drop_data(&leftover);
            return Ok(());
        }
        let id = self.walk.graph.block_of(&leftover.address.resource);
        self.with_provider(id, &leftover, async |subject, provider, owner| {
            let live = self.live_to_destroy(subject, provider, owner, &leftover).await?;
            let mut change = self.removal(subject, provider, owner, &leftover, &live).await?;
            // In Terraform the refresh is a plan of its own, which has already carried out the moves.
            if self.refresh == Refresh::All {
                change.moved_from = None;
            }
            self.add_removal(id, subject, change)
        })
        .await
    }

    /// The object under its provider's current schema. The refresh has upgraded it, unless it skipped it.
    async fn live_to_destroy(
        &self,
        subject: Subject<'_>,
        provider: &dyn Provider,
        owner: &Owner,
        leftover: &Leftover<'_>,
    ) -> Outcome<Live> {
        let schema = subject.ty.schema;
        let stored = self.stored.instance(&leftover.address).and_then(|instance| instance.object(leftover.deposed));
        let was_skipped = stored.is_some_and(|stored| std::ptr::eq(&**stored, leftover.object));
        if !was_skipped {
            return Live::decode(leftover.object, schema).or_else(|why| subject.fail("Unreadable object", why));
        }
        let live = self
            .upgraded(Stored { subject, provider, owner, deposed: leftover.deposed, object: leftover.object })
            .await?;
        self.store(&leftover.address, owner, leftover.deposed, Some(live.stored_like(schema, leftover.object)));
        Ok(live)
    }

    /// A data source's result only has to leave the state.
    fn drop_data(&self, leftover: &Leftover<'_>) {
        let owner = Owner { provider: leftover.resource.provider.clone(), key: leftover.instance.provider_key.clone() };
        let unchanged = self.no_change(&leftover.address, &owner, &Live::absent(&Schema::default()));
        self.add_change(None, ResourceChange { action: Action::Delete, ..unchanged });
    }
}
