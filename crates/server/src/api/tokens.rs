//! Tokens. `authentication-tokens` are lists; an `authentication-token` is the one that a new one replaces.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::prelude::*;
use crate::App;
use crate::access::tokens::{Holder, Issued};
use crate::service::api_tokens;
use crate::store::Token;

/// The caller, and whose tokens the path is about.
pub(super) struct Of(Call, Holder);

impl FromRequestParts<Arc<App>> for Of {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let call = Call::from_request_parts(parts, app).await?;
        let Path(id) = Path::<String>::from_request_parts(parts, app).await.map_err(|_| Error::not_found())?;
        let holder = match parts.uri.path().rsplit('/').nth(2) {
            Some("users") => Holder::User(id),
            Some("teams") => Holder::Team(id),
            Some("agent-pools") => Holder::Pool(id),
            _ => Holder::Organization(call.organization_named(&id).await?.organization.id),
        };
        Ok(Self(call, holder))
    }
}

fn show(token: &Token, secret: Option<&str>) -> Resource {
    let attributes = object! { "description": token.description, "token": secret }.time("created-at", token.created_at);
    let attributes = attributes.time("last-used-at", token.last_used_at).time("expired-at", token.expires_at);
    Resource::new("authentication-tokens", &token.id, attributes).relate("team", "teams", &token.team_id)
}

async fn issue(Of(call, holder): Of, given: &Given, is_sole: bool) -> Answer {
    let end = given.text("expired-at").map(str::parse).transpose();
    let end = end.map_err(|_| Error::invalid("expired-at is a time such as 2030-01-31T12:00:00Z."))?;
    let description = given.text("description").filter(|_| !is_sole).unwrap_or_default();
    let Issued { token, secret } = api_tokens::create(&call, holder, description, end, is_sole).await?;
    created(show(&token, Some(&secret)))
}

pub(super) async fn list(Of(call, holder): Of, query: Query) -> Answer {
    ok(Document::paged(&api_tokens::list(&call, &holder, query.page()?).await?, |token| show(token, None)))
}

pub(super) async fn create(of: Of, given: Given) -> Answer {
    issue(of, &given, false).await
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&api_tokens::get(&call, &id).await?.0, None))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    api_tokens::delete(&call, &id).await.map(no_content)
}

pub(super) async fn replace_sole(of: Of, given: Given) -> Answer {
    issue(of, &given, true).await
}

pub(super) async fn read_sole(Of(call, holder): Of) -> Answer {
    ok(show(&api_tokens::sole(&call, &holder).await?, None))
}

pub(super) async fn delete_sole(Of(call, holder): Of) -> Answer {
    api_tokens::delete(&call, &api_tokens::sole(&call, &holder).await?.id).await.map(no_content)
}
