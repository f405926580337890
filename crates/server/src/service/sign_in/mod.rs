//! How a person becomes known: by a password, an invitation or an identity provider. Each ends in a session.

pub(crate) mod accounts;
pub(crate) mod command_line;
pub(crate) mod oidc;
mod passwords;
pub(crate) mod throttle;

use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};

pub(crate) use self::passwords::Passwords;
use super::users;
use crate::App;
use crate::access::tokens::{self, Holder};
use crate::access::{Actor, Call};
use crate::error::{Error, Result};
use crate::store::{AuditEvent, Db, Json, Sql, Token, TokenKind, User, new_id, sql};

pub(crate) const SESSION_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
const WRONG_NAME_OR_PASSWORD: &str = "The username or the password is wrong.";

/// The secret of a new session.
pub(crate) struct Session(pub(crate) String);

/// Takes as long, and says the same, whether or not there is such a user.
pub(crate) async fn with_password(app: &App, from: IpAddr, name: &str, password: &str) -> Result<Session> {
    let (transaction, user) = check_password(app, from, name, password, WRONG_NAME_OR_PASSWORD).await?;
    start_session(transaction, &user, "user.sign_in", from).await
}

/// Ends all of the user's sessions, and gives a new one.
pub(crate) async fn change_password(call: &Call, from: IpAddr, current: &str, new: &str) -> Result<Session> {
    passwords::check_strength(new)?;
    let (transaction, user) =
        check_password(&call.app, from, &call.actor.name, current, "The current password is wrong.").await?;
    // No write may wait for a hash.
    drop(transaction);
    let hash = call.app.passwords.hash(new).await?;
    let transaction = call.db().begin().await?;
    let user = set_password(&transaction, &user.id, hash).await?;
    start_session(transaction, &user, "user.change_password", from).await
}

/// Gives a transaction in which the password still holds.
async fn check_password(app: &App, from: IpAddr, name: &str, password: &str, refusal: &str) -> Result<(Db, User)> {
    let name = &name.trim().to_lowercase();
    let attempt = throttle::Attempt::count(&app.db, from, name).await?;
    let user = app.db.find::<User>(sql!("WHERE name = ?", name)).await?;
    let hash = user.as_ref().and_then(|user| user.password_hash.clone());
    let is_right = app.passwords.verify(password, hash.clone()).await?;
    if is_right && let Some(user) = &user {
        // The password may have changed while it was verified.
        let transaction = app.db.begin().await?;
        let user: User = transaction.lock(&user.id).await?;
        if user.password_hash == hash && user.is_suspended {
            audit(&transaction, Some(&user), "user.sign_in_failed", from).await?;
            transaction.commit().await?;
            return Err(suspended());
        }
        if user.password_hash == hash {
            attempt.forgive(&transaction).await?;
            return Ok((transaction, user));
        }
    }
    audit(&app.db, user.as_ref(), "user.sign_in_failed", from).await?;
    Err(Error::invalid(refusal))
}

fn suspended() -> Error {
    Error::forbidden("Your account is suspended. An administrator can restore it.")
}

/// Whom the link invites. None is the first administrator.
pub(crate) async fn invited(db: &Db, secret: &str) -> Result<Option<User>> {
    let valid = sql!("WHERE hash = ? AND kind = ?", tokens::hash(secret), TokenKind::Invitation)
        .and(sql!("expires_at > ?", Timestamp::now()));
    match db.find::<Token>(valid).await?.ok_or_else(spent_link)?.user_id {
        Some(id) => db.get(&id).await.map(Some),
        None if db.count::<User>(sql!("WHERE is_administrator = 1")).await? == 0 => Ok(None),
        None => Err(spent_link()),
    }
}

/// Of all who use a link at once, one gets past this.
async fn spend_invitation(transaction: &Db, secret: &str) -> Result<Option<User>> {
    let user = invited(transaction, secret).await?;
    let links = match user {
        Some(_) => sql!("WHERE hash = ?", tokens::hash(secret)),
        // Each replica has printed its own.
        None => sql!("WHERE kind = ? AND user_id IS NULL", TokenKind::Invitation),
    };
    if transaction.delete_all::<Token>(links).await? > 0 { Ok(user) } else { Err(spent_link()) }
}

fn spent_link() -> Error {
    let detail = "This link has been used or has expired. An administrator can make you another.".into();
    Error { detail, ..Error::not_found() }
}

/// `name` and `email` count only for the first administrator.
pub(crate) async fn accept_invitation(
    app: &App,
    from: IpAddr,
    secret: &str,
    [name, email]: [&str; 2],
    password: &str,
) -> Result<Session> {
    invited(&app.db, secret).await?;
    passwords::check_strength(password)?;
    let hash = app.passwords.hash(password).await?;
    let transaction = app.db.begin().await?;
    let id = match spend_invitation(&transaction, secret).await? {
        Some(user) => user.id,
        None => {
            let user = users::new(name, email, true)?;
            transaction.insert(&user).await?;
            Actor::from(user.clone()).audit(&transaction, users::event("user.create", &user)).await?;
            user.id
        }
    };
    let user = set_password(&transaction, &id, hash).await?;
    start_session(transaction, &user, "user.set_password", from).await
}

async fn set_password(transaction: &Db, id: &str, hash: String) -> Result<User> {
    let user = User { password_hash: Some(hash), ..transaction.lock(id).await? };
    transaction.update(&user).await?;
    end_sessions(transaction, id).await?;
    Ok(user)
}

/// Also what could start one, or was granted by one and not yet collected.
pub(super) async fn end_sessions(transaction: &Db, user_id: &str) -> Result<()> {
    let kinds = Sql::among("kind", [TokenKind::Session, TokenKind::Invitation, TokenKind::LoginCode]);
    transaction.delete_all::<Token>(sql!("WHERE user_id = ?", user_id).and(kinds)).await.map(drop)
}

async fn start_session(transaction: Db, user: &User, action: &str, from: IpAddr) -> Result<Session> {
    if user.is_suspended {
        return Err(suspended());
    }
    let holder = Holder::User(user.id.clone());
    let end = Timestamp::now() + SESSION_LIFETIME;
    let issued = tokens::issue(&transaction, TokenKind::Session, holder, "", end).await?;
    audit(&transaction, Some(user), action, from).await?;
    transaction.commit().await?;
    Ok(Session(issued.secret))
}

pub(crate) async fn sign_out(call: &Call, from: IpAddr, secret: &str) -> Result<()> {
    let transaction = call.db().begin().await?;
    transaction.delete_all::<Token>(sql!("WHERE hash = ?", tokens::hash(secret))).await?;
    audit(&transaction, call.actor.user(), "user.sign_out", from).await?;
    transaction.commit().await
}

/// An unknown name is not kept, since it is often a password in the wrong field.
async fn audit(db: &Db, user: Option<&User>, action: &str, from: IpAddr) -> Result<()> {
    let (id, name) = user.map_or(("", "(unknown)"), |user| (&user.id, &user.name));
    let line = AuditEvent {
        id: new_id("audit"),
        organization_id: None,
        actor_id: id.into(),
        actor_name: name.into(),
        action: action.into(),
        subject_id: id.into(),
        detail: format!("from {from}"),
        created_at: Timestamp::now(),
        changes: Json::default(),
    };
    db.insert(&line).await
}
