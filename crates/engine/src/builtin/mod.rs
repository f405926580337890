//! The built-in provider: `terraform_data`, `terraform_remote_state` and three functions.

mod data;
mod functions;
mod remote_state;
pub(crate) mod store;
mod tfe_outputs;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use arcstr::literal;
use async_trait::async_trait;
use oxisol_config::Config;
use oxisol_model::{
    AppliedObject, Capabilities, FunctionFailure, FunctionSchema, ImportKey, ImportedObject, Mode, Object,
    PlannedObject, Problem, Provider, ProviderCatalog, ProviderSchema, ProviderSource, RemoteStates, Reply,
    ResourceType, Schema, State, StoredObject,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Str, Value};

/// Adds the built-in provider to the installed ones.
pub struct WithBuiltIn {
    installed: Arc<dyn ProviderCatalog>,
    built_in: Arc<BuiltIn>,
}

impl WithBuiltIn {
    pub fn new(installed: Arc<dyn ProviderCatalog>, remote_states: Arc<dyn RemoteStates>) -> Self {
        let built_in = BuiltIn { remote_states, open_outputs: Default::default(), has_store: AtomicBool::new(false) };
        Self { installed, built_in: Arc::new(built_in) }
    }

    /// Gives `terraform_data` its `store` block from here on. It must come before the catalog is used for a run.
    pub fn add_data_store(&self) {
        self.built_in.has_store.store(true, Ordering::Relaxed);
    }

    /// Calls [`Self::add_data_store`] if the configuration needs it.
    pub fn adapt_to_config(&self, config: &Config) {
        if store::is_in_config(config) {
            self.add_data_store();
        }
    }

    /// Calls [`Self::add_data_store`] if the state needs it.
    pub fn adapt_to_state(&self, state: &State) {
        if store::is_in_state(state) {
            self.add_data_store();
        }
    }
}

pub(crate) fn has_data_store(catalog: &dyn ProviderCatalog) -> bool {
    let provider = catalog.schema(&ProviderSource::BUILT_IN).ok();
    let schema = provider.and_then(|provider| provider.resource(Mode::Managed, "terraform_data"));
    schema.is_some_and(|schema| schema.block.has_write_only())
}

impl ProviderCatalog for WithBuiltIn {
    fn schema(&self, source: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic> {
        if source.is_built_in() { Ok(self.built_in.clone()) } else { self.installed.schema(source) }
    }

    fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        if source.is_built_in() { Ok(self.built_in.clone()) } else { self.installed.start(source) }
    }

    fn open_remote_outputs(&self, object: &Value, may_read: bool) -> Option<BTreeSet<Str>> {
        self.built_in.open_outputs.get(&*self.built_in.remote_states, object, may_read)
    }

    fn foresee(&self, ty: ResourceType<'_>, config: &Value) -> Option<Reply<Value>> {
        tfe_outputs::foresee(&*self.built_in.remote_states, ty, config)
    }
}

struct BuiltIn {
    remote_states: Arc<dyn RemoteStates>,
    open_outputs: remote_state::OpenOutputs,
    /// Which schema `terraform_data` has. [`store`] says why there are two.
    has_store: AtomicBool,
}

impl ProviderSchema for BuiltIn {
    fn provider(&self) -> Arc<Schema> {
        Arc::default()
    }

    fn provider_meta(&self) -> Option<Arc<Schema>> {
        None
    }

    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<Schema>> {
        static DATA: LazyLock<Arc<Schema>> = LazyLock::new(|| Arc::new(data::schema()));
        static DATA_WITH_STORE: LazyLock<Arc<Schema>> = LazyLock::new(|| Arc::new(store::schema()));
        static REMOTE_STATE: LazyLock<Arc<Schema>> = LazyLock::new(|| Arc::new(remote_state::schema()));
        match (mode, type_name) {
            (Mode::Managed, "terraform_data") if self.has_store.load(Ordering::Relaxed) => {
                Some(DATA_WITH_STORE.clone())
            }
            (Mode::Managed, "terraform_data") => Some(DATA.clone()),
            (Mode::Data, "terraform_remote_state") => Some(REMOTE_STATE.clone()),
            _ => None,
        }
    }

    fn type_names(&self, mode: Mode) -> Vec<Str> {
        match mode {
            Mode::Managed => vec![literal!("terraform_data")],
            Mode::Data => vec![literal!("terraform_remote_state")],
            _ => Vec::new(),
        }
    }

    fn function(&self, name: &str) -> Option<Arc<FunctionSchema>> {
        functions::schema(name).map(Arc::new)
    }

    fn function_names(&self) -> Vec<Str> {
        functions::NAMES.map(Str::from).into()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { move_resource_state: true, ..Capabilities::default() }
    }
}

#[async_trait]
impl Provider for BuiltIn {
    async fn validate_config(&self, _: &Value) -> Vec<Problem> {
        Vec::new()
    }

    async fn configure(&self, _: &Value) -> Vec<Problem> {
        Vec::new()
    }

    async fn validate(&self, ty: ResourceType<'_>, config: &Value) -> Vec<Problem> {
        match ty.mode {
            Mode::Data => remote_state::validate(&*self.remote_states, &config.unmarked_deep()),
            _ => data::validate(config).into_iter().chain(store::validate(config)).collect(),
        }
    }

    async fn upgrade(&self, ty: ResourceType<'_>, stored: &StoredObject) -> Reply<Object> {
        match stored.attributes.decode(ty.schema.block.ty()) {
            Ok(value) => Reply::ok(data::with_shared_output(value.unmarked_deep()).into()),
            Err(why) => Reply::error("Unreadable object in the state", why),
        }
    }

    async fn read(&self, _: ResourceType<'_>, current: &Object) -> Reply<Object> {
        Reply::ok(current.value.unmarked_deep().into())
    }

    async fn plan(
        &self,
        ty: ResourceType<'_>,
        prior: &Object,
        proposed: &Value,
        config: &Value,
    ) -> Reply<PlannedObject> {
        if store::is_in(proposed) {
            return self.plan_again(ty, prior, proposed, config, &[]).await;
        }
        Reply::ok(data::plan(&prior.value.unmarked_deep(), proposed.unmarked_deep()))
    }

    /// Only a plan with a `store` has private data.
    async fn plan_again(
        &self,
        _: ResourceType<'_>,
        prior: &Object,
        proposed: &Value,
        config: &Value,
        planned_private: &[u8],
    ) -> Reply<PlannedObject> {
        let [prior, proposed, config] = [&prior.value, proposed, config].map(Value::unmarked_deep);
        Reply::ok(store::plan(&prior, &proposed, &config, planned_private))
    }

    async fn apply(&self, _: ResourceType<'_>, _: &Value, planned: &Object, config: &Value) -> Reply<AppliedObject> {
        let planned = planned.value.unmarked_deep();
        let value =
            if store::is_in(&planned) { store::apply(&planned, &config.unmarked_deep()) } else { data::apply(planned) };
        Reply::ok(AppliedObject { object: value.into(), is_legacy: false })
    }

    async fn import(&self, ty: ResourceType<'_>, key: &ImportKey) -> Reply<Vec<ImportedObject>> {
        let ImportKey::Id(id) = key else {
            return Reply::error("Import by identity is not supported", "terraform_data is imported by its id.");
        };
        let object = data::adopted(ty.schema, id.clone().into(), Value::NULL).into();
        Reply::ok(vec![ImportedObject { type_name: ty.name.clone(), object }])
    }

    async fn move_object(
        &self,
        ty: ResourceType<'_>,
        from_provider: &ProviderSource,
        from_type: &str,
        stored: &StoredObject,
    ) -> Reply<Object> {
        match data::from_null_resource(ty.schema, from_provider, from_type, stored) {
            Ok(value) => Reply::ok(value.into()),
            Err(why) => Reply::error("Unsupported source provider for move operation", why),
        }
    }

    async fn read_data(&self, _: ResourceType<'_>, config: &Value) -> Reply<Value> {
        remote_state::read(&*self.remote_states, &self.open_outputs, &config.unmarked_deep())
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionFailure> {
        functions::call(name, arguments).map_err(|message| FunctionFailure { message, argument: Some(0) })
    }
}
