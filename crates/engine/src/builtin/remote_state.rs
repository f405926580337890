//! `terraform_remote_state`: the outputs of another state.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use oxisol_model::{BlockSchema, Member, OutputState, Problem, RemoteStates, Reply, Schema};
use oxisol_value::{Path, Str, Type, Value};

pub(super) fn schema() -> Schema {
    let block = BlockSchema::new(vec![
        Member::attribute("backend", Type::String).required(),
        Member::attribute("config", Type::Dynamic).optional(),
        Member::attribute("defaults", Type::Dynamic).optional(),
        Member::attribute("outputs", Type::Dynamic).computed(),
        Member::attribute("workspace", Type::String).optional(),
    ]);
    Schema { block, ..Schema::default() }
}

fn refuse(argument: &str, summary: &str, detail: impl Into<String>) -> Problem {
    Problem { path: Some(Path::new().attribute(argument)), ..Problem::error(summary, detail) }
}

pub(super) fn validate(states: &dyn RemoteStates, config: &Value) -> Vec<Problem> {
    let [backend, settings, defaults, ..] = config.children() else { return Vec::new() };
    let mut problems = Vec::new();
    for (name, value) in [("config", settings), ("defaults", defaults)] {
        if !matches!(value.ty(), Type::Object(_) | Type::Map(_) | Type::Dynamic) {
            let summary = if name == "config" { "Invalid backend configuration" } else { "Invalid default values" };
            problems.push(refuse(name, summary, format!("\"{name}\" must be an object.")));
        }
    }
    if problems.is_empty()
        && let Some(backend) = backend.as_str()
        && let Err(why) = states.validate(backend, settings)
    {
        problems.push(refuse("config", "Invalid backend configuration", why));
    }
    problems
}

pub(super) fn read(states: &dyn RemoteStates, open_outputs: &OpenOutputs, config: &Value) -> Reply<Value> {
    let [backend, settings, defaults, _, workspace] = config.children() else { return Reply::ok(config.clone()) };
    let name = workspace.as_str().unwrap_or("default");
    let stored = match states.outputs(backend.as_str().unwrap_or_default(), settings, name) {
        Ok(Some(outputs)) => outputs,
        Ok(None) => {
            let detail = format!("The backend holds no state for the workspace \"{name}\".");
            return Reply { value: None, problems: vec![refuse("workspace", "Unable to find remote state", detail)] };
        }
        Err(why) => return Reply::error("Cannot read the remote state", why),
    };
    open_outputs.lock().insert(state_named_by(config), Some(open_names(&stored)));
    let fallbacks = defaults.entries().unwrap_or_default().iter().map(|(name, value)| (name.clone(), value.clone()));
    let mut outputs: BTreeMap<_, _> = fallbacks.collect();
    outputs.extend(stored.into_iter().map(|(name, output)| (name, output.value.into_value())));
    let outputs = Value::object(outputs);
    Reply::ok(config.with_children(vec![
        backend.clone(),
        settings.clone(),
        defaults.clone(),
        outputs,
        workspace.clone(),
    ]))
}

/// For each state that the run has asked for, the names of its outputs that are not sensitive; `None` if it could not be
/// read. The data source's result does not tell, since Terraform gives it no marks.
#[derive(Default)]
pub(super) struct OpenOutputs(Mutex<HashMap<[Value; 3], Option<BTreeSet<Str>>>>);

impl OpenOutputs {
    /// For the state that a stored or a new `object` of the data source names.
    pub(super) fn get(&self, states: &dyn RemoteStates, object: &Value, may_read: bool) -> Option<BTreeSet<Str>> {
        let key = state_named_by(object);
        if let Some(known) = self.lock().get(&key) {
            return known.clone();
        }
        if !may_read {
            return None;
        }
        let [backend, settings, workspace] = &key;
        let outputs = states.outputs(backend.as_str()?, settings, workspace.as_str().unwrap_or("default"));
        let names = outputs.ok().flatten().map(|outputs| open_names(&outputs));
        self.lock().insert(key, names.clone());
        names
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<[Value; 3], Option<BTreeSet<Str>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn state_named_by(object: &Value) -> [Value; 3] {
    ["backend", "config", "workspace"].map(|name| object.get(name).map(Value::unmarked_deep).unwrap_or_default())
}

fn open_names(outputs: &BTreeMap<Str, OutputState>) -> BTreeSet<Str> {
    outputs.iter().filter(|(_, output)| !output.sensitive).map(|(name, _)| name.clone()).collect()
}
