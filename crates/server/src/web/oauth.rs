//! Terraform's login protocol: the page on which a user lets a command line have a token, and where it collects that.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde_json::json;
use url::Url;

use super::prelude::*;
use crate::App;
use crate::api::{Query, read_body};
use crate::service::sign_in::command_line;

const LARGEST_REQUEST: usize = 1 << 20;

#[derive(Template)]
#[template(path = "authorize.html")]
struct Authorize<'a> {
    visit: &'a Visit,
    name: &'a str,
}

/// Checks the request, and gives where its answer goes: only to a program on the user's own machine.
fn listener(visit: &Visit) -> Result<Url> {
    let is_local = |url: &Url| {
        let is_plain = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
        is_plain && url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1"))
    };
    let url = Url::parse(visit.asked("redirect_uri")).ok().filter(is_local);
    ensure(visit.asked("response_type") == "code", "The request must ask for a code.")?;
    let has_challenge = visit.asked("code_challenge_method") == "S256" && visit.asked("code_challenge").len() == 43;
    ensure(has_challenge, "The request needs a PKCE challenge of the method S256.")?;
    url.ok_or_else(|| Error::invalid("The request's redirect_uri must be on http://localhost."))
}

fn answer(visit: &Visit, name: &str, value: &str) -> Result<Done> {
    let mut url = listener(visit)?;
    url.query_pairs_mut().append_pair(name, value);
    if let Some(state) = visit.query.get("state") {
        url.query_pairs_mut().append_pair("state", state);
    }
    Ok(Done::To(url.into()))
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let name = &visit.call()?.actor.name;
    let frame = Frame::card("Log in from the command line?").posting_to(&listener(visit)?.origin());
    frame.around(visit, &Authorize { visit, name })
}

pub(super) async fn approve(visit: &Visit) -> Result<Done> {
    let call = visit.call()?;
    listener(visit)?;
    let mut name = visit.text("description").trim().to_owned();
    if name.is_empty() {
        name = format!("login from {} at {}", visit.from, Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC"));
    }
    let code =
        command_line::grant_code(call, visit.asked("code_challenge"), visit.asked("redirect_uri"), &name).await?;
    answer(visit, "code", &code)
}

pub(super) async fn deny(visit: &Visit) -> Result<Done> {
    visit.call()?;
    answer(visit, "error", "access_denied")
}

/// No cookie counts here, so there is nothing to forge.
pub(super) async fn token(State(app): State<Arc<App>>, body: Body) -> Result<Response> {
    let form = Query::parse(&read_body(body, LARGEST_REQUEST).await?);
    let refuse = |error: &str, why: &str| {
        (StatusCode::BAD_REQUEST, Json(json!({ "error": error, "error_description": why }))).into_response()
    };
    let [grant, code, verifier, redirect] =
        ["grant_type", "code", "code_verifier", "redirect_uri"].map(|name| form.get(name).unwrap_or_default());
    if grant != "authorization_code" {
        return Ok(refuse("unsupported_grant_type", "Only authorization_code is supported."));
    }
    match command_line::redeem(&app, code, verifier, redirect).await {
        Ok(issued) => Ok(Json(json!({ "access_token": issued.secret, "token_type": "bearer" })).into_response()),
        Err(error) if error.status.is_client_error() => Ok(refuse("invalid_grant", &error.detail)),
        Err(error) => Err(error),
    }
}
