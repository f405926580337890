//! The server's users. Only its administrators make them, so a name in a team always means the same person.

use jiff::{SignedDuration, Timestamp};

use super::{check_length, check_name};
use crate::access::tokens::{self, Holder};
use crate::access::{Call, Event};
use crate::error::{Result, ensure};
use crate::store::{Db, Page, Paged, Sql, Token, TokenKind, User, new_id, sql};

const INVITATION_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Copy)]
pub(crate) enum Change {
    Administrator(bool),
    Suspended(bool),
}

/// One who cannot sign in yet, and is not stored yet.
pub(crate) fn new(name: &str, email: &str, is_administrator: bool) -> Result<User> {
    check_name("A user", name)?;
    check_length("An email address", email, 254)?;
    // The API takes a user's id wherever it takes a name, and calls the holder of the administrator's token `operator`.
    let name = name.to_lowercase();
    ensure(name != "operator" && !name.starts_with("user-"), "That name is reserved.")?;
    Ok(User {
        id: new_id("user"),
        name,
        email: email.into(),
        password_hash: None,
        outside_identity: None,
        is_administrator,
        is_suspended: false,
        created_at: Timestamp::now(),
    })
}

pub(crate) async fn list(call: &Call, search: Option<&str>, page: Page) -> Result<Paged<User>> {
    call.require_administrator()?;
    let matching = sql!("WHERE 1 = 1").and(search.map(|text| Sql::containing("name || ' ' || lower(email)", text)));
    call.db().page(matching, "name", page).await
}

/// Gives the link with which the user sets a password.
pub(crate) async fn create(call: &Call, name: &str, email: &str, is_administrator: bool) -> Result<(User, String)> {
    call.require_administrator()?;
    let user = new(name, email, is_administrator)?;
    let transaction = call.db().begin().await?;
    transaction.insert(&user).await?;
    let link = invitation(&transaction, &call.base, Some(&user.id)).await?;
    call.commit(transaction, event("user.create", &user)).await?;
    Ok((user, link))
}

/// For a forgotten password, or a link that expired.
pub(crate) async fn invite_again(call: &Call, id: &str) -> Result<(User, String)> {
    call.require_administrator()?;
    let transaction = call.db().begin().await?;
    let user = transaction.get(id).await?;
    let link = invitation(&transaction, &call.base, Some(id)).await?;
    call.commit(transaction, event("user.invite", &user)).await?;
    Ok((user, link))
}

/// Replaces the user's earlier link. With no user, the link creates the first administrator.
pub(crate) async fn invitation(db: &Db, base: &str, user_id: Option<&str>) -> Result<String> {
    db.delete_all::<Token>(sql!("WHERE user_id = ? AND kind = ?", user_id, TokenKind::Invitation)).await?;
    let holder = user_id.map_or(Holder::Nobody, |id| Holder::User(id.into()));
    let issued = tokens::issue(db, TokenKind::Invitation, holder, "", Timestamp::now() + INVITATION_LIFETIME).await?;
    Ok(format!("{base}/invitation/{}", issued.secret))
}

pub(crate) async fn change(call: &Call, id: &str, change: Change) -> Result<User> {
    require_another(call, id)?;
    let transaction = call.db().begin().await?;
    let mut user: User = transaction.lock(id).await?;
    match change {
        Change::Administrator(is_on) => user.is_administrator = is_on,
        Change::Suspended(is_on) => user.is_suspended = is_on,
    }
    let action = match change {
        Change::Administrator(true) => "user.grant_admin",
        Change::Administrator(false) => "user.revoke_admin",
        Change::Suspended(true) => "user.suspend",
        Change::Suspended(false) => "user.unsuspend",
    };
    transaction.update(&user).await?;
    call.commit(transaction, event(action, &user)).await?;
    Ok(user)
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    require_another(call, id)?;
    let transaction = call.db().begin().await?;
    let user = transaction.get(id).await?;
    transaction.delete::<User>(id).await?;
    call.commit(transaction, event("user.delete", &user)).await
}

/// So that the last administrator stays one.
fn require_another(call: &Call, id: &str) -> Result<()> {
    call.require_administrator()?;
    ensure(call.actor.id != id, "Another administrator must do that to your account.")
}

pub(crate) fn event<'a>(action: &'a str, user: &'a User) -> Event<'a> {
    Event { organization_id: None, action, subject_id: &user.id, detail: &user.name }
}
