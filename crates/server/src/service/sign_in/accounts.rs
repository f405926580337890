//! Which account belongs to someone whom the identity provider vouches for. A name that people can choose never decides.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{Session, WRONG_NAME_OR_PASSWORD, audit, check_password, end_sessions, spend_invitation, start_session};
use crate::App;
use crate::access::Actor;
use crate::error::{Error, Result, ensure};
use crate::service::users;
use crate::store::{Db, User, random_text, sql};

#[derive(Deserialize, Serialize)]
pub(crate) struct Person {
    /// The issuer and the subject.
    pub(super) identity: String,
    /// In lower case.
    pub(crate) verified_email: Option<String>,
}

/// None if no account is known to be theirs.
pub(crate) async fn sign_in(
    app: &App,
    from: IpAddr,
    person: &Person,
    invitation: Option<&str>,
) -> Result<Option<Session>> {
    let transaction = app.db.begin().await?;
    let known = transaction.find::<User>(sql!("WHERE outside_identity = ?", person.identity)).await?;
    let user = match (invitation, known) {
        (Some(secret), known) => {
            let invited = spend_invitation(&transaction, secret).await?;
            let invited = invited.ok_or_else(|| Error::invalid("The first administrator needs a password."))?;
            ensure(known.is_none_or(|known| known.id == invited.id), "You have another account here already.")?;
            Some(invited)
        }
        (None, Some(known)) => Some(known),
        (None, None) => by_email(app, &transaction, person).await?,
    };
    let Some(User { id, .. }) = user else {
        audit(&transaction, None, "user.sign_in_failed", from).await?;
        transaction.commit().await?;
        return Ok(None);
    };
    let user = transaction.lock(&id).await?;
    enter(transaction, user, person, from).await.map(Some)
}

/// The password shows that the account is theirs, where an email address alone would not.
pub(crate) async fn link(app: &App, from: IpAddr, person: &Person, name: &str, password: &str) -> Result<Session> {
    let (transaction, user) = check_password(app, from, name, password, WRONG_NAME_OR_PASSWORD).await?;
    let others = sql!("WHERE outside_identity = ? AND id <> ?", person.identity, user.id);
    ensure(transaction.count::<User>(others).await? == 0, "You have another account here already.")?;
    enter(transaction, user, person, from).await
}

/// The user must be locked.
async fn enter(transaction: Db, mut user: User, person: &Person, from: IpAddr) -> Result<Session> {
    if user.outside_identity.as_ref() != Some(&person.identity) {
        user.outside_identity = Some(person.identity.clone());
        transaction.update(&user).await?;
        end_sessions(&transaction, &user.id).await?;
        audit(&transaction, Some(&user), "user.link_identity", from).await?;
    }
    start_session(transaction, &user, "user.sign_in_oidc", from).await
}

/// An account that was made for the address and never used, or a new one if its domain is welcome.
async fn by_email(app: &App, transaction: &Db, person: &Person) -> Result<Option<User>> {
    let Some(email) = &person.verified_email else { return Ok(None) };
    match transaction.all::<User>(sql!("WHERE lower(email) = ?", email)).await?.as_slice() {
        [] => {}
        [user @ User { password_hash: None, outside_identity: None, .. }] => return Ok(Some(user.clone())),
        _ => return Ok(None),
    }
    let Some((local, domain)) = email.rsplit_once('@') else { return Ok(None) };
    let Some(provider) = &app.settings.sign_in.provider else { return Ok(None) };
    if !provider.domains.iter().any(|welcome| welcome.eq_ignore_ascii_case(domain)) {
        return Ok(None);
    }
    let name: String = local.chars().take(64).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    // The name may be taken, or not be allowed.
    for name in [name.clone(), format!("{name}_{}", random_text(4)), random_text(12)] {
        if let Ok(user) = users::new(&name, email, false)
            && transaction.insert_if_new(&user).await?
        {
            Actor::from(user.clone()).audit(transaction, users::event("user.create", &user)).await?;
            return Ok(Some(user));
        }
    }
    Ok(None)
}
