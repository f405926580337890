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

fn show(token: &Token, secret: Option<String>) -> wire::Token {
    let attributes = wire::TokenAttributes {
        description: token.description.clone(),
        token: secret,
        created_at: Time(token.created_at),
        last_used_at: token.last_used_at.map(Time),
        expired_at: Some(Time(token.expires_at)),
    };
    let relationships = wire::TokenRelationships { team: ToOne::optional(ResourceType::Teams, token.team_id.as_ref()) };
    Resource::with_relationships(ResourceType::AuthenticationTokens, &token.id, attributes, relationships)
}

async fn issue(Of(call, holder): Of, mut given: Given, is_sole: bool) -> Answer {
    let request: wire::NewToken = given.attributes()?;
    let end = request.expired_at.as_deref().map(str::parse).transpose();
    let end = end.map_err(|_| Error::invalid("expired-at is a time such as 2030-01-31T12:00:00Z."))?;
    // The sole token is the one with no description.
    let description = if is_sole { "" } else { &request.description };
    let Issued { token, secret } = api_tokens::create(&call, holder, description, end, is_sole).await?;
    created(show(&token, Some(secret)))
}

pub(super) async fn list(Of(call, holder): Of, query: Query) -> Answer {
    let tokens = api_tokens::list(&call, &holder, query.page()?).await?;
    ok(paged(&tokens, |token| show(token, None)))
}

pub(super) async fn create(of: Of, given: Given) -> Answer {
    issue(of, given, false).await
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&api_tokens::get(&call, &id).await?.0, None))
}

pub(super) async fn delete(call: Call, Path(id): Path<String>) -> Answer {
    api_tokens::delete(&call, &id).await.map(no_content)
}

pub(super) async fn replace_sole(of: Of, given: Given) -> Answer {
    issue(of, given, true).await
}

pub(super) async fn read_sole(Of(call, holder): Of) -> Answer {
    ok(show(&api_tokens::sole(&call, &holder).await?, None))
}

pub(super) async fn delete_sole(Of(call, holder): Of) -> Answer {
    api_tokens::delete(&call, &api_tokens::sole(&call, &holder).await?.id).await.map(no_content)
}
