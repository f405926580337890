//! Values to and from messages.

use oxisol_plugin::wire::{AttributePath, DynamicValue, IdentityData, PathStep};
use oxisol_value::{Step, Type, Value, msgpack};

use crate::{Result, schema};

pub(crate) fn decode(value: &Option<DynamicValue>, ty: &Type) -> Result<Value> {
    Ok(msgpack::decode(&value.as_ref().ok_or("a value is missing")?.msgpack, ty)?)
}

pub(crate) fn encode(value: &Value, ty: &Type) -> Result<Option<DynamicValue>> {
    Ok(Some(DynamicValue { msgpack: msgpack::encode(value, ty)?.into(), ..Default::default() }))
}

/// None while the object has no id.
pub(crate) fn identity(object: &Value) -> Result<Option<IdentityData>> {
    let Some(id) = object.get("id").filter(|id| id.as_str().is_some()) else { return Ok(None) };
    Ok(Some(IdentityData { data: encode(&Value::object([("id", id.clone())]), &schema::identity_type())? }))
}

/// Empty where the attribute is null or unknown.
pub(crate) fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).and_then(Value::as_str).unwrap_or_default()
}

pub(crate) fn integer(value: Option<&Value>) -> Option<i64> {
    value?.as_number()?.to_i64()
}

pub(crate) fn with(object: &Value, name: &str, value: impl Into<Value>) -> Value {
    object.with_value_at(&[Step::Attribute(name.into())], value.into()).unwrap_or_else(|| object.clone())
}

pub(crate) fn path(attribute: &str) -> AttributePath {
    AttributePath { steps: vec![PathStep { attribute: Some(attribute.into()), ..Default::default() }] }
}
