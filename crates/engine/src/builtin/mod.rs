//! The built-in provider: `terraform_data`, `terraform_remote_state` and three functions.

mod data;
mod functions;
mod remote_state;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use arcstr::literal;
use async_trait::async_trait;
use oxisol_model::{
    AppliedObject, Capabilities, FunctionFailure, FunctionSchema, ImportKey, ImportedObject, Mode, Object,
    PlannedObject, Problem, Provider, ProviderCatalog, ProviderSchema, ProviderSource, RemoteStates, Reply,
    ResourceType, Schema, StoredObject,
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
        Self { installed, built_in: Arc::new(BuiltIn { remote_states, open_outputs: Default::default() }) }
    }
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
}

struct BuiltIn {
    remote_states: Arc<dyn RemoteStates>,
    open_outputs: remote_state::OpenOutputs,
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
        static REMOTE_STATE: LazyLock<Arc<Schema>> = LazyLock::new(|| Arc::new(remote_state::schema()));
        match (mode, type_name) {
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
            _ => data::validate(config),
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

    async fn plan(&self, _: ResourceType<'_>, prior: &Object, proposed: &Value, _: &Value) -> Reply<PlannedObject> {
        Reply::ok(data::plan(&prior.value.unmarked_deep(), proposed.unmarked_deep()))
    }

    async fn apply(&self, _: ResourceType<'_>, _: &Value, planned: &Object, _: &Value) -> Reply<AppliedObject> {
        Reply::ok(AppliedObject { object: data::apply(planned.value.unmarked_deep()).into(), is_legacy: false })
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
            Err(why) => Reply::error("Unsupported move", why),
        }
    }

    async fn read_data(&self, _: ResourceType<'_>, config: &Value) -> Reply<Value> {
        remote_state::read(&*self.remote_states, &self.open_outputs, &config.unmarked_deep())
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionFailure> {
        functions::call(name, arguments).map_err(|message| FunctionFailure { message, argument: Some(0) })
    }
}
