//! A repository's webhook. Without one, the repository still works, and is only as quick as its polling.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use jiff::Timestamp;

use super::hosts::Session;
use super::polling;
use crate::App;
use crate::error::{Error, Result};
use crate::store::{Connection, Repository, sql};

/// GitHub sends no larger one.
pub(crate) const LARGEST_DELIVERY: usize = 25 << 20;
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_hours(1);
const PAUSE_AFTER_OUTAGE: Duration = Duration::from_mins(1);

pub(super) async fn add_for(app: &App, repository_id: &str) {
    if let Ok(session) = Session::open(app, repository_id).await {
        let _ = add(&session).await;
    }
}

/// Does nothing if it has one, or if the last attempt was recent. The repository keeps the host's refusal.
pub(super) async fn add(session: &Session<'_>) -> Result<()> {
    let Session { app, repository, remote, .. } = session;
    if repository.webhook_id.is_some() {
        return Ok(());
    }
    // A request and a sync may both be here.
    let now = Timestamp::now();
    let claim = sql!("UPDATE repositories SET webhook_due_at = ?", now + PAUSE_AFTER_REFUSAL).then(sql!(
        "WHERE id = ? AND webhook_id IS NULL AND webhook_due_at <= ?",
        repository.id,
        now
    ));
    if app.db.execute(claim).await? == 0 {
        return Ok(());
    }
    let secret =
        String::from_utf8(app.keys.open(&repository.id, &repository.sealed_secret)?).map_err(Error::internal)?;
    let url = format!("{}/api/webhooks/vcs/{}", session.server_url(), repository.id);
    let result = match remote.add_webhook(&url, &secret).await {
        Ok(id) => sql!("webhook_id = ?, webhook_problem = ''", id),
        Err(oxisol_vcs::Error::Unavailable { why, .. }) => {
            sql!("webhook_problem = ?, webhook_due_at = ?", why, now + PAUSE_AFTER_OUTAGE)
        }
        Err(error) => sql!("webhook_problem = ?", error.to_string()),
    };
    app.db
        .execute(sql!("UPDATE repositories SET").then(result).then(sql!("WHERE id = ?", repository.id)))
        .await
        .map(drop)
}

/// One that stays behind does no harm: the server answers it with 404.
pub(super) async fn remove(remote: &dyn oxisol_vcs::Repository, repository: &Repository) {
    if let Some(id) = repository.webhook_id
        && let Err(error) = remote.remove_webhook(id).await
    {
        tracing::warn!(repository = repository.identifier, cause = %error, "a webhook cannot be removed");
    }
}

pub(crate) async fn receive(app: &App, repository: &Repository, headers: &HeaderMap, body: &[u8]) -> Result<()> {
    let host = app.db.get::<Connection>(&repository.connection_id).await?.provider.host();
    if !host.has_sent(headers, body, &app.keys.open(&repository.id, &repository.sealed_secret)?) {
        return Err(Error::new(StatusCode::UNAUTHORIZED, "The request is not signed with the webhook's secret."));
    }
    polling::ask_soon(&app.db, &repository.id).await
}
