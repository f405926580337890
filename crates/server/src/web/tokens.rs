//! The list of tokens, which a user, a team, a pool and an organization each have.

use jiff::{SignedDuration, Timestamp};

use super::dispatch::Revealed;
use super::prelude::*;
use crate::access::tokens::Holder;
use crate::service::api_tokens;
use crate::store::Token;

#[derive(Template)]
#[template(path = "parts/tokens.html")]
pub(super) struct Tokens<'a> {
    visit: &'a Visit,
    tokens: Paged<Token>,
    now: Timestamp,
}

impl HtmlSafe for Tokens<'_> {}

/// The one whose page this is.
async fn holder(visit: &Visit) -> Result<Holder> {
    Ok(match ["team", "pool", "organization"].map(|name| visit.find(name)) {
        [Some(id), ..] => Holder::Team(id.into()),
        [_, Some(id), _] => Holder::Pool(id.into()),
        [.., Some(_)] => Holder::Organization(visit.organization().await?.1.organization.id),
        _ => Holder::User(visit.call()?.actor.id.clone()),
    })
}

pub(super) async fn list(visit: &Visit) -> Result<Tokens<'_>> {
    let tokens = api_tokens::list(visit.call()?, &holder(visit).await?, visit.page()?).await?;
    Ok(Tokens { visit, tokens, now: Timestamp::now() })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let call = visit.call()?;
    let days: u16 = visit.text("days").parse().map_err(|_| Error::invalid("Choose when the token expires."))?;
    let end = Timestamp::now() + SignedDuration::from_hours(24 * i64::from(days));
    let issued =
        api_tokens::create(call, holder(visit).await?, visit.text("description").trim(), Some(end), false).await?;
    let caption = "Copy the new token now. It is not shown again.".into();
    Ok(Done::Reveal(Revealed { caption, secret: issued.secret }))
}

pub(super) async fn revoke(visit: &Visit) -> Result<Done> {
    api_tokens::delete(visit.call()?, visit.part("token")).await.map(|()| Done::Back)
}
