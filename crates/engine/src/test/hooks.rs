//! The engine's hooks, as one run answers them.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use oxisol_model::{InstanceAddress, InstanceKey, ModuleInstance, Provider, ProviderAddress};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use super::mock::Mock;
use super::substitutes::{Substitutes, Substitution, TestProvider};
use crate::hooks::{FailedCondition, TestHooks};
use crate::providers::Providers;
use crate::walk::NodeValues;

#[derive(Default)]
pub(super) struct RunHooks {
    pub substitutes: Arc<Substitutes>,
    /// Shared by all runs of one configuration.
    pub provider_cache: Rc<ProviderCache>,
    /// The run is over, and its objects are being destroyed.
    pub is_cleaning_up: bool,
    /// As in OpenTofu, the plan knows all mocked values, whatever `override_during` says.
    pub knows_mocks_in_plan: Cell<bool>,
    pub failed_conditions: RefCell<Vec<FailedCondition>>,
    pub applied_values: RefCell<Option<NodeValues>>,
}

impl TestHooks for RunHooks {
    fn replaces_provider(&self, address: &ProviderAddress) -> bool {
        self.substitutes.providers.contains_key(address)
    }

    fn provider_config(&self, address: &ProviderAddress, key: &InstanceKey) -> Option<Result<Value, Diagnostics>> {
        match self.substitutes.providers.get(address)? {
            TestProvider::Real(Ok(configs)) => configs.get(key).cloned().map(Ok),
            TestProvider::Real(Err(errors)) => Some(Err(errors.clone())),
            TestProvider::Mock { .. } => None,
        }
    }

    fn mock_provider(
        &self,
        instance: &InstanceAddress,
        address: &ProviderAddress,
        providers: &Providers<'_>,
    ) -> Option<Result<Arc<dyn Provider>, Diagnostic>> {
        let substitution = self.substitutes.for_instance(instance, address)?;
        let given = match substitution {
            Substitution::Overridden(values) => Some(values),
            Substitution::Mocked(defaults) => defaults,
        };
        let mock = |real| -> Arc<dyn Provider> {
            Arc::new(Mock {
                real,
                given: given.cloned(),
                is_override: matches!(substitution, Substitution::Overridden(_)),
                is_known_in_plan: self.knows_mocks_in_plan.get() || given.is_some_and(|given| given.is_known_in_plan),
                seed: foldhash::quality::FixedState::with_seed(self.substitutes.seed).hash_one(instance),
            })
        };
        Some(providers.any(&address.source).map(mock))
    }

    fn reusable_provider(&self, address: &ProviderAddress, config: &Value) -> Option<Arc<dyn Provider>> {
        self.provider_cache.find(address, config)
    }

    fn provider_configured(&self, address: &ProviderAddress, config: &Value, provider: &Arc<dyn Provider>) {
        self.provider_cache.add(address, CachedProvider { config: config.clone(), provider: provider.clone() });
    }

    fn overridden_outputs(&self, module: &ModuleInstance) -> Option<&Value> {
        self.substitutes.module_outputs(module)
    }

    fn condition_failed(&self, failure: FailedCondition) {
        self.failed_conditions.borrow_mut().push(failure);
    }

    fn ignores_prevent_destroy(&self) -> bool {
        self.is_cleaning_up
    }

    fn apply_finished(&self, values: &NodeValues) {
        self.applied_values.replace(Some(values.clone()));
    }

    fn take_applied_values(&self) -> Option<NodeValues> {
        self.applied_values.take()
    }
}

/// Configured providers, kept from one run to the next, since starting one can take longer than the run.
#[derive(Default)]
pub(super) struct ProviderCache {
    /// The newest first.
    by_address: RefCell<HashMap<ProviderAddress, Vec<CachedProvider>>>,
}

struct CachedProvider {
    config: Value,
    provider: Arc<dyn Provider>,
}

impl ProviderCache {
    /// For each address. Each is a process, and a suite may try any number of configurations.
    const MOST_KEPT: usize = 4;

    fn find(&self, address: &ProviderAddress, config: &Value) -> Option<Arc<dyn Provider>> {
        let by_address = self.by_address.borrow();
        let cached = by_address.get(address)?.iter().find(|cached| cached.config == *config)?;
        Some(cached.provider.clone())
    }

    fn add(&self, address: &ProviderAddress, provider: CachedProvider) {
        let mut by_address = self.by_address.borrow_mut();
        let kept = by_address.entry(address.clone()).or_default();
        kept.truncate(Self::MOST_KEPT - 1);
        kept.insert(0, provider);
    }

    /// For when objects change, since a provider may have cached what it read. One that takes no arguments has no
    /// service to read from, and is kept.
    pub(super) fn drop_stale(&self) {
        for kept in self.by_address.borrow_mut().values_mut() {
            kept.retain(|cached| cached.config.is_empty());
        }
    }

    pub(super) fn clear(&self) {
        self.by_address.borrow_mut().clear();
    }
}
