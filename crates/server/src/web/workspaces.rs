//! The workspaces of an organization, and the overview of one.

use std::collections::HashMap;

use super::form::Choice;
use super::prelude::*;
use super::projects;
use super::runs::{self, NewRun, Runs};
use crate::access::Within;
use crate::service::runs::{standing, waiting};
use crate::service::workspaces::{self, Changes, Filter};
use crate::service::{assessments, locks, tags};
use crate::store::{Assessment, AwaitedState, Page, Project, Run, Tag, Workspace};

const LATEST_RUNS: Page = Page { number: 1, size: 8 };

#[derive(Template)]
#[template(path = "workspaces.html")]
struct List<'a> {
    visit: &'a Visit,
    within: &'a Within,
    workspaces: Paged<Workspace>,
    /// In the order of the workspaces.
    tags: Vec<Vec<Tag>>,
    /// By the id of the workspace for which each stands.
    runs: HashMap<String, Run>,
    assessments: HashMap<String, Assessment>,
    projects: Vec<Choice>,
    /// Those in which the caller may create a workspace.
    own_projects: Vec<Choice>,
}

#[derive(Template)]
#[template(path = "workspace.html")]
struct Overview<'a> {
    visit: &'a Visit,
    within: &'a Within,
    workspace: &'a Workspace,
    project: Project,
    tags: Vec<Tag>,
    table: Runs<'a>,
    new_run: Option<NewRun<'a>>,
    may_lock: bool,
    holds_lock: bool,
    may_force: bool,
    awaited: Option<AwaitedState>,
    assessment: Option<Assessment>,
}

impl List<'_> {
    fn run_of(&self, workspace: &Workspace) -> Option<&Run> {
        self.runs.get(&workspace.id)
    }

    /// Only one that needs attention.
    fn drift_of(&self, workspace: &Workspace) -> Option<&Assessment> {
        self.assessments.get(&workspace.id).filter(|assessment| !assessment.is_healthy())
    }

    fn project_of(&self, workspace: &Workspace) -> &str {
        self.projects.iter().find(|(id, _)| *id == workspace.project_id).map_or("", |(_, name)| name)
    }

    fn is_filtered(&self) -> bool {
        ["q", "project", "tag", "status"].iter().any(|name| self.visit.query.get(name).is_some())
    }
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let filter = Filter {
        search: visit.search(),
        project_id: visit.query.get("project"),
        tag_search: visit.query.get("tag"),
        standings: runs::asked_statuses(visit),
        ..Filter::default()
    };
    let workspaces = workspaces::list(call, &within, filter, visit.page()?).await?;
    let projects = projects::choices(call, &within).await?;
    let page = List {
        visit,
        within: &within,
        tags: tags::effective(call.db(), &workspaces.items).await?,
        own_projects: projects.iter().filter(|(id, _)| within.permissions.may_add_workspace_to(id)).cloned().collect(),
        runs: standing::of_each(call.db(), &workspaces.items, runs::asked_statuses(visit)).await?,
        assessments: assessments::of_each(call.db(), &workspaces.items).await?,
        projects,
        workspaces,
    };
    Frame::organization("Workspaces", &within).around(visit, &page)
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    let changes = Changes {
        name: visit.line("name"),
        description: visit.line("description"),
        project_id: visit.posted.get("project").map(Into::into),
        ..Changes::default()
    };
    Ok(Done::To(parts::workspace_url(&within, &workspaces::create(call, &within, changes).await?)))
}

pub(super) async fn overview(visit: &Visit) -> Result<Response> {
    let (call, workspace, within) = visit.workspace(Role::Read).await?;
    let role = within.permissions.role_in(&workspace);
    let page = Overview {
        visit,
        within: &within,
        workspace: &workspace,
        project: call.db().get(&workspace.project_id).await?,
        tags: tags::effective(call.db(), std::slice::from_ref(&workspace)).await?.concat(),
        table: runs::table(visit, &within, Some(&workspace), LATEST_RUNS).await?,
        new_run: runs::new_run(visit, &workspace, &within).await?,
        awaited: waiting::awaited_state(call.db(), &workspace).await?,
        assessment: assessments::of(call.db(), &workspace).await?,
        may_lock: role >= Some(Role::Write),
        holds_lock: workspace.lock_holder.as_ref() == Some(&call.actor.id),
        may_force: role == Some(Role::Admin),
    };
    Frame::workspace(&workspace.name, &workspace, &within).around(visit, &page)
}

pub(super) async fn check_for_drift(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Plan).await?;
    assessments::check_now(call, &workspace.id).await.map(|()| Done::Back)
}

pub(super) async fn lock(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Write).await?;
    locks::lock(call, &workspace.id, "").await.map(|_| Done::Back)
}

pub(super) async fn unlock(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Write).await?;
    locks::unlock(call, &workspace.id, visit.action.as_deref() == Some("force-unlock")).await.map(|_| Done::Back)
}
