//! Teams and their members. To be in an organization is to be in one of its teams.

use std::collections::BTreeMap;

use oxisol_tfe::wire::Visibility;
use serde::Deserialize;

use super::{assign, check_name, check_name_is_free, hosted_settings, people};
use crate::access::{Call, OWNERS, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Db, Json, Member, Page, Paged, Sql, Team, User, new_id, sql};

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    /// Switches by their names in the API.
    pub(crate) organization_access: Option<BTreeMap<String, Option<bool>>>,
    pub(crate) visibility: Option<Visibility>,
    #[serde(flatten)]
    pub(crate) others: hosted_settings::Values,
}

pub(crate) async fn list(
    call: &Call,
    within: &Within,
    search: Option<&str>,
    names: &[&str],
    page: Page,
) -> Result<Paged<Team>> {
    within.permissions.require_member()?;
    let matching = sql!("WHERE organization_id = ?", within.organization.id)
        .and(search.map(|text| Sql::containing("lower(name)", text)))
        .and(Sql::among_if_any("name", names))
        .and(visible(call, within));
    call.db().page(matching, "name", page).await
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<(Team, Within)> {
    let team: Team = call.db().get(id).await?;
    let within = call.organization(&team.organization_id).await?;
    within.permissions.require_member()?;
    if team.is_secret {
        call.db().one::<Team>(sql!("WHERE id = ?", id).and(visible(call, &within))).await?;
    }
    Ok((team, within))
}

/// The condition on `teams` for those that the caller may see. None for an owner, who sees all.
fn visible(call: &Call, within: &Within) -> Option<Sql> {
    if within.permissions.is_owner {
        return None;
    }
    // The caller is a user, or a team through its token.
    let caller = &call.actor.id;
    Some(sql!("(is_secret = 0 OR id = ? OR id IN (SELECT team_id FROM members WHERE user_id = ?))", caller, caller))
}

/// For a caller who owns its organization.
pub(crate) async fn manage(call: &Call, id: &str) -> Result<(Team, Within)> {
    let (team, within) = get(call, id).await?;
    within.permissions.require_owner()?;
    Ok((team, within))
}

pub(crate) async fn members(db: &Db, team: &Team) -> Result<Vec<User>> {
    db.all(sql!("WHERE id IN (SELECT user_id FROM members WHERE team_id = ?) ORDER BY name", team.id)).await
}

pub(crate) async fn create(call: &Call, within: &Within, changes: Changes) -> Result<Team> {
    within.permissions.require_owner()?;
    let mut team = Team::new(&within.organization.id, "");
    changes.apply(&mut team)?;
    let transaction = call.db().begin().await?;
    check_name_is_free::<Team>(&transaction, &team.organization_id, &team.id, &team.name).await?;
    transaction.insert(&team).await?;
    call.commit(transaction, within.event("team.create", &team.id, &team.name)).await?;
    Ok(team)
}

pub(crate) async fn update(call: &Call, id: &str, changes: Changes) -> Result<(Team, Within)> {
    let (team, within) = manage(call, id).await?;
    ensure(team.name != OWNERS, "The team of owners cannot be changed.")?;
    let transaction = call.db().begin().await?;
    let mut team: Team = transaction.lock(id).await?;
    let earlier_name = team.actor_name();
    changes.apply(&mut team)?;
    check_name_is_free::<Team>(&transaction, &team.organization_id, id, &team.name).await?;
    if team.actor_name() != earlier_name {
        people::rename_creator(&transaction, Some(&team.organization_id), &earlier_name, &team.actor_name()).await?;
    }
    transaction.update(&team).await?;
    call.commit(transaction, within.event("team.update", id, &team.name)).await?;
    Ok((team, within))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (team, within) = manage(call, id).await?;
    ensure(team.name != OWNERS, "The team of owners cannot be deleted.")?;
    let transaction = call.db().begin().await?;
    transaction.delete::<Team>(id).await?;
    let name = team.actor_name();
    people::rename_creator(&transaction, Some(&team.organization_id), &name, &people::deleted(&name)).await?;
    call.commit(transaction, within.event("team.delete", id, &team.name)).await
}

/// Adds the users with these names or ids, or removes them.
pub(crate) async fn set_membership(call: &Call, id: &str, users: &[String], is_member: bool) -> Result<()> {
    let (team, within) = manage(call, id).await?;
    let transaction = call.db().begin().await?;
    transaction.lock::<Team>(id).await?;
    let mut names = Vec::new();
    for name in users {
        let user = transaction.find::<User>(sql!("WHERE name = ? OR id = ?", name.to_lowercase(), name)).await?;
        let user = user.ok_or_else(|| Error::invalid(format!("There is no user {name:?}.")))?;
        if is_member {
            transaction.insert_if_new(&Member { id: new_id("tm"), team_id: id.into(), user_id: user.id }).await?;
        } else {
            remove_member(&transaction, &team, &user.id).await?;
        }
        names.push(user.name);
    }
    let action = if is_member { "team.add_members" } else { "team.remove_members" };
    call.commit(transaction, within.event(action, id, &format!("{}: {}", team.name, names.join(", ")))).await
}

/// The team must be locked, or two owners could remove each other at once.
pub(super) async fn remove_member(transaction: &Db, team: &Team, user_id: &str) -> Result<()> {
    let removed = transaction.delete_all::<Member>(sql!("WHERE team_id = ? AND user_id = ?", team.id, user_id)).await?;
    if removed == 0 || team.name != OWNERS {
        return Ok(());
    }
    let active = sql!("WHERE team_id = ? AND user_id IN (SELECT id FROM users WHERE is_suspended = 0)", team.id);
    ensure(transaction.count::<Member>(active).await? > 0, "The organization would have no owner. Add another first.")
}

impl Team {
    pub(super) fn new(organization_id: &str, name: &str) -> Self {
        Self {
            id: new_id("team"),
            organization_id: organization_id.into(),
            name: name.into(),
            access: Json::default(),
            hosted_settings: Json::default(),
            is_secret: false,
        }
    }

    /// What it may do anywhere in its organization.
    pub(crate) fn reach(&self) -> &'static str {
        match self.access.0 {
            _ if self.name == OWNERS => "Everything",
            access if access.manage_projects => "Manages all projects and workspaces",
            access if access.manage_workspaces => "Manages all workspaces",
            access if access.read_workspaces => "Reads all workspaces",
            _ => "Only its roles in projects and workspaces",
        }
    }
}

impl Changes {
    fn apply(self, team: &mut Team) -> Result<()> {
        assign(&mut team.name, self.name);
        assign(&mut team.is_secret, self.visibility.map(|visibility| visibility == Visibility::Secret));
        hosted_settings::apply(hosted_settings::OF_TEAM, self.others, &mut team.hosted_settings)?;
        let access = &mut team.access.0;
        for (name, is_on) in self.organization_access.into_iter().flatten() {
            match name.as_str() {
                "read-workspaces" => assign(&mut access.read_workspaces, is_on),
                "manage-workspaces" => assign(&mut access.manage_workspaces, is_on),
                "manage-projects" => assign(&mut access.manage_projects, is_on),
                "read-projects" => assign(&mut access.read_projects, is_on),
                _ => ensure(is_on != Some(true), &format!("Only owners can have the permission {name:?}."))?,
            }
        }
        check_name("A team", &team.name)
    }
}
