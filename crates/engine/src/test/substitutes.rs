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

#[derive(Default)]
pub(super) struct Overrides {
    pub by_target: HashMap<Target, Arc<MockValues>>,
    /// The targets that were written with `[*]`, in the order of their blocks.
    pub wildcards: Vec<Target>,
}

impl Overrides {
    /// Of the wildcards that cover a module or a resource instance, the one that names the most keys.
    fn best_wildcard(&self, module: &ModuleInstance, instance: Option<&InstanceAddress>) -> Option<Target> {
        let covers = |target: &&Target| {
            let steps = &target.module().0;
            let is_in_module = steps.len() == module.0.len()
                && steps.iter().zip(module.0.iter()).all(|(wanted, step)| {
                    wanted.name == step.name && (wanted.key == InstanceKey::None || wanted.key == step.key)
                });
            is_in_module
                && match (target, instance) {
                    (Target::Module(_), None) => true,
                    (Target::Resource(wanted), Some(it)) => wanted.name == it.resource.name,
                    (Target::Instance(wanted), Some(it)) => {
                        wanted.resource.name == it.resource.name && wanted.key == it.key
                    }
                    _ => false,
                }
        };
        let key_count = |target: &&Target| {
            let in_modules = target.module().0.iter().filter(|step| step.key != InstanceKey::None).count();
            in_modules + usize::from(matches!(target, Target::Instance(_)))
        };
        self.wildcards.iter().filter(covers).max_by_key(key_count).cloned()
    }
}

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
        if overrides.by_target.is_empty() {
            return None;
        }
        let mut targets = vec![Target::Instance(instance.clone()), Target::Resource(instance.resource.clone())];
        targets.extend(overrides.best_wildcard(&instance.resource.module, Some(instance)));
        if self.is_opentofu {
            let ResourceAddress { module, name } = &instance.resource;
            targets.push(Target::Resource(ResourceAddress { module: module.path().unkeyed(), name: name.clone() }));
        }
        targets.iter().find_map(|target| overrides.by_target.get(target))
    }

    /// The outputs given for an overridden instance of a module. The most exact override wins.
    pub(super) fn module_outputs(&self, module: &ModuleInstance) -> Option<&Value> {
        if self.overrides.by_target.is_empty() {
            return None;
        }
        let (last, leading) = module.0.split_last()?;
        let whole_call = ModuleInstance(leading.into()).child(last.name.clone(), InstanceKey::None);
        let mut targets = vec![Target::Module(module.clone()), Target::Module(whole_call)];
        targets.extend(self.overrides.best_wildcard(module, None));
        if self.is_opentofu {
            targets.push(Target::Module(module.path().unkeyed()));
        }
        targets.iter().find_map(|target| self.overrides.by_target.get(target)).map(|found| &found.values)
    }
}
