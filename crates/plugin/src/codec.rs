//! Between the engine's values and the protocol's messages.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use oxisol_model::{Attributes, Lease, Object, Problem, Schema};
use oxisol_syntax::Severity;
use oxisol_value::{Path, Step, Type, Value, json, msgpack};

use crate::wire::{self, DynamicValue, IdentityData};

pub(crate) fn encode(value: &Value, ty: &Type) -> Result<Option<DynamicValue>, Problem> {
    let bytes = msgpack::encode(value, ty).map_err(unsendable)?;
    Ok(Some(DynamicValue { msgpack: bytes.into(), json: Bytes::new() }))
}

fn unsendable(why: impl std::fmt::Display) -> Problem {
    Problem::error("Value does not fit the provider's schema", format!("It cannot be sent to the provider: {why}."))
}

pub(crate) fn invalid_answer(why: impl std::fmt::Display) -> Problem {
    Problem::error("Invalid answer from the provider", format!("The answer does not fit its own schema: {why}."))
}

/// An absent value is null.
pub(crate) fn decode(value: Option<DynamicValue>, ty: &Type) -> Result<Value, Problem> {
    match value {
        Some(value) if !value.msgpack.is_empty() => msgpack::decode(&value.msgpack, ty).map_err(invalid_answer),
        Some(value) if !value.json.is_empty() => json::decode(&value.json, ty).map_err(invalid_answer),
        _ => Ok(Value::null(ty.clone())),
    }
}

pub(crate) fn encode_identity(identity: Option<&Value>, schema: &Schema) -> Result<Option<IdentityData>, Problem> {
    match (identity, &schema.identity) {
        (Some(identity), Some(schema)) if !identity.is_null() => {
            Ok(Some(IdentityData { data: encode(identity, schema.block.ty())? }))
        }
        _ => Ok(None),
    }
}

pub(crate) fn decode_identity(identity: Option<IdentityData>, schema: &Schema) -> Result<Option<Value>, Problem> {
    let Some(identity) = identity else { return Ok(None) };
    let Some(schema) = &schema.identity else { return Ok(None) };
    Ok(Some(decode(identity.data, schema.block.ty())?).filter(|identity| !identity.is_null()))
}

pub(crate) fn object(
    schema: &Schema,
    state: Option<DynamicValue>,
    private: Bytes,
    identity: Option<IdentityData>,
) -> Result<Object, Problem> {
    Ok(Object { value: decode(state, schema.block.ty())?, private, identity: decode_identity(identity, schema)? })
}

pub(crate) fn raw_state(attributes: &Attributes) -> Result<wire::RawState, Problem> {
    let flatmap = if let Attributes::Flat(flat) = attributes { (**flat).clone() } else { BTreeMap::new() };
    Ok(wire::RawState { json: attributes.to_json().map_err(unsendable)?, flatmap })
}

pub(crate) fn problems(diagnostics: Vec<wire::Diagnostic>) -> Vec<Problem> {
    let problem = |diagnostic: wire::Diagnostic| Problem {
        severity: if diagnostic.is_error() { Severity::Error } else { Severity::Warning },
        summary: diagnostic.summary,
        detail: diagnostic.detail,
        path: diagnostic.attribute.map(path).filter(|path| !path.is_empty()),
    };
    diagnostics.into_iter().map(problem).collect()
}

pub(crate) fn path(path: wire::AttributePath) -> Path {
    let step = |step: wire::PathStep| match step {
        wire::PathStep { attribute: Some(name), .. } => Some(Step::Attribute(name.into())),
        wire::PathStep { key: Some(key), .. } => Some(Step::Index(key.as_str().into())),
        wire::PathStep { index, .. } => Some(Step::Index(index?.into())),
    };
    path.steps.into_iter().map_while(step).collect()
}

/// Go's zero time, which lies before 1970, means that there is nothing to renew.
pub(crate) fn lease(private: Bytes, renew_at: Option<wire::Timestamp>) -> Lease {
    let renew_at = renew_at.and_then(|time| {
        let since = Duration::new(time.seconds.try_into().ok()?, time.nanos.try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(since)
    });
    Lease { private, renew_at }
}
