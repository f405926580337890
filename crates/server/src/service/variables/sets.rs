//! Variable sets. To apply one is to hand out its secrets, so only those who manage a set say where it applies.

use jiff::Timestamp;
use serde::Deserialize;

use super::Owner;
use crate::App;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::service::{assign, check_description, check_name_is_free, check_title, secrets};
use crate::store::{Db, Organization, Page, Paged, Project, Role, SetTarget, Sql, Variable, VariableSet, Workspace};
use crate::store::{new_id, sql};

#[derive(Default, Deserialize)]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) global: Option<bool>,
    pub(crate) priority: Option<bool>,
    /// Each list replaces where the set applies.
    #[serde(skip)]
    pub(crate) project_ids: Option<Vec<String>>,
    #[serde(skip)]
    pub(crate) workspace_ids: Option<Vec<String>>,
    /// To add.
    #[serde(skip)]
    pub(crate) variables: Vec<super::Changes>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TargetKind {
    Project,
    Workspace,
}

/// The role of a set is that in its project, or in all of the organization.
pub(crate) fn role_in(within: &Within, project_id: Option<&str>) -> Option<Role> {
    match project_id {
        Some(id) => within.permissions.role_in_project(id),
        None => within.permissions.role_in_every_workspace(),
    }
}

/// The condition on `variable_sets`. A project's set does not follow a workspace that left the project.
pub(super) fn applied_to(workspace: &Workspace) -> Sql {
    let Workspace { id, project_id, organization_id, .. } = workspace;
    sql!("WHERE organization_id = ? AND (project_id IS NULL OR project_id = ?)", organization_id, project_id).and(sql!(
        "(is_global = 1 OR id IN (SELECT set_id FROM set_targets WHERE workspace_id = ? OR project_id = ?))",
        id,
        project_id
    ))
}

/// The condition on `workspaces` for those that the set applies to, and that have a state or a run.
pub(super) fn used_workspaces(set: &VariableSet) -> Sql {
    let targeted = sql!("(id IN (SELECT workspace_id FROM set_targets WHERE set_id = ?)", set.id)
        .then(sql!("OR project_id IN (SELECT project_id FROM set_targets WHERE set_id = ?))", set.id));
    sql!("WHERE organization_id = ?", set.organization_id)
        .and(set.project_id.as_ref().map(|id| sql!("project_id = ?", id)))
        .and(if set.is_global { None } else { Some(targeted) })
        .and(sql!("(state_id IS NOT NULL OR EXISTS (SELECT 1 FROM runs WHERE workspace_id = workspaces.id))"))
}

/// For where the set has begun to apply, which `among` may narrow down. Those workspaces may hold its values already.
async fn remember_secrets(app: &App, db: &Db, set: &VariableSet, among: Option<Sql>) -> Result<()> {
    for variable in db.all::<Variable>(sql!("WHERE set_id = ? AND is_sensitive = 1", set.id)).await? {
        secrets::remember(app, db, used_workspaces(set).and(among.clone()), &super::value_of(app, &variable)?).await?;
    }
    Ok(())
}

/// A change to a set's variables is a change to the set.
pub(super) async fn note_change(transaction: &Db, owner: Owner<'_>) -> Result<()> {
    let Owner::Set(id) = owner else { return Ok(()) };
    transaction.execute(sql!("UPDATE variable_sets SET updated_at = ? WHERE id = ?", Timestamp::now(), id)).await?;
    Ok(())
}

pub(crate) async fn list(call: &Call, within: &Within, search: Option<&str>, page: Page) -> Result<Paged<VariableSet>> {
    let matching = sql!("WHERE organization_id = ?", within.organization.id)
        .and(within.permissions.projects_with_role("project_id"))
        .and(search.map(|text| Sql::containing("lower(name)", text)));
    call.db().page(matching, "name", page).await
}

pub(crate) async fn of_workspace(call: &Call, id: &str, page: Page) -> Result<(Paged<VariableSet>, Within)> {
    let (workspace, within) = call.workspace(id, Role::Read).await?;
    Ok((call.db().page(applied_to(&workspace), "name", page).await?, within))
}

pub(crate) async fn of_project(call: &Call, id: &str, page: Page) -> Result<(Paged<VariableSet>, Within)> {
    let (project, within) = call.project(id, Role::Read).await?;
    let applied = sql!("(is_global = 1 OR id IN (SELECT set_id FROM set_targets WHERE project_id = ?))", id);
    let matching = sql!("WHERE organization_id = ?", project.organization_id).and(applied);
    Ok((call.db().page(matching, "name", page).await?, within))
}

pub(crate) async fn get(call: &Call, id: &str, to_manage: bool) -> Result<(VariableSet, Within)> {
    let set: VariableSet = call.db().get(id).await?;
    let within = call.organization(&set.organization_id).await?;
    let needed = if to_manage { Role::Admin } else { Role::Read };
    needed.require(role_in(&within, set.project_id.as_deref()))?;
    Ok((set, within))
}

/// Without the workspaces that have left the project that owns the set.
pub(crate) async fn targets(db: &Db, set: &VariableSet) -> Result<Vec<SetTarget>> {
    let is_inside = set.project_id.as_ref().map(|id| {
        sql!("(workspace_id IS NULL OR workspace_id IN (SELECT id FROM workspaces WHERE project_id = ?))", id)
    });
    db.all(sql!("WHERE set_id = ?", set.id).and(is_inside).then(sql!("ORDER BY id"))).await
}

pub(crate) async fn create(
    call: &Call,
    within: &Within,
    project_id: Option<String>,
    changes: Changes,
) -> Result<VariableSet> {
    if role_in(within, project_id.as_deref()) != Some(Role::Admin) {
        return Err(Error::forbidden("A set needs the admin role in its project, or in all of the organization."));
    }
    let organization_id = within.organization.id.clone();
    if let Some(id) = &project_id {
        call.db().one::<Project>(sql!("WHERE id = ? AND organization_id = ?", id, organization_id)).await?;
    }
    let set = VariableSet {
        id: new_id("varset"),
        organization_id,
        project_id,
        name: changes.name.clone().unwrap_or_default(),
        description: String::new(),
        is_global: false,
        has_priority: false,
        updated_at: Timestamp::now(),
    };
    let transaction = call.db().begin().await?;
    check_name_is_free::<VariableSet>(&transaction, &set.organization_id, &set.id, &set.name).await?;
    transaction.insert(&set).await?;
    let set = changes.apply(call, &transaction, set).await?;
    call.commit(transaction, within.event("set.create", &set.id, &set.name)).await?;
    Ok(set)
}

pub(crate) async fn update(call: &Call, id: &str, changes: Changes) -> Result<(VariableSet, Within)> {
    let (_, within) = get(call, id, true).await?;
    let transaction = call.db().begin().await?;
    let set = changes.apply(call, &transaction, transaction.lock(id).await?).await?;
    call.commit(transaction, within.event("set.update", id, &set.name)).await?;
    Ok((set, within))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (set, within) = get(call, id, true).await?;
    let transaction = call.db().begin().await?;
    transaction.delete::<VariableSet>(id).await?;
    call.commit(transaction, within.event("set.delete", id, &set.name)).await
}

/// Applies the set to these projects or workspaces, or takes it from them.
pub(crate) async fn set_applied(
    call: &Call,
    id: &str,
    kind: TargetKind,
    ids: Vec<String>,
    applies: bool,
) -> Result<()> {
    let (set, within) = get(call, id, true).await?;
    let detail = format!("{}: {}", set.name, ids.join(", "));
    let transaction = call.db().begin().await?;
    if applies {
        ensure(!set.is_global, "A global set applies to every workspace already.")?;
        add_targets(&call.app, &transaction, &set, kind, ids).await?;
    } else {
        for target in ids {
            let named = sql!("WHERE set_id = ? AND (project_id = ? OR workspace_id = ?)", id, target, target);
            transaction.delete_all::<SetTarget>(named).await?;
        }
    }
    call.commit(transaction, within.event(if applies { "set.apply" } else { "set.unapply" }, id, &detail)).await
}

async fn add_targets(app: &App, transaction: &Db, set: &VariableSet, kind: TargetKind, ids: Vec<String>) -> Result<()> {
    for id in ids {
        let reached = sql!("(id = ? OR project_id = ?)", id, id);
        let named = sql!("WHERE id = ? AND organization_id = ?", id, set.organization_id);
        let (project, project_id, workspace_id) = match kind {
            TargetKind::Project => (transaction.one::<Project>(named).await?.id, Some(id), None),
            TargetKind::Workspace => (transaction.one::<Workspace>(named).await?.project_id, None, Some(id)),
        };
        let is_inside = set.project_id.as_ref().is_none_or(|owner| *owner == project);
        ensure(is_inside, "A project's set applies only within that project.")?;
        let target = SetTarget { id: new_id("vst"), set_id: set.id.clone(), project_id, workspace_id };
        transaction.insert_if_new(&target).await?;
        remember_secrets(app, transaction, set, Some(reached)).await?;
    }
    Ok(())
}

/// Two global sets of equal priority may not give the same variable.
pub(super) async fn check_after_change(transaction: &Db, owner: Owner<'_>) -> Result<()> {
    let Owner::Set(id) = owner else { return Ok(()) };
    let set: VariableSet = transaction.get(id).await?;
    if !set.is_global {
        return Ok(());
    }
    // Two sets that change at the same time would otherwise each miss the other's variable.
    transaction.lock::<Organization>(&set.organization_id).await?;
    let clashing = sql!(
        "WHERE set_id = ? AND EXISTS (SELECT 1 FROM variables other JOIN variable_sets sets ON sets.id = other.set_id
            WHERE other.name = variables.name AND other.category = variables.category AND sets.id <> ?
            AND sets.organization_id = ? AND sets.is_global = 1 AND sets.has_priority = ?)",
        id,
        id,
        set.organization_id,
        set.has_priority
    );
    if let Some(Variable { category, name, .. }) = transaction.find(clashing).await? {
        return Err(Error::invalid(format!("Another global set has the {category} variable {name}.")));
    }
    Ok(())
}

impl Changes {
    async fn apply(self, call: &Call, transaction: &Db, mut set: VariableSet) -> Result<VariableSet> {
        assign(&mut set.name, self.name);
        assign(&mut set.description, self.description);
        let was_global = set.is_global;
        assign(&mut set.is_global, self.global);
        assign(&mut set.has_priority, self.priority);
        set.updated_at = Timestamp::now();
        check_title("A set", &set.name)?;
        check_description(&set.description)?;
        ensure(!set.is_global || set.project_id.is_none(), "A project's set cannot be global.")?;
        check_name_is_free::<VariableSet>(transaction, &set.organization_id, &set.id, &set.name).await?;
        transaction.update(&set).await?;
        if set.is_global && !was_global {
            remember_secrets(&call.app, transaction, &set, None).await?;
        }

        let lists = [
            (TargetKind::Project, "project_id IS NOT NULL", self.project_ids),
            (TargetKind::Workspace, "workspace_id IS NOT NULL", self.workspace_ids),
        ];
        for (kind, of_kind, ids) in lists {
            let Some(ids) = ids else { continue };
            transaction.delete_all::<SetTarget>(sql!("WHERE set_id = ?", set.id).and(Sql::new(of_kind))).await?;
            add_targets(&call.app, transaction, &set, kind, ids).await?;
        }
        for variable in self.variables {
            super::add(&call.app, transaction, Owner::Set(&set.id), variable).await?;
        }
        check_after_change(transaction, Owner::Set(&set.id)).await?;
        Ok(set)
    }
}
