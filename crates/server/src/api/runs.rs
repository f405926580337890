use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use oxisol_tfe::wire::{PhaseStatus, RunAction};

use super::prelude::*;
use crate::service::hosted_settings::STRUCTURED_RUN_OUTPUT;
use crate::service::runs::{self, Filter, Request, choice, waiting};
use crate::service::tags;
use crate::store::{Page, Paged, Run, RunPhase, RunStatus, Sql, Workspace, sql};

const CLOUD_BLOCK_HEADER: &str = "x-terraform-integration";

const QUEUED: [RunStatus; 2] = [RunStatus::PlanQueued, RunStatus::ApplyQueued];
const RUNNING: [RunStatus; 2] = [RunStatus::Planning, RunStatus::Applying];

pub(super) fn show(call: &Call, run: &Run, workspace: &Workspace, within: &Within) -> wire::Run {
    let role = within.permissions.role_in(workspace);
    let may = |action| role >= Some(run.role_for(action, &call.actor));
    let timestamps = run.history.0.iter().map(|(status, time)| (format!("{status}-at").replace('_', "-"), Time(*time)));
    let options = &run.options.0;
    let attributes = wire::RunAttributes {
        status: run.status.into(),
        status_timestamps: timestamps.collect(),
        message: run.message.clone(),
        source: run.source.clone(),
        has_changes: run.has_changes,
        auto_apply: run.auto_apply,
        plan_only: run.is_plan_only,
        save_plan: run.saves_plan,
        allow_empty_apply: run.allows_empty_apply,
        allow_config_generation: options.allow_config_generation,
        is_destroy: options.destroy,
        refresh: !options.skip_refresh,
        refresh_only: options.refresh_only,
        minimal_refresh: options.minimal_refresh,
        target_addrs: options.targets.clone(),
        replace_addrs: options.replaces.clone(),
        invoke_action_addrs: options.invokes.clone(),
        created_by_name: run.created_by.clone(),
        worker_name: run.worker.clone(),
        configuration_choice: run.configuration_choice(),
        waiting_for: None,
        sensitive_variables_in_state: run.leaked.0.iter().cloned().collect(),
        created_at: Time(run.created_at),
        actions: wire::RunActions {
            is_confirmable: run.allows(RunAction::Apply),
            is_discardable: run.allows(RunAction::Discard),
            is_cancelable: run.allows(RunAction::Cancel),
            is_force_cancelable: run.allows(RunAction::ForceCancel),
        },
        permissions: wire::RunPermissions {
            can_apply: may(RunAction::Apply) && run.bars(&call.actor, workspace, None).is_none(),
            can_discard: may(RunAction::Discard),
            can_cancel: may(RunAction::Cancel),
            can_force_cancel: may(RunAction::ForceCancel),
            can_force_execute: may(RunAction::ForceExecute),
        },
    };
    let relationships = wire::RunRelationships {
        workspace: ToOne::new(ResourceType::Workspaces, &run.workspace_id),
        configuration_version: ToOne::new(ResourceType::ConfigurationVersions, &run.configuration_id),
        plan: ToOne::new(ResourceType::Plans, run.phase_id(RunPhase::Plan)),
        apply: ToOne::new(ResourceType::Applies, run.phase_id(RunPhase::Apply)),
        task_stages: super::policy_checks::stages(run),
        ..wire::RunRelationships::default()
    };
    Resource::with_relationships(ResourceType::Runs, &run.id, attributes, relationships)
}

/// Each run with its workspace among `workspaces`. A run whose workspace was just deleted is left out.
pub(super) fn show_all(call: &Call, runs: &[Run], workspaces: &[Workspace], within: &Within) -> Vec<wire::Run> {
    let mut shown = Vec::new();
    for run in runs {
        if let Some(workspace) = workspaces.iter().find(|workspace| workspace.id == run.workspace_id) {
            shown.push(show(call, run, workspace, within));
        }
    }
    shown
}

/// What the query asks to have included with the runs.
async fn included(
    call: &Call,
    runs: &[Run],
    workspaces: &[Workspace],
    within: &Within,
    query: &Query,
) -> Result<Vec<Included>> {
    let mut included = Vec::new();
    for phase in [RunPhase::Plan, RunPhase::Apply] {
        if query.includes(phase.as_str()) {
            included.extend(runs.iter().map(|run| Included::from(super::phases::show(call, run, phase))));
        }
    }
    if query.includes("task_stages") {
        included
            .extend(runs.iter().filter_map(|run| super::policy_checks::show_stage(run, within)).map(Included::from));
    }
    if query.includes("workspace") {
        let tags = tags::effective(call.db(), workspaces).await?;
        for (workspace, tags) in workspaces.iter().zip(tags) {
            let mut shown = super::workspaces::show(workspace, within, &tags);
            // Terraform reads here how to show the run. The log holds the plan as text, so it would print that twice.
            shown.attributes.settings.insert(STRUCTURED_RUN_OUTPUT, false.into());
            included.push(shown.into());
        }
    }
    if query.includes("configuration_version") {
        let used = sql!("WHERE").then(Sql::among("id", runs.iter().map(|run| &run.configuration_id)));
        for configuration in call.db().all(used).await? {
            included.push(super::configurations::show(&configuration).into());
        }
    }
    Ok(included)
}

async fn many(call: &Call, runs: Paged<Run>, within: &Within, query: &Query) -> Answer {
    let of_runs = sql!("WHERE").then(Sql::among("id", runs.items.iter().map(|run| &run.workspace_id)));
    let workspaces: Vec<Workspace> = call.db().all(of_runs).await?;
    let included = included(call, &runs.items, &workspaces, within, query).await?;
    let shown = show_all(call, &runs.items, &workspaces, within);
    ok(page_of(shown, runs.page, runs.total).including(included))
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
    let runs = runs::list(&call, &within, Some(&workspace), filter(&query), query.page()?).await?;
    many(&call, runs, &within, &query).await
}

pub(super) async fn of_organization(call: Call, Path(name): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&name).await?;
    let runs = runs::list(&call, &within, None, filter(&query), query.page()?).await?;
    many(&call, runs, &within, &query).await
}

async fn with_status(call: &Call, within: &Within, statuses: [RunStatus; 2], page: Page) -> Result<Paged<Run>> {
    let filter = Filter { statuses: statuses.map(RunStatus::as_str).into(), ..Filter::default() };
    runs::list(call, within, None, filter, page).await
}

/// Those that wait for a worker.
pub(super) async fn queue(call: Call, Path(name): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&name).await?;
    many(&call, with_status(&call, &within, QUEUED, query.page()?).await?, &within, &query).await
}

pub(super) async fn capacity(call: Call, Path(name): Path<String>) -> Answer {
    let within = call.organization_named(&name).await?;
    let page = Page { number: 1, size: 1 };
    let attributes = wire::Capacity {
        pending: with_status(&call, &within, QUEUED, page).await?.total,
        running: with_status(&call, &within, RUNNING, page).await?.total,
    };
    ok(Resource::new(ResourceType::OrganizationCapacity, within.organization.name, attributes))
}

pub(super) async fn create(call: Call, headers: HeaderMap, mut given: Given) -> Answer {
    let request = Request {
        source: if headers.contains_key(CLOUD_BLOCK_HEADER) { runs::CLOUD_BLOCK } else { super::API_SOURCE },
        configuration_id: given.related("configuration-version")?,
        attributes: given.attributes()?,
        revision_id: None,
    };
    let (run, workspace, within) = runs::create(&call, &given.required("workspace")?, request).await?;
    created(show(&call, &run, &workspace, &within))
}

pub(super) async fn read(call: Call, headers: HeaderMap, Path(id): Path<String>, query: Query) -> Answer {
    let (run, workspace, within) = runs::get(&call, &id, Role::Read).await?;
    // These clients give up on a run that has failed by the end of its plan's log, and would never show the error.
    let is_early = headers.contains_key(CLOUD_BLOCK_HEADER) && run.awaits_log_reader && run.has_changes;
    let mut shown = show(&call, &run, &workspace, &within);
    if is_early && run.status_of(RunPhase::Apply) == PhaseStatus::Errored {
        shown.attributes.status = RunStatus::Applying.into();
    }
    shown.attributes.waiting_for = waiting::wait_of(call.db(), &run, &workspace).await?.map(|wait| wait.to_string());
    let document = Document::new(shown);
    let included = included(&call, &[run], &[workspace], &within, &query).await?;
    ok(document.including(included))
}

pub(super) async fn events(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (run, ..) = runs::get(&call, &id, Role::Read).await?;
    let mut timeline = run.timeline();
    if let Some(start) = timeline.first_mut() {
        start.description += &format!(" Its configuration is {}.", choice::configuration_of(call.db(), &run).await?);
    }
    ok(sliced(timeline.into_iter().enumerate(), query.page_or_all()?, |(position, moment)| {
        let attributes = wire::RunEventAttributes {
            action: moment.status.into(),
            description: Some(moment.description),
            actor_name: moment.actor,
            comment_text: moment.comment,
            created_at: Time(moment.at),
        };
        Resource::new(ResourceType::RunEvents, format!("{id}-{position}"), attributes)
    }))
}

pub(super) async fn act(call: Call, Path((id, action)): Path<(String, String)>, body: Bytes) -> Result<StatusCode> {
    let action = action.parse().map_err(|_| Error::not_found())?;
    // Clients send no body, `null`, or a document of their own, and none of these may keep a run from being canceled.
    let comment = serde_json::from_slice::<wire::RunComment>(&body).unwrap_or_default().comment;
    runs::act_with_comment(&call, &id, action, &comment.unwrap_or_default()).await?;
    Ok(StatusCode::ACCEPTED)
}
