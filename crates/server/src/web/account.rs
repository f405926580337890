//! A user's own tokens and password.

use super::prelude::*;
use super::tokens::{self, Tokens};
use crate::service::sign_in;

#[derive(Template)]
#[template(path = "account_tokens.html")]
struct OwnTokens<'a> {
    visit: &'a Visit,
    tokens: Tokens<'a>,
}

#[derive(Template)]
#[template(path = "account_password.html")]
struct Password<'a> {
    visit: &'a Visit,
    has_password: bool,
}

pub(super) async fn tokens(visit: &Visit) -> Result<Response> {
    let tokens = tokens::list(visit).await?;
    Frame::account("Tokens").around(visit, &OwnTokens { visit, tokens })
}

pub(super) async fn password(visit: &Visit) -> Result<Response> {
    let has_password = visit.call()?.actor.user().is_some_and(|user| user.password_hash.is_some());
    Frame::account("Password").around(visit, &Password { visit, has_password })
}

pub(super) async fn change_password(visit: &Visit) -> Result<Done> {
    let call = visit.call()?;
    let new = super::sign_in::new_password(visit)?;
    let session = sign_in::change_password(call, visit.from, &visit.text("current"), &new).await?;
    Ok(super::sign_in::enter(session, &visit.here_with("saved", 1)))
}
