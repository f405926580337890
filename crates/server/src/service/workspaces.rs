//! Workspaces and their settings.

use std::path::{Component, Path};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::runs::standing;
use super::tags::{self, Tagged, Tags};
use super::vcs::links::{Fulfilled, Wish};
use super::vcs::progress;
use super::{assign, check_description, check_length, check_name, hosted_settings};
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{
    ExecutionMode, Job, Json, Page, Paged, Pool, Project, Role, RunStatus, Sql, Workspace, new_id, sql,
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) execution_mode: Option<ExecutionMode>,
    /// The older way to say `remote` or `local`.
    pub(crate) operations: Option<bool>,
    pub(crate) agent_pool_id: Option<String>,
    pub(crate) auto_apply: Option<bool>,
    pub(crate) allow_destroy_plan: Option<bool>,
    pub(crate) global_remote_state: Option<bool>,
    pub(crate) assessments_enabled: Option<bool>,
    pub(crate) second_person_required: Option<bool>,
    pub(crate) working_directory: Option<String>,
    pub(crate) terraform_version: Option<String>,
    #[serde(default)]
    pub(crate) vcs_repo: Wish,
    pub(crate) auto_destroy_at: Option<IgnoredAny>,
    pub(crate) auto_destroy_activity_duration: Option<IgnoredAny>,
    #[serde(skip)]
    pub(crate) project_id: Option<String>,
    #[serde(skip)]
    pub(crate) tags: Option<Tags>,
    #[serde(flatten)]
    pub(crate) others: hosted_settings::Values,
}

#[derive(Default)]
pub(crate) struct Filter<'a> {
    /// Part of the name.
    pub(crate) search: Option<&'a str>,
    /// The whole name, with `*` for any text.
    pub(crate) pattern: Option<&'a str>,
    pub(crate) project_id: Option<&'a str>,
    pub(crate) tags: Vec<(&'a str, Option<&'a str>)>,
    /// Part of a tag, as a person types it.
    pub(crate) tag_search: Option<&'a str>,
    pub(crate) excluded_tags: Vec<&'a str>,
    /// Of the current run alone.
    pub(crate) run_statuses: Vec<&'a str>,
    /// Of any run that could stand for the workspace in a list.
    pub(crate) standings: &'a [RunStatus],
    pub(crate) is_descending: bool,
}

pub(crate) async fn list(call: &Call, within: &Within, filter: Filter<'_>, page: Page) -> Result<Paged<Workspace>> {
    ensure(filter.tags.len() + filter.excluded_tags.len() <= 20, "A filter has at most 20 tags.")?;
    let visible = within.permissions.visible_workspaces();
    let has_tags = !filter.tags.is_empty();
    let has_places = visible.is_some() || filter.project_id.is_some();
    // A member's roles all lie in the organization, and checking it again would triple the cost of counting.
    let is_confined = visible.is_some() && within.permissions.require_member().is_ok();
    // SQLite tries conditions in this order, so those that rule out most come first.
    let mut matching = sql!("WHERE 1 = 1")
        .and(filter.search.map(|text| Sql::containing("folded_name", text)))
        .and(filter.pattern.map(|pattern| Sql::like("folded_name", pattern)))
        .and(visible)
        .and(filter.tag_search.map(tags::resembling))
        .and(filter.project_id.map(|id| sql!("project_id = ?", id)))
        .and(Sql::among_if_any("(SELECT status FROM runs WHERE runs.id = workspaces.run_id)", &filter.run_statuses))
        .and(standing::having(filter.standings));
    for &(name, value) in &filter.tags {
        matching = matching.and(tags::carrying(name, value));
    }
    for name in &filter.excluded_tags {
        matching = matching.and(sql!("NOT").then(tags::carrying(name, None)));
    }
    // Where another condition has a narrower index, the organization's index is kept out of the way.
    let rows = |has_narrower| {
        let column = if has_narrower { call.db().unindexed("organization_id") } else { sql!("organization_id") };
        matching.clone().and(column.then(sql!("= ?", within.organization.id)))
    };
    let order = if filter.is_descending { "folded_name DESC" } else { "folded_name" };
    let counted = if is_confined { matching.clone() } else { rows(has_tags || has_places) };
    call.db().page_counting(rows(has_tags || filter.project_id.is_some()), counted, order, page).await
}

pub(crate) async fn named(call: &Call, organization: &str, name: &str, needed: Role) -> Result<(Workspace, Within)> {
    let within = call.organization_named(organization).await?;
    let by_name = sql!("WHERE organization_id = ? AND folded_name = ?", within.organization.id, name.to_lowercase());
    let workspace = call.db().one(by_name).await?;
    needed.require(within.permissions.role_in(&workspace))?;
    Ok((workspace, within))
}

pub(crate) async fn create(call: &Call, within: &Within, mut changes: Changes) -> Result<Workspace> {
    let now = Timestamp::now();
    let mut workspace = Workspace {
        id: new_id("ws"),
        organization_id: within.organization.id.clone(),
        project_id: String::new(),
        name: String::new(),
        folded_name: String::new(),
        description: String::new(),
        execution_mode: ExecutionMode::Remote,
        pool_id: None,
        auto_apply: false,
        allows_destroy: true,
        shares_state: false,
        working_directory: String::new(),
        terraform_version: "latest".into(),
        lock_holder: None,
        lock_holder_name: String::new(),
        lock_reason: String::new(),
        state_id: None,
        run_id: None,
        resource_count: 0,
        created_at: now,
        updated_at: now,
        hosted_settings: Json::default(),
        assessment_due_at: None,
        assessment_id: None,
        needs_second_person: false,
        repository_id: None,
        vcs_link: None,
    };
    changes.project_id.get_or_insert_with(|| within.organization.default_project_id.clone());
    let wish = std::mem::take(&mut changes.vcs_repo);
    let tags = changes.apply(call, within, &mut workspace).await?;
    let wish = wish.check(call, within, &workspace).await?;
    let transaction = call.db().begin().await?;
    let fulfilled = wish.fulfil(call, within, &transaction, &mut workspace).await?;
    transaction.insert(&workspace).await?;
    tags::replace(&transaction, Tagged::Workspace(&workspace.id), tags).await?;
    call.commit(transaction, within.event("workspace.create", &workspace.id, &workspace.name)).await?;
    fulfilled.announce(call).await;
    Ok(workspace)
}

pub(crate) async fn update(call: &Call, id: &str, mut changes: Changes) -> Result<(Workspace, Within)> {
    let (old, within) = call.workspace(id, Role::Admin).await?;
    let wish = std::mem::take(&mut changes.vcs_repo).check(call, &within, &old).await?;
    let transaction = call.db().begin().await?;
    let mut workspace = transaction.lock(id).await?;
    let tags = changes.apply(call, &within, &mut workspace).await?;
    let fulfilled = wish.fulfil(call, &within, &transaction, &mut workspace).await?;
    transaction.update(&workspace).await?;
    // In a new project, the sets may make secrets of what the workspace holds.
    super::secrets::remember_current(&call.app, &transaction, &workspace).await?;
    tags::replace(&transaction, Tagged::Workspace(id), tags).await?;
    call.commit(transaction, within.event("workspace.update", id, &workspace.name)).await?;
    fulfilled.announce(call).await;
    Ok((workspace, within))
}

/// For an admin of the workspace.
pub(crate) fn may_force_delete(within: &Within) -> bool {
    let stored = &within.organization.hosted_settings.0;
    within.permissions.is_owner || stored.get(hosted_settings::ADMINS_FORCE_DELETES) != Some(&false.into())
}

/// With its states, runs and variables. Only `is_forced` deletes one that is locked or still has resources.
pub(crate) async fn delete(call: &Call, id: &str, is_forced: bool) -> Result<()> {
    let (_, within) = call.workspace(id, Role::Admin).await?;
    let transaction = call.db().begin().await?;
    let workspace: Workspace = transaction.lock(id).await?;
    if transaction.count::<Job>(sql!("WHERE run_id = ?", workspace.lock_holder)).await? > 0 {
        return Err(Error::conflict("The workspace is locked by a run in progress. Cancel it first."));
    }
    let needs_force = workspace.lock_holder.is_some() || workspace.resource_count > 0;
    if is_forced && needs_force && !may_force_delete(&within) {
        return Err(Error::forbidden("Only owners may delete a workspace that is locked or still manages resources."));
    }
    if !is_forced && workspace.lock_holder.is_some() {
        return Err(Error::conflict("The workspace is currently locked."));
    }
    if !is_forced && workspace.resource_count > 0 {
        return Err(Error::conflict("The workspace still manages resources. Destroy them first."));
    }
    progress::release_dependents_of(&transaction, id).await?;
    transaction.delete::<Workspace>(id).await?;
    call.commit(transaction, within.event("workspace.delete", id, &workspace.name)).await?;
    Fulfilled { left: workspace.repository_id, joined: None }.announce(call).await;
    Ok(())
}

impl Changes {
    async fn apply(self, call: &Call, within: &Within, workspace: &mut Workspace) -> Result<Option<Tags>> {
        let is_scheduled = self.auto_destroy_at.is_some() || self.auto_destroy_activity_duration.is_some();
        ensure(!is_scheduled, "Scheduled destroys are not supported.")?;
        hosted_settings::apply(hosted_settings::OF_WORKSPACE, self.others, &mut workspace.hosted_settings)?;

        // A project gives its variable sets to its workspaces.
        if let Some(project_id) = self.project_id.filter(|id| *id != workspace.project_id) {
            let is_here = sql!("WHERE id = ? AND organization_id = ?", project_id, workspace.organization_id);
            workspace.project_id = call.db().one::<Project>(is_here).await?.id;
            if !within.permissions.may_add_workspace_to(&project_id) {
                return Err(Error::forbidden("Putting a workspace into a project needs the admin role there."));
            }
        }
        let by_switch = self.operations.map(|is_on| if is_on { ExecutionMode::Remote } else { ExecutionMode::Local });
        assign(&mut workspace.execution_mode, self.execution_mode.or(by_switch));
        // Only a workspace in the agent mode keeps a pool.
        let earlier_pool_id = workspace.pool_id.take();
        let pool_id = self.agent_pool_id.filter(|id| !id.is_empty()).or(earlier_pool_id);
        if workspace.execution_mode == ExecutionMode::Agent {
            let is_here = sql!("WHERE id = ? AND organization_id = ?", pool_id, workspace.organization_id);
            ensure(call.db().count::<Pool>(is_here).await? > 0, "The agent mode needs a pool of the organization.")?;
            workspace.pool_id = pool_id;
        }
        assign(&mut workspace.name, self.name);
        assign(&mut workspace.description, self.description);
        assign(&mut workspace.auto_apply, self.auto_apply);
        assign(&mut workspace.allows_destroy, self.allow_destroy_plan);
        assign(&mut workspace.shares_state, self.global_remote_state);
        assign(&mut workspace.needs_second_person, self.second_person_required);
        if self.assessments_enabled == Some(true) {
            workspace.assessment_due_at.get_or_insert_with(Timestamp::now);
        } else if self.assessments_enabled == Some(false) {
            workspace.assessment_due_at = None;
            workspace.assessment_id = None;
        }
        assign(&mut workspace.working_directory, self.working_directory);
        assign(&mut workspace.terraform_version, self.terraform_version);
        workspace.folded_name = workspace.name.to_lowercase();
        workspace.updated_at = Timestamp::now();

        check_name("A workspace", &workspace.name)?;
        check_description(&workspace.description)?;
        check_length("A version", &workspace.terraform_version, 64)?;
        check_length("A working directory", &workspace.working_directory, 1024)?;
        // As in HCP Terraform, a leading slash means the root of the upload.
        let leads_out = Path::new(&workspace.working_directory).components().any(|step| step == Component::ParentDir);
        ensure(!leads_out, "The working directory is relative to the upload, and cannot have `..`.")?;
        Ok(self.tags)
    }
}
