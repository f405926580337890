use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD as BASE64, URL_SAFE_NO_PAD};
use bytes::Bytes;

use super::prelude::*;
use crate::App;
use crate::access::Purpose;
use crate::service::states::contents::Contents;
use crate::service::states::{self, Announcement};
use crate::service::workspaces;
use crate::store::{StateStatus, StateVersion};

/// Without it, clients store no snapshots during a local apply.
const SNAPSHOT_INTERVAL: (&str, &str) = ("x-terraform-snapshot-interval", "60");

fn show(call: &Call, version: &StateVersion) -> wire::StateVersion {
    let is_stored = version.status == StateStatus::Finalized;
    let mut attributes = wire::StateVersionAttributes {
        status: version.status.into(),
        serial: version.serial,
        lineage: version.lineage.clone(),
        md5: version.md5.clone(),
        size: version.size,
        state_version: 4,
        terraform_version: version.terraform_version.clone(),
        resources_processed: is_stored,
        intermediate: version.is_partial,
        created_by_name: version.created_by.clone(),
        created_at: Time(version.created_at),
        ..Default::default()
    };
    if is_stored {
        let url = format!("{}/api/v2/state-versions/{}", call.base, version.id);
        attributes.hosted_state_download_url = Some(format!("{url}/download"));
        attributes.hosted_json_state_download_url = Some(format!("{url}/json-download"));
    }
    let relationships = wire::StateVersionRelationships {
        workspace: ToOne::new(ResourceType::Workspaces, &version.workspace_id),
        run: ToOne::optional(ResourceType::Runs, version.run_id.as_ref()),
        rollback_state_version: ToOne::optional(ResourceType::StateVersions, version.restored_id.as_ref()),
        outputs: None,
    };
    Resource::with_relationships(ResourceType::StateVersions, &version.id, attributes, relationships)
}

fn with_interval(response: Response) -> Response {
    ([SNAPSHOT_INTERVAL], response).into_response()
}

async fn one(call: &Call, version: &StateVersion, query: &Query) -> Answer {
    let mut resource = show(call, version);
    if !query.includes("outputs") {
        return ok(resource).map(with_interval);
    }
    let outputs = states::outputs(&call.app, version).await?;
    let ids = outputs.keys().map(|name| super::outputs::id(version, name));
    resource.relationships.outputs = Some(ToMany::new(ResourceType::StateVersionOutputs, ids));
    let included = outputs.into_iter().map(|(name, output)| super::outputs::show(version, name, output).into());
    ok(Document::new(resource).including(included.collect()))
}

pub(super) async fn list(call: Call, query: Query) -> Answer {
    let organization = query.required("filter[organization][name]")?;
    let name = query.required("filter[workspace][name]")?;
    let (workspace, _) = workspaces::named(&call, organization, name, Role::Read).await?;
    let status = match query.get("filter[status]") {
        Some(word) => word.parse().map_err(|_| Error::invalid("A version is pending, finalized or discarded."))?,
        None => StateStatus::Finalized,
    };
    let versions = states::list(&call, &workspace, status, query.page()?).await?;
    ok(paged(&versions, |version| show(&call, version)))
}

pub(super) async fn current(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    one(&call, &states::current(&call, &id).await?.ok_or_else(Error::not_found)?, &query).await
}

pub(super) async fn read(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    one(&call, &states::get(&call, &id).await?, &query).await
}

pub(super) async fn create(call: Call, Path(id): Path<String>, body: Body) -> Answer {
    call.workspace(&id, Role::Write).await?;
    let text = super::read_body(body, call.app.settings.upload_limit).await?;
    let wire::NewStateVersion { serial, md5, lineage, force, state, json_state, .. } =
        super::parse::<Data<Given>>(&text)?.data.attributes()?;
    let state = decode(state)?;
    let json_state = decode(json_state)?;
    let announcement = Announcement { serial, md5, lineage, is_forced: force == Some(true) };
    let version = states::announce(&call, &id, announcement, state).await?;
    if let Some(json) = json_state {
        states::upload_json(&call.app, &version.id, json).await?;
    }
    let mut resource = show(&call, &version);
    if version.status == StateStatus::Pending {
        let link = |purpose| Some(call.app.links.url(&call.base, purpose, &version.id));
        resource.attributes.hosted_state_upload_url = link(Purpose::State);
        resource.attributes.hosted_json_state_upload_url = link(Purpose::JsonState);
    }
    created(resource).map(with_interval)
}

/// An empty text counts as none.
fn decode(base64: Option<String>) -> Result<Option<Bytes>> {
    let Some(text) = base64.filter(|text| !text.is_empty()) else { return Ok(None) };
    let bytes = BASE64.decode(text).map_err(|_| Error::invalid("A state in the request is not base64."))?;
    Ok(Some(bytes.into()))
}

pub(super) async fn roll_back(call: Call, Path(id): Path<String>, given: Given) -> Answer {
    let version = states::roll_back(&call, &id, &given.required("rollback-state-version")?).await?;
    created(show(&call, &version))
}

pub(super) async fn upload(State(app): State<Arc<App>>, Path(link): Path<String>, body: Body) -> Result<()> {
    let id = app.links.open(Purpose::State, &link)?;
    states::upload(&app, id, super::read_body(body, app.settings.upload_limit).await?).await
}

pub(super) async fn upload_json(State(app): State<Arc<App>>, Path(link): Path<String>, body: Body) -> Result<()> {
    let id = app.links.open(Purpose::JsonState, &link)?;
    states::upload_json(&app, id, super::read_body(body, app.settings.upload_limit).await?).await
}

pub(super) async fn download(call: Call, Path(id): Path<String>) -> Answer {
    states::bytes(&call.app, &states::get(&call, &id).await?).await.map(super::json)
}

pub(super) async fn download_json(call: Call, Path(id): Path<String>) -> Answer {
    states::json(&call.app, &states::get(&call, &id).await?).await.map(super::json)
}

pub(super) async fn resources(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (workspace, _) = call.workspace(&id, Role::Read).await?;
    let finder = crate::service::secrets::finder(&call.app, &workspace).await?;
    let page = query.page()?;
    let Some(version) = states::current(&call, &id).await? else {
        return ok(page_of(Vec::<Resource<wire::InstanceAttributes>>::new(), page, 0));
    };
    let state = states::bytes(&call.app, &version).await?;
    let list = move || {
        let contents = Contents::read(&state)?;
        ok(sliced(contents.instances(), page, |(resource, address)| {
            let address = finder.hide_in_keys(&address);
            let id = format!("wsr-{}", URL_SAFE_NO_PAD.encode(&address));
            let attributes = wire::InstanceAttributes {
                address,
                name: resource.name.clone(),
                provider_type: resource.type_name.clone(),
                // A state writes it as in `provider["registry.terraform.io/hashicorp/aws"].alias`.
                provider: resource.provider.split('"').nth(1).map(Into::into),
                module: finder.hide_in_keys(resource.module.as_deref().unwrap_or("root")),
                modified_by_state_version_id: version.id.clone(),
            };
            Resource::new(ResourceType::Resources, id, attributes)
        }))
    };
    tokio::task::spawn_blocking(list).await?
}
