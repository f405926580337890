//! The people of an organization, and one with their access and belongings.

use std::collections::HashMap;

use super::prelude::*;
use crate::access::Within;
use crate::service::people::{self, Person, TeamRole};
use crate::store::{Team, Token, User};

#[derive(Template)]
#[template(path = "people.html")]
struct List<'a> {
    visit: &'a Visit,
    members: Paged<User>,
    teams: HashMap<String, Vec<Team>>,
    roles: Roles,
    /// The id and the name of each.
    outside_makers: Vec<(String, String)>,
}

#[derive(Template)]
#[template(path = "person.html")]
struct One<'a> {
    visit: &'a Visit,
    within: &'a Within,
    person: &'a Person,
    roles: Roles,
    own_tokens: Vec<Token>,
    is_caller: bool,
}

/// In words, by the team's id.
struct Roles(HashMap<String, Vec<String>>);

impl Roles {
    fn new(roles: Vec<TeamRole>) -> Self {
        let mut by_team = HashMap::<_, Vec<_>>::new();
        for TeamRole { team_id, role, place } in roles {
            by_team.entry(team_id).or_default().push(format!("{role} in {place}"));
        }
        Self(by_team)
    }

    /// All that the team may do.
    fn of(&self, team: &Team) -> String {
        match self.0.get(&team.id) {
            Some(roles) => format!("{}: {}", team.reach(), roles.join(", ")),
            None => team.reach().into(),
        }
    }
}

impl List<'_> {
    fn teams_of(&self, user: &User) -> &[Team] {
        self.teams.get(&user.id).map_or(&[], Vec::as_slice)
    }
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let members = people::members(call, &within, visit.search(), visit.page()?).await?;
    let ids: Vec<_> = members.items.iter().map(|user| user.id.as_str()).collect();
    let teams = people::teams_of(call.db(), &within, &ids).await?;
    let team_ids: Vec<_> = teams.values().flatten().map(|team| team.id.as_str()).collect();
    let roles = Roles::new(people::roles_of(call.db(), &team_ids).await?);
    let outside_makers = people::outside_makers(call, &within).await?;
    Frame::organization("People", &within).around(visit, &List { visit, members, teams, roles, outside_makers })
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let person = people::get(call, &within, visit.part("user")).await?;
    let team_ids: Vec<_> = person.teams.iter().map(|team| team.id.as_str()).collect();
    let page = One {
        visit,
        within: &within,
        person: &person,
        roles: Roles::new(people::roles_of(call.db(), &team_ids).await?),
        own_tokens: people::own_tokens(call.db(), &person).await?,
        is_caller: call.actor.id == person.id,
    };
    Frame::organization(&person.name, &within).around(visit, &page)
}

pub(super) async fn remove(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    people::remove(call, &within, visit.part("user")).await?;
    Ok(Done::To(format!("{}/people?saved=1", parts::organization_url(&within))))
}
