//! Runs: a plan, and perhaps its apply.

mod actions;
pub(crate) mod choice;
mod confirmation;
mod consequences;
pub(crate) mod logs;
mod machine;
pub(crate) mod messages;
mod progress;
mod queue;
pub(crate) mod report;
pub(crate) mod results;
pub(crate) mod standing;
mod timeline;
pub(crate) mod waiting;

use jiff::Timestamp;
use oxisol_tfe::wire::{ConfigurationChoice, NewRun, RunVariable};
use oxisol_worker::protocol::PlanOptions;

pub(crate) use self::actions::{act, act_with_comment, checked_comment};
use self::choice::Chosen;
pub(crate) use self::queue::WorkspaceTransaction;
use super::policies::checks;
use super::variables::{self, precedence};
use super::{check_length, notifications};
use crate::App;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Configuration, ExecutionMode, History, Json, Page, Paged, Role, Run, RunStatus, Sql, Workspace};
use crate::store::{RecordedEvent, RunEvent, Verdict, new_id, sql};

/// The source of a run that Terraform or OpenTofu started from a `cloud` block.
pub(crate) const CLOUD_BLOCK: &str = "terraform+cloud";
/// The source of a run that was started from a page.
pub(crate) const PAGE: &str = "tfe-ui";

/// The source of a run that an upload or a commit started.
pub(crate) const CONFIGURATION: &str = "tfe-configuration-version";
/// The source of a run that a run trigger started.
pub(crate) const TRIGGER: &str = "tfe-run-trigger";
/// The source of a plan that looks for drift. Lists leave these out unless they are asked for by their source.
pub(crate) const ASSESSMENT: &str = "tfe-assessment";

/// Who starts a run.
#[derive(Clone, Copy)]
pub(crate) struct Author<'a> {
    pub(crate) name: &'a str,
    pub(crate) id: &'a str,
    /// The server's address, as they reached it.
    pub(crate) base: &'a str,
}

pub(crate) struct Request {
    pub(crate) attributes: NewRun,
    /// Without one, the run takes the workspace's last applied configuration.
    pub(crate) configuration_id: Option<String>,
    /// What started it, as HCP Terraform names that: `tfe-api`, `tfe-ui`, `terraform+cloud`.
    pub(crate) source: &'static str,
    pub(crate) revision_id: Option<String>,
}

impl Request {
    pub(crate) fn new(attributes: NewRun, source: &'static str) -> Self {
        Self { attributes, configuration_id: None, source, revision_id: None }
    }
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
    within.permissions.require_member()?;
    let place = match workspace {
        Some(workspace) => sql!("WHERE workspace_id = ?", workspace.id),
        None => {
            // Clients poll the queue, whose few runs are best found by their status.
            let all = match filter.statuses[..] {
                [] => sql!("WHERE workspace_id IN (SELECT id FROM workspaces WHERE"),
                _ => sql!("WHERE EXISTS (SELECT 1 FROM workspaces WHERE id = runs.workspace_id AND"),
            };
            all.then(sql!("organization_id = ?", within.organization.id))
                .and(within.permissions.visible_workspaces())
                .then(sql!(")"))
        }
    };
    let matching = place
        .and(Sql::among_if_any("status", &filter.statuses))
        .and(Sql::among_if_any("source", &filter.sources).unwrap_or(sql!("source <> ?", ASSESSMENT)))
        .and(Sql::among_if_any("operation", &filter.operations))
        .and(filter.search.map(|text| Sql::containing("lower(id || ' ' || message || ' ' || created_by)", text)));
    call.db().page(matching, "created_at DESC, id", page).await
}

pub(crate) async fn create(call: &Call, workspace_id: &str, mut request: Request) -> Result<(Run, Workspace, Within)> {
    let (workspace, within) = call.workspace(workspace_id, Role::Plan).await?;
    let role = within.permissions.role_in(&workspace);
    if request.attributes.auto_apply == Some(true) {
        Role::Write.require(role)?;
    }
    request.attributes.auto_apply.get_or_insert(workspace.auto_apply && role >= Some(Role::Write));
    let transaction = WorkspaceTransaction::begin(&call.app, workspace_id).await?;
    let uploader = if request.source == PAGE { None } else { Some(call.actor.name.as_str()) };
    let named = request.configuration_id.as_deref();
    let chosen = choice::choose(&transaction.db, &transaction.workspace, named, uploader).await?;
    if chosen.configuration.is_archived {
        return Err(Error::invalid(format!("The configuration was deleted for its age: {chosen}. Upload it again.")));
    }
    let author = Author { name: &call.actor.name, id: &call.actor.maker().0, base: &call.base };
    let id = add(&transaction, author, &chosen, request).await?;
    let workspace = transaction.commit_as(call, &within, "run.create", &id).await?;
    Ok((call.db().get(&id).await?, workspace, within))
}

pub(super) async fn create_for_upload(
    transaction: &WorkspaceTransaction<'_>,
    base: &str,
    configuration: &Configuration,
) -> Result<()> {
    // Anything but a speculative or provisional configuration comes from one who may apply.
    let auto_apply = Some(transaction.workspace.auto_apply && !configuration.is_provisional);
    let attributes = NewRun { auto_apply, ..NewRun::default() };
    let request = Request::new(attributes, CONFIGURATION);
    let chosen = Chosen { configuration: configuration.clone(), choice: ConfigurationChoice::Given };
    let author = Author { name: &configuration.created_by, id: &configuration.author_id, base };
    add(transaction, author, &chosen, request).await.map(drop)
}

pub(super) fn check_executable(app: &App, workspace: &Workspace) -> Result<()> {
    match (workspace.execution_mode, &app.refusal_of_runs) {
        (ExecutionMode::Local, _) => Err(Error::invalid("The workspace's execution mode is local, so it has no runs.")),
        (ExecutionMode::Remote, Some(why)) => Err(Error::invalid(why)),
        _ => Ok(()),
    }
}

/// The run keeps the variables and the policies as they are now, for its plan and its apply.
pub(super) async fn add(
    transaction: &WorkspaceTransaction<'_>,
    author: Author<'_>,
    chosen: &Chosen,
    mut request: Request,
) -> Result<String> {
    let WorkspaceTransaction { app, workspace, db } = transaction;
    check_executable(app, workspace)?;
    let mut sources = precedence::stored(app, db, workspace).await?;
    for RunVariable { key, value } in request.attributes.variables.take().unwrap_or_default() {
        variables::check_from_caller(&key, &value)?;
        sources.push(precedence::from_caller(key, value));
    }
    let mut run = new_run(workspace, author, chosen, request)?;
    let policy_sets = if run.source == ASSESSMENT { Vec::new() } else { checks::sets_of(db, workspace).await? };
    if !policy_sets.is_empty() {
        run.verdict = Some(Verdict::Pending);
        checks::keep(transaction, &run, &chosen.configuration, policy_sets, &sources).await?;
    }
    db.insert(&run).await?;
    results::keep_sources(transaction, &run, &sources).await?;
    notifications::tell_of_run(db, &run).await?;
    Ok(run.id)
}

fn new_run(workspace: &Workspace, author: Author<'_>, chosen: &Chosen, request: Request) -> Result<Run> {
    let Chosen { configuration, choice } = chosen;
    let Request { attributes: request, source, revision_id, .. } = request;
    let options = plan_options(&request, workspace)?;
    let message = request.message.unwrap_or_default();
    check_length("A message", &message, 4096)?;

    let is_plan_only = is_on(request.plan_only) || configuration.is_speculative;
    let saves_plan = is_on(request.save_plan) && !is_plan_only;
    let created_at = Timestamp::now();
    let auto_apply = is_on(request.auto_apply) && !is_plan_only && !saves_plan && !workspace.needs_second_person;
    let mut run = Run {
        id: new_id("run"),
        workspace_id: workspace.id.clone(),
        configuration_id: configuration.id.clone(),
        status: RunStatus::Pending,
        history: History([(RunStatus::Pending, created_at)].into()),
        events: Json(vec![RecordedEvent::new(
            RunEvent::Created(*choice),
            RunStatus::Pending,
            created_at,
            Some(author.name),
        )]),
        message,
        source: source.into(),
        operation: String::new(),
        options: Json(options),
        working_directory: workspace.working_directory.clone(),
        is_plan_only,
        saves_plan,
        auto_apply,
        awaits_log_reader: auto_apply && source == CLOUD_BLOCK,
        allows_empty_apply: is_on(request.allow_empty_apply),
        server_url: author.base.into(),
        state_id: None,
        has_changes: false,
        has_generated_configuration: false,
        plan_counts: None,
        apply_counts: None,
        cancel_asked_at: None,
        is_cancel_forced: false,
        leaked: Json::default(),
        worker: String::new(),
        verdict: None,
        created_by: author.name.into(),
        author_id: author.id.into(),
        created_at,
        revision_id,
        comparison: None,
    };
    run.operation = operation(&run).into();
    Ok(run)
}

fn is_on(switch: Option<bool>) -> bool {
    switch == Some(true)
}

fn plan_options(request: &NewRun, workspace: &Workspace) -> Result<PlanOptions> {
    let options = PlanOptions {
        destroy: is_on(request.is_destroy),
        skip_refresh: request.refresh == Some(false),
        minimal_refresh: is_on(request.minimal_refresh),
        refresh_only: is_on(request.refresh_only),
        allow_config_generation: is_on(request.allow_config_generation),
        allow_deferral: is_on(request.allow_deferral),
        targets: request.target_addrs.clone().unwrap_or_default(),
        replaces: request.replace_addrs.clone().unwrap_or_default(),
        invokes: request.invoke_action_addrs.clone().unwrap_or_default(),
    };
    ensure(!options.destroy || workspace.allows_destroy, "The workspace does not allow destroy plans.")?;
    ensure(!(options.destroy && options.refresh_only), "A run cannot both destroy and only refresh.")?;
    ensure(
        !(options.minimal_refresh && (options.skip_refresh || options.refresh_only)),
        "A run with a minimal refresh can neither skip the refresh nor only refresh.",
    )?;
    Ok(options)
}

/// What kind of run it is, as the API's filter names that.
fn operation(run: &Run) -> &'static str {
    if run.is_plan_only {
        "plan_only"
    } else if run.saves_plan {
        "save_plan"
    } else if run.options.0.destroy {
        "destroy"
    } else if run.options.0.refresh_only {
        "refresh_only"
    } else if run.allows_empty_apply {
        "empty_apply"
    } else {
        "plan_and_apply"
    }
}
