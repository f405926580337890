//! What a workspace's admins can change.

use super::form::Choice;
use super::grants::{self, Grants};
use super::prelude::*;
use super::{connections, projects, tags};
use crate::service::hosted_settings::{
    self, AUTO_APPLY_RUN_TRIGGER, FILE_TRIGGERS, SPECULATIVE_PLANS, TRIGGER_PATTERNS,
};
use crate::service::sharing::{self, Edit};
use crate::service::tags::Tagged;
use crate::service::triggers::{self, Direction, Linked};
use crate::service::vcs::connections::token_id;
use crate::service::vcs::links::{self, Wish};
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
    connections: Vec<Choice>,
}

impl Settings<'_> {
    /// Its connection, its repository and its branch.
    fn link(&self) -> (String, &str, &str) {
        let link = self.workspace.link();
        link.map(|it| (token_id(&it.connection_id), &*it.identifier, &*it.branch)).unwrap_or_default()
    }

    fn is_stored(&self, setting: &str) -> bool {
        self.workspace.hosted_settings.0.contains_key(setting)
    }

    fn patterns(&self) -> String {
        hosted_settings::texts(&self.workspace.hosted_settings, TRIGGER_PATTERNS).join("\n")
    }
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
        connections: connections::choices(call, &within).await?,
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

pub(super) async fn connect(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Admin).await?;
    let link = links::Changes {
        oauth_token_id: visit.line("connection"),
        identifier: visit.line("repository"),
        branch: visit.line("branch"),
        ..Default::default()
    };
    let patterns = visit.text("patterns");
    let others = [
        (SPECULATIVE_PLANS.into(), visit.switch("speculative").into()),
        (FILE_TRIGGERS.into(), visit.switch("every-commit").map(|is_on| !is_on).into()),
        (TRIGGER_PATTERNS.into(), patterns.lines().map(str::trim).filter(|line| !line.is_empty()).collect()),
    ];
    let changes = Changes { vcs_repo: Wish::Change(link), others: others.into_iter().collect(), ..Changes::default() };
    workspaces::update(call, &workspace.id, changes).await.map(|_| Done::Saved)
}

pub(super) async fn disconnect(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Admin).await?;
    workspaces::update(call, &workspace.id, Changes { vcs_repo: Wish::Remove, ..Changes::default() }).await?;
    Ok(Done::Back)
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
