//! Runs: a plan, and perhaps its apply.

mod actions;
pub(crate) mod logs;
mod progress;
pub(crate) mod results;
mod turn;

use jiff::Timestamp;
use oxisol_worker::protocol::PlanOptions;
use serde::Deserialize;

pub(crate) use self::actions::{Action, act};
pub(crate) use self::progress::PhaseStatus;
pub(crate) use self::turn::Turn;
use super::variables::{self, precedence};
use super::{check_length, configurations};
use crate::App;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Configuration, ExecutionMode, History, Json, Page, Paged, Role, Run, RunStatus, Sql, Workspace};
use crate::store::{new_id, sql};

/// The source of a run that Terraform or OpenTofu started from a `cloud` block.
pub(crate) const CLOUD_BLOCK: &str = "terraform+cloud";

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Request {
    pub(crate) message: Option<String>,
    pub(crate) is_destroy: Option<bool>,
    pub(crate) refresh: Option<bool>,
    pub(crate) refresh_only: Option<bool>,
    pub(crate) plan_only: Option<bool>,
    pub(crate) save_plan: Option<bool>,
    pub(crate) auto_apply: Option<bool>,
    pub(crate) allow_empty_apply: Option<bool>,
    pub(crate) allow_config_generation: Option<bool>,
    pub(crate) target_addrs: Option<Vec<String>>,
    pub(crate) replace_addrs: Option<Vec<String>>,
    pub(crate) invoke_action_addrs: Option<Vec<String>>,
    pub(crate) variables: Option<Vec<CallerVariable>>,
    #[serde(skip)]
    pub(crate) configuration_id: Option<String>,
    /// What started it, as HCP Terraform names that: `tfe-api`, `tfe-ui`, `terraform+cloud`.
    #[serde(skip)]
    pub(crate) source: &'static str,
}

#[derive(Deserialize)]
pub(crate) struct CallerVariable {
    key: String,
    /// HCL.
    value: String,
}

#[derive(Default)]
pub(crate) struct Filter<'a> {
    pub(crate) statuses: Vec<&'a str>,
    pub(crate) sources: Vec<&'a str>,
    pub(crate) operations: Vec<&'a str>,
    /// Part of the id, the message or the creator's name.
    pub(crate) search: Option<&'a str>,
}

pub(crate) async fn get(call: &Call, id: &str, needed: Role) -> Result<(Run, Workspace, Within)> {
    let run: Run = call.db().get(id).await?;
    let (workspace, within) = call.workspace(&run.workspace_id, needed).await?;
    Ok((run, workspace, within))
}

/// Newest first: those of one workspace that the caller has entered, or of all that are visible.
pub(crate) async fn list(
    call: &Call,
    within: &Within,
    workspace: Option<&Workspace>,
    filter: Filter<'_>,
    page: Page,
) -> Result<Paged<Run>> {
    within.standing.require_member()?;
    let place = workspace.map(|workspace| sql!("WHERE workspace_id = ?", workspace.id)).unwrap_or_else(|| {
        // Clients poll the queue, whose few runs are best found by their status.
        let all = match filter.statuses[..] {
            [] => sql!("WHERE workspace_id IN (SELECT id FROM workspaces WHERE"),
            _ => sql!("WHERE EXISTS (SELECT 1 FROM workspaces WHERE id = runs.workspace_id AND"),
        };
        all.then(sql!("organization_id = ?", within.organization.id))
            .and(within.standing.visible_workspaces())
            .then(sql!(")"))
    });
    let among = |column, values: &[&str]| (!values.is_empty()).then(|| Sql::among(column, values));
    let matching = (place.and(among("status", &filter.statuses)).and(among("source", &filter.sources)))
        .and(among("operation", &filter.operations))
        .and(filter.search.map(|text| Sql::containing("lower(id || ' ' || message || ' ' || created_by)", text)));
    call.db().page(matching, "created_at DESC, id", page).await
}

pub(crate) async fn create(call: &Call, workspace_id: &str, mut request: Request) -> Result<(Run, Workspace, Within)> {
    let (workspace, within) = call.workspace(workspace_id, Role::Plan).await?;
    let role = within.standing.role_in(&workspace);
    if request.auto_apply == Some(true) {
        Role::Write.require(role)?;
    }
    request.auto_apply.get_or_insert(workspace.auto_apply && role >= Some(Role::Write));
    let turn = Turn::take(&call.app, workspace_id).await?;
    let configuration: Configuration = match &request.configuration_id {
        Some(id) => turn.db.one(sql!("WHERE id = ? AND workspace_id = ?", id, workspace_id)).await?,
        None => configurations::current(&turn.db, workspace_id).await?.ok_or_else(|| {
            Error::invalid("The workspace has no configuration yet. Run `apply` from its folder once, or upload one.")
        })?,
    };
    ensure(!configuration.is_archived, "That configuration was deleted for its age. Upload it again.")?;
    let id = add(&turn, &call.base, &call.actor.name, &configuration, request).await?;
    let workspace = turn.end_as(call, &within, "run.create", &id).await?;
    Ok((call.db().get(&id).await?, workspace, within))
}

pub(super) async fn create_for_upload(turn: &Turn<'_>, base: &str, configuration: &Configuration) -> Result<()> {
    // Anything but a speculative or provisional configuration comes from one who may apply.
    let auto_apply = Some(turn.workspace.auto_apply && !configuration.is_provisional);
    let request = Request { auto_apply, source: "tfe-configuration-version", ..Request::default() };
    add(turn, base, &configuration.created_by, configuration, request).await.map(drop)
}

pub(super) fn check_executable(app: &App, workspace: &Workspace) -> Result<()> {
    match (workspace.execution_mode, &app.refusal_of_runs) {
        (ExecutionMode::Local, _) => Err(Error::invalid("The workspace's execution mode is local, so it has no runs.")),
        (ExecutionMode::Remote, Some(why)) => Err(Error::invalid(why)),
        _ => Ok(()),
    }
}

/// The run keeps the variables as they are now, for its plan and its apply.
async fn add(
    turn: &Turn<'_>,
    base: &str,
    creator: &str,
    configuration: &Configuration,
    request: Request,
) -> Result<String> {
    let Turn { app, workspace, db } = turn;
    check_executable(app, workspace)?;
    let is_on = |switch| switch == Some(true);
    let options = PlanOptions {
        destroy: is_on(request.is_destroy),
        skip_refresh: request.refresh == Some(false),
        refresh_only: is_on(request.refresh_only),
        allow_config_generation: is_on(request.allow_config_generation),
        targets: request.target_addrs.unwrap_or_default(),
        replaces: request.replace_addrs.unwrap_or_default(),
        invokes: request.invoke_action_addrs.unwrap_or_default(),
    };
    ensure(!options.destroy || workspace.allows_destroy, "The workspace does not allow destroy plans.")?;
    ensure(!(options.destroy && options.refresh_only), "A run cannot both destroy and only refresh.")?;
    let message = request.message.unwrap_or_default();
    check_length("A message", &message, 4096)?;

    let is_plan_only = is_on(request.plan_only) || configuration.is_speculative;
    let saves_plan = is_on(request.save_plan) && !is_plan_only;
    let operation = match () {
        () if is_plan_only => "plan_only",
        () if saves_plan => "save_plan",
        () if options.destroy => "destroy",
        () if options.refresh_only => "refresh_only",
        () if is_on(request.allow_empty_apply) => "empty_apply",
        () => "plan_and_apply",
    };
    let created_at = Timestamp::now();
    let auto_apply = is_on(request.auto_apply) && !is_plan_only && !saves_plan;
    let run = Run {
        id: new_id("run"),
        workspace_id: workspace.id.clone(),
        configuration_id: configuration.id.clone(),
        status: RunStatus::Pending,
        history: History([(RunStatus::Pending, created_at)].into()),
        message,
        source: request.source.into(),
        operation: operation.into(),
        options: Json(options),
        working_directory: workspace.working_directory.clone(),
        is_plan_only,
        saves_plan,
        auto_apply,
        awaits_log_reader: auto_apply && request.source == CLOUD_BLOCK,
        allows_empty_apply: is_on(request.allow_empty_apply),
        server_url: base.into(),
        state_id: None,
        has_changes: false,
        has_generated_configuration: false,
        plan_counts: None,
        apply_counts: None,
        cancel_asked_at: None,
        is_cancel_forced: false,
        leaked: Json::default(),
        worker: String::new(),
        created_by: creator.into(),
        created_at,
    };
    let mut sources = precedence::stored(app, db, workspace).await?;
    for CallerVariable { key, value } in request.variables.into_iter().flatten() {
        variables::check_from_caller(&key, &value)?;
        sources.push(precedence::from_caller(key, value));
    }
    db.insert(&run).await?;
    results::keep_sources(turn, &run, &sources).await?;
    Ok(run.id)
}
