//! The caller, and the server's users.

use super::prelude::*;
use crate::service::users::{self, Change};
use crate::store::User;

pub(super) fn show(user: &User) -> wire::User {
    let attributes = wire::UserAttributes {
        username: user.name.clone(),
        is_service_account: false,
        email: Some(user.email.clone()),
        is_admin: Some(user.is_administrator),
        is_site_admin: Some(user.is_administrator),
        is_suspended: Some(user.is_suspended),
        invitation_url: None,
    };
    Resource::new(ResourceType::Users, &user.id, attributes)
}

fn show_invited((user, link): (User, String)) -> wire::User {
    let mut resource = show(&user);
    resource.attributes.invitation_url = Some(link);
    resource
}

pub(super) async fn details(call: Call) -> Answer {
    if let Some(user) = call.actor.user() {
        return ok(show(user));
    }
    let attributes = wire::UserAttributes { username: call.actor.name, is_service_account: true, ..Default::default() };
    ok(Resource::new(ResourceType::Users, call.actor.id, attributes))
}

pub(super) async fn list(call: Call, query: Query) -> Answer {
    let users = users::list(&call, query.get("q"), query.page()?).await?;
    ok(paged(&users, show))
}

pub(super) async fn create(call: Call, mut given: Given) -> Answer {
    let wire::NewUser { username, email } = given.attributes()?;
    created(show_invited(users::create(&call, &username, &email, false).await?))
}

pub(super) async fn act(call: Call, Path((id, action)): Path<(String, String)>) -> Answer {
    let change = match action.as_str() {
        "invite" => return ok(show_invited(users::invite_again(&call, &id).await?)),
        "suspend" => Change::Suspended(true),
        "unsuspend" => Change::Suspended(false),
        "grant_admin" => Change::Administrator(true),
        "revoke_admin" => Change::Administrator(false),
        _ => return Err(Error::not_found()),
    };
    ok(show(&users::change(&call, &id, change).await?))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    users::delete(&call, &id).await.map(no_content)
}
