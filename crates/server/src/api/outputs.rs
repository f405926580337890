//! A state's outputs. A list leaves out sensitive values, which are read one by one.

use serde_json::Value;

use super::prelude::*;
use crate::service::states;
use crate::service::states::contents::Output;
use crate::store::StateVersion;

pub(super) fn id(version: &StateVersion, name: &str) -> String {
    format!("{}-{}", version.id.replacen("sv", "wsout", 1), hex::encode(name))
}

pub(super) fn show(version: &StateVersion, (name, output): (String, Output), reveals: bool) -> Resource {
    let kind = match &output.detailed_type {
        Value::Array(parts) if matches!(parts.first().and_then(Value::as_str), Some("map" | "object")) => "object",
        Value::String(primitive) => primitive,
        _ => "array",
    };
    let attributes = object! {
        "name": name,
        "sensitive": output.sensitive,
        "type": kind,
        "detailed-type": output.detailed_type,
        "value": (reveals || !output.sensitive).then_some(&output.value),
    };
    Resource::new("state-version-outputs", &id(version, &name), attributes)
}

async fn list(call: &Call, version: Option<StateVersion>, query: &Query) -> Answer {
    let page = query.page_or_all()?;
    let Some(version) = version else { return ok(Document::list([], page, 0)) };
    ok(Document::slice(states::outputs(&call.app, &version).await?, page, |output| show(&version, output, false)))
}

pub(super) async fn of_version(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    list(&call, Some(states::get(&call, &id).await?), &query).await
}

pub(super) async fn of_workspace(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    list(&call, states::current(&call, &id).await?, &query).await
}

pub(super) async fn read(call: Call, Path(wanted): Path<String>) -> Answer {
    let (version_id, _) = wanted.rsplit_once('-').ok_or_else(Error::not_found)?;
    let version = states::get(&call, &version_id.replacen("wsout", "sv", 1)).await?;
    let found = states::outputs(&call.app, &version).await?.into_iter().find(|(name, _)| id(&version, name) == wanted);
    ok(show(&version, found.ok_or_else(Error::not_found)?, true))
}
