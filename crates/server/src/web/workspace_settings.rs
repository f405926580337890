//! What a workspace's admins can change.

use super::form::Choice;
use super::grants::{self, Grants};
use super::prelude::*;
use super::{projects, tags};
use crate::service::hosted_settings::AUTO_APPLY_RUN_TRIGGER;
use crate::service::sharing::{self, Edit};
use crate::service::tags::Tagged;
use crate::service::triggers::{self, Direction, Linked};
use crate::service::workspaces::{self, Changes};
use crate::service::{grants::Place, pools};
use crate::store::Workspace;

#[derive(Template)]
#[template(path = "workspace_settings.html")]
struct Settings<'a> {
    visit: &'a Visit,
    workspace: &'a Workspace,
    projects: Vec<Choice>,
    pools: Vec<Choice>,
    tags: String,
    grants: Grants<'a>,
    consumers: Vec<Workspace>,
    triggers: Vec<Linked>,
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let (call, workspace, within) = visit.workspace(Role::Admin).await?;
    let page = Settings {
        visit,
        workspace: &workspace,
        projects: projects::choices(call, &within).await?,
        pools: pools::list(call, &within, None, ALL).await?.items.into_iter().map(|it| (it.id, it.name)).collect(),
        tags: tags::to_lines(call, Tagged::Workspace(&workspace.id)).await?,
        grants: grants::list(visit, &within, Place::Workspace(&workspace.id)).await?,
        consumers: sharing::list(call, &workspace.id, ALL).await?.0.items,
        triggers: triggers::list(call, &workspace.id, Direction::Inbound, ALL).await?.items,
    };
    Frame::workspace("Settings", &workspace, &within).around(visit, &page)
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Admin).await?;
    let changes = Changes {
        name: visit.line("name"),
        description: visit.line("description"),
        project_id: visit.line("project"),
        execution_mode: Some(visit.choice("mode")?),
        agent_pool_id: visit.line("pool"),
        working_directory: visit.line("directory"),
        auto_apply: visit.switch("auto-apply"),
        allow_destroy_plan: visit.switch("allows-destroy"),
        global_remote_state: visit.switch("shares-state"),
        assessments_enabled: visit.switch("detects-drift"),
        second_person_required: visit.switch("second-person"),
        others: [(AUTO_APPLY_RUN_TRIGGER.into(), visit.switch("auto-apply-triggered").into())].into_iter().collect(),
        tags: Some(tags::from_lines(&visit.text("tags"))),
        ..Changes::default()
    };
    let (workspace, within) = workspaces::update(call, &workspace.id, changes).await?;
    Ok(Done::To(format!("{}/settings?saved=1", parts::workspace_url(&within, &workspace))))
}

pub(super) async fn add_trigger(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Admin).await?;
    triggers::create(call, &workspace.id, &visit.posted_workspace().await?.id).await.map(|_| Done::Back)
}

pub(super) async fn delete_trigger(visit: &Visit) -> Result<Done> {
    triggers::delete(visit.call()?, visit.part("trigger")).await.map(|()| Done::Back)
}

pub(super) async fn share(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Admin).await?;
    let consumer = visit.posted_workspace().await?;
    sharing::edit(call, &workspace.id, Edit::Add, vec![consumer.id]).await.map(|()| Done::Back)
}

pub(super) async fn stop_sharing(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Admin).await?;
    sharing::edit(call, &workspace.id, Edit::Remove, vec![visit.part("consumer").into()]).await.map(|()| Done::Back)
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    let (call, workspace, within) = visit.workspace(Role::Admin).await?;
    ensure(visit.text("confirmation") == workspace.name, "Type the workspace's name to delete it.")?;
    workspaces::delete(call, &workspace.id, visit.switch("force") == Some(true)).await?;
    Ok(Done::To(format!("{}/workspaces", parts::organization_url(&within))))
}
