//! A state's outputs. A list leaves out sensitive values, which are read one by one.

use serde_json::Value;

use super::prelude::*;
use crate::service::states;
use crate::service::states::contents::Output;
use crate::store::StateVersion;

pub(super) fn id(version: &StateVersion, name: &str) -> String {
    format!("{}-{}", version.id.replacen("sv", "wsout", 1), hex::encode(name))
}

/// Without its value, if that is sensitive.
pub(super) fn show(version: &StateVersion, name: String, output: Output) -> wire::Output {
    let mut resource = show_with_secret(version, name, output);
    if resource.attributes.sensitive {
        resource.attributes.value = None;
    }
    resource
}

/// The same output, in the form in which a workspace includes it.
pub(super) fn show_in_workspace(
    version: &StateVersion,
    name: String,
    output: Output,
) -> Resource<wire::WorkspaceOutput> {
    let Resource { id, attributes, .. } = show(version, name, output);
    let wire::OutputAttributes { name, sensitive, json_type, value, .. } = attributes;
    let attributes = wire::WorkspaceOutput { name, sensitive, output_type: json_type, value };
    Resource::new(ResourceType::WorkspaceOutputs, id, attributes)
}

fn show_with_secret(version: &StateVersion, name: String, output: Output) -> wire::Output {
    let json_type = match &output.detailed_type {
        Value::Array(parts) if matches!(parts.first().and_then(Value::as_str), Some("map" | "object")) => "object",
        Value::String(primitive) => primitive,
        _ => "array",
    };
    let id = id(version, &name);
    let attributes = wire::OutputAttributes {
        name,
        sensitive: output.sensitive,
        json_type: json_type.into(),
        detailed_type: output.detailed_type,
        value: Some(output.value),
    };
    Resource::new(ResourceType::StateVersionOutputs, id, attributes)
}

async fn list(call: &Call, version: Option<StateVersion>, query: &Query) -> Answer {
    let page = query.page_or_all()?;
    let Some(version) = version else { return ok(page_of(Vec::<wire::Output>::new(), page, 0)) };
    let outputs = states::outputs(&call.app, &version).await?;
    ok(sliced(outputs, page, |(name, output)| show(&version, name, output)))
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
    let outputs = states::outputs(&call.app, &version).await?;
    let found = outputs.into_iter().find(|(name, _)| id(&version, name) == wanted);
    let (name, output) = found.ok_or_else(Error::not_found)?;
    ok(show_with_secret(&version, name, output))
}
