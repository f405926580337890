//! The variable sets of an organization, and one with its variables and where it applies.

use super::form::Choice;
use super::prelude::*;
use super::projects;
use super::variables::{self, Editor};
use crate::service::variables::Owner;
use crate::service::variables::sets::{self, Changes, TargetKind};
use crate::store::{Project, VariableSet, Workspace, sql};

#[derive(Template)]
#[template(path = "sets.html")]
struct List<'a> {
    visit: &'a Visit,
    sets: Paged<VariableSet>,
    projects: Vec<Choice>,
    /// For whom the caller may create a set. The organization has no id here.
    owners: Vec<Choice>,
}

#[derive(Template)]
#[template(path = "set.html")]
struct One<'a> {
    visit: &'a Visit,
    set: &'a VariableSet,
    may_manage: bool,
    editor: Editor<'a>,
    /// The kind, the id and the name of each place where it applies.
    targets: Vec<(&'static str, String, String)>,
    /// Those to which it can be applied.
    projects: Vec<Choice>,
}

impl List<'_> {
    fn owner_of(&self, set: &VariableSet) -> &str {
        self.projects.iter().find(|(id, _)| set.project_id.as_ref() == Some(id)).map_or("the organization", |it| &it.1)
    }
}

fn changes(visit: &Visit) -> Changes {
    Changes {
        name: visit.line("name"),
        description: visit.line("description"),
        global: visit.switch("global"),
        priority: visit.switch("priority"),
        ..Changes::default()
    }
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let sets = sets::list(call, &within, visit.search(), visit.page()?).await?;
    let projects = projects::choices(call, &within).await?;
    let mut owners = projects::administered(&projects, &within);
    if sets::role_in(&within, None) == Some(Role::Admin) {
        owners.insert(0, (String::new(), "The organization".into()));
    }
    Frame::organization("Variable sets", &within).around(visit, &List { visit, sets, projects, owners })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    let set = sets::create(call, &within, visit.posted.get("project").map(Into::into), changes(visit)).await?;
    Ok(visit.to_child(&set.id))
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let (set, within) = sets::get(call, visit.part("set"), false).await?;
    let may_manage = sets::role_in(&within, set.project_id.as_deref()) == Some(Role::Admin);
    let in_projects = sql!("WHERE id IN (SELECT project_id FROM set_targets WHERE set_id = ?) ORDER BY name", set.id);
    let in_workspaces = sql!("WHERE id IN (SELECT workspace_id FROM set_targets WHERE set_id = ?)", set.id)
        // A project's set does not follow a workspace that has left the project.
        .and(set.project_id.as_ref().map(|id| sql!("project_id = ?", id)))
        .and(within.permissions.visible_workspaces())
        .then(sql!("ORDER BY folded_name"));
    let mut targets = Vec::new();
    for Project { id, name, .. } in call.db().all(in_projects).await? {
        targets.push(("Project", id, name));
    }
    for Workspace { id, name, .. } in call.db().all(in_workspaces).await? {
        targets.push(("Workspace", id, name));
    }
    let mut projects = projects::choices(call, &within).await?;
    projects.retain(|(id, _)| set.project_id.as_ref().is_none_or(|owner| owner == id));
    let editor = variables::editor(visit, Owner::Set(&set.id), may_manage).await?;
    Frame::organization(&set.name, &within)
        .around(visit, &One { visit, set: &set, may_manage, editor, targets, projects })
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    sets::update(visit.call()?, visit.part("set"), changes(visit)).await.map(|_| Done::Saved)
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    sets::delete(visit.call()?, visit.part("set")).await.map(|()| visit.to_parent())
}

async fn set_applied(visit: &Visit, kind: TargetKind, id: String, applies: bool) -> Result<Done> {
    sets::set_applied(visit.call()?, visit.part("set"), kind, vec![id], applies).await.map(|()| Done::Back)
}

pub(super) async fn apply_to_project(visit: &Visit) -> Result<Done> {
    set_applied(visit, TargetKind::Project, visit.text("project"), true).await
}

pub(super) async fn apply_to_workspace(visit: &Visit) -> Result<Done> {
    sets::get(visit.call()?, visit.part("set"), true).await?;
    set_applied(visit, TargetKind::Workspace, visit.posted_workspace().await?.id, true).await
}

/// The kind does not matter here.
pub(super) async fn withdraw(visit: &Visit) -> Result<Done> {
    set_applied(visit, TargetKind::Workspace, visit.part("target").into(), false).await
}
