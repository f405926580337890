//! `terraform_data`: a resource that exists only in the state.

use oxisol_model::{BlockSchema, Member, PlannedObject, Problem, ProviderSource, Schema, StoredObject};
use oxisol_value::{Path, Type, Value};

pub(super) fn schema() -> Schema {
    let block = BlockSchema::new(vec![
        Member::attribute("id", Type::String).computed(),
        Member::attribute("input", Type::Dynamic).optional(),
        Member::attribute("output", Type::Dynamic).computed(),
        Member::attribute("triggers_replace", Type::Dynamic).optional(),
    ]);
    Schema { block, ..Schema::default() }
}

pub(super) fn validate(config: &Value) -> Vec<Problem> {
    let is_set = |name: &&str| config.get(name).is_some_and(|value| !value.is_null());
    let refuse = |name: &str| Problem {
        path: Some(Path::new().attribute(name)),
        ..Problem::error(
            format!("\"{name}\" attribute is read-only"),
            format!("terraform_data sets \"{name}\" itself."),
        )
    };
    ["id", "output"].into_iter().filter(is_set).map(refuse).collect()
}

pub(super) fn plan(prior: &Value, proposed: Value) -> PlannedObject {
    let mut requires_replace = Vec::new();
    let planned = match (prior.children(), proposed.children()) {
        ([_, old_input, _, old_triggers], [id, input, _, triggers]) if old_triggers == triggers => {
            if old_input == input {
                proposed
            } else {
                let output = Value::unknown(input.ty().clone());
                proposed.with_children(vec![id.clone(), input.clone(), output, triggers.clone()])
            }
        }
        (_, [_, input, _, triggers]) => {
            if !prior.is_null() {
                requires_replace.push(Path::new().attribute("triggers_replace"));
            }
            let output = if input.is_null() { input.clone() } else { Value::unknown(input.ty().clone()) };
            let id = Value::unknown(Type::String).not_null();
            proposed.with_children(vec![id, input.clone(), output, triggers.clone()])
        }
        _ => proposed,
    };
    PlannedObject { object: planned.into(), requires_replace, is_legacy: false }
}

pub(super) fn apply(planned: Value) -> Value {
    let [id, input, output, triggers] = planned.children() else { return planned };
    let id = if id.is_known() { id.clone() } else { uuid::Uuid::new_v4().to_string().into() };
    let output = if output.is_known() { output } else { input };
    planned.with_children(vec![id, input.clone(), output.clone(), triggers.clone()])
}

/// The output of a stored object repeats its input, and so need not be in memory twice.
pub(super) fn with_shared_output(stored: Value) -> Value {
    match stored.children() {
        [id, input, output, triggers] if input == output => {
            stored.with_children(vec![id.clone(), input.clone(), input.clone(), triggers.clone()])
        }
        _ => stored,
    }
}

/// An object that came from an import or a move, and so has no input.
pub(super) fn adopted(schema: &Schema, id: Value, triggers: Value) -> Value {
    let attributes = [("id", id), ("input", Value::NULL), ("output", Value::NULL), ("triggers_replace", triggers)];
    super::store::with_empty_store(schema, Value::object(attributes))
}

pub(super) fn from_null_resource(
    schema: &Schema,
    provider: &ProviderSource,
    type_name: &str,
    stored: &StoredObject,
) -> Result<Value, String> {
    if (provider.namespace.as_str(), provider.name.as_str(), type_name) != ("hashicorp", "null", "null_resource") {
        return Err(format!("Only a null_resource can become a terraform_data, and this is a {type_name}."));
    }
    let ty = Type::object([("id", Type::String), ("triggers", Type::map(Type::String))]);
    match stored.attributes.decode(&ty)?.unmarked_deep().children() {
        [id, triggers] if triggers.is_null() => Ok(adopted(schema, id.clone(), Value::NULL)),
        [id, triggers] => {
            // As an object, which is what the same text gives in `triggers_replace`.
            let entries = triggers.entries().unwrap_or_default();
            Ok(adopted(schema, id.clone(), Value::object_from_names(entries.names().clone(), entries.values().into())))
        }
        _ => Err("The null_resource has no attributes.".into()),
    }
}
