//! `terraform_remote_state`: the outputs of another state.

use std::collections::BTreeMap;

use oxisol_model::{BlockSchema, Member, Problem, RemoteStates, Reply, Schema};
use oxisol_value::{Path, Type, Value};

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
            problems.push(refuse(name, "Invalid remote state argument", format!("\"{name}\" must be an object.")));
        }
    }
    if problems.is_empty()
        && let Some(backend) = backend.as_str()
        && let Err(why) = states.validate(backend, settings)
    {
        problems.push(refuse("config", "Invalid remote state backend", why));
    }
    problems
}

pub(super) fn read(states: &dyn RemoteStates, config: &Value) -> Reply<Value> {
    let [backend, settings, defaults, _, workspace] = config.children() else { return Reply::ok(config.clone()) };
    let name = workspace.as_str().unwrap_or("default");
    let stored = match states.outputs(backend.as_str().unwrap_or_default(), settings, name) {
        Ok(Some(outputs)) => outputs,
        Ok(None) => {
            let detail = format!("The backend holds no state for the workspace \"{name}\".");
            return Reply { value: None, problems: vec![refuse("workspace", "Remote state not found", detail)] };
        }
        Err(why) => return Reply::error("Cannot read the remote state", why),
    };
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
