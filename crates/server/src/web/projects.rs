//! The projects of an organization, and the settings of one.

use super::form::Choice;
use super::grants::{self, Grants};
use super::prelude::*;
use super::tags;
use crate::access::{Call, Within};
use crate::service::grants::Place;
use crate::service::projects::{self, Changes, Filter};
use crate::service::tags::Tagged;
use crate::store::Project;

#[derive(Template)]
#[template(path = "projects.html")]
struct List<'a> {
    visit: &'a Visit,
    within: &'a Within,
    projects: Paged<Project>,
}

#[derive(Template)]
#[template(path = "project.html")]
struct Settings<'a> {
    visit: &'a Visit,
    project: &'a Project,
    tags: String,
    grants: Grants<'a>,
    is_default: bool,
}

/// Those that the caller sees.
pub(super) async fn choices(call: &Call, within: &Within) -> Result<Vec<Choice>> {
    let all = projects::list(call, within, Filter::default(), ALL).await?;
    Ok(all.items.into_iter().map(|project| (project.id, project.name)).collect())
}

pub(super) fn administered(projects: &[Choice], within: &Within) -> Vec<Choice> {
    projects.iter().filter(|(id, _)| within.permissions.role_in_project(id) == Some(Role::Admin)).cloned().collect()
}

fn changes(visit: &Visit) -> Changes {
    let tags = Some(tags::from_lines(&visit.text("tags")));
    Changes { name: visit.line("name"), description: visit.line("description"), tags }
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let filter = Filter { search: visit.search(), ..Filter::default() };
    let projects = projects::list(call, &within, filter, visit.page()?).await?;
    Frame::organization("Projects", &within).around(visit, &List { visit, within: &within, projects })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    Ok(visit.to_child(&projects::create(call, &within, changes(visit)).await?.id))
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let (project, within) = call.project(visit.part("project"), Role::Admin).await?;
    let page = Settings {
        visit,
        project: &project,
        tags: tags::to_lines(call, Tagged::Project(&project.id)).await?,
        grants: grants::list(visit, &within, Place::Project(&project.id)).await?,
        is_default: within.organization.default_project_id == project.id,
    };
    Frame::organization(&project.name, &within).around(visit, &page)
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    projects::update(visit.call()?, visit.part("project"), changes(visit)).await.map(|_| Done::Saved)
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    projects::delete(visit.call()?, visit.part("project")).await.map(|()| visit.to_parent())
}
