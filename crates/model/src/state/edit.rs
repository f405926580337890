//! Changes that people make to a state by hand. Each either succeeds, or leaves the state as it was.

use std::collections::BTreeSet;
use std::sync::Arc;

use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Str;

use crate::{
    Dependencies, InstanceAddress, InstanceKey, InstanceState, Mode, ModuleInstance, ModuleStep, ProviderAddress,
    ProviderSource, ResourceAddress, ResourceName, ResourceState, State, Target,
};

/// Resources, or single instances, that were taken out of a state and are on their way to new addresses.
pub struct Moving {
    from: Target,
    to: Target,
    resources: Vec<(ResourceAddress, ResourceState)>,
}

fn missing(target: &Target) -> Diagnostic {
    let summary = match target {
        Target::Module(_) => "Unknown module",
        Target::Resource(_) => "Unknown resource",
        Target::Instance(_) => "Unknown resource instance",
    };
    Diagnostic::error(summary, format!("The state holds no {target}."))
}

impl State {
    /// The instances that `target` covers, in address order. The cost does not grow with the rest of the state.
    pub fn find(&self, target: &Target) -> Vec<InstanceAddress> {
        match target {
            Target::Instance(address) if self.instance(address).is_some() => vec![address.clone()],
            Target::Instance(_) => Vec::new(),
            Target::Resource(address) => self.instances_of(address).collect(),
            Target::Module(_) => {
                self.resources_under(target).into_iter().flat_map(|it| self.instances_of(it)).collect()
            }
        }
    }

    fn instances_of<'a>(&'a self, address: &'a ResourceAddress) -> impl Iterator<Item = InstanceAddress> {
        let keys = self.resources.get(address).into_iter().flat_map(|resource| resource.instances.keys());
        keys.map(|key| address.instance(key.clone()))
    }

    /// Addresses are ordered by the depth of their module first. So the resources under the module `target` lie in one
    /// run at each depth, which begins at the least address that `target` could cover there.
    fn resources_under(&self, target: &Target) -> Vec<&ResourceAddress> {
        let deepest = self.resources.last_key_value().map_or(0, |(address, _)| address.module.0.len());
        let mut steps = target.module().0.to_vec();
        let mut found = Vec::new();
        while steps.len() <= deepest {
            let least = ResourceAddress {
                module: ModuleInstance(steps.as_slice().into()),
                name: ResourceName { mode: Mode::Data, type_name: Str::new(), name: Str::new() },
            };
            let is_in_run = |module: &ModuleInstance| module.0.len() == steps.len() && target.contains_module(module);
            let following = self.resources.range(least..).map(|(address, _)| address);
            found.extend(following.take_while(|address| is_in_run(&address.module)));
            steps.push(ModuleStep { name: Str::new(), key: InstanceKey::None });
        }
        found
    }

    /// The error for an address that names nothing here.
    pub fn not_found(&self, target: &Target) -> Diagnostic {
        let error = missing(target);
        if let Some(sibling) = target.resource().and_then(|resource| self.instances_of(resource).next()) {
            return error.hint(format!("give the keys as they are in '{sibling}'"));
        }
        let wanted = target.resource().map_or_else(|| target.to_string(), ToString::to_string);
        let names: Vec<String> = self.resources.keys().map(ToString::to_string).collect();
        error.suggest(&wanted, names.iter().map(String::as_str)).hint("`oxisol state list` shows what it holds")
    }

    /// [`State::not_found`] for each of `targets`. Only the first few get advice, which searches the whole state.
    pub fn none_found(&self, targets: &[Target]) -> Diagnostics {
        const MOST_ADVISED: usize = 10;
        let (advised, others) = targets.split_at(targets.len().min(MOST_ADVISED));
        advised.iter().map(|target| self.not_found(target)).chain(others.iter().map(missing)).collect()
    }

    /// Marks an object for replacement, or clears that mark. Says whether it had the mark.
    pub fn set_tainted(&mut self, address: &InstanceAddress, is_tainted: bool) -> Option<bool> {
        let object = self.resources.get_mut(&address.resource)?.instances.get_mut(&address.key)?.current.as_mut()?;
        Some(std::mem::replace(&mut Arc::make_mut(object).is_tainted, is_tainted))
    }

    /// Gives the resources of one provider to another, with the same aliases, and names those resources.
    pub fn replace_provider(&mut self, from: &ProviderSource, to: &ProviderSource) -> Vec<ResourceAddress> {
        let matching = self.resources.iter_mut().filter(|(_, resource)| resource.provider.source == *from);
        let replace = |(address, resource): (&ResourceAddress, &mut ResourceState)| {
            resource.provider = Arc::new(ProviderAddress { source: to.clone(), ..(*resource.provider).clone() });
            address.clone()
        };
        matching.map(replace).collect()
    }

    /// The first half of a move: this state without `from`, and what [`State::put`] then adds to any state as `to`.
    pub fn take(&self, from: &Target, to: &Target) -> Result<(State, Moving), Diagnostic> {
        let refuse =
            |why: &str| Diagnostic::error("Invalid target address", format!("{from} cannot become {to}: {why}."));
        let mut rest = self.clone();
        let mut resources = Vec::new();
        let mut to = to.clone();
        match (from, from.resource().zip(to.resource().cloned())) {
            (Target::Module(module), _) if to.resource().is_none() => {
                for (address, resource) in rest.resources.extract_if(.., |address, _| is_within(address, module)) {
                    let relative = ModuleInstance(address.module.0[module.0.len()..].into());
                    resources.push((ResourceAddress { module: to.module().join(&relative), ..address }, resource));
                }
            }
            (_, None) => return Err(refuse("only one of them is a module")),
            (_, Some((old, new))) if (old.name.mode, &old.name.type_name) != (new.name.mode, &new.name.type_name) => {
                return Err(refuse("their types differ")
                    .titled("Invalid state move request")
                    .hint("a `moved` block can change a type, if the provider agrees"));
            }
            (_, Some((old, new))) => {
                let stored =
                    self.resources.get(old).ok_or_else(|| self.not_found(from).titled("Invalid source address"))?;
                let is_repeated = stored.instances.keys().any(|key| *key != InstanceKey::None);
                match (from, &to) {
                    (Target::Resource(_), Target::Instance(_)) if is_repeated => {
                        return Err(refuse("it has keyed instances").hint("move one instance at a time, by its key"));
                    }
                    (Target::Resource(_), _) if is_repeated => {
                        resources.extend(rest.resources.remove(old).map(|it| (new, it)))
                    }
                    _ => {
                        let target = new.instance(key_of(&to));
                        let instance = rest.remove_instance(&old.instance(key_of(from)));
                        let instance = instance.ok_or_else(|| self.not_found(from).titled("Invalid source address"))?;
                        let instances = [(target.key.clone(), instance)].into_iter().collect();
                        let provider = stored.provider.clone();
                        let unknown_fields = stored.unknown_fields.clone();
                        resources.push((new, ResourceState { provider, instances, unknown_fields }));
                        to = Target::Instance(target);
                    }
                }
            }
        }
        if resources.is_empty() {
            return Err(self.not_found(from).titled("Invalid source address"));
        }
        Ok((rest, Moving { from: from.clone(), to, resources }))
    }

    /// The second half of a move. Refuses an address that is in use.
    pub fn put(&mut self, Moving { from, to, resources }: Moving) -> Result<(), Diagnostic> {
        let is_in_use = match &to {
            Target::Module(module) => {
                self.resources.keys().any(|address| address.module == *module)
                    || resources.iter().any(|(address, _)| self.resources.contains_key(address))
            }
            Target::Resource(address) => self.resources.contains_key(address),
            Target::Instance(address) => self.instance(address).is_some(),
        };
        if is_in_use {
            let error =
                Diagnostic::error("Invalid target address", format!("{from} cannot become {to}, which is in use."));
            return Err(error.hint("move that out of the way first"));
        }
        for (address, moved) in resources {
            match self.resources.get_mut(&address) {
                Some(present) => {
                    present.instances.extend(moved.instances.iter().map(|(key, it)| (key.clone(), it.clone())))
                }
                None => {
                    self.resources.insert(address, moved);
                }
            }
        }
        self.follow_instance_dependencies(|address| moved_address(address, &from, &to));
        // As in Terraform, dependencies on the old address go; the next apply records them again in full. They have no
        // keys, so one instance of a module is not what they name.
        if matches!(&from, Target::Module(module) if *module != module.path().unkeyed()) {
            return Ok(());
        }
        let instances = self.resources.values_mut().flat_map(|resource| resource.instances.values_mut());
        for object in instances.filter_map(|instance| instance.current.as_mut()) {
            if object.dependencies.iter().any(|dependency| from.touches_block(dependency)) {
                Arc::make_mut(object).dependencies = Dependencies::default();
            }
        }
        Ok(())
    }

    /// Keeps the order among instances when some of them get new addresses.
    pub fn follow_instance_dependencies(&mut self, moved: impl Fn(&InstanceAddress) -> Option<InstanceAddress>) {
        let instances = self.resources.values_mut().flat_map(|resource| resource.instances.values_mut());
        for object in instances.flat_map(InstanceState::objects_mut) {
            if object.instance_dependencies.iter().any(|address| moved(address).is_some()) {
                let renamed = object.instance_dependencies.iter().map(|it| moved(it).unwrap_or_else(|| it.clone()));
                let sorted: BTreeSet<_> = renamed.collect();
                Arc::make_mut(object).instance_dependencies = sorted.into_iter().collect();
            }
        }
    }

    /// The instances that stand for real objects.
    pub fn managed_instances(&self) -> impl Iterator<Item = InstanceAddress> {
        self.instances().map(|(address, ..)| address).filter(|address| address.mode() == Mode::Managed)
    }
}

fn moved_address(address: &InstanceAddress, from: &Target, to: &Target) -> Option<InstanceAddress> {
    match (from, to) {
        (Target::Module(old), _) => {
            let relative = ModuleInstance(address.resource.module.0.strip_prefix(&old.0[..])?.into());
            let resource = ResourceAddress { module: to.module().join(&relative), name: address.resource.name.clone() };
            Some(resource.instance(address.key.clone()))
        }
        _ if !from.contains(address) => None,
        (_, Target::Instance(new)) => Some(new.clone()),
        _ => to.resource().map(|new| new.instance(address.key.clone())),
    }
}

fn is_within(address: &ResourceAddress, module: &ModuleInstance) -> bool {
    address.module.0.starts_with(&module.0)
}

fn key_of(target: &Target) -> InstanceKey {
    target.clone().into_instance().map(|instance| instance.key).unwrap_or_default()
}
