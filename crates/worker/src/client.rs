//! The worker's side of [`crate::protocol`].

use std::fmt;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::StatusCode;
use oxisol_context::Context;
use oxisol_net::{Backoff, Options, Request, Retries};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol::{Artifact, Assignment, Audience, CLAIM_WAIT, Claim, Job, Order, Report};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// [`PATIENCE`] ends them, and not their count.
const RETRIES: Retries =
    Retries { count: u32::MAX, first_pause: Duration::from_millis(100), longest_pause: Duration::from_secs(2) };
/// How long a request is repeated.
const PATIENCE: Duration = Duration::from_secs(600);

/// Of a refusal's body, in bytes.
const LONGEST_QUOTE: usize = 500;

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
    http: oxisol_net::Client,
    base: String,
    token: String,
}

impl Client {
    pub(crate) fn new(context: &Context, url: &str, token: String) -> crate::Result<Self> {
        let http = oxisol_net::Client::new(options(context, url)?);
        Ok(Self { http, base: url.trim_end_matches('/').into(), token })
    }

    pub(crate) fn of_job(&self, job: &Job) -> Self {
        Self { token: job.token.clone(), ..self.clone() }
    }

    /// Tried once.
    pub(crate) async fn claim(&self, worker: &str) -> Result<Option<Job>> {
        let request = self.request("POST", "agent/claim").json(&Claim { worker: worker.into() });
        let body = self.send(&request.timeout(CLAIM_WAIT * 2)).await?;
        if body.is_empty() { Ok(None) } else { decode(&body).map(Some) }
    }

    /// Tried once.
    pub(crate) async fn heartbeat(&self, heard: Order, timeout: Duration) -> Result<Order> {
        let request = self.request("POST", "job/heartbeat").json(&heard).timeout(timeout);
        decode(&self.send(&request).await?)
    }

    pub(crate) async fn start(&self) -> Result<Assignment> {
        decode(&self.exchange("POST", "start", Bytes::new()).await?)
    }

    pub(crate) async fn has_started(&self) -> Result<bool> {
        decode(&self.exchange("GET", "start", Bytes::new()).await?)
    }

    pub(crate) async fn configuration(&self) -> Result<Bytes> {
        self.exchange("GET", "configuration", Bytes::new()).await
    }

    /// Empty where the workspace has none.
    pub(crate) async fn state(&self) -> Result<Bytes> {
        self.exchange("GET", "state", Bytes::new()).await
    }

    pub(crate) async fn store_state(&self, state: Bytes) -> Result<()> {
        self.exchange("POST", "state", state).await.map(drop)
    }

    pub(crate) async fn artifact(&self, artifact: Artifact) -> Result<Bytes> {
        self.exchange("GET", &format!("artifacts/{}", artifact.as_str()), Bytes::new()).await
    }

    pub(crate) async fn upstream_outputs(&self, workspace: &str) -> Result<Bytes> {
        self.exchange("GET", &format!("upstream/{workspace}"), Bytes::new()).await
    }

    pub(crate) async fn store_artifact(&self, artifact: Artifact, bytes: Bytes) -> Result<()> {
        self.exchange("PUT", &format!("artifacts/{}", artifact.as_str()), bytes).await.map(drop)
    }

    pub(crate) async fn append_log(&self, offset: u64, bytes: Bytes) -> Result<()> {
        self.exchange("PUT", &format!("log?offset={offset}"), bytes).await.map(drop)
    }

    /// `first` is the number of the first of these lines, from 0.
    pub(crate) async fn append_messages(&self, first: usize, lines: Bytes) -> Result<()> {
        self.exchange("PUT", &format!("messages?offset={first}"), lines).await.map(drop)
    }

    pub(crate) async fn identity_token(&self, audience: &str) -> Result<String> {
        let body = self.post("identity-token", &Audience { audience: audience.into() }).await?;
        Ok(String::from_utf8_lossy(&body).trim().into())
    }

    pub(crate) async fn finish(&self, report: &Report) -> Result<()> {
        self.post("finish", report).await.map(drop)
    }

    async fn post(&self, path: &str, body: &impl Serialize) -> Result<Bytes> {
        self.persist(&self.request("POST", &format!("job/{path}")).json(body)).await
    }

    async fn exchange(&self, method: &str, path: &str, body: Bytes) -> Result<Bytes> {
        let request = self.request(method, &format!("job/{path}"));
        self.persist(&request.header("content-type", "application/octet-stream").body(body)).await
    }

    fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}/api/{path}", self.base)).bearer(&self.token)
    }

    /// Repeats the request for long enough to outlast a restart of the server.
    async fn persist(&self, request: &Request) -> Result<Bytes> {
        let started = Instant::now();
        let mut backoff = Backoff::new(RETRIES);
        loop {
            match self.send(request).await {
                Err(Error::Unreachable(why)) if started.elapsed() < PATIENCE => {
                    tracing::debug!(why, "repeating a request")
                }
                result => return result,
            }
            tokio::time::sleep(backoff.next_pause(None).unwrap_or(RETRIES.longest_pause)).await;
        }
    }

    async fn send(&self, request: &Request) -> Result<Bytes> {
        let response = self.http.send_once(request).await.map_err(|error| Error::Unreachable(error.reason))?;
        let why = || {
            let start = &response.body[..response.body.len().min(LONGEST_QUOTE)];
            format!("{} {}", describe_status(response.status), String::from_utf8_lossy(start).trim())
        };
        match response.status {
            200..300 => Ok(response.body),
            401 => Err(Error::Unauthorized),
            408 | 429 | 500..600 => Err(Error::Unreachable(why())),
            _ => Err(Error::Refused(why())),
        }
    }
}

/// For the server and for Kubernetes. Refuses a URL to which tokens would travel in the clear.
pub(crate) fn options(context: &Context, url: &str) -> crate::Result<Options> {
    let mut options = Options::confidential(context, url)?;
    options.connect_timeout = CONNECT_TIMEOUT;
    options.silence_timeout = SILENCE_TIMEOUT;
    Ok(options)
}

/// As in `404 Not Found`.
pub(crate) fn describe_status(status: u16) -> String {
    StatusCode::from_u16(status).map_or_else(|_| status.to_string(), |status| status.to_string())
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    // The parser's own message may quote a secret.
    serde_json::from_slice(body).map_err(|_| Error::Refused("its answer is not what this release expects".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_loopback() {
        for url in ["http://127.0.0.1:1", "http://localhost", "http://[::1]:1/", "https://example.invalid"] {
            assert!(options(&Context::new("/"), url).is_ok(), "{url}");
        }
        for url in ["http://example.invalid", "http://127.0.0.1.example.invalid", "ftp://localhost", "localhost"] {
            assert!(options(&Context::new("/"), url).is_err(), "{url}");
        }
    }
}
