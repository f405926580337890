//! Builders that the tests share.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use oxisol_context::Context;
use oxisol_model::*;
use oxisol_syntax::Diagnostics;
use oxisol_value::{Type, Value};

use crate::{Backend, BackendSettings, DataFolder, Encryption, Locking, Session};

pub(crate) fn address(text: &str) -> InstanceAddress {
    Target::parse(text).unwrap().into_instance().unwrap()
}

pub(crate) fn provider() -> Arc<ProviderAddress> {
    Arc::new(ProviderAddress { module: ModulePath::default(), source: ProviderSource::BUILT_IN, alias: None })
}

/// Stores an object with this id, or removes the instance.
pub(crate) fn update(text: &str, id: Option<&str>) -> InstanceUpdate {
    let object = |id: &str| StoredObject {
        schema_version: 0,
        attributes: Attributes::Decoded {
            value: Storable::new(Value::object([("id", id.into())])).unwrap(),
            ty: Type::object([("id", Type::String)]),
        },
        identity_schema_version: 0,
        identity: None,
        private: Default::default(),
        is_tainted: false,
        dependencies: Default::default(),
        instance_dependencies: Arc::default(),
        create_before_destroy: false,
        skip_destroy: false,
        unknown_fields: None,
    };
    let instance = InstanceState { current: id.map(object).map(Arc::new), ..InstanceState::default() };
    InstanceUpdate { address: address(text), provider: provider(), instance }
}

pub(crate) fn state_of(instances: &[(&str, &str)]) -> State {
    let mut state = State::default();
    for (address, id) in instances {
        state.update(update(address, Some(id)));
    }
    state
}

/// Each instance as `ADDRESS=ID`.
pub(crate) fn listing(state: &State) -> Vec<String> {
    let id = |instance: &InstanceState| {
        let text = instance.current.as_ref().unwrap().attributes.to_json().unwrap();
        serde_json::from_slice::<serde_json::Value>(&text).unwrap()["id"].as_str().unwrap().to_owned()
    };
    state.instances().map(|(address, _, instance)| format!("{address}={}", id(instance))).collect()
}

pub(crate) fn locking() -> Option<Locking<'static>> {
    Some(Locking::new("test", Duration::ZERO))
}

pub(crate) fn settings(kind: &str, arguments: serde_json::Value) -> BackendSettings {
    BackendSettings::new(kind, &oxisol_value::json::decode_plain(arguments.to_string()).unwrap()).unwrap()
}

/// Has none of this process's variables, and lets the HTTP client reach only loopback.
pub(crate) fn context(folder: &Path) -> Context {
    Context::new(folder).with_variable("OXISOL_TEST_LOOPBACK_ONLY", "1")
}

/// A local backend whose state is `state` in `folder`.
pub(crate) fn local(folder: &Path) -> Backend {
    let arguments = serde_json::json!({ "path": "state", "workspace_dir": "spaces" });
    Backend::new(settings("local", arguments), &DataFolder::of(&context(folder)), &Encryption::default()).unwrap()
}

pub(crate) fn open(backend: &Backend) -> Session {
    backend.open("default", locking()).unwrap()
}

/// Leaves what a killed apply does: its lock, whose id this gives, and a journal in which it created `t.a`.
#[cfg(feature = "remote")]
pub(crate) fn die_holding_the_lock(backend: &Backend, object_id: &str) -> String {
    let mut session = open(backend);
    let journal = session.journal(&State::default()).unwrap();
    futures::executor::block_on(journal.record(update("t.a", Some(object_id)))).unwrap();
    session.forget_lock()
}

/// What a command that only reads would see.
pub(crate) fn peek(backend: &Backend) -> (State, Diagnostics) {
    let mut warnings = Diagnostics::new();
    (backend.open("default", None).unwrap().read(&mut warnings).unwrap(), warnings)
}

pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let entries = crate::files::entries(folder).unwrap();
    let mut names: Vec<_> = entries.iter().map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
