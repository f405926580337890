//! What a run puts in place of the configuration's providers, resources and modules.

use std::sync::Arc;

use foldhash::HashMap;
use oxisol_model::{InstanceAddress, InstanceKey, Mode, ModuleInstance, ProviderAddress, ResourceAddress, Target};
use oxisol_syntax::Diagnostics;
use oxisol_value::{Str, Value};

/// The values of one `mock_*` or `override_*` block.
pub(super) struct MockValues {
    /// An object or a map.
    pub values: Value,
    /// The block has `override_during = plan`.
    pub is_known_in_plan: bool,
    /// The block's file and line.
    pub location: String,
}

pub(super) type Overrides = HashMap<Target, Arc<MockValues>>;

/// A provider configuration from the test file.
pub(super) enum TestProvider {
    /// The arguments of each instance. Mistakes count only if something uses the provider.
    Real(Result<HashMap<InstanceKey, Value>, Diagnostics>),
    Mock {
        types: HashMap<(Mode, Str), Arc<MockValues>>,
        overrides: Overrides,
    },
}

#[derive(Default)]
pub(super) struct Substitutes {
    pub providers: HashMap<ProviderAddress, TestProvider>,
    /// Those of the file and the run. A mocked provider has its own.
    pub overrides: Overrides,
    /// In OpenTofu, a target with no keys covers every instance of its modules.
    pub is_opentofu: bool,
    /// Makes the values that one run generates differ from another's.
    pub seed: u64,
}

/// Why no real provider serves a resource instance.
pub(super) enum Substitution<'a> {
    Overridden(&'a Arc<MockValues>),
    /// Its provider is mocked, perhaps with defaults for its type.
    Mocked(Option<&'a Arc<MockValues>>),
}

impl Substitutes {
    pub(super) fn for_instance(
        &self,
        instance: &InstanceAddress,
        provider: &ProviderAddress,
    ) -> Option<Substitution<'_>> {
        if let Some(values) = self.find_override(&self.overrides, instance) {
            return Some(Substitution::Overridden(values));
        }
        let TestProvider::Mock { types, overrides } = self.providers.get(provider)? else { return None };
        Some(match self.find_override(overrides, instance) {
            Some(values) => Substitution::Overridden(values),
            None => Substitution::Mocked(types.get(&(instance.mode(), instance.type_name().clone()))),
        })
    }

    /// The most exact override wins.
    fn find_override<'a>(&self, overrides: &'a Overrides, instance: &InstanceAddress) -> Option<&'a Arc<MockValues>> {
        if overrides.is_empty() {
            return None;
        }
        let mut targets = vec![Target::Instance(instance.clone()), Target::Resource(instance.resource.clone())];
        if self.is_opentofu {
            let ResourceAddress { module, name } = &instance.resource;
            targets.push(Target::Resource(ResourceAddress { module: module.path().unkeyed(), name: name.clone() }));
        }
        targets.iter().find_map(|target| overrides.get(target))
    }

    /// The outputs given for an overridden instance of a module. The most exact override wins.
    pub(super) fn module_outputs(&self, module: &ModuleInstance) -> Option<&Value> {
        if self.overrides.is_empty() {
            return None;
        }
        let (last, leading) = module.0.split_last()?;
        let whole_call = ModuleInstance(leading.into()).child(last.name.clone(), InstanceKey::None);
        let mut targets = vec![Target::Module(module.clone()), Target::Module(whole_call)];
        if self.is_opentofu {
            targets.push(Target::Module(module.path().unkeyed()));
        }
        targets.iter().find_map(|target| self.overrides.get(target)).map(|found| &found.values)
    }
}
