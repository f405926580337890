use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD as BASE64, URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde::Deserialize;

use super::prelude::*;
use crate::App;
use crate::access::Purpose;
use crate::service::states::contents::Contents;
use crate::service::states::{self, Announcement};
use crate::service::workspaces;
use crate::store::{StateStatus, StateVersion};

/// Without it, clients store no snapshots during a local apply.
const SNAPSHOT_INTERVAL: (&str, &str) = ("x-terraform-snapshot-interval", "60");

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct NewVersion {
    serial: i64,
    md5: String,
    lineage: Option<String>,
    force: Option<bool>,
    /// In base64, from clients that do not upload it afterwards.
    state: Option<String>,
    json_state: Option<String>,
}

fn attributes(call: &Call, version: &StateVersion) -> Object {
    let is_stored = version.status == StateStatus::Finalized;
    let url = |name| is_stored.then(|| format!("{}/api/v2/state-versions/{}/{name}", call.base, version.id));
    let attributes = object! {
        "status": version.status,
        "serial": version.serial,
        "lineage": version.lineage,
        "md5": version.md5,
        "size": version.size,
        "state-version": 4,
        "terraform-version": version.terraform_version,
        "resources-processed": is_stored,
        "created-by-name": version.created_by,
        "hosted-state-download-url": url("download"),
        "hosted-json-state-download-url": url("json-download"),
    };
    attributes.time("created-at", version.created_at)
}

fn with_relations(version: &StateVersion, attributes: Object) -> Resource {
    let resource = Resource::new("state-versions", &version.id, attributes);
    resource.relate("workspace", "workspaces", &version.workspace_id).relate("run", "runs", &version.run_id)
}

fn with_interval(response: Response) -> Response {
    ([SNAPSHOT_INTERVAL], response).into_response()
}

async fn one(call: &Call, version: &StateVersion, query: &Query) -> Answer {
    let resource = with_relations(version, attributes(call, version));
    if !query.includes("outputs") {
        return ok(resource).map(with_interval);
    }
    let outputs = states::outputs(&call.app, version).await?;
    let resource = resource.relate_all(
        "outputs",
        "state-version-outputs",
        outputs.keys().map(|name| super::outputs::id(version, name)),
    );
    ok(Document::from(resource)
        .include(outputs.into_iter().map(|output| super::outputs::show(version, output, false)).collect()))
}

pub(super) async fn list(call: Call, query: Query) -> Answer {
    let [organization, name] =
        ["filter[organization][name]", "filter[workspace][name]"].map(|name| query.required(name));
    let (workspace, _) = workspaces::named(&call, organization?, name?, Role::Read).await?;
    let status = serde_json::from_value(query.get("filter[status]").unwrap_or("finalized").into());
    let status = status.map_err(|_| Error::invalid("A version is pending, finalized or discarded."))?;
    let paged = states::list(&call, &workspace, status, query.page()?).await?;
    ok(Document::paged(&paged, |version| with_relations(version, attributes(&call, version))))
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
    let NewVersion { serial, md5, lineage, force, state, json_state } =
        super::parse::<Data<Given>>(&text)?.data.attributes()?;
    let decode = |text: Option<String>| {
        let decoded = text.filter(|text| !text.is_empty()).map(|text| BASE64.decode(text).map(Bytes::from));
        decoded.transpose().map_err(|_| Error::invalid("A state in the request is not base64."))
    };
    let (told, json_state) =
        (Announcement { serial, md5, lineage, is_forced: force == Some(true) }, decode(json_state)?);
    let version = states::announce(&call, &id, told, decode(state)?).await?;
    if let Some(json) = json_state {
        states::upload_json(&call.app, &version.id, json).await?;
    }
    let link = |purpose| {
        (version.status == StateStatus::Pending).then(|| call.app.links.url(&call.base, purpose, &version.id))
    };
    let attributes = (attributes(&call, &version).with("hosted-state-upload-url", &link(Purpose::State)))
        .with("hosted-json-state-upload-url", &link(Purpose::JsonState));
    created(with_relations(&version, attributes)).map(with_interval)
}

pub(super) async fn roll_back(call: Call, Path(id): Path<String>, given: Given) -> Answer {
    let version = states::roll_back(&call, &id, &given.required("rollback-state-version")?).await?;
    created(with_relations(&version, attributes(&call, &version)))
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
    call.workspace(&id, Role::Read).await?;
    let page = query.page()?;
    let Some(version) = states::current(&call, &id).await? else { return ok(Document::list([], page, 0)) };
    let state = states::bytes(&call.app, &version).await?;
    let list = move || {
        ok(Document::slice(Contents::read(&state)?.instances(), page, |(resource, address)| {
            let attributes = object! {
                "address": address,
                "name": resource.name,
                "provider-type": resource.type_name,
                "provider": resource.provider.split('"').nth(1),
                "module": resource.module.as_deref().unwrap_or("root"),
                "modified-by-state-version-id": version.id,
            };
            Resource::new("resources", &format!("wsr-{}", URL_SAFE_NO_PAD.encode(&address)), attributes)
        }))
    };
    tokio::task::spawn_blocking(list).await?
}
