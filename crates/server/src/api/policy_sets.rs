use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::Method;
use serde_json::{Value, json};

use super::prelude::*;
use crate::App;
use crate::access::Purpose;
use crate::service::archives::LARGEST_ARCHIVE;
use crate::service::policies::sets::{self, Changes};
use crate::store::{LinkKind, PolicySet, PolicySetVersion};

const LINKS: [(LinkKind, ResourceType); 4] = [
    (LinkKind::Policy, ResourceType::Policies),
    (LinkKind::Project, ResourceType::Projects),
    (LinkKind::Workspace, ResourceType::Workspaces),
    (LinkKind::Exclusion, ResourceType::Workspaces),
];

async fn show(call: &Call, set: &PolicySet, within: &Within) -> Result<Resource<Value, Value>> {
    let links = sets::links(call.db(), set, within).await?;
    let targets = |kind: LinkKind| links.iter().filter(move |link| link.kind == kind).map(|link| link.target_id());
    let attributes = json!({
        "name": set.name,
        "description": set.description,
        "kind": "opa",
        "global": set.is_global,
        "overridable": set.is_overridable,
        "versioned": set.version_id.is_some(),
        "policy-count": targets(LinkKind::Policy).count(),
        "project-count": targets(LinkKind::Project).count(),
        "workspace-count": targets(LinkKind::Workspace).count(),
        "created-at": Time(set.created_at),
        "updated-at": Time(set.updated_at),
    });
    let mut relationships = json!({
        "organization": super::organizations::relationship(within),
        "current-version": ToOne::optional(ResourceType::PolicySetVersions, set.version_id.as_ref()),
    });
    for (kind, resource_type) in LINKS {
        relationships[kind.as_str()] = json!(ToMany::new(resource_type, targets(kind)));
    }
    Ok(Resource::with_relationships(ResourceType::PolicySets, &set.id, attributes, relationships))
}

fn changes(mut given: Given) -> Result<Changes> {
    let mut links = Vec::new();
    for (kind, _) in LINKS {
        // Go clients send an empty list for each relationship that they leave alone.
        if let Some(targets) = given.all_related(kind.as_str())?.filter(|targets| !targets.is_empty()) {
            links.push((kind, ids(targets)?));
        }
    }
    if given.all_related("project-exclusions")?.is_some_and(|projects| !projects.is_empty()) {
        return Err(Error::invalid("A policy set can exclude workspaces, but not projects."));
    }
    Ok(Changes { links, ..given.attributes()? })
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let found = sets::list(&call, &within, query.get("search[name]"), query.page()?).await?;
    let mut shown = Vec::new();
    for set in &found.items {
        shown.push(show(&call, set, &within).await?);
    }
    ok(page_of(shown, found.page, found.total))
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let set = sets::create(&call, &within, changes(given)?).await?;
    created(show(&call, &set, &within).await?)
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (set, within) = sets::get(&call, &id).await?;
    ok(show(&call, &set, &within).await?)
}

pub(super) async fn update(call: Call, Path(id): Path<String>, given: Given) -> Answer {
    let (set, within) = sets::update(&call, &id, changes(given)?).await?;
    ok(show(&call, &set, &within).await?)
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    sets::delete(&call, &id).await.map(no_content)
}

pub(super) async fn edit_links(
    call: Call,
    method: Method,
    Path((id, kind)): Path<(String, String)>,
    body: Data<Vec<Given>>,
) -> Answer {
    let kind = kind.parse().map_err(|_| Error::not_found())?;
    sets::set_linked(&call, &id, kind, ids(body.data)?, method == Method::POST).await.map(no_content)
}

fn show_version(version: &PolicySetVersion) -> Resource<Value, Value> {
    let attributes = json!({
        "source": super::API_SOURCE,
        "status": if version.contents.is_some() { "ready" } else { "pending" },
        "created-at": Time(version.created_at),
    });
    let relationships = json!({ "policy-set": ToOne::new(ResourceType::PolicySets, &version.set_id) });
    Resource::with_relationships(ResourceType::PolicySetVersions, &version.id, attributes, relationships)
}

/// Only its creator gets the upload link.
pub(super) async fn create_version(call: Call, Path(id): Path<String>) -> Answer {
    let mut shown = show_version(&sets::create_version(&call, &id).await?);
    let upload = call.app.links.url(&call.base, Purpose::PolicySet, &shown.id);
    shown.links = Some(wire::Links { upload, ..wire::Links::default() });
    created(shown)
}

pub(super) async fn read_version(call: Call, Path(id): Path<String>) -> Answer {
    ok(show_version(&sets::version(&call, &id).await?))
}

pub(super) async fn upload(State(app): State<Arc<App>>, Path(link): Path<String>, body: Body) -> Result<()> {
    let id = app.links.open(Purpose::PolicySet, &link)?;
    sets::upload(&app, id, super::read_body(body, LARGEST_ARCHIVE).await?).await
}
