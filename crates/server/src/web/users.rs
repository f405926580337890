//! The server's users, for its administrators.

use super::dispatch::Revealed;
use super::prelude::*;
use crate::service::people::{self, Belongings};
use crate::service::users::{self, Change};
use crate::store::User;

#[derive(Template)]
#[template(path = "users.html")]
struct List<'a> {
    visit: &'a Visit,
    users: Paged<User>,
    own_id: &'a str,
}

#[derive(Template)]
#[template(path = "user.html")]
struct One<'a> {
    visit: &'a Visit,
    user: &'a User,
    belongings: Belongings,
    is_caller: bool,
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
        "delete" => return delete_from_list(visit).await,
        "promote" => Change::Administrator(true),
        "demote" => Change::Administrator(false),
        "suspend" => Change::Suspended(true),
        "restore" => Change::Suspended(false),
        _ => return Err(Error::not_found()),
    };
    users::change(call, id, change).await.map(|_| Done::Back)
}

async fn find(visit: &Visit) -> Result<(User, Belongings)> {
    let call = visit.call()?;
    let user = users::get(call, visit.part("user")).await?;
    let belongings = people::belongings(call.db(), None, &user.id, &user.name).await?;
    Ok((user, belongings))
}

/// A user who would leave something behind is deleted only from the page that shows it.
async fn delete_from_list(visit: &Visit) -> Result<Done> {
    let (user, belongings) = find(visit).await?;
    if !belongings.is_empty() {
        return Ok(Done::To(format!("{}/{}?deleting=1", visit.path, user.id)));
    }
    users::delete(visit.call()?, &user.id).await.map(|()| Done::Back)
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let (user, belongings) = find(visit).await?;
    let is_caller = visit.call()?.actor.id == user.id;
    Frame::server(&user.name).around(visit, &One { visit, user: &user, belongings, is_caller })
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    users::set_email(visit.call()?, visit.part("user"), visit.text("email").trim()).await.map(|()| Done::Saved)
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    users::delete_with_belongings(visit.call()?, visit.part("user")).await.map(|()| visit.to_parent())
}
