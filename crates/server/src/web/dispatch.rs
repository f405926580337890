//! What surrounds every handler: the checks of a form, the way back to the page, and errors as pages.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::byte_serialize;

use super::prelude::*;
use super::{once, sign_in, stale};
use crate::App;

pub(super) type Show = for<'a> fn(&'a Visit) -> BoxFuture<'a, Result<Response>>;
pub(super) type Act = for<'a> fn(&'a Visit) -> BoxFuture<'a, Result<Done>>;

/// What follows an action, and each repeat of it.
#[derive(Serialize, Deserialize)]
pub(super) enum Done {
    Back,
    /// Back, with a word of confirmation where nothing else would show the change.
    Saved,
    To(String),
    Reveal(Revealed),
    /// To `next`, with the secret of a new session, or with none to be signed out.
    Session {
        secret: Option<String>,
        next: String,
    },
}

/// A secret that is shown once, and so cannot wait for a redirect.
#[derive(Serialize, Deserialize)]
pub(super) struct Revealed {
    pub(super) caption: String,
    pub(super) secret: String,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    detail: &'a str,
}

/// The handler of a page, or with `act` of one of its forms.
pub(super) fn handler(
    show: Show,
    act: Option<Act>,
) -> impl Fn(State<Arc<App>>, Request) -> BoxFuture<'static, Response> + Clone {
    move |State(app), request| {
        Box::pin(async move {
            let mut visit = match Visit::read(app, request).await {
                Ok(visit) => visit,
                Err(error) => return error.into_response(),
            };
            let answer = match act {
                Some(act) => submit(&mut visit, show, act).await,
                None => show(&visit).await,
            };
            answer.or_else(|error| explain(&visit, error)).into_response()
        })
    }
}

async fn submit(visit: &mut Visit, show: Show, act: Act) -> Result<Response> {
    if let Err(refusal) = visit.check_proof() {
        return follow_repeat_in_new_session(visit).await?.ok_or(refusal);
    }
    let checked_action = async {
        stale::check(visit, show).await?;
        act(visit).await
    };
    let result = once::act(visit, checked_action).await;
    let next = match result {
        Ok(Done::Back) => visit.here(),
        Ok(Done::Saved) => visit.here_with("saved", 1),
        Ok(Done::To(url)) => url,
        Ok(Done::Session { secret, next }) => return Ok(sign_in::switch_session(visit, secret.as_deref(), &next)),
        Ok(Done::Reveal(revealed)) => {
            visit.revealed = Some(revealed);
            return show(visit).await;
        }
        Err(error) if error.status == StatusCode::UNAUTHORIZED => return Err(error),
        Err(error) => {
            let status = error.status;
            visit.refusal = Some(error.into_public());
            return Ok((status, show(visit).await?).into_response());
        }
    };
    Ok(Redirect::to(&next).into_response())
}

/// A form that replaces the session spoils its own proof. Its repeat is sent on, and is given no cookie.
async fn follow_repeat_in_new_session(visit: &Visit) -> Result<Option<Response>> {
    match once::earlier_result(visit).await? {
        Some(Done::Session { next, .. }) => Ok(Some(Redirect::to(&next).into_response())),
        _ => Ok(None),
    }
}

fn explain(visit: &Visit, error: Error) -> Result<Response> {
    if error.status == StatusCode::UNAUTHORIZED {
        let next: String = byte_serialize(visit.here().as_bytes()).collect();
        return Ok(Redirect::to(&format!("/sign-in?next={next}")).into_response());
    }
    error_page(visit, error.into_public())
}

pub(super) fn error_page(visit: &Visit, Error { status, detail, .. }: Error) -> Result<Response> {
    visit.take_refusal();
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        _ => "That did not work",
    };
    Ok((status, Frame::card(title).around(visit, &ErrorPage { detail: &detail })?).into_response())
}
