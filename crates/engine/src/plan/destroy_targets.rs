//! Which instances a destroy covers under `-target` or `-exclude`.
//!
//! The direction is the opposite of a normal plan's. A target is destroyed with all that depends on it, and an
//! exclusion is kept with all that it depends on. The dependencies are those in the state.

use foldhash::{HashMap, HashSet};
use oxisol_model::{BlockAddress, InstanceAddress, InstanceState, Mode, ModuleInstance, State};

use super::Planner;

/// What a dependency in the state can stand for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Dependee {
    /// Every instance of a block.
    Block(BlockAddress),
    /// A block in the dependent's own module, where only the same instance of that module is meant.
    BlockInModule(BlockAddress, ModuleInstance),
    Instance(InstanceAddress),
}

impl Planner<'_> {
    /// The instances that the destroy leaves alone.
    pub(super) fn spared_by_destroy(&self, state: &State) -> HashSet<InstanceAddress> {
        if self.selection.is_everything() {
            return HashSet::default();
        }
        let is_targeted = !self.options.targets.is_empty();
        let instances: Vec<_> = state.instances().map(|(address, _, instance)| (address, instance)).collect();
        // Terraform's refresh drops such a data source from the state, so nothing is destroyed for its sake.
        let unread = self.unread_by_destroy.borrow();
        // An instance passes its fate on through `leads`, and takes that of another through `follows`.
        let leads = |(address, instance): &(InstanceAddress, &InstanceState)| {
            if is_targeted { as_dependee(address) } else { self.dependees(address, instance, false) }
        };
        let follows = |(address, instance): &(InstanceAddress, &InstanceState)| {
            if is_targeted { self.dependees(address, instance, true) } else { as_dependee(address) }
        };

        let mut followers: HashMap<Dependee, Vec<usize>> = HashMap::default();
        let mut pending = Vec::new();
        for (position, instance) in instances.iter().enumerate() {
            for dependee in follows(instance) {
                followers.entry(dependee).or_default().push(position);
            }
            let is_named =
                if is_targeted { self.selection.names(&instance.0) } else { self.selection.excludes(&instance.0) };
            if is_named {
                pending.push(position);
            }
        }

        let mut is_reached = vec![false; instances.len()];
        while let Some(position) = pending.pop() {
            if is_reached[position] {
                continue;
            }
            is_reached[position] = true;
            if is_targeted && unread.contains(&instances[position].0) {
                continue;
            }
            for dependee in leads(&instances[position]) {
                pending.extend(followers.remove(&dependee).unwrap_or_default());
            }
        }

        let mut spared = HashSet::default();
        for ((address, _), is_reached) in instances.into_iter().zip(is_reached) {
            let is_spared = if is_targeted { !is_reached } else { is_reached };
            if is_spared {
                spared.insert(address);
            }
        }
        spared
    }

    /// What the objects of an instance depend on. OpenTofu does not tell module instances apart for an exclusion.
    fn dependees(
        &self,
        address: &InstanceAddress,
        instance: &InstanceState,
        by_module_instance: bool,
    ) -> Vec<Dependee> {
        let module = &address.resource.module;
        let of_block = |block: &BlockAddress| {
            if by_module_instance && module.is_instance_of(&block.module) {
                Dependee::BlockInModule(block.clone(), module.clone())
            } else {
                Dependee::Block(block.clone())
            }
        };

        let mut dependees = Vec::new();
        for (_, object) in instance.objects() {
            dependees.extend(object.dependencies.iter().map(of_block));
            dependees.extend(object.instance_dependencies.iter().cloned().map(Dependee::Instance));
        }
        // The state has no dependencies for a data source.
        let graph = self.walk.graph;
        if address.mode() == Mode::Data
            && let Some(id) = graph.block_of(&address.resource)
        {
            dependees.extend(graph.dependencies(id).iter().map(of_block));
        }
        dependees
    }
}

/// Each way in which a dependency can stand for this instance.
fn as_dependee(address: &InstanceAddress) -> Vec<Dependee> {
    let block = address.resource.block();
    vec![
        Dependee::Block(block.clone()),
        Dependee::BlockInModule(block, address.resource.module.clone()),
        Dependee::Instance(address.clone()),
    ]
}
