//! The teams of an organization, and one with its members and tokens.

use oxisol_tfe::wire::Visibility;

use super::prelude::*;
use super::tokens::{self, Tokens};
use crate::access::OWNERS;
use crate::service::people;
use crate::service::teams::{self, Changes};
use crate::store::{Team, User};

#[derive(Template)]
#[template(path = "teams.html")]
struct List<'a> {
    visit: &'a Visit,
    teams: Paged<Team>,
    is_owner: bool,
}

#[derive(Template)]
#[template(path = "team.html")]
struct One<'a> {
    visit: &'a Visit,
    team: &'a Team,
    members: Vec<User>,
    /// Only for an owner.
    tokens: Option<Tokens<'a>>,
}

fn changes(visit: &Visit) -> Changes {
    let switches = ["read-workspaces", "manage-workspaces", "manage-projects"].map(|it| (it.into(), visit.switch(it)));
    let visibility =
        visit.switch("secret").map(|is_on| if is_on { Visibility::Secret } else { Visibility::Organization });
    Changes { name: visit.line("name"), organization_access: Some(switches.into()), visibility, ..Changes::default() }
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let teams = teams::list(call, &within, visit.search(), &[], visit.page()?).await?;
    Frame::organization("Teams", &within).around(visit, &List { visit, teams, is_owner: within.permissions.is_owner })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    Ok(visit.to_child(&teams::create(call, &within, changes(visit)).await?.id))
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let (team, within) = teams::get(call, visit.part("team")).await?;
    let tokens = if within.permissions.is_owner { Some(tokens::list(visit).await?) } else { None };
    let members = teams::members(call.db(), &team).await?;
    Frame::organization(&team.name, &within).around(visit, &One { visit, team: &team, members, tokens })
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    teams::update(visit.call()?, visit.part("team"), changes(visit)).await.map(|_| Done::Saved)
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    teams::delete(visit.call()?, visit.part("team")).await.map(|()| visit.to_parent())
}

pub(super) async fn add_member(visit: &Visit) -> Result<Done> {
    let names = Vec::from_iter(visit.line("username"));
    teams::set_membership(visit.call()?, visit.part("team"), &names, true).await.map(|()| Done::Back)
}

/// Leads on to what the person leaves behind, if there is anything.
pub(super) async fn remove_member(visit: &Visit) -> Result<Done> {
    let call = visit.call()?;
    let (team, within) = teams::manage(call, visit.part("team")).await?;
    let members = teams::members(call.db(), &team).await?;
    teams::set_membership(call, &team.id, &[visit.part("user").into()], false).await?;
    if let Some(user) = members.iter().find(|user| user.name == visit.part("user") && user.id != call.actor.id)
        && !people::belongings(call.db(), Some(&within.organization.id), &user.id, &user.name).await?.is_empty()
    {
        return Ok(Done::To(format!("{}/people/{}", parts::organization_url(&within), user.id)));
    }
    Ok(Done::Back)
}
