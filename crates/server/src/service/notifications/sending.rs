//! The requests of notifications.

use std::time::Duration;

use aws_lc_rs::hmac;
use axum::http::StatusCode;
use jiff::Timestamp;
use oxisol_context::Context;
use oxisol_net::{Client, DenyList, Options, Request, is_transient_status, urls};
use oxisol_tfe::wire::Time;

use super::message::Message;
use crate::App;
use crate::error::{Error, Result};
use crate::store::{Attempt, Db, Destination, Json, News, Notification, Occasion, sql};

const PATIENCE: Duration = Duration::from_secs(10);

/// Any workspace's admin chooses where it goes, so it reaches neither the denied addresses nor this machine.
pub(crate) fn client(context: &Context, deny_list: &DenyList) -> Client {
    let mut options = Options::new(context);
    options.deny_list = Some(deny_list.clone().with_loopback());
    Client::new(options)
}

impl Attempt {
    pub(crate) fn has_succeeded(&self) -> bool {
        matches!(self.answer, Ok(200..300))
    }

    /// A sentence.
    pub(crate) fn describe(&self) -> String {
        match &self.answer {
            Ok(status) => format!("The receiver answered with the status {status}."),
            Err(reason) => format!("The receiver could not be reached: {reason}."),
        }
    }
}

/// For the outbox.
pub(crate) async fn deliver(app: &App, delivery_id: &str, id: &str, occasion: Occasion, news: &News) -> Result<()> {
    let mut notification: Notification = app.db.get(id).await?;
    if !notification.is_enabled {
        return Ok(());
    }
    let message = Message::of(app, &notification, occasion, news).await?;
    let attempt = send(app, &mut notification, &message, delivery_id).await?;
    store_attempt(&app.db, &notification).await?;
    match attempt.answer {
        _ if attempt.has_succeeded() => Ok(()),
        Ok(status) if !is_transient_status(status) => Err(Error::invalid(attempt.describe())),
        _ => Err(Error::new(StatusCode::BAD_GATEWAY, attempt.describe())),
    }
}

/// Makes one attempt, and notes it in `notification`. A repeat has the same `delivery_id`.
pub(super) async fn send(
    app: &App,
    notification: &mut Notification,
    message: &Message,
    delivery_id: &str,
) -> Result<Attempt> {
    let url = urls::parse_web_url(&notification.url(app)?).ok_or_else(|| Error::invalid("The URL is not valid."))?;
    let body = message.body(notification.destination).to_string();
    let mut request = Request::new("POST", url.as_str())
        .header("content-type", "application/json")
        .header("x-oxisol-delivery", delivery_id)
        .timeout(PATIENCE);
    if notification.destination == Destination::Generic
        && let Some(token) = notification.token(app)?
    {
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA512, &token), body.as_bytes());
        request = request.header("x-tfe-notification-signature", hex::encode(signature));
    }
    let answer = app.notifier.open(&request.body(body)).await;
    let answer = answer.map(|answer| answer.status()).map_err(|error| error.reason);
    let attempt = Attempt { at: Time(Timestamp::now()), answer };
    notification.last_attempt = Some(Json(attempt.clone()));
    Ok(attempt)
}

pub(super) async fn store_attempt(db: &Db, Notification { id, last_attempt, .. }: &Notification) -> Result<()> {
    db.execute(sql!("UPDATE notifications SET last_attempt = ? WHERE id = ?", last_attempt, id)).await.map(drop)
}
