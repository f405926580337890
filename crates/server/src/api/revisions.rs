//! The commits that start runs, and the webhook that announces them.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use serde_json::json;

use super::prelude::*;
use crate::App;
use crate::service::vcs::{revisions, webhooks};

pub(super) async fn webhook(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let repository = app.db.get(&id).await?;
    let body = super::read_body(body, webhooks::LARGEST_DELIVERY).await?;
    webhooks::receive(&app, &repository, &headers, &body).await.map(no_content)
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (summary, repository, within) = revisions::get(&call, &id, Role::Read).await?;
    let revision = &summary.revision;
    let attributes = json!({
        "identifier": repository.identifier,
        "branch": revision.branch,
        "commit-sha": revision.sha,
        "pull-request-number": revision.pull_request_number,
        "description": summary.verdict().1,
        "awaits-permission": summary.awaits_permission(),
        "created-at": Time(revision.created_at),
    });
    let visible = summary.runs.iter().filter(|(workspace, _)| within.permissions.role_in(workspace).is_some());
    let relationships = json!({ "runs": ToMany::new(ResourceType::Runs, visible.map(|(_, run)| &run.id)) });
    ok(Resource::with_relationships(ResourceType::VcsRevisions, &revision.id, attributes, relationships))
}

pub(super) async fn allow(call: Call, Path(id): Path<String>) -> Answer {
    revisions::allow(&call, &id).await.map(no_content)
}

pub(super) async fn retry(call: Call, Path(id): Path<String>) -> Answer {
    revisions::retry(&call, &id).await.map(no_content)
}
