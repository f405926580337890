//! The roles of teams in projects and workspaces. An admin there gives and takes them.

use crate::access::{Call, Within};
use crate::error::Result;
use crate::store::{Grant, Page, Paged, Role, Team, new_id, sql};

#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Project(&'a str),
    Workspace(&'a str),
}

impl<'a> Place<'a> {
    pub(crate) fn of(grant: &'a Grant) -> Self {
        match &grant.project_id {
            Some(id) => Self::Project(id),
            None => Self::Workspace(grant.workspace_id.as_deref().unwrap_or_default()),
        }
    }

    /// Gives the place's name.
    async fn administer(self, call: &Call) -> Result<(String, Within)> {
        match self {
            Self::Project(id) => call.project(id, Role::Admin).await.map(|(it, within)| (it.name, within)),
            Self::Workspace(id) => call.workspace(id, Role::Admin).await.map(|(it, within)| (it.name, within)),
        }
    }

    /// A grant's `project_id` and `workspace_id`.
    fn ids(self) -> (Option<String>, Option<String>) {
        match self {
            Self::Project(id) => (Some(id.into()), None),
            Self::Workspace(id) => (None, Some(id.into())),
        }
    }
}

pub(crate) async fn list(call: &Call, place: Place<'_>, page: Page) -> Result<Paged<Grant>> {
    place.administer(call).await?;
    let (project_id, workspace_id) = place.ids();
    call.db().page(sql!("WHERE project_id = ? OR workspace_id = ?", project_id, workspace_id), "id", page).await
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<Grant> {
    let grant = call.db().get(id).await?;
    Place::of(&grant).administer(call).await?;
    Ok(grant)
}

/// Replaces any role that the team has there.
pub(crate) async fn set(call: &Call, place: Place<'_>, team_id: &str, role: Role) -> Result<Grant> {
    let (name, within) = place.administer(call).await?;
    let team: Team =
        call.db().one(sql!("WHERE id = ? AND organization_id = ?", team_id, within.organization.id)).await?;
    let (project_id, workspace_id) = place.ids();
    let transaction = call.db().begin().await?;
    let same = sql!("WHERE team_id = ? AND (project_id = ? OR workspace_id = ?)", team_id, project_id, workspace_id);
    let id = match (transaction.find::<Grant>(same).await?, place) {
        (Some(earlier), _) => earlier.id,
        (None, Place::Project(_)) => new_id("tprj"),
        (None, Place::Workspace(_)) => new_id("tws"),
    };
    let grant = Grant { id, team_id: team.id, project_id, workspace_id, role };
    transaction.delete::<Grant>(&grant.id).await?;
    transaction.insert(&grant).await?;
    let detail = format!("{role} for {} in {name}", team.name);
    call.commit(transaction, within.event("role.grant", &grant.id, &detail)).await?;
    Ok(grant)
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let grant: Grant = call.db().get(id).await?;
    let (name, within) = Place::of(&grant).administer(call).await?;
    let team: Team = call.db().get(&grant.team_id).await?;
    let transaction = call.db().begin().await?;
    transaction.delete::<Grant>(id).await?;
    call.commit(transaction, within.event("role.revoke", id, &format!("{} in {name}", team.name))).await
}
