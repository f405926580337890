//! How `login` gets a token: OAuth's authorization code grant (RFC 6749), with PKCE (RFC 7636).

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jiff::{SignedDuration, Timestamp};

use crate::App;
use crate::access::Call;
use crate::access::tokens::{self, Holder, Issued};
use crate::error::{Error, Result, ensure};
use crate::service::{api_tokens, check_description};
use crate::store::{Token, TokenKind, User, sql};

const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(5);

pub(super) fn challenge_of(verifier: &str) -> String {
    BASE64.encode(digest(&SHA256, verifier.as_bytes()))
}

/// What a code is good for, kept at the start of its description. The name of the token follows.
fn terms(challenge: &str, redirect: &str) -> String {
    format!("{challenge} {redirect}\n")
}

pub(crate) async fn grant_code(call: &Call, challenge: &str, redirect: &str, name: &str) -> Result<String> {
    check_description(name)?;
    let holder = Holder::User(call.actor.id.clone());
    let end = Timestamp::now() + CODE_LIFETIME;
    Ok(tokens::issue(call.db(), TokenKind::LoginCode, holder, &(terms(challenge, redirect) + name), end).await?.secret)
}

/// A code gets one try.
pub(crate) async fn redeem(app: &Arc<App>, code: &str, verifier: &str, redirect: &str) -> Result<Issued> {
    let refusal = "The code is unknown, used or expired, or was granted to another request.";
    let token = tokens::find(&app.db, code, TokenKind::LoginCode).await?.ok_or_else(|| Error::invalid(refusal))?;
    let is_first = app.db.delete_all::<Token>(sql!("WHERE id = ?", token.id)).await? == 1;
    ensure(is_first, refusal)?;
    let name = token.description.strip_prefix(&terms(&challenge_of(verifier), redirect));
    let name = name.ok_or_else(|| Error::invalid(refusal))?;
    let user: User = app.db.get(&token.user_id.clone().unwrap_or_default()).await?;
    ensure(!user.is_suspended, refusal)?;
    let holder = Holder::User(user.id.clone());
    let call = Call { app: app.clone(), actor: user.into(), base: app.url.clone() };
    api_tokens::create(&call, holder, name, None, false).await
}
