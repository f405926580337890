use std::collections::BTreeMap;

use axum::http::{HeaderMap, StatusCode};

use super::prelude::*;
use crate::service::runs::{self, Action, Filter, PhaseStatus, Request};
use crate::service::tags;
use crate::store::{Page, Paged, Phase, Run, RunStatus, Sql, Workspace, sql};

const CLOUD_BLOCK_HEADER: &str = "x-terraform-integration";

pub(super) fn show(call: &Call, run: &Run, workspace: &Workspace, within: &Within) -> Resource {
    let may = |action: Action| within.standing.role_in(workspace) >= Some(action.role(&call.actor, run));
    let actions = object! {
        "is-confirmable": Action::Apply.is_open(run),
        "is-discardable": Action::Discard.is_open(run),
        "is-cancelable": Action::Cancel.is_open(run),
        "is-force-cancelable": Action::ForceCancel.is_open(run),
    };
    let permissions = object! {
        "can-apply": may(Action::Apply),
        "can-discard": may(Action::Discard),
        "can-cancel": may(Action::Cancel),
        "can-force-cancel": may(Action::ForceCancel),
        "can-force-execute": may(Action::ForceExecute),
    };
    let stamp = |(status, time): (&RunStatus, _)| (format!("{status}-at").replace('_', "-"), format!("{time:.3}"));
    let options = &run.options.0;
    let attributes = object! {
        "status": run.status,
        "status-timestamps": run.history.0.iter().map(stamp).collect::<BTreeMap<_, _>>(),
        "message": run.message,
        "source": run.source,
        "has-changes": run.has_changes,
        "auto-apply": run.auto_apply,
        "plan-only": run.is_plan_only,
        "save-plan": run.saves_plan,
        "allow-empty-apply": run.allows_empty_apply,
        "allow-config-generation": options.allow_config_generation,
        "is-destroy": options.destroy,
        "refresh": !options.skip_refresh,
        "refresh-only": options.refresh_only,
        "target-addrs": options.targets,
        "replace-addrs": options.replaces,
        "invoke-action-addrs": options.invokes,
        "created-by-name": run.created_by,
        "worker-name": run.worker,
        "sensitive-variables-in-state": run.leaked.0,
    };
    let attributes =
        attributes.time("created-at", run.created_at).nest("actions", actions).nest("permissions", permissions);
    Resource::new("runs", &run.id, attributes)
        .relate("workspace", "workspaces", &run.workspace_id)
        .relate("configuration-version", "configuration-versions", &run.configuration_id)
        .relate("plan", "plans", &run.phase_id(Phase::Plan))
        .relate("apply", "applies", &run.phase_id(Phase::Apply))
}

async fn included(
    call: &Call,
    runs: &[Run],
    workspaces: &[Workspace],
    within: &Within,
    query: &Query,
) -> Result<Vec<Resource>> {
    let mut included = Vec::new();
    for phase in [Phase::Plan, Phase::Apply].into_iter().filter(|phase| query.includes(&phase.to_string())) {
        included.extend(runs.iter().map(|run| super::phases::show(call, run, phase)));
    }
    if query.includes("workspace") {
        let tagged = workspaces.iter().zip(tags::effective(call.db(), workspaces).await?);
        included.extend(tagged.map(|(workspace, tags)| super::workspaces::show(workspace, within, &tags)));
    }
    if query.includes("configuration_version") {
        let used = sql!("WHERE").then(Sql::among("id", runs.iter().map(|run| &run.configuration_id)));
        included.extend(call.db().all(used).await?.iter().map(super::configurations::show));
    }
    Ok(included)
}

async fn many(call: &Call, paged: Paged<Run>, within: &Within, query: &Query) -> Answer {
    let around = sql!("WHERE").then(Sql::among("id", paged.items.iter().map(|run| &run.workspace_id)));
    let workspaces: Vec<Workspace> = call.db().all(around).await?;
    let show = |run: &Run| Some(show(call, run, workspaces.iter().find(|it| it.id == run.workspace_id)?, within));
    let included = included(call, &paged.items, &workspaces, within, query).await?;
    ok(Document::list(paged.items.iter().filter_map(show), paged.page, paged.total).include(included))
}

fn filter(query: &Query) -> Filter<'_> {
    Filter {
        statuses: query.list("filter[status]"),
        sources: query.list("filter[source]"),
        operations: query.list("filter[operation]"),
        search: query.get("search[basic]").or(query.get("search[user]")),
    }
}

pub(super) async fn of_workspace(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (workspace, within) = call.workspace(&id, Role::Read).await?;
    many(&call, runs::list(&call, &within, Some(&workspace), filter(&query), query.page()?).await?, &within, &query)
        .await
}

pub(super) async fn of_organization(call: Call, Path(name): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&name).await?;
    many(&call, runs::list(&call, &within, None, filter(&query), query.page()?).await?, &within, &query).await
}

async fn with_status(call: &Call, within: &Within, statuses: [&str; 2], page: Page) -> Result<Paged<Run>> {
    runs::list(call, within, None, Filter { statuses: statuses.into(), ..Filter::default() }, page).await
}

const QUEUED: [&str; 2] = ["plan_queued", "apply_queued"];

/// Those that wait for a worker.
pub(super) async fn queue(call: Call, Path(name): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&name).await?;
    many(&call, with_status(&call, &within, QUEUED, query.page()?).await?, &within, &query).await
}

pub(super) async fn capacity(call: Call, Path(name): Path<String>) -> Answer {
    let (within, page) = (call.organization_named(&name).await?, Page { number: 1, size: 1 });
    let pending = with_status(&call, &within, QUEUED, page).await?.total;
    let running = with_status(&call, &within, ["planning", "applying"], page).await?.total;
    ok(Resource::new(
        "organization-capacity",
        &within.organization.name,
        object! { "pending": pending, "running": running },
    ))
}

pub(super) async fn create(call: Call, headers: HeaderMap, mut given: Given) -> Answer {
    let source = if headers.contains_key(CLOUD_BLOCK_HEADER) { runs::CLOUD_BLOCK } else { "tfe-api" };
    let request = Request { source, configuration_id: given.related("configuration-version")?, ..given.attributes()? };
    let (run, workspace, within) = runs::create(&call, &given.required("workspace")?, request).await?;
    created(show(&call, &run, &workspace, &within))
}

pub(super) async fn read(call: Call, headers: HeaderMap, Path(id): Path<String>, query: Query) -> Answer {
    let (run, workspace, within) = runs::get(&call, &id, Role::Read).await?;
    // These clients give up on a run that has failed by the end of its plan's log, and would never show the error.
    let is_early = headers.contains_key(CLOUD_BLOCK_HEADER) && run.awaits_log_reader && run.has_changes;
    let is_held_back = is_early && run.status_of(Phase::Apply) == PhaseStatus::Errored;
    let shown = Run { status: if is_held_back { RunStatus::Applying } else { run.status }, ..run.clone() };
    let document = Document::from(show(&call, &shown, &workspace, &within));
    ok(document.include(included(&call, &[run], &[workspace], &within, &query).await?))
}

/// One for each status that the run has had.
pub(super) async fn events(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (run, ..) = runs::get(&call, &id, Role::Read).await?;
    ok(Document::slice(run.history.0, query.page_or_all()?, |(status, time)| {
        Resource::new("run-events", &format!("{id}-{status}"), object! { "action": status }.time("created-at", time))
    }))
}

pub(super) async fn act(call: Call, Path((id, action)): Path<(String, String)>) -> Result<StatusCode> {
    let action = Action::in_path(&action)?;
    runs::act(&call, &id, action).await.map(|()| StatusCode::ACCEPTED)
}
