//! The destroy mode: once the state is refreshed, every selected object in it gets a delete.

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use oxisol_config::ROOT;
use oxisol_model::{Action, BlockAddress, InstanceAddress, Mode, ModuleInstance, Provider, ResourceChange, State};

use super::Planner;
use super::orphans::Leftover;
use crate::resource::{Diff, Instance, Live, Prior};
use crate::schedule::{self, Outcome};

impl Planner<'_> {
    /// The nodes that the stored objects' providers rest on, and the root's variables, whose values must be valid.
    pub(super) fn needed_to_destroy(&self) -> FixedBitSet {
        let graph = self.walk.graph;
        let providers = self.stored_by_block.keys().flat_map(|block| {
            match graph.find_block(block).and_then(|id| graph.block(id)) {
                Some(block) => graph.providers.get(&*block.provider).copied().into_iter().collect(),
                None => self.stored_provider_nodes(block),
            }
        });
        graph.needed_from_state(providers.chain(graph.symbols[ROOT].variables.values().copied()), |_| false)
    }

    /// The nodes whose changes a destroy works out while it refreshes: as in Terraform, the outputs that it removes
    /// show the values that an apply would give them. What a provider rests on keeps its real values.
    pub(super) fn previewed_by_destroy(&self) -> FixedBitSet {
        let graph = self.walk.graph;
        let mut nodes = graph.needed_from_state(graph.symbols[ROOT].outputs.values().copied(), |_| true);
        nodes.difference_with(&graph.needed_from_state(graph.providers.values().copied(), |_| true));
        nodes
    }

    pub(super) async fn preview(
        &self,
        instance: &Instance<'_>,
        provider: &dyn Provider,
        live: &Live,
        is_tainted: bool,
    ) -> Outcome<Diff> {
        let _permit = self.walk.permit().await?;
        let diff = instance.diff(provider, Prior { live, is_tainted, forced: None }, &instance.config()?).await?;
        if diff.action != Action::NoOp {
            let module = instance.address.resource.module.clone();
            self.blocks[instance.id.index()].modules_with_previews.borrow_mut().insert(module);
        }
        Ok(diff)
    }

    pub(super) async fn destroy_selected(&self) {
        let refreshed = self.prior.borrow().clone();
        let spared = self.spared(&refreshed);
        let instances = refreshed.instances().filter(|(address, ..)| !spared.contains(address));
        let objects = instances.flat_map(|(address, resource, instance)| {
            instance.objects().map(move |(deposed, object)| Leftover {
                address: address.clone(),
                resource,
                instance,
                deposed,
                object,
            })
        });
        let _ = schedule::for_each(objects, self.walk.engine.host.parallelism, async |leftover: Leftover<'_>| {
            let Leftover { address, deposed, object, .. } = &leftover;
            let id = self.walk.graph.block_of(&address.resource);
            if address.mode() != Mode::Managed {
                self.drop_data(&leftover);
                return Ok(());
            }
            self.with_provider(id, &leftover, async |subject, provider, owner| {
                let live = match self.is_as_stored(&leftover) {
                    false => {
                        Live::decode(object, subject.ty.schema).or_else(|why| subject.fail("Unreadable object", why))?
                    }
                    true => {
                        let live = subject.upgrade(provider, object).await?;
                        self.store(address, owner, *deposed, Some(live.stored_like(subject.ty.schema, object)));
                        live
                    }
                };
                let change = self.removal(subject, provider, owner, &live, *deposed).await?;
                let may_destroy = if change.action == Action::Delete && deposed.is_none() {
                    subject.check_may_destroy()
                } else {
                    Ok(())
                };
                // As in Terraform, where the refresh has already carried out the moves.
                self.add_change(
                    id,
                    ResourceChange {
                        moved_from: change.moved_from.clone().filter(|_| self.options.skip_refresh),
                        ..change
                    },
                );
                may_destroy
            })
            .await
        })
        .await;
    }

    fn is_as_stored(&self, leftover: &Leftover<'_>) -> bool {
        let stored = self.stored.instance(&leftover.address).and_then(|instance| instance.object(leftover.deposed));
        stored.is_some_and(|stored| std::ptr::eq(&**stored, leftover.object))
    }

    /// A data source's result only has to leave the state.
    fn drop_data(&self, leftover: &Leftover<'_>) {
        let owner =
            super::Owner { provider: leftover.resource.provider.clone(), key: leftover.instance.provider_key.clone() };
        let nothing = Live::absent(&oxisol_model::Schema::default());
        self.add_change(
            None,
            ResourceChange { action: Action::Delete, ..self.no_change(&leftover.address, &owner, &nothing) },
        );
    }

    /// A target takes its dependents with it; an exclusion keeps its dependencies.
    fn spared(&self, state: &State) -> HashSet<InstanceAddress> {
        if self.selection.is_everything() {
            return HashSet::default();
        }
        let is_targeted = !self.options.targets.is_empty();
        let dependencies = |address: &InstanceAddress, instance: &oxisol_model::InstanceState| {
            let declared = self.walk.graph.block_of(&address.resource).filter(|_| address.mode() == Mode::Data);
            let stored = instance.objects().map(|(_, object)| object.dependencies.clone());
            stored.chain(declared.map(|id| self.walk.graph.dependencies(id))).collect::<Vec<_>>()
        };
        let mut undecided: Vec<_> =
            state.instances().map(|(address, _, instance)| (dependencies(&address, instance), address)).collect();
        // The instances that the addresses name, and all that follows from them.
        let mut reached = Vec::new();
        let mut marks: HashMap<BlockAddress, HashSet<ModuleInstance>> = HashMap::default();
        // Inside knots: what goes with each instance, and all that does so far.
        let mut followers: HashMap<InstanceAddress, Vec<InstanceAddress>> = HashMap::default();
        for (address, _, instance) in state.instances() {
            for needed in instance.objects().flat_map(|(_, object)| object.instance_dependencies.iter().cloned()) {
                let (leader, follower) =
                    if is_targeted { (needed, address.clone()) } else { (address.clone(), needed) };
                followers.entry(leader).or_default().push(follower);
            }
        }
        let mut following = HashSet::default();
        loop {
            let is_marked = |block: &BlockAddress, module: &ModuleInstance| {
                marks.get(block).is_some_and(|modules| {
                    !is_targeted || !module.is_instance_of(&block.module) || modules.contains(module)
                })
            };
            let found: Vec<_> = undecided
                .extract_if(.., |(dependencies, address)| {
                    let module = &address.resource.module;
                    following.contains(address)
                        || match is_targeted {
                            true => {
                                self.selection.names(address)
                                    || dependencies.iter().flat_map(|it| it.iter()).any(|it| is_marked(it, module))
                            }
                            false => !self.selection.names(address) || is_marked(&address.resource.block(), module),
                        }
                })
                .collect();
            if found.is_empty() {
                break;
            }
            for (dependencies, address) in found {
                let blocks = if is_targeted {
                    vec![address.resource.block()]
                } else {
                    dependencies.iter().flat_map(|it| it.iter().cloned()).collect()
                };
                blocks
                    .into_iter()
                    .for_each(|block| _ = marks.entry(block).or_default().insert(address.resource.module.clone()));
                let mut pending = followers.remove(&address).unwrap_or_default();
                while let Some(follower) = pending.pop() {
                    pending.extend(followers.remove(&follower).into_iter().flatten());
                    following.insert(follower);
                }
                reached.push(address);
            }
        }
        if is_targeted {
            undecided.into_iter().map(|(_, address)| address).collect()
        } else {
            reached.into_iter().collect()
        }
    }
}
