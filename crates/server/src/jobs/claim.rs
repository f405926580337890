//! Taking a lease, and keeping it.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use jiff::Timestamp;
use oxisol_worker::protocol::{self, CLAIM_WAIT, Claim, Order};

use super::{Lease, held_job};
use crate::App;
use crate::access::{bearer, tokens};
use crate::api::{no_content, parse};
use crate::error::{Error, Result};
use crate::service::agents;
use crate::store::{Job, JobStatus, Run, SERVER_QUEUE, Token, TokenKind, sql};

/// Workers that wake together go for the same job; all but one then try the next.
const CANDIDATES: i64 = 8;

pub(super) async fn claim(State(app): State<Arc<App>>, headers: HeaderMap, body: Bytes) -> Result<Response> {
    let secret = bearer(&headers)?;
    let is_own = tokens::hash(secret) == tokens::hash(&app.executor_token);
    let token = if is_own { None } else { Some(agent_token(&app, secret).await?) };
    let worker: String = parse::<Claim>(&body)?.worker.chars().take(100).collect();
    let mut queue = SERVER_QUEUE.to_owned();
    if let Some(token) = &token {
        queue = token.pool_id.clone().ok_or_else(Error::unauthenticated)?;
        agents::note_seen(&app.db, token, &queue, &worker).await?;
    }
    let look = || async {
        // The wait also ends when the server is to stop, and then with no job.
        if app.stop.is_cancelled() {
            return Ok(Some(None));
        }
        // The token may have been revoked during the wait.
        if !is_own {
            agent_token(&app, secret).await?;
        }
        Ok(take(&app, &queue, &worker).await?.map(Some))
    };
    let job = app.db.wakeups().wait_for(&queue, CLAIM_WAIT, look).await?.flatten();
    Ok(match job {
        Some(job) => Json(job).into_response(),
        // An agent asks again at once after an empty answer, and pauses after this one.
        None if app.stop.is_cancelled() => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        None => no_content(()),
    })
}

async fn agent_token(app: &App, secret: &str) -> Result<Token> {
    tokens::find(&app.db, secret, TokenKind::Agent).await?.ok_or_else(Error::unauthenticated)
}

async fn take(app: &App, queue: &str, worker: &str) -> Result<Option<protocol::Job>> {
    loop {
        let oldest =
            sql!("WHERE queue = ? AND status = ? ORDER BY queued_at LIMIT ?", queue, JobStatus::Queued, CANDIDATES);
        let candidates: Vec<Job> = app.db.all(oldest).await?;
        if candidates.is_empty() {
            return Ok(None);
        }
        for Job { id, .. } in candidates {
            let token = tokens::new_secret();
            let lease = app.settings.lease;
            let claim = sql!("UPDATE jobs SET status = ?, token_hash = ?,", JobStatus::Claimed, tokens::hash(&token))
                .then(sql!("worker = ?, lease_end = ?", worker, Timestamp::now() + lease))
                .then(sql!("WHERE id = ? AND status = ?", id, JobStatus::Queued));
            if app.db.execute(claim).await? == 1 {
                return Ok(Some(protocol::Job { id, token, lease_seconds: lease.as_secs() }));
            }
        }
    }
}

pub(super) async fn heartbeat(Lease { app, token, job }: Lease, body: Bytes) -> Result<Json<Order>> {
    let heard: Order = parse(&body)?;
    let lease = app.settings.lease;
    let end = Timestamp::now() + lease;
    // A short job then costs no write.
    if job.lease_end < Some(end - lease / 10) {
        app.db.execute(sql!("UPDATE jobs SET lease_end = ? WHERE token_hash = ?", end, job.token_hash)).await?;
    }
    let look = || async {
        held_job(&app.db, &token).await?;
        let order = match app.db.get(&job.run_id).await? {
            Run { is_cancel_forced: true, .. } => Order::Kill,
            Run { cancel_asked_at: Some(_), .. } => Order::Cancel,
            _ => Order::Continue,
        };
        Ok(if order > heard { Some(order) } else { None })
    };
    let stricter = app.db.wakeups().wait_for(&job.run_id, (lease / 4).min(CLAIM_WAIT), look).await?;
    Ok(Json(stricter.unwrap_or(heard)))
}
