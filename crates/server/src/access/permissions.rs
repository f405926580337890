//! What an actor may do in one organization.

use std::collections::BTreeMap;

use super::{Actor, Identity};
use crate::error::{Error, Result};
use crate::store::{Consumer, Db, Grant, Role, Sql, Team, Workspace, sql};

/// The team that may do everything in its organization.
pub(crate) const OWNERS: &str = "owners";

#[derive(Default)]
pub(crate) struct Permissions {
    pub(crate) is_owner: bool,
    pub(crate) manages_projects: bool,
    /// A run is no member: it sees only states.
    is_run: bool,
    /// In every workspace. In projects it counts only as the read role.
    everywhere: Option<Role>,
    projects: BTreeMap<String, Role>,
    workspaces: BTreeMap<String, Role>,
}

impl Role {
    pub(crate) fn require(self, held: Option<Self>) -> Result<()> {
        match held {
            None => Err(Error::not_found()),
            Some(held) if held < self => Err(Error::forbidden(format!("That needs the {self} role; yours is {held}."))),
            Some(_) => Ok(()),
        }
    }
}

impl Permissions {
    /// None for a stranger.
    pub(super) async fn of(db: &Db, actor: &Actor, organization: &str) -> Result<Option<Self>> {
        let owner = Self { is_owner: true, manages_projects: true, everywhere: Some(Role::Admin), ..Self::default() };
        let teams: Vec<Team> = match &actor.identity {
            _ if actor.is_administrator() => return Ok(Some(owner)),
            Identity::Organization if actor.id == organization => return Ok(Some(owner)),
            Identity::Run { organization_id, workspace_id } if organization_id == organization => {
                let shared: Vec<Consumer> = db.all(sql!("WHERE consumer_id = ?", workspace_id)).await?;
                let ids = shared.into_iter().map(|shared| shared.workspace_id).chain([workspace_id.clone()]);
                let workspaces = ids.map(|id| (id, Role::State)).collect();
                return Ok(Some(Self { is_run: true, workspaces, ..Self::default() }));
            }
            Identity::Team(team) if team.organization_id == organization => vec![team.clone()],
            Identity::User(user) => {
                let joined = sql!("id IN (SELECT team_id FROM members WHERE user_id = ?)", user.id);
                db.all(sql!("WHERE organization_id = ?", organization).and(joined)).await?
            }
            _ => Vec::new(),
        };
        if teams.is_empty() {
            return Ok(None);
        }
        if teams.iter().any(|team| team.name == OWNERS) {
            return Ok(Some(owner));
        }
        Self::of_teams(db, &teams).await.map(Some)
    }

    /// The most that any of the teams may do.
    async fn of_teams(db: &Db, teams: &[Team]) -> Result<Self> {
        let mut permissions = Self::default();
        for access in teams.iter().map(|team| team.access.0) {
            permissions.manages_projects |= access.manage_projects;
            if access.manage_workspaces || access.manage_projects {
                permissions.everywhere = Some(Role::Admin);
            } else if access.read_workspaces {
                permissions.everywhere = permissions.everywhere.max(Some(Role::Read));
            }
        }
        // No grant could add to that.
        if permissions.manages_projects {
            return Ok(permissions);
        }
        let of_teams = sql!("WHERE").then(Sql::among("team_id", teams.iter().map(|team| &team.id)));
        for Grant { project_id, workspace_id, role, .. } in db.all(of_teams).await? {
            let roles = if project_id.is_some() { &mut permissions.projects } else { &mut permissions.workspaces };
            let held = roles.entry(project_id.or(workspace_id).unwrap_or_default()).or_insert(role);
            *held = role.max(*held);
        }
        Ok(permissions)
    }

    pub(crate) fn require_owner(&self) -> Result<()> {
        if self.is_owner { Ok(()) } else { Err(Error::forbidden("Only the organization's owners may do that.")) }
    }

    pub(crate) fn require_member(&self) -> Result<()> {
        if self.is_run { Err(Error::forbidden("A run's token only reads states.")) } else { Ok(()) }
    }

    pub(crate) fn role_in_project(&self, id: &str) -> Option<Role> {
        let in_all = if self.manages_projects { Some(Role::Admin) } else { self.everywhere.min(Some(Role::Read)) };
        in_all.max(self.projects.get(id).copied())
    }

    pub(crate) fn role_in_every_workspace(&self) -> Option<Role> {
        self.everywhere
    }

    pub(crate) fn may_add_workspace_to(&self, project_id: &str) -> bool {
        self.everywhere.max(self.role_in_project(project_id)) == Some(Role::Admin)
    }

    pub(crate) fn may_add_workspaces(&self) -> bool {
        self.everywhere == Some(Role::Admin) || self.projects.values().any(|role| *role == Role::Admin)
    }

    pub(crate) fn role_in(&self, workspace: &Workspace) -> Option<Role> {
        let granted = self.projects.get(&workspace.project_id).max(self.workspaces.get(&workspace.id));
        let role = self.everywhere.max(granted.copied());
        if self.is_run && workspace.shares_state { role.max(Some(Role::State)) } else { role }
    }

    /// The condition that `column` names a project with a role. None if all have one.
    pub(crate) fn projects_with_role(&self, column: &'static str) -> Option<Sql> {
        match self.everywhere {
            Some(_) => None,
            None => Some(Sql::among(column, self.projects.keys())),
        }
    }

    /// The condition on `workspaces` for those with a role. None if all have one.
    pub(crate) fn visible_workspaces(&self) -> Option<Sql> {
        let mut any = sql!("(").then(self.projects_with_role("project_id")?);
        if !self.workspaces.is_empty() {
            any = any.then(sql!("OR")).then(Sql::among("id", self.workspaces.keys()));
        }
        if self.is_run {
            any = any.then(sql!("OR shares_state = 1"));
        }
        Some(any.then(sql!(")")))
    }

    /// The condition on `projects` for those with a role, or with a workspace that has one.
    pub(crate) fn visible_projects(&self) -> Option<Sql> {
        let workspaces = self.visible_workspaces()?;
        let around = sql!("OR id IN (SELECT project_id FROM workspaces WHERE").then(workspaces).then(sql!("))"));
        Some(sql!("(").then(Sql::among("id", self.projects.keys())).then(around))
    }
}
