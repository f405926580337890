//! What a run puts in place of the configuration's providers, resources and modules, and what it notes on the way.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use oxisol_model::{
    Checkable, InstanceAddress, InstanceKey, Mode, ModuleInstance, Provider, ProviderAddress, ResourceAddress, Target,
};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::{Str, Value};

use super::mock::Mock;
use crate::providers::Providers;
use crate::walk::NodeValues;

/// The values of one `mock_*` or `override_*` block.
pub(super) struct Answer {
    /// An object or a map.
    pub values: Value,
    /// They are known from the plan on.
    pub is_early: bool,
    /// The block's file and line.
    pub location: String,
}

pub(super) type Overrides = HashMap<Target, Arc<Answer>>;

/// A provider configuration from the test file.
pub(super) enum Supplied {
    /// Mistakes count only if something uses the provider.
    Real(Result<HashMap<InstanceKey, Value>, Diagnostics>),
    Mock {
        types: HashMap<(Mode, Str), Arc<Answer>>,
        overrides: Overrides,
    },
}

#[derive(Default)]
pub(super) struct StandIns {
    pub providers: HashMap<ProviderAddress, Supplied>,
    pub overrides: Overrides,
    /// A target with no keys covers every instance of its modules.
    pub is_opentofu: bool,
    /// Makes the values that one run generates differ from another's.
    pub seed: u64,
}

impl StandIns {
    /// The most exact override wins.
    fn find<'a>(&self, overrides: &'a Overrides, instance: &InstanceAddress) -> Option<&'a Arc<Answer>> {
        if overrides.is_empty() {
            return None;
        }
        let ResourceAddress { module, name } = &instance.resource;
        let everywhere = || Target::Resource(ResourceAddress { module: module.path().unkeyed(), name: name.clone() });
        overrides
            .get(&Target::Instance(instance.clone()))
            .or_else(|| overrides.get(&Target::Resource(instance.resource.clone())))
            .or_else(|| overrides.get(&everywhere()).filter(|_| self.is_opentofu))
    }
}

/// A condition that did not hold, or that a plan could not decide.
pub(super) struct Failure {
    pub subject: Checkable,
    pub module: ModuleInstance,
    pub key: InstanceKey,
    pub diagnostic: Diagnostic,
}

/// An engine's part in a test.
#[derive(Default)]
pub(crate) struct Testing {
    pub(super) stand_ins: Arc<StandIns>,
    pub(super) failures: RefCell<Vec<Failure>>,
    /// All mocked values are known from the plan on, as in OpenTofu.
    pub(super) is_early: Cell<bool>,
    /// What a test made must go, even where the configuration says to keep it.
    pub is_cleaning_up: bool,
    /// What the last apply evaluated. Assertions must see the same, since functions such as `uuid` never repeat.
    pub applied: RefCell<Option<NodeValues>>,
    configured: RefCell<HashMap<ProviderAddress, Vec<Configured>>>,
}

struct Configured {
    config: Value,
    provider: Arc<dyn Provider>,
}

impl Testing {
    /// Whether the test file's configuration replaces the module's.
    pub(crate) fn supplies(&self, address: &ProviderAddress) -> bool {
        self.stand_ins.providers.contains_key(address)
    }

    pub(crate) fn provider_config(
        &self,
        address: &ProviderAddress,
        key: &InstanceKey,
    ) -> Option<Result<Value, Diagnostics>> {
        match self.stand_ins.providers.get(address)? {
            Supplied::Real(Ok(configs)) => configs.get(key).cloned().map(Ok),
            Supplied::Real(Err(errors)) => Some(Err(errors.clone())),
            Supplied::Mock { .. } => None,
        }
    }

    /// What answers for an instance that is overridden, or whose provider is mocked.
    pub(crate) fn mock(
        &self,
        instance: &InstanceAddress,
        address: &ProviderAddress,
        providers: &Providers<'_>,
    ) -> Option<Result<Arc<dyn Provider>, Diagnostic>> {
        let stand_ins = &*self.stand_ins;
        let mut overridden = stand_ins.find(&stand_ins.overrides, instance);
        let answer = match stand_ins.providers.get(address) {
            Some(Supplied::Mock { types, overrides }) => {
                overridden = overridden.or_else(|| stand_ins.find(overrides, instance));
                overridden.or_else(|| types.get(&(instance.mode(), instance.type_name().clone())))
            }
            _ => Some(overridden?),
        };
        let mock = |real| -> Arc<dyn Provider> {
            Arc::new(Mock {
                real,
                answer: answer.cloned(),
                is_override: overridden.is_some(),
                is_early: self.is_early.get() || answer.is_some_and(|answer| answer.is_early),
                seed: foldhash::quality::FixedState::with_seed(stand_ins.seed).hash_one(instance),
            })
        };
        Some(providers.any(&address.source).map(mock))
    }

    /// The outputs given for an overridden instance of a module.
    pub(crate) fn module_outputs(&self, module: &ModuleInstance) -> Option<&Value> {
        let StandIns { overrides, is_opentofu, .. } = &*self.stand_ins;
        let (last, leading) = module.0.split_last().filter(|_| !overrides.is_empty())?;
        let call = ModuleInstance(leading.into()).child(last.name.clone(), InstanceKey::None);
        let candidates = [module.clone(), call].into_iter().chain(is_opentofu.then(|| module.path().unkeyed()));
        candidates.map(Target::Module).find_map(|target| Some(&overrides.get(&target)?.values))
    }

    pub(crate) fn note_failure(
        &self,
        subject: Checkable,
        module: &ModuleInstance,
        key: &InstanceKey,
        why: &Diagnostic,
    ) {
        let failure = Failure { subject, module: module.clone(), key: key.clone(), diagnostic: why.clone() };
        self.failures.borrow_mut().push(failure);
    }

    /// A provider that an earlier run configured in the same way.
    pub(crate) fn configured(&self, address: &ProviderAddress, config: &Value) -> Option<Arc<dyn Provider>> {
        let configured = self.configured.borrow();
        configured.get(address)?.iter().find(|it| it.config == *config).map(|it| it.provider.clone())
    }

    pub(crate) fn keep_configured(&self, address: &ProviderAddress, config: &Value, provider: &Arc<dyn Provider>) {
        // Each is a process, and a suite may try any number of configurations.
        const MOST_KEPT: usize = 4;
        let mut configured = self.configured.borrow_mut();
        let kept = configured.entry(address.clone()).or_default();
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, Configured { config: config.clone(), provider: provider.clone() });
    }

    /// For when objects change: a provider may have cached what it read. One that takes no configuration has no service
    /// to read from, and is kept unless `is_stopped`.
    pub(super) fn drop_configured(&self, is_stopped: bool) {
        for kept in self.configured.borrow_mut().values_mut() {
            kept.retain(|it| it.config.is_empty() && !is_stopped);
        }
    }
}
