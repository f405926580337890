use axum::body::Body;
use serde_json::json;

use super::prelude::*;
use crate::service::policies::{self, Changes, LARGEST_CODE};
use crate::store::Policy;

fn show(policy: &Policy, within: &Within) -> Resource<serde_json::Value, wire::InOrganization> {
    let attributes = json!({
        "name": policy.name,
        "description": policy.description,
        "kind": "opa",
        "query": policy.query,
        "enforcement-level": policy.enforcement,
        "enforce": [{ "path": policy.file_name(), "mode": policy.enforcement }],
        "updated-at": Time(policy.updated_at),
    });
    let relationships = wire::InOrganization { organization: super::organizations::relationship(within) };
    Resource::with_relationships(ResourceType::Policies, &policy.id, attributes, relationships)
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let policies = policies::list(&call, &within, query.get("search[name]"), query.page()?).await?;
    ok(paged(&policies, |policy| show(policy, &within)))
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, mut given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    created(show(&policies::create(&call, &within, given.attributes()?).await?, &within))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (policy, within) = policies::get(&call, &id).await?;
    ok(show(&policy, &within))
}

pub(super) async fn update(call: Call, Path(id): Path<String>, mut given: Given) -> Answer {
    let (policy, within) = policies::update(&call, &id, given.attributes()?).await?;
    ok(show(&policy, &within))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    policies::delete(&call, &id).await.map(no_content)
}

pub(super) async fn upload(call: Call, Path(id): Path<String>, body: Body) -> Result<()> {
    let code = String::from_utf8(super::read_body(body, LARGEST_CODE).await?.into());
    let code = code.map_err(|_| Error::invalid("A policy must be UTF-8."))?;
    policies::update(&call, &id, Changes { code: Some(code), ..Changes::default() }).await.map(drop)
}

pub(super) async fn download(call: Call, Path(id): Path<String>) -> Result<String> {
    Ok(policies::get(&call, &id).await?.0.code)
}
