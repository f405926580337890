use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Method;
use axum::http::request::Parts;
use bytes::Bytes;
use serde_json::Value;

use super::prelude::*;
use crate::App;
use crate::service::sharing::{self, Edit};
use crate::service::workspaces::{self, Changes, Filter};
use crate::service::{locks, tags};
use crate::store::{ExecutionMode, Paged, Run, Sql, Tag, Workspace, sql};

/// A path names a workspace by its id, or by its organization and its name.
pub(super) struct Named(Vec<String>);

impl FromRequestParts<Arc<App>> for Named {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        Path::from_request_parts(parts, app).await.map(|Path(words)| Self(words)).map_err(|_| Error::not_found())
    }
}

impl Named {
    async fn find(&self, call: &Call) -> Result<(Workspace, Within)> {
        match &self.0[..] {
            [organization, name] => workspaces::named(call, organization, name, Role::State).await,
            words => call.workspace(&words.concat(), Role::State).await,
        }
    }
}

/// `tags` are its effective ones.
pub(super) fn show(workspace: &Workspace, within: &Within, tags: &[Tag]) -> Resource {
    let has = |needed| within.standing.role_in(workspace) >= Some(needed);
    let permissions = object! {
        "can-read-state-versions": true,
        "can-read-settings": has(Role::Read),
        "can-read-variable": has(Role::Read),
        "can-queue-run": has(Role::Plan),
        "can-queue-apply": has(Role::Write),
        "can-queue-destroy": has(Role::Write) && workspace.allows_destroy,
        "can-create-state-versions": has(Role::Write),
        "can-update-variable": has(Role::Write),
        "can-lock": has(Role::Write),
        "can-unlock": has(Role::Write),
        "can-force-unlock": has(Role::Admin),
        "can-update": has(Role::Admin),
        "can-manage-tags": has(Role::Admin),
        "can-destroy": has(Role::Admin),
        "can-force-delete": has(Role::Admin),
    };
    let plain_tags: Vec<_> = tags.iter().filter(|tag| tag.value.is_empty()).map(|tag| &tag.name).collect();
    let attributes = object! {
        "name": workspace.name,
        "description": workspace.description,
        "execution-mode": workspace.execution_mode,
        "operations": workspace.execution_mode != ExecutionMode::Local,
        "auto-apply": workspace.auto_apply,
        "allow-destroy-plan": workspace.allows_destroy,
        "global-remote-state": workspace.shares_state,
        "working-directory": workspace.working_directory,
        "terraform-version": workspace.terraform_version,
        "speculative-enabled": true,
        // Logs are plain text, which suits every client.
        "structured-run-output-enabled": false,
        "locked": workspace.lock_holder.is_some(),
        "locked-reason": workspace.lock_reason,
        "locked-by-name": workspace.lock_holder_name,
        "resource-count": workspace.resource_count,
        "tag-names": plain_tags,
    };
    let attributes = (attributes.time("created-at", workspace.created_at).time("updated-at", workspace.updated_at))
        .nest("actions", object! { "is-destroyable": workspace.allows_destroy })
        .nest("permissions", permissions);
    let holder_kind = match workspace.lock_holder.as_deref().and_then(|id| id.split_once('-')) {
        Some(("run", _)) => "runs",
        Some(("team", _)) => "teams",
        _ => "users",
    };
    Resource::new("workspaces", &workspace.id, attributes)
        .relate("organization", "organizations", &within.organization.name)
        .relate("project", "projects", &workspace.project_id)
        .relate("agent-pool", "agent-pools", &workspace.pool_id)
        .relate("current-run", "runs", &workspace.run_id)
        .relate("current-state-version", "state-versions", &workspace.state_id)
        .relate("locked-by", holder_kind, &workspace.lock_holder)
        .relate_all("effective-tag-bindings", "effective-tag-bindings", tags.iter().map(|tag| &tag.id))
        .link("self-html", &format!("/app/{}/workspaces/{}", within.organization.name, workspace.name))
}

/// The workspaces, and what the query asks to have included with them.
async fn show_all(call: &Call, all: &[Workspace], within: &Within, query: &Query) -> Result<[Vec<Resource>; 2]> {
    let tags = tags::effective(call.db(), all).await?;
    let mut included = Vec::from_iter(query.includes("organization").then(|| super::organizations::show(within)));
    if query.includes("project") {
        let projects = call.db().all(sql!("WHERE").then(Sql::among("id", all.iter().map(|it| &it.project_id)))).await?;
        included.extend(projects.iter().map(|project| super::projects::show(project, within)));
    }
    if query.includes("current_run") && within.standing.require_member().is_ok() {
        let runs: Vec<Run> =
            call.db().all(sql!("WHERE").then(Sql::among("id", all.iter().map(|it| &it.run_id)))).await?;
        let show =
            |run: &Run| Some(super::runs::show(call, run, all.iter().find(|it| it.id == run.workspace_id)?, within));
        included.extend(runs.iter().filter_map(show));
    }
    if query.includes("effective_tag_bindings") {
        let mut seen = BTreeSet::new();
        let distinct = tags.iter().flatten().filter(|tag| seen.insert(&tag.id));
        included.extend(distinct.map(|tag| super::tags::show_binding("effective-tag-bindings", tag)));
    }
    Ok([all.iter().zip(&tags).map(|(workspace, tags)| show(workspace, within, tags)).collect(), included])
}

async fn one(call: &Call, (workspace, within): (Workspace, Within), query: &Query) -> Result<Document> {
    let [mut shown, included] = show_all(call, &[workspace], &within, query).await?;
    Ok(Document::from(shown.remove(0)).include(included))
}

async fn many(call: &Call, paged: Paged<Workspace>, within: &Within, query: &Query) -> Answer {
    let [shown, included] = show_all(call, &paged.items, within, query).await?;
    ok(Document::list(shown, paged.page, paged.total).include(included))
}

fn changes(mut given: Given) -> Result<Changes> {
    let (project_id, tags) = (given.related("project")?, super::tags::given_with(&given)?);
    Ok(Changes { project_id, tags, ..given.attributes()? })
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let part = |index: usize, part: &str| query.get(&format!("filter[tagged][{index}][{part}]"));
    let with_values = (0..).map_while(|index| Some((part(index, "key")?, part(index, "value"))));
    let filter = Filter {
        search: query.get("search[name]"),
        pattern: query.get("search[wildcard-name]"),
        project_id: query.get("filter[project][id]"),
        tags: query.list("search[tags]").into_iter().map(|name| (name, None)).chain(with_values).collect(),
        excluded_tags: query.list("search[exclude-tags]"),
        run_statuses: query.list("filter[current-run][status]"),
        is_descending: match query.get("sort") {
            None | Some("name") => false,
            Some("-name") => true,
            Some(_) => return Err(Error::invalid("Workspaces are sorted only by name or -name.")),
        },
    };
    many(&call, workspaces::list(&call, &within, filter, query.page()?).await?, &within, &query).await
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, query: Query, given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let workspace = workspaces::create(&call, &within, changes(given)?).await?;
    created(one(&call, (workspace, within), &query).await?)
}

pub(super) async fn read(call: Call, named: Named, query: Query) -> Answer {
    ok(one(&call, named.find(&call).await?, &query).await?)
}

pub(super) async fn update(call: Call, named: Named, query: Query, given: Given) -> Answer {
    let (workspace, _) = named.find(&call).await?;
    ok(one(&call, workspaces::update(&call, &workspace.id, changes(given)?).await?, &query).await?)
}

pub(super) async fn delete(call: Call, named: Named) -> Answer {
    workspaces::delete(&call, &named.find(&call).await?.0.id, true).await.map(no_content)
}

pub(super) async fn safe_delete(call: Call, named: Named) -> Answer {
    workspaces::delete(&call, &named.find(&call).await?.0.id, false).await.map(no_content)
}

pub(super) async fn lock(call: Call, Path(id): Path<String>, query: Query, body: Bytes) -> Answer {
    // Clients send the reason bare or as an attribute, or send nothing.
    let body: Value = if body.is_empty() { Value::Null } else { super::parse(&body)? };
    let reason = body["reason"].as_str().or(body["data"]["attributes"]["reason"].as_str()).unwrap_or_default();
    ok(one(&call, locks::lock(&call, &id, reason).await?, &query).await?)
}

pub(super) async fn unlock(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(one(&call, locks::unlock(&call, &id, false).await?, &query).await?)
}

pub(super) async fn force_unlock(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(one(&call, locks::unlock(&call, &id, true).await?, &query).await?)
}

pub(super) async fn consumers(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (paged, within) = sharing::list(&call, &id, query.page()?).await?;
    many(&call, paged, &within, &query).await
}

pub(super) async fn edit_consumers(
    call: Call,
    method: Method,
    Path(id): Path<String>,
    body: Data<Vec<Given>>,
) -> Answer {
    let edit = match method {
        Method::POST => Edit::Add,
        Method::DELETE => Edit::Remove,
        _ => Edit::Replace,
    };
    sharing::edit(&call, &id, edit, ids(body.data)?).await.map(no_content)
}
