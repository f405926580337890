use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;

use super::prelude::*;
use crate::App;
use crate::access::Purpose;
use crate::service::configurations;
use crate::store::Configuration;

const VCS_SOURCE: &str = "vcs";

pub(super) fn show(configuration: &Configuration) -> wire::ConfigurationVersion {
    let status = if configuration.is_archived {
        wire::ConfigurationStatus::Archived
    } else if configuration.is_uploaded {
        wire::ConfigurationStatus::Uploaded
    } else {
        wire::ConfigurationStatus::Pending
    };
    let attributes = wire::ConfigurationAttributes {
        status: status.into(),
        speculative: configuration.is_speculative,
        provisional: configuration.is_provisional,
        auto_queue_runs: configuration.queues_run,
        source: if configuration.ingress.is_some() { VCS_SOURCE } else { super::API_SOURCE }.into(),
        upload_url: None,
        error_message: None,
    };
    Resource::new(ResourceType::ConfigurationVersions, &configuration.id, attributes)
}

pub(super) async fn list(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let configurations = configurations::list(&call, &id, query.page()?).await?;
    ok(paged(&configurations, show))
}

/// Only its creator gets the upload link.
pub(super) async fn create(call: Call, Path(id): Path<String>, mut given: Given) -> Answer {
    let configuration = configurations::create(&call, &id, given.attributes()?).await?;
    let mut resource = show(&configuration);
    resource.attributes.upload_url = Some(call.app.links.url(&call.base, Purpose::Configuration, &configuration.id));
    created(resource)
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&configurations::get(&call, &id, Role::Read).await?))
}

pub(super) async fn ingress(call: Call, Path(id): Path<String>) -> Answer {
    let configuration = configurations::get(&call, &id, Role::Read).await?;
    let ingress = configuration.ingress.ok_or_else(Error::not_found)?.0;
    let (number, url) = ingress.pull_request.unzip();
    let attributes = serde_json::json!({
        "identifier": ingress.identifier,
        "branch": ingress.branch,
        "commit-sha": ingress.sha,
        "commit-url": ingress.url,
        "commit-message": ingress.title,
        "sender-username": configuration.created_by,
        "is-pull-request": number.is_some(),
        "pull-request-number": number,
        "pull-request-url": url,
    });
    let kind = ResourceType::IngressAttributes;
    ok(Resource::<_>::new(kind, configuration.id.replacen("cv", "ia", 1), attributes))
}

pub(super) async fn download(call: Call, Path(id): Path<String>) -> Answer {
    Ok(configurations::download(&call, &id).await?.into_response())
}

pub(super) async fn upload(State(app): State<Arc<App>>, Path(link): Path<String>, request: Request) -> Result<()> {
    let id = app.links.open(Purpose::Configuration, &link)?;
    let (parts, body) = request.into_parts();
    let archive = super::read_body(body, app.settings.upload_limit).await.map_err(advise_on_size)?;
    configurations::upload(&app, &app.base_url(&parts), id, archive).await
}

fn advise_on_size(mut error: Error) -> Error {
    if error.status == StatusCode::PAYLOAD_TOO_LARGE {
        error.detail += " The upload has every file of the folder that `.terraformignore` does not list.";
    }
    error
}
