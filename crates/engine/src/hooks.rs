//! The points at which the test runner changes what the engine does. This is all that the engine knows of it.

use std::sync::Arc;

use oxisol_model::{Checkable, InstanceAddress, InstanceKey, ModuleInstance, Provider, ProviderAddress};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use crate::providers::Providers;
use crate::walk::NodeValues;

/// Each method's default is what happens outside a test.
pub(crate) trait TestHooks {
    /// Whether the test file configures or mocks this provider, so that the module's own block is ignored.
    fn replaces_provider(&self, _address: &ProviderAddress) -> bool {
        false
    }

    /// The test file's arguments for a provider configuration.
    fn provider_config(&self, _address: &ProviderAddress, _key: &InstanceKey) -> Option<Result<Value, Diagnostics>> {
        None
    }

    /// What answers for a resource instance that is overridden, or whose provider is mocked.
    fn mock_provider(
        &self,
        _instance: &InstanceAddress,
        _address: &ProviderAddress,
        _providers: &Providers<'_>,
    ) -> Option<Result<Arc<dyn Provider>, Diagnostic>> {
        None
    }

    /// A provider process that an earlier run configured with the same arguments.
    fn reusable_provider(&self, _address: &ProviderAddress, _config: &Value) -> Option<Arc<dyn Provider>> {
        None
    }

    fn provider_configured(&self, _address: &ProviderAddress, _config: &Value, _provider: &Arc<dyn Provider>) {}

    /// The outputs that stand for an overridden instance of a module, in which nothing is then evaluated.
    fn overridden_outputs(&self, _module: &ModuleInstance) -> Option<&Value> {
        None
    }

    fn condition_failed(&self, _failure: FailedCondition) {}

    /// What a test made must be destroyed, even where the configuration says to keep it.
    fn ignores_prevent_destroy(&self) -> bool {
        false
    }

    /// Receives the values that an apply evaluated.
    fn apply_finished(&self, _values: &NodeValues) {}

    /// Gives those values back. Assertions must see the same ones, since functions such as `uuid` never repeat.
    fn take_applied_values(&self) -> Option<NodeValues> {
        None
    }
}

/// The hooks of an engine that runs no test.
pub(crate) struct NoTest;

impl TestHooks for NoTest {}

/// A condition that did not hold, or that a plan could not decide.
pub(crate) struct FailedCondition {
    pub subject: Checkable,
    pub module: ModuleInstance,
    pub key: InstanceKey,
    /// Exactly as it is reported, since the test runner finds the failure by it.
    pub diagnostic: Diagnostic,
}
