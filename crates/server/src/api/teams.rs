use std::collections::BTreeMap;

use axum::http::Method;

use super::prelude::*;
use crate::service::teams;
use crate::store::{Team, User};

/// Adds its members to `users`.
async fn show(call: &Call, team: &Team, within: &Within, users: &mut BTreeMap<String, User>) -> Result<Resource> {
    let (members, is_owner) = (teams::members(call.db(), team).await?, within.standing.is_owner);
    let attributes = object! {
        "name": team.name,
        "visibility": "organization",
        "users-count": members.len(),
        "organization-access": team.access.0,
    };
    let permissions = object! { "can-update-membership": is_owner, "can-destroy": is_owner };
    let resource = Resource::new("teams", &team.id, attributes.nest("permissions", permissions))
        .relate("organization", "organizations", &within.organization.name)
        .relate_all("users", "users", members.iter().map(|user| &user.id));
    users.extend(members.into_iter().map(|user| (user.id.clone(), user)));
    Ok(resource)
}

fn included(users: &BTreeMap<String, User>, query: &Query) -> Vec<Resource> {
    users.values().filter(|_| query.includes("users")).map(super::account::show).collect()
}

async fn one(call: &Call, (team, within): (Team, Within), query: &Query) -> Result<Document> {
    let mut users = BTreeMap::new();
    Ok(Document::from(show(call, &team, &within, &mut users).await?).include(included(&users, query)))
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let paged = teams::list(&call, &within, query.get("q"), &query.list("filter[names]"), query.page()?).await?;
    let (mut shown, mut users) = (Vec::new(), BTreeMap::new());
    for team in &paged.items {
        shown.push(show(&call, team, &within, &mut users).await?);
    }
    ok(Document::list(shown, paged.page, paged.total).include(included(&users, &query)))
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
