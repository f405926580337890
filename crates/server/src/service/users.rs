//! The server's users. Only its administrators make them, so a name in a team always means the same person.

use jiff::{SignedDuration, Timestamp};

use super::{check_email, check_name, people, sign_in};
use crate::access::tokens::{self, Holder};
use crate::access::{Call, Event};
use crate::error::{Error, Result, ensure};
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
    check_email(email)?;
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

pub(crate) async fn get(call: &Call, id: &str) -> Result<User> {
    call.require_administrator()?;
    call.db().get(id).await
}

/// Only an administrator changes it, because single sign-on trusts it.
pub(crate) async fn set_email(call: &Call, id: &str, email: &str) -> Result<()> {
    call.require_administrator()?;
    let transaction = call.db().begin().await?;
    let mut user: User = transaction.lock(id).await?;
    if user.email == email {
        return Ok(());
    }
    check_email(email)?;
    user.email = email.into();
    check_email_is_free(&transaction, &user).await?;
    transaction.update(&user).await?;
    call.commit(transaction, event("user.update", &user)).await
}

/// No index ensures this, since users from before this rule may share an address.
async fn check_email_is_free(transaction: &Db, user: &User) -> Result<()> {
    let same =
        sql!("WHERE email <> '' AND id <> ?", user.id).and(Sql::among_in_any_case("lower(email)", &[&user.email]));
    match transaction.find::<User>(same).await? {
        Some(other) => Err(Error::invalid(format!("The user {} has that email address already.", other.name))),
        None => Ok(()),
    }
}

/// Gives the link with which the user sets a password.
pub(crate) async fn create(call: &Call, name: &str, email: &str, is_administrator: bool) -> Result<(User, String)> {
    call.require_administrator()?;
    let user = new(name, email, is_administrator)?;
    let transaction = call.db().begin().await?;
    check_email_is_free(&transaction, &user).await?;
    transaction.insert(&user).await?;
    let link = invitation(&transaction, &call.base, Some(&user.id)).await?;
    call.commit(transaction, event("user.create", &user)).await?;
    Ok((user, link))
}

/// For a forgotten password, or a link that expired. The old password may have been stolen, so it ends with its sessions.
pub(crate) async fn invite_again(call: &Call, id: &str) -> Result<(User, String)> {
    call.require_administrator()?;
    let transaction = call.db().begin().await?;
    let user = User { password_hash: None, ..transaction.lock(id).await? };
    transaction.update(&user).await?;
    sign_in::end_sessions(&transaction, id).await?;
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
    if matches!(change, Change::Suspended(true)) {
        sign_in::end_sessions(&transaction, id).await?;
    }
    call.commit(transaction, event(action, &user)).await?;
    Ok(user)
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    require_another(call, id)?;
    let transaction = call.db().begin().await?;
    let user: User = transaction.get(id).await?;
    transaction.delete::<User>(id).await?;
    let former_name = people::deleted(&user.name);
    people::rename_creator(&transaction, None, &user.name, &former_name).await?;
    transaction.execute(sql!("UPDATE tokens SET maker_name = ? WHERE maker_id = ?", former_name, id)).await?;
    call.commit(transaction, event("user.delete", &user)).await
}

/// Also revokes the tokens that the user made for others, and ends the user's runs, in every organization.
pub(crate) async fn delete_with_belongings(call: &Call, id: &str) -> Result<()> {
    require_another(call, id)?;
    // Suspended, the user adds nothing meanwhile. If a step fails, the user is still there for another try.
    let user = change(call, id, Change::Suspended(true)).await?;
    people::end_belongings(call, None, id, &user.name).await?;
    delete(call, id).await
}

/// So that the last administrator stays one.
fn require_another(call: &Call, id: &str) -> Result<()> {
    call.require_administrator()?;
    ensure(call.actor.id != id, "Another administrator must do that to your account.")
}

pub(crate) fn event<'a>(action: &'a str, user: &'a User) -> Event<'a> {
    Event { organization_id: None, action, subject_id: &user.id, detail: &user.name }
}
