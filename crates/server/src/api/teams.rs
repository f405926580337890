use std::collections::BTreeMap;

use axum::http::Method;

use super::prelude::*;
use crate::service::{hosted_settings, teams};
use crate::store::{Team, User};

type Shown = Resource<WithSettings<wire::TeamAttributes>, wire::TeamRelationships>;

/// Adds its members to `users`.
async fn show(call: &Call, team: &Team, within: &Within, users: &mut BTreeMap<String, User>) -> Result<Shown> {
    let members = teams::members(call.db(), team).await?;
    let is_owner = within.permissions.is_owner;
    let attributes = wire::TeamAttributes {
        name: team.name.clone(),
        visibility: if team.is_secret { wire::Visibility::Secret } else { wire::Visibility::Organization }.into(),
        users_count: members.len(),
        organization_access: team.access.0,
        permissions: wire::TeamPermissions { can_update_membership: is_owner, can_destroy: is_owner },
    };
    let settings = hosted_settings::all(hosted_settings::OF_TEAM, &team.hosted_settings);
    let attributes = WithSettings { attributes, settings };
    let relationships = wire::TeamRelationships {
        organization: super::organizations::relationship(within),
        users: ToMany::new(ResourceType::Users, members.iter().map(|user| &user.id)),
    };
    users.extend(members.into_iter().map(|user| (user.id.clone(), user)));
    Ok(Resource::with_relationships(ResourceType::Teams, &team.id, attributes, relationships))
}

fn included(users: &BTreeMap<String, User>, query: &Query) -> Vec<Included> {
    if !query.includes("users") {
        return Vec::new();
    }
    users.values().map(super::account::show).map(Included::from).collect()
}

async fn one(call: &Call, (team, within): (Team, Within), query: &Query) -> Result<Document<Shown>> {
    let mut users = BTreeMap::new();
    let shown = show(call, &team, &within, &mut users).await?;
    Ok(Document::new(shown).including(included(&users, query)))
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let paged = teams::list(&call, &within, query.get("q"), &query.list("filter[names]"), query.page()?).await?;
    let mut shown = Vec::new();
    let mut users = BTreeMap::new();
    for team in &paged.items {
        shown.push(show(&call, team, &within, &mut users).await?);
    }
    ok(page_of(shown, paged.page, paged.total).including(included(&users, &query)))
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, query: Query, mut given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let team = teams::create(&call, &within, given.attributes()?).await?;
    created(one(&call, (team, within), &query).await?)
}

pub(super) async fn read(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(one(&call, teams::get(&call, &id).await?, &query).await?)
}

pub(super) async fn update(call: Call, Path(id): Path<String>, query: Query, mut given: Given) -> Answer {
    ok(one(&call, teams::update(&call, &id, given.attributes()?).await?, &query).await?)
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    teams::delete(&call, &id).await.map(no_content)
}

pub(super) async fn edit_members(call: Call, method: Method, Path(id): Path<String>, body: Data<Vec<Given>>) -> Answer {
    teams::set_membership(&call, &id, &ids(body.data)?, method == Method::POST).await.map(no_content)
}
