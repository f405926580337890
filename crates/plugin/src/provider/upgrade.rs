//! Bringing a stored object, and its identity, to the provider's current schema.

use oxisol_model::{Object, Problem, Reply, ResourceType, StoredObject};
use oxisol_value::{Value, json};

use super::answer;
use super::session::Session;
use crate::codec;
use crate::wire::{self, Method};

pub(super) async fn object(
    session: &Session,
    ty: ResourceType<'_>,
    stored: &StoredObject,
) -> Result<Reply<Object>, Problem> {
    let version = not_newer(ty, "schema", stored.schema_version, ty.schema.version)?;
    let request = |raw| wire::UpgradeRequest { type_name: ty.name.to_string(), version, raw: Some(raw) };
    let raw = codec::raw_state(&stored.attributes)?;
    let text = raw.json.clone();
    let mut response: wire::ValueResponse = session.call(Method::UpgradeState, request(raw)).await?;
    let has_failed = |response: &wire::ValueResponse| response.diagnostics.iter().any(wire::Diagnostic::is_error);

    // A provider may drop an attribute without raising its version. Most then ignore it, which saves us the parsing.
    if has_failed(&response)
        && stored.schema_version == ty.schema.version
        && let Ok(value) = json::decode_ignoring_extra(&text, ty.schema.block.ty())
        && let Ok(text) = json::encode(&value, ty.schema.block.ty())
    {
        let raw = wire::RawState { json: text.into(), ..Default::default() };
        response = session.call(Method::UpgradeState, request(raw)).await?;
    }
    if has_failed(&response) {
        return Ok(Reply { value: None, problems: codec::problems(response.diagnostics) });
    }
    let value = codec::decode(response.value, ty.schema.block.ty())?;
    let identity = identity(session, ty, stored, &mut response.diagnostics).await;
    answer(response.diagnostics, identity.map(|identity| Object { value, private: stored.private.clone(), identity }))
}

async fn identity(
    session: &Session,
    ty: ResourceType<'_>,
    stored: &StoredObject,
    diagnostics: &mut Vec<wire::Diagnostic>,
) -> Result<Option<Value>, Problem> {
    let Some(identity) = &stored.identity else { return Ok(None) };
    let Some(schema) = &ty.schema.identity else { return Ok(None) };
    let version = not_newer(ty, "identity", stored.identity_schema_version, schema.version)?;
    if stored.identity_schema_version == schema.version
        && let Ok(value) = identity.decode(schema.block.ty())
    {
        return Ok(Some(value.unmarked_deep()).filter(|value| !value.is_null()));
    }
    let request =
        wire::UpgradeRequest { type_name: ty.name.to_string(), version, raw: Some(codec::raw_state(identity)?) };
    let response: wire::UpgradeIdentityResponse = session.call(Method::UpgradeIdentity, request).await?;
    diagnostics.extend(response.diagnostics);
    codec::decode_identity(response.identity, ty.schema)
}

fn not_newer(ty: ResourceType<'_>, what: &str, stored: u64, current: u64) -> Result<i64, Problem> {
    if stored <= current {
        return Ok(stored.cast_signed());
    }
    let detail = format!(
        "The state holds this {} with {what} version {stored}, and the installed provider knows only up to {current}. \
         Use the version of the provider that last wrote it, or a later one.",
        ty.name
    );
    Err(Problem::error("Resource instance managed by newer provider version", detail))
}
