//! The caller, and the server's users.

use super::prelude::*;
use crate::service::users::{self, Change};
use crate::store::User;

fn attributes(user: &User) -> Object {
    object! {
        "username": user.name,
        "email": user.email,
        "is-service-account": false,
        "is-admin": user.is_administrator,
        "is-site-admin": user.is_administrator,
        "is-suspended": user.is_suspended,
    }
}

pub(super) fn show(user: &User) -> Resource {
    Resource::new("users", &user.id, attributes(user))
}

fn show_invited((user, link): (User, String)) -> Resource {
    Resource::new("users", &user.id, attributes(&user).with("invitation-url", &link))
}

pub(super) async fn details(call: Call) -> Answer {
    let service = || object! { "username": call.actor.name, "is-service-account": true };
    ok(Resource::new("users", &call.actor.id, call.actor.user().map_or_else(service, attributes)))
}

pub(super) async fn list(call: Call, query: Query) -> Answer {
    ok(Document::paged(&users::list(&call, query.get("q"), query.page()?).await?, show))
}

pub(super) async fn create(call: Call, given: Given) -> Answer {
    let [name, email] = ["username", "email"].map(|name| given.text(name).unwrap_or_default());
    created(show_invited(users::create(&call, name, email, false).await?))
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
