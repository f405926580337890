//! What operators watch: probes, metrics and a line of log for each request.
//!
//! A request is known here only by its route's pattern, since a path can hold a secret or a name.

mod log;
mod metrics;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::time::timeout;

pub(crate) use self::log::Log;
pub(crate) use self::metrics::Metrics;
use crate::App;
use crate::access::{Actor, bearer, tokens};
use crate::error::{Error, Result};
use crate::http::{Route, routes};
use crate::store::TokenKind;

const PROBE_LIMIT: Duration = Duration::from_secs(3);
/// With its body, so that no client can hold a request open for ever.
const REQUEST_LIMIT: Duration = Duration::from_mins(15);
const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

pub(crate) fn routes() -> Vec<Route> {
    routes! { "",
        "/healthz": GET health;
        "/readyz": GET readiness;
        "/metrics": GET metrics;
    }
}

/// A restart would not mend the database, so this does not ask it.
async fn health() -> &'static str {
    "ok\n"
}

async fn readiness(State(app): State<Arc<App>>) -> (StatusCode, &'static str) {
    if app.stop.is_cancelled() {
        return (StatusCode::SERVICE_UNAVAILABLE, "stopping\n");
    }
    match timeout(PROBE_LIMIT, app.keys.are_current(&app.db)).await {
        Ok(Ok(true)) => (StatusCode::OK, "ok\n"),
        Ok(Ok(false)) => (StatusCode::SERVICE_UNAVAILABLE, "the key was rotated; restart with the new one\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
    }
}

async fn metrics(State(app): State<Arc<App>>, headers: HeaderMap) -> Result<Response> {
    let secret = bearer(&headers)?;
    let is_scraper = app.settings.metrics_token.as_deref().map(tokens::hash) == Some(tokens::hash(secret));
    if !is_scraper && !Actor::authenticate(&app, secret, TokenKind::Api).await?.is_administrator() {
        return Err(Error::forbidden("Metrics need OXISOL_METRICS_TOKEN, or an administrator's token."));
    }
    let format = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    Ok((format, app.metrics.text(&app.db).await?).into_response())
}

pub(crate) async fn observe(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = METHODS.into_iter().find(|name| request.method() == name).unwrap_or("other");
    let pattern = request.extensions().get::<MatchedPath>().cloned();
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip().to_string());
    let too_slow = |_| Error::new(StatusCode::REQUEST_TIMEOUT, "The request took too long.").into_response();
    let mut response = timeout(REQUEST_LIMIT, next.run(request)).await.unwrap_or_else(too_slow);

    let route = pattern.as_ref().map_or("other", MatchedPath::as_str);
    let status = response.status().as_u16();
    let elapsed = started.elapsed();
    app.metrics.count_request(method, route, status, elapsed);
    if status != 200 || !matches!(route, "/healthz" | "/readyz" | "/metrics") {
        tracing::info!(method, route, status, milliseconds = elapsed.as_micros() as f64 / 1000.0, peer, "request");
    }
    // So that the client's next request goes to another replica.
    if app.stop.is_cancelled() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
