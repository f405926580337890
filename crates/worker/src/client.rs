//! The worker's side of [`crate::protocol`].

use std::error::Error as _;
use std::fmt;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, StatusCode, Url, redirect};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::{Artifact, Assignment, Audience, CLAIM_WAIT, Claim, Job, Order, Report};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long a request is repeated.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub(crate) enum Error {
    Unauthorized,
    Refused(String),
    /// May pass.
    Unreachable(String),
}

type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unauthorized => write!(formatter, "The server does not accept the token."),
            Self::Refused(why) => write!(formatter, "The server refused a request: {why}."),
            Self::Unreachable(why) => write!(formatter, "The server cannot be reached: {why}."),
        }
    }
}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

/// Speaks with one token: a pool's, or a job's.
#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    base: String,
    token: String,
}

impl Client {
    pub(crate) fn new(url: &str, token: String) -> crate::Result<Self> {
        let http = builder(url)?.build().map_err(|error| format!("HTTP cannot be set up: {}.", explain(error)))?;
        Ok(Self { http, base: url.trim_end_matches('/').into(), token })
    }

    pub(crate) fn of_job(&self, job: &Job) -> Self {
        Self { token: job.token.clone(), ..self.clone() }
    }

    /// Tried once.
    pub(crate) async fn claim(&self, worker: &str) -> Result<Option<Job>> {
        let request = self.request(Method::POST, "agent/claim").json(&Claim { worker: worker.into() });
        let body = send(request.timeout(CLAIM_WAIT * 2)).await?;
        (!body.is_empty()).then(|| decode(&body)).transpose()
    }

    /// Tried once.
    pub(crate) async fn heartbeat(&self, heard: Order, timeout: Duration) -> Result<Order> {
        decode(&send(self.request(Method::POST, "job/heartbeat").json(&heard).timeout(timeout)).await?)
    }

    pub(crate) async fn start(&self) -> Result<Assignment> {
        decode(&self.exchange(Method::POST, "start", Bytes::new()).await?)
    }

    pub(crate) async fn has_started(&self) -> Result<bool> {
        decode(&self.exchange(Method::GET, "start", Bytes::new()).await?)
    }

    pub(crate) async fn configuration(&self) -> Result<Bytes> {
        self.exchange(Method::GET, "configuration", Bytes::new()).await
    }

    /// Empty where the workspace has none.
    pub(crate) async fn state(&self) -> Result<Bytes> {
        self.exchange(Method::GET, "state", Bytes::new()).await
    }

    pub(crate) async fn store_state(&self, state: Bytes) -> Result<()> {
        self.exchange(Method::POST, "state", state).await.map(drop)
    }

    pub(crate) async fn artifact(&self, artifact: Artifact) -> Result<Bytes> {
        self.exchange(Method::GET, &format!("artifacts/{}", artifact.name()), Bytes::new()).await
    }

    pub(crate) async fn store_artifact(&self, artifact: Artifact, bytes: Bytes) -> Result<()> {
        self.exchange(Method::PUT, &format!("artifacts/{}", artifact.name()), bytes).await.map(drop)
    }

    pub(crate) async fn append_log(&self, offset: u64, bytes: Bytes) -> Result<()> {
        self.exchange(Method::PUT, &format!("log?offset={offset}"), bytes).await.map(drop)
    }

    pub(crate) async fn identity_token(&self, audience: &str) -> Result<String> {
        let body = self.post("identity-token", &Audience { audience: audience.into() }).await?;
        Ok(String::from_utf8_lossy(&body).trim().into())
    }

    pub(crate) async fn finish(&self, report: &Report) -> Result<()> {
        self.post("finish", report).await.map(drop)
    }

    async fn post(&self, path: &str, body: &impl Serialize) -> Result<Bytes> {
        persist(|| self.request(Method::POST, &format!("job/{path}")).json(body)).await
    }

    async fn exchange(&self, method: Method, path: &str, body: Bytes) -> Result<Bytes> {
        let request = || self.request(method.clone(), &format!("job/{path}"));
        persist(|| request().header(CONTENT_TYPE, "application/octet-stream").body(body.clone())).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/api/{path}", self.base)).bearer_auth(&self.token)
    }
}

/// Refuses a URL to which tokens would travel in the clear.
pub fn builder(url: &str) -> crate::Result<reqwest::ClientBuilder> {
    let parsed = Url::parse(url).map_err(|error| format!("{url:?} is not a URL: {error}."))?;
    let host = parsed.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let builder = reqwest::Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("oxisol/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT);
    match (parsed.scheme(), is_loopback) {
        // The system's roots would only cost time and memory.
        ("http", true) => Ok(builder.no_proxy().tls_certs_only([])),
        ("https", true) => Ok(builder.no_proxy()),
        ("https", false) => Ok(builder),
        _ => Err(format!("{url} must start with https://. Plain HTTP is only for loopback.")),
    }
}

async fn persist(request: impl Fn() -> RequestBuilder) -> Result<Bytes> {
    let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        match send(request()).await {
            Err(Error::Unreachable(why)) if started.elapsed() < PATIENCE => tracing::debug!(why, "repeating a request"),
            result => return result,
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

async fn send(request: RequestBuilder) -> Result<Bytes> {
    let broken = |error| Error::Unreachable(explain(error));
    let response = request.send().await.map_err(broken)?;
    let status = response.status();
    let body = response.bytes().await.map_err(broken)?;
    let why = || format!("{status} {}", String::from_utf8_lossy(&body[..body.len().min(500)]).trim());
    match status {
        _ if status.is_success() => Ok(body),
        StatusCode::UNAUTHORIZED => Err(Error::Unauthorized),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => Err(Error::Unreachable(why())),
        _ if status.is_server_error() => Err(Error::Unreachable(why())),
        _ => Err(Error::Refused(why())),
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    // The parser's own message may quote a secret.
    serde_json::from_slice(body).map_err(|_| Error::Refused("its answer is not what this release expects".into()))
}

pub(crate) fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(&error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_loopback() {
        for url in ["http://127.0.0.1:1", "http://localhost", "http://[::1]:1/", "https://example.invalid"] {
            assert!(builder(url).is_ok(), "{url}");
        }
        for url in ["http://example.invalid", "http://127.0.0.1.example.invalid", "ftp://localhost", "localhost"] {
            assert!(builder(url).is_err(), "{url}");
        }
    }
}
