//! The `tfe_outputs` data source, where the workspace that it reads is being planned too.

use oxisol_model::{RemoteStates, Reply, ResourceType};
use oxisol_value::Value;

pub(super) fn foresee(states: &dyn RemoteStates, ty: ResourceType<'_>, config: &Value) -> Option<Reply<Value>> {
    if ty.name != "tfe_outputs" {
        return None;
    }
    let config = config.unmarked_deep();
    let outputs = match states.planned_outputs(&config) {
        Ok(outputs) => outputs?,
        Err(why) => return Some(Reply::error("Cannot read the workspace's outputs", why)),
    };
    let object = |has_sensitive: bool| {
        let chosen = outputs.iter().filter(|(_, output)| has_sensitive || !output.sensitive);
        Value::object(chosen.map(|(name, output)| (name.clone(), as_from_json(&output.value))))
    };
    let mut attributes = Vec::new();
    for (member, given) in ty.schema.block.members().iter().zip(config.children()) {
        let value = match member.name.as_str() {
            // The provider's schema makes this one sensitive.
            "values" => object(true),
            "nonsensitive_values" => object(false),
            _ if given.is_null() => Value::unknown(member.ty.clone()),
            _ => given.clone(),
        };
        attributes.push((member.name.clone(), value));
    }
    Some(Reply::ok(Value::object(attributes)))
}

/// The provider gets a value as JSON, and so gives a tuple for a list or a set, and an object for a map.
fn as_from_json(value: &Value) -> Value {
    if let Some(entries) = value.entries() {
        Value::object(entries.iter().map(|(name, item)| (name.clone(), as_from_json(item))))
    } else if let Some(items) = value.elements() {
        Value::tuple(items.iter().map(as_from_json).collect())
    } else if value.is_known() || value.ty().is_primitive() {
        value.clone()
    } else {
        Value::dynamic()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use oxisol_model::{BlockSchema, Member, Mode, OutputState, Schema, Storable};
    use oxisol_value::{Str, Type};

    use super::*;

    struct Planned;

    impl RemoteStates for Planned {
        fn validate(&self, _: &str, _: &Value) -> Result<(), String> {
            Ok(())
        }

        fn outputs(&self, _: &str, _: &Value, _: &str) -> Result<Option<BTreeMap<Str, OutputState>>, String> {
            Ok(None)
        }

        fn planned_outputs(&self, config: &Value) -> Result<Option<BTreeMap<Str, OutputState>>, String> {
            if config.get("workspace").and_then(Value::as_str) != Some("network") {
                return Ok(None);
            }
            let output = |value, sensitive| OutputState { value: Storable::sensitive_at(&value, &[]), sensitive };
            let zones = Value::list(Type::String, vec!["a".into(), Value::unknown(Type::String)]);
            Ok(Some([("zones".into(), output(zones, false)), ("key".into(), output("secret".into(), true))].into()))
        }
    }

    #[test]
    fn only_a_planned_workspace_is_foreseen_and_its_secrets_stay_in_the_sensitive_attribute() {
        let block = BlockSchema::new(vec![
            Member::attribute("id", Type::String).computed(),
            Member::attribute("nonsensitive_values", Type::Dynamic).computed(),
            Member::attribute("values", Type::Dynamic).computed(),
            Member::attribute("workspace", Type::String).required(),
        ]);
        let schema = Schema { block, ..Schema::default() };
        let read = |workspace: &str| {
            let unset = ["id", "nonsensitive_values", "values"].map(|name| (name, Value::NULL));
            let config = Value::object(unset.into_iter().chain([("workspace", workspace.into())]));
            let ty = ResourceType { mode: Mode::Data, name: &"tfe_outputs".into(), schema: &schema, meta: None };
            foresee(&Planned, ty, &config).and_then(|reply| reply.value)
        };
        assert!(read("other").is_none());
        let object = read("network").unwrap();
        let open = object.get("nonsensitive_values").unwrap();
        assert_eq!(open.get("zones"), Some(&Value::tuple(vec!["a".into(), Value::unknown(Type::String)])));
        assert_eq!(open.get("key"), None);
        assert_eq!(object.get("values").unwrap().get("key"), Some(&"secret".into()));
    }
}
