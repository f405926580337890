//! The server's users, for its administrators.

use super::dispatch::Revealed;
use super::prelude::*;
use crate::service::users::{self, Change};
use crate::store::User;

#[derive(Template)]
#[template(path = "users.html")]
struct List<'a> {
    visit: &'a Visit,
    users: Paged<User>,
    own_id: &'a str,
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let users = users::list(call, visit.search(), visit.page()?).await?;
    Frame::server("Users").around(visit, &List { visit, users, own_id: &call.actor.id })
}

fn invitation((user, link): (User, String)) -> Done {
    let caption = format!("Send {} this link. It works once, within seven days.", user.name);
    Done::Reveal(Revealed { caption, secret: link })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let name = visit.text("name");
    let email = visit.text("email");
    let is_administrator = visit.switch("administrator") == Some(true);
    users::create(visit.call()?, name.trim(), email.trim(), is_administrator).await.map(invitation)
}

pub(super) async fn act(visit: &Visit) -> Result<Done> {
    let call = visit.call()?;
    let id = visit.part("user");
    let change = match visit.part("action") {
        "invite" => return users::invite_again(call, id).await.map(invitation),
        "delete" => return users::delete(call, id).await.map(|()| Done::Back),
        "promote" => Change::Administrator(true),
        "demote" => Change::Administrator(false),
        "suspend" => Change::Suspended(true),
        "restore" => Change::Suspended(false),
        _ => return Err(Error::not_found()),
    };
    users::change(call, id, change).await.map(|_| Done::Back)
}
