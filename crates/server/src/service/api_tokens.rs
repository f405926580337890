//! The tokens that people make: their own, and those of teams, organizations and pools.

use jiff::{SignedDuration, Timestamp};

use super::{check_description, pools, teams};
use crate::access::tokens::{self, Holder, Issued};
use crate::access::{Call, Event};
use crate::error::{Error, Result, ensure};
use crate::store::{Db, Page, Paged, Sql, Token, TokenKind, sql};

const USUAL_LIFETIME: SignedDuration = SignedDuration::from_hours(365 * 24);

/// Gives the holder's organization.
async fn authorize(call: &Call, holder: &Holder) -> Result<Option<String>> {
    let within = match holder {
        Holder::User(id) if call.actor.user().is_some_and(|user| user.id == *id) => return Ok(None),
        Holder::User(_) | Holder::Nobody => return Err(Error::not_found()),
        Holder::Team(id) => teams::get(call, id).await?.1,
        Holder::Pool(id) => pools::get(call, id).await?.1,
        Holder::Organization(id) => call.organization(id).await?,
    };
    within.permissions.require_owner()?;
    Ok(Some(within.organization.id))
}

fn held_by(holder: &Holder) -> Sql {
    match holder {
        Holder::User(id) => sql!("WHERE user_id = ? AND kind = ?", id, TokenKind::Api),
        Holder::Team(id) => sql!("WHERE team_id = ?", id),
        Holder::Pool(id) => sql!("WHERE pool_id = ?", id),
        Holder::Organization(id) => sql!("WHERE organization_id = ?", id),
        Holder::Nobody => sql!("WHERE 1 = 0"),
    }
}

pub(crate) async fn list(call: &Call, holder: &Holder, page: Page) -> Result<Paged<Token>> {
    authorize(call, holder).await?;
    call.db().page(held_by(holder), "created_at DESC, id", page).await
}

/// `replaces` ends the holder's tokens that have the same description.
pub(crate) async fn create(
    call: &Call,
    holder: Holder,
    description: &str,
    expires_at: Option<Timestamp>,
    replaces: bool,
) -> Result<Issued> {
    let organization_id = authorize(call, &holder).await?;
    check_description(description)?;
    let expires_at = expires_at.unwrap_or(Timestamp::now() + USUAL_LIFETIME);
    ensure(expires_at > Timestamp::now(), "The token would have expired already.")?;
    let kind = if matches!(holder, Holder::Pool(_)) { TokenKind::Agent } else { TokenKind::Api };
    let transaction = call.db().begin().await?;
    if replaces {
        for replaced in transaction.all(held_by(&holder).and(sql!("description = ?", description))).await? {
            revoke(call, &transaction, organization_id.as_deref(), &replaced).await?;
        }
    }
    let mut issued = tokens::issue(&transaction, kind, holder, description, expires_at).await?;
    (issued.token.maker_id, issued.token.maker_name) = call.actor.maker();
    transaction.update(&issued.token).await?;
    audit(call, &transaction, organization_id.as_deref(), "token.create", &issued.token).await?;
    transaction.commit().await?;
    Ok(issued)
}

/// The token that `create` with `replaces` and no description made.
pub(crate) async fn sole(call: &Call, holder: &Holder) -> Result<Token> {
    authorize(call, holder).await?;
    call.db().one(held_by(holder).and(sql!("description = ''"))).await
}

/// With its organization's id.
pub(crate) async fn get(call: &Call, id: &str) -> Result<(Token, Option<String>)> {
    let token: Token = call.db().get(id).await?;
    let organization_id = authorize(call, &Holder::of(&token)).await?;
    Ok((token, organization_id))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (token, organization_id) = get(call, id).await?;
    let transaction = call.db().begin().await?;
    revoke(call, &transaction, organization_id.as_deref(), &token).await?;
    transaction.commit().await
}

/// For a caller who has been checked.
pub(super) async fn revoke(call: &Call, transaction: &Db, organization_id: Option<&str>, token: &Token) -> Result<()> {
    transaction.delete::<Token>(&token.id).await?;
    audit(call, transaction, organization_id, "token.delete", token).await
}

async fn audit(
    call: &Call,
    transaction: &Db,
    organization_id: Option<&str>,
    action: &str,
    token: &Token,
) -> Result<()> {
    let name = if token.description.is_empty() { "the token" } else { &token.description };
    let detail = format!("{name} of {}", Holder::of(token).describe(transaction).await?);
    call.audit(transaction, Event { organization_id, action, subject_id: &token.id, detail: &detail }).await
}
