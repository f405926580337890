//! Lists of runs, and starting one.

use std::collections::HashMap;

use oxisol_tfe::wire;

use super::prelude::*;
use crate::access::Within;
use crate::service::runs::{self, Filter, Request};
use crate::store::{ExecutionMode, Page, Run, RunStatus, Sql, Workspace, sql};

/// The filters by status: a name, a label, and the statuses.
pub(super) const GROUPS: [(&str, &str, &[RunStatus]); 4] = {
    use RunStatus::*;
    [
        ("waiting", "Needs confirmation", &[Planned, PlannedAndSaved]),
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
        let is_moving = |run: &Run| !run.status.is_final() && run.status != RunStatus::Planned;
        if self.runs.items.iter().any(is_moving) { 2 } else { 10 }
    }
}

pub(super) fn asked_statuses(visit: &Visit) -> Vec<&'static str> {
    let Some((.., statuses)) = GROUPS.iter().find(|(name, ..)| *name == visit.asked("status")) else {
        return Vec::new();
    };
    statuses.iter().map(|status| status.as_str()).collect()
}

pub(super) async fn table<'a>(
    visit: &'a Visit,
    within: &'a Within,
    workspace: Option<&Workspace>,
    page: Page,
) -> Result<Runs<'a>> {
    let call = visit.call()?;
    let filter = Filter { search: visit.search(), statuses: asked_statuses(visit), ..Filter::default() };
    let runs = runs::list(call, within, workspace, filter, page).await?;
    let around = sql!("WHERE").then(Sql::among("id", runs.items.iter().map(|run| &run.workspace_id)));
    let workspaces = call.db().all::<Workspace>(around).await?.into_iter().map(|it| (it.id.clone(), it)).collect();
    Ok(Runs { visit, within, runs, workspaces, names_workspaces: workspace.is_none() })
}

pub(super) fn new_run<'a>(visit: &'a Visit, workspace: &Workspace, within: &Within) -> Option<NewRun<'a>> {
    let may_plan = within.permissions.role_in(workspace) >= Some(Role::Plan);
    if may_plan && workspace.execution_mode != ExecutionMode::Local { Some(NewRun { visit }) } else { None }
}

pub(super) async fn of_organization(visit: &Visit) -> Result<Response> {
    let (_, within) = visit.organization().await?;
    let table = table(visit, &within, None, visit.page()?).await?;
    Frame::organization("Runs", &within).around(visit, &List { visit, table, new_run: None })
}

pub(super) async fn of_workspace(visit: &Visit) -> Result<Response> {
    let (_, workspace, within) = visit.workspace(Role::Read).await?;
    let table = table(visit, &within, Some(&workspace), visit.page()?).await?;
    let new_run = new_run(visit, &workspace, &within);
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
    let request = Request { attributes, configuration_id: None, source: "tfe-ui" };
    let (run, workspace, within) = runs::create(call, &workspace.id, request).await?;
    Ok(Done::To(parts::run_url(&within, &workspace, &run)))
}
