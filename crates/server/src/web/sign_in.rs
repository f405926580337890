//! Signing in and out, and invitations.

use axum::http::StatusCode;

use super::cookies::{self, SESSION, UNLINKED};
use super::dispatch::error_page;
use super::prelude::*;
use crate::service::sign_in::oidc::{FLOW_LIFETIME, Flow, Unlinked};
use crate::service::sign_in::{self, SESSION_LIFETIME, Session, accounts};
use crate::store::User;

const HOME: &str = "/app";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    visit: &'a Visit,
}

#[derive(Template)]
#[template(path = "invitation.html")]
struct Invitation<'a> {
    visit: &'a Visit,
    user: Option<User>,
}

#[derive(Template)]
#[template(path = "link.html")]
struct Link<'a> {
    visit: &'a Visit,
    email: Option<String>,
}

/// Only a path of this server. Browsers read `//host` and `/\host` as another, and skip tabs and line breaks.
fn local_path(asked: &str) -> &str {
    let is_plain = asked.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && asked.starts_with('/') && !asked.starts_with("//") { asked } else { HOME }
}

/// Gives a stranger the cookie on which the form's proof rests.
fn for_stranger(visit: &Visit, mut page: Response) -> Response {
    if visit.cookies.get(SESSION).is_none() {
        visit.cookies.set(&mut page, SESSION, &visit.secret, SESSION_LIFETIME);
    }
    page
}

pub(super) fn enter(Session(secret): Session, next: &str) -> Done {
    Done::Session { secret: Some(secret), next: local_path(next).into() }
}

/// With no secret, the browser is signed out.
pub(super) fn switch_session(visit: &Visit, secret: Option<&str>, next: &str) -> Response {
    let mut response = Redirect::to(next).into_response();
    match secret {
        Some(secret) => visit.cookies.set(&mut response, SESSION, secret, SESSION_LIFETIME),
        None => visit.cookies.remove(&mut response, SESSION),
    }
    response
}

pub(super) fn new_password(visit: &Visit) -> Result<String> {
    ensure(visit.text("password") == visit.text("again"), "The two passwords differ.")?;
    Ok(visit.text("password"))
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    if visit.caller.is_some() && visit.refusal.is_none() {
        return Ok(Redirect::to(local_path(visit.asked("next"))).into_response());
    }
    Ok(for_stranger(visit, Frame::card("Sign in").around(visit, &SignIn { visit })?))
}

pub(super) async fn with_password(visit: &Visit) -> Result<Done> {
    let session = sign_in::with_password(&visit.app, visit.from, &visit.text("name"), &visit.text("password")).await?;
    Ok(enter(session, visit.asked("next")))
}

pub(super) async fn sign_out(visit: &Visit) -> Result<Done> {
    sign_in::sign_out(visit.call()?, visit.from, &visit.secret).await?;
    Ok(Done::Session { secret: None, next: "/sign-in".into() })
}

pub(super) async fn invitation(visit: &Visit) -> Result<Response> {
    let user = sign_in::invited(&visit.app.db, visit.part("secret")).await?;
    let title = user.as_ref().map_or("Create the administrator".into(), |user| format!("Welcome, {}", user.name));
    Ok(for_stranger(visit, Frame::card(&title).around(visit, &Invitation { visit, user })?))
}

pub(super) async fn accept(visit: &Visit) -> Result<Done> {
    let name = visit.text("name");
    let email = visit.text("email");
    let password = new_password(visit)?;
    let who = [name.trim(), email.trim()];
    let session = sign_in::accept_invitation(&visit.app, visit.from, visit.part("secret"), who, &password).await?;
    Ok(enter(session, HOME))
}

pub(super) async fn to_provider(visit: &Visit) -> Result<Response> {
    let redirect = format!("{}/sign-in/oidc/callback", visit.base);
    let flow = Flow::new(redirect, local_path(visit.asked("next")).into(), visit.find("secret").map(Into::into));
    let mut response = match flow.authorization_url(&visit.app).await {
        Ok(url) => Redirect::to(&url).into_response(),
        Err(error) => return blame_provider(visit, error),
    };
    visit.cookies.set(&mut response, &cookies::flow(&flow.state), &flow.seal(&visit.app.keys)?, FLOW_LIFETIME);
    Ok(response)
}

pub(super) async fn from_provider(visit: &Visit) -> Result<Response> {
    let keys = &visit.app.keys;
    let cookie = cookies::flow(visit.asked("state"));
    let flow = Flow::open(keys, visit.cookies.get(&cookie).unwrap_or_default(), visit.asked("state"))?;
    if let Some(error) = visit.query.get("error") {
        return Err(Error::forbidden(format!("The provider refused: {error}. {}", visit.asked("error_description"))));
    }
    let person = match flow.identify(&visit.app, visit.asked("code")).await {
        Ok(person) => person,
        Err(error) => return blame_provider(visit, error),
    };
    let mut response = match accounts::sign_in(&visit.app, visit.from, &person, flow.invitation.as_deref()).await? {
        Some(Session(secret)) => switch_session(visit, Some(&secret), &flow.next),
        None => {
            let mut response = Redirect::to("/sign-in/link").into_response();
            visit.cookies.set(&mut response, UNLINKED, &Unlinked::seal(keys, person, flow.next)?, FLOW_LIFETIME);
            response
        }
    };
    visit.cookies.remove(&mut response, &cookie);
    Ok(response)
}

/// Any other 5xx says that this server failed.
fn blame_provider(visit: &Visit, error: Error) -> Result<Response> {
    if error.status != StatusCode::BAD_GATEWAY {
        return Err(error);
    }
    let detail = "The identity provider cannot be reached, or gave an answer that cannot be used. This server's log \
        has the details. Try again later, or sign in with a password if you have one.";
    error_page(visit, Error { detail: detail.into(), ..error.into_public() })
}

fn unlinked(visit: &Visit) -> Result<Unlinked> {
    Unlinked::open(&visit.app.keys, visit.cookies.get(UNLINKED).unwrap_or_default())
}

pub(super) async fn ask_to_link(visit: &Visit) -> Result<Response> {
    let email = unlinked(visit)?.person.verified_email;
    Ok(for_stranger(visit, Frame::card("Link your account").around(visit, &Link { visit, email })?))
}

pub(super) async fn link(visit: &Visit) -> Result<Done> {
    let Unlinked { person, next, .. } = unlinked(visit)?;
    let session = accounts::link(&visit.app, visit.from, &person, &visit.text("name"), &visit.text("password")).await?;
    Ok(enter(session, &next))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_leads_to_no_other_site() {
        assert_eq!(local_path("/app/acme/workspaces?q=a%20b"), "/app/acme/workspaces?q=a%20b");
        for elsewhere in ["", "app", "https://a.test", "//a.test", "/\\a.test", "/\t/a.test", "/\n/a.test", "/é"] {
            assert_eq!(local_path(elsewhere), HOME, "{elsewhere:?}");
        }
    }
}
