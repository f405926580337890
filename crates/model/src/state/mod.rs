//! The state in memory. Objects are shared, so a copy costs one reference count for each.

mod dependencies;
mod edit;
mod instances;
mod object;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use dependencies::{Dependencies, Dependency};
pub use edit::Moving;
pub use instances::Instances;
pub use object::*;
use oxisol_value::Str;

use crate::{CheckResults, DeposedKey, InstanceAddress, InstanceKey, ProviderAddress, ResourceAddress, Storable};

/// Fields of the state file that this release does not know, kept so that they are written back.
pub type UnknownFields = Option<Arc<serde_json::Map<String, serde_json::Value>>>;

#[derive(Clone, Debug, Default)]
pub struct State {
    /// Empty until the state is first stored. The store sets it, and `serial`.
    pub lineage: Str,
    pub serial: u64,
    /// The release that wrote the stored state.
    pub terraform_version: Str,
    /// The root module's outputs, with no marks. Null ones are absent, unless their value could not be known.
    pub outputs: BTreeMap<Str, OutputState>,
    /// No instance is without objects. Only in the result of a failed apply may a resource be without instances.
    pub resources: BTreeMap<ResourceAddress, ResourceState>,
    pub checks: CheckResults,
    pub unknown_fields: UnknownFields,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OutputState {
    pub value: Storable,
    pub sensitive: bool,
}

#[derive(Clone, Debug)]
pub struct ResourceState {
    pub provider: Arc<ProviderAddress>,
    pub instances: Instances,
    pub unknown_fields: UnknownFields,
}

#[derive(Clone, Debug, Default)]
pub struct InstanceState {
    pub current: Option<Arc<StoredObject>>,
    pub deposed: BTreeMap<DeposedKey, Arc<StoredObject>>,
    /// Which instance of a provider configuration with `for_each` manages this one.
    pub provider_key: InstanceKey,
}

impl InstanceState {
    pub fn is_empty(&self) -> bool {
        self.current.is_none() && self.deposed.is_empty()
    }

    pub fn object(&self, deposed: Option<&DeposedKey>) -> Option<&Arc<StoredObject>> {
        deposed.map_or(self.current.as_ref(), |key| self.deposed.get(key))
    }

    /// Stores or removes the current object, or a deposed one.
    pub fn set_object(&mut self, deposed: Option<&DeposedKey>, object: Option<Arc<StoredObject>>) {
        match (deposed, object) {
            (None, object) => self.current = object,
            (Some(key), Some(object)) => {
                self.deposed.insert(key.clone(), object);
            }
            (Some(key), None) => {
                self.deposed.remove(key);
            }
        }
    }

    /// The current object, then the deposed ones.
    pub fn objects(&self) -> impl Iterator<Item = (Option<&DeposedKey>, &Arc<StoredObject>)> {
        let current = self.current.iter().map(|object| (None, object));
        current.chain(self.deposed.iter().map(|(key, object)| (Some(key), object)))
    }

    pub fn objects_mut(&mut self) -> impl Iterator<Item = &mut Arc<StoredObject>> {
        self.current.iter_mut().chain(self.deposed.values_mut())
    }
}

/// All that is now known of one instance. It replaces what the state held, so replaying it twice does no harm.
#[derive(Clone, Debug)]
pub struct InstanceUpdate {
    pub address: InstanceAddress,
    pub provider: Arc<ProviderAddress>,
    /// Empty to remove the instance.
    pub instance: InstanceState,
}

impl State {
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }

    pub fn instance(&self, address: &InstanceAddress) -> Option<&InstanceState> {
        self.resources.get(&address.resource)?.instances.get(&address.key)
    }

    /// In address order.
    pub fn instances(&self) -> impl Iterator<Item = (InstanceAddress, &ResourceState, &InstanceState)> {
        self.resources.iter().flat_map(|(address, resource)| {
            resource.instances.iter().map(move |(key, instance)| (address.instance(key.clone()), resource, instance))
        })
    }

    pub fn remove_instance(&mut self, address: &InstanceAddress) -> Option<InstanceState> {
        let resource = self.resources.get_mut(&address.resource)?;
        let removed = resource.instances.remove(&address.key);
        if resource.instances.is_empty() {
            self.resources.remove(&address.resource);
        }
        removed
    }

    /// Changes one instance, which is added if it is missing and removed if it is left empty.
    pub fn edit(
        &mut self,
        address: &InstanceAddress,
        provider: &Arc<ProviderAddress>,
        edit: impl FnOnce(&mut InstanceState),
    ) {
        let resource = self.resources.get_mut(&address.resource).filter(|resource| resource.provider == *provider);
        if let Some(instance) = resource.and_then(|resource| resource.instances.get_mut(&address.key)) {
            edit(instance);
            if instance.is_empty() {
                self.remove_instance(address);
            }
            return;
        }
        let mut instance = self.instance(address).cloned().unwrap_or_default();
        edit(&mut instance);
        self.update(InstanceUpdate { address: address.clone(), provider: provider.clone(), instance });
    }

    /// A null removes the output.
    pub fn set_output(&mut self, name: &Str, output: OutputState) {
        if output.value.is_null() {
            self.outputs.remove(name);
        } else {
            self.outputs.insert(name.clone(), output);
        }
    }

    pub fn update(&mut self, InstanceUpdate { address, provider, instance }: InstanceUpdate) {
        if instance.is_empty() {
            self.remove_instance(&address);
            return;
        }
        let resource = self.resources.entry(address.resource).or_insert_with(|| ResourceState {
            provider: provider.clone(),
            instances: Instances::default(),
            unknown_fields: None,
        });
        // An equal address may name the other public registry, and a stored address is never rewritten.
        if resource.provider != provider {
            resource.provider = provider;
        }
        resource.instances.insert(address.key, instance);
    }
}
