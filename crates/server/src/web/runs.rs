//! Lists of runs, and starting one.

use std::collections::HashMap;

use oxisol_tfe::wire;

use super::form::Choice;
use super::prelude::*;
use crate::access::Within;
use crate::service::runs::choice::{self, Chosen};
use crate::service::runs::{self, Filter, Request};
use crate::store::{ExecutionMode, Page, Run, RunStatus, Sql, Workspace, sql};

/// How many of the newest uploads a new run can choose from.
const UPLOADS_OFFERED: i64 = 5;

/// The filters by status: a name, a label, and the statuses.
pub(super) const GROUPS: [(&str, &str, &[RunStatus]); 4] = {
    use RunStatus::*;
    [
        ("waiting", "Needs confirmation", &[AwaitingOverride, Planned, PlannedAndSaved]),
        ("running", "In progress", &[Pending, PlanQueued, Planning, Confirmed, ApplyQueued, Applying]),
        ("errored", "Errored", &[Errored]),
        ("applied", "Applied", &[Applied]),
    ]
};

#[derive(Template)]
#[template(path = "parts/runs.html")]
pub(super) struct Runs<'a> {
    visit: &'a Visit,
    within: &'a Within,
    pub(super) runs: Paged<Run>,
    workspaces: HashMap<String, Workspace>,
    names_workspaces: bool,
}

#[derive(Template)]
#[template(path = "parts/new_run.html")]
pub(super) struct NewRun<'a> {
    visit: &'a Visit,
    configurations: Vec<Choice>,
}

#[derive(Template)]
#[template(path = "runs.html")]
struct List<'a> {
    visit: &'a Visit,
    table: Runs<'a>,
    new_run: Option<NewRun<'a>>,
}

impl HtmlSafe for Runs<'_> {}
impl HtmlSafe for NewRun<'_> {}

impl Runs<'_> {
    fn rows(&self) -> impl Iterator<Item = (&Run, &Workspace)> {
        self.runs.items.iter().filter_map(|run| Some((run, self.workspaces.get(&run.workspace_id)?)))
    }

    fn seconds_between_refreshes(&self) -> u32 {
        let is_moving = |run: &Run| !run.status.is_final() && !run.status.awaits_person();
        if self.runs.items.iter().any(is_moving) { 2 } else { 10 }
    }
}

pub(super) fn asked_statuses(visit: &Visit) -> &'static [RunStatus] {
    GROUPS.iter().find(|(name, ..)| *name == visit.asked("status")).map_or(&[], |(.., statuses)| statuses)
}

pub(super) async fn table<'a>(
    visit: &'a Visit,
    within: &'a Within,
    workspace: Option<&Workspace>,
    page: Page,
) -> Result<Runs<'a>> {
    let call = visit.call()?;
    let statuses = asked_statuses(visit).iter().map(|status| status.as_str()).collect();
    let filter = Filter { search: visit.search(), statuses, ..Filter::default() };
    let runs = runs::list(call, within, workspace, filter, page).await?;
    let around = sql!("WHERE").then(Sql::among("id", runs.items.iter().map(|run| &run.workspace_id)));
    let workspaces = call.db().all::<Workspace>(around).await?.into_iter().map(|it| (it.id.clone(), it)).collect();
    Ok(Runs { visit, within, runs, workspaces, names_workspaces: workspace.is_none() })
}

pub(super) async fn new_run<'a>(
    visit: &'a Visit,
    workspace: &Workspace,
    within: &Within,
) -> Result<Option<NewRun<'a>>> {
    let may_plan = within.permissions.role_in(workspace) >= Some(Role::Plan);
    if !may_plan || workspace.execution_mode == ExecutionMode::Local {
        return Ok(None);
    }
    Ok(Some(NewRun { visit, configurations: configuration_choices(visit, workspace).await? }))
}

/// The first is the default. It has no id, so that a page from before someone's apply does not bring back older code.
async fn configuration_choices(visit: &Visit, workspace: &Workspace) -> Result<Vec<Choice>> {
    let db = &visit.app.db;
    let default = choice::default_configuration(db, workspace).await?;
    let default_id = default.as_ref().map(|chosen| &chosen.configuration.id);
    let mut choices = Vec::new();
    for configuration in choice::newest_uploads(db, &workspace.id, UPLOADS_OFFERED).await? {
        if configuration.is_archived || default_id == Some(&configuration.id) {
            continue;
        }
        let runs = sql!("WHERE configuration_id = ? ORDER BY created_at DESC", configuration.id);
        let fate = db.find::<Run>(runs).await?.map_or("never run", |run| run.status.as_str()).replace('_', " ");
        let id = configuration.id.clone();
        let offered = Chosen { configuration, choice: wire::ConfigurationChoice::Given };
        choices.push((id, format!("({fate}) {offered}")));
    }
    match default {
        Some(chosen) => choices.insert(0, (String::new(), format!("Use {chosen}"))),
        None if choices.is_empty() => {}
        None => choices.insert(0, (String::new(), "Choose one, since none has been applied".into())),
    }
    Ok(choices)
}

pub(super) async fn of_organization(visit: &Visit) -> Result<Response> {
    let (_, within) = visit.organization().await?;
    let table = table(visit, &within, None, visit.page()?).await?;
    Frame::organization("Runs", &within).around(visit, &List { visit, table, new_run: None })
}

pub(super) async fn of_workspace(visit: &Visit) -> Result<Response> {
    let (_, workspace, within) = visit.workspace(Role::Read).await?;
    let table = table(visit, &within, Some(&workspace), visit.page()?).await?;
    let new_run = new_run(visit, &workspace, &within).await?;
    Frame::workspace("Runs", &workspace, &within).around(visit, &List { visit, table, new_run })
}

pub(super) async fn start(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Plan).await?;
    let mut attributes = wire::NewRun { message: visit.line("message"), ..Default::default() };
    match visit.text("kind").as_str() {
        "plan" => attributes.plan_only = Some(true),
        "refresh" => attributes.refresh_only = Some(true),
        "destroy" => {
            attributes.is_destroy = Some(true);
            // One wrong choice in a list must not be enough to destroy everything.
            attributes.auto_apply = Some(false);
        }
        _ => {}
    }
    let configuration_id = visit.posted.get("configuration").map(String::from);
    // The choice may be one that somebody has rejected.
    if configuration_id.is_some() {
        attributes.auto_apply = Some(false);
    }
    let request = Request { configuration_id, ..Request::new(attributes, runs::PAGE) };
    let (run, workspace, within) = runs::create(call, &workspace.id, request).await?;
    Ok(Done::To(parts::run_url(&within, &workspace, &run)))
}
