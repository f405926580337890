//! The HTTP client.

mod guard;
mod options;
mod proxies;
mod request;
mod response;
mod retries;
#[cfg(test)]
mod tests;
mod trust;

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use oxisol_syntax::Diagnostic;

pub use self::options::Options;
pub use self::proxies::Proxies;
pub(crate) use self::request::HttpRequest;
use self::request::Timeout;
pub use self::request::{Request, basic_authorization};
pub use self::response::Response;
pub use self::retries::{Backoff, Retries, is_transient_status};
pub(crate) use self::trust::Trust;
pub use self::trust::{Identity, Roots};
use crate::{Result, urls, with_causes};

/// A machine's metadata service answers at once, or is not there.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);

/// Clones share their connections.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    options: Options,
    /// Built for the first request.
    inner: OnceLock<Result<reqwest::Client, String>>,
}

/// A request got no whole answer. It may have arrived all the same.
#[derive(Debug)]
pub struct Unreachable {
    /// The method, and the URL without what may be secret.
    request: String,
    /// A few words that hold no URL.
    pub reason: String,
}

/// An answer whose body is still to come.
pub struct Download {
    inner: reqwest::Response,
    request: String,
}

impl Client {
    pub fn new(options: Options) -> Self {
        Self(Arc::new(Shared { options, inner: OnceLock::new() }))
    }

    /// Repeats the request while it fails in a way that may pass, so it must do no harm if it arrives twice. A refusal
    /// is an answer like any other: see [`Response::success`].
    pub async fn send(&self, request: &Request) -> Result<Response> {
        self.send_signed(|| std::future::ready(request.to_http())).await
    }

    /// Makes one attempt.
    pub async fn send_once(&self, request: &Request) -> Result<Response, Unreachable> {
        self.open(request).await?.finish().await
    }

    /// Makes one attempt, and returns as soon as the headers have arrived.
    pub async fn open(&self, request: &Request) -> Result<Download, Unreachable> {
        let built = request.build().map_err(|reason| Unreachable { request: request.describe(), reason })?;
        self.execute(built).await
    }

    /// As [`Self::send`], but `sign` makes the request anew for each attempt, since signatures and tokens age.
    pub(crate) async fn send_signed<F>(&self, sign: impl Fn() -> F) -> Result<Response>
    where
        F: Future<Output = Result<HttpRequest>>,
    {
        let mut backoff = Backoff::new(self.0.options.retries);
        loop {
            let request = sign().await?;
            let may_repeat = !is_metadata_service(request.uri());
            let outcome = match self.execute(request).await {
                Ok(download) => download.finish().await,
                Err(error) => Err(error),
            };
            let pause = match &outcome {
                Ok(response) if may_repeat && response.is_transient() => backoff.next_pause(response.retry_after()),
                Err(_) if may_repeat => backoff.next_pause(None),
                _ => None,
            };
            match pause {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Ok(outcome?),
            }
        }
    }

    async fn execute(&self, request: HttpRequest) -> Result<Download, Unreachable> {
        let description = format!("{} {}", request.method(), urls::without_secrets(&request.uri().to_string()));
        let unreachable = |reason: String| Unreachable { request: description.clone(), reason };
        let Shared { options, inner } = &*self.0;
        if options.is_loopback_only() && !request.uri().host().is_some_and(urls::is_loopback) {
            return Err(unreachable("a test may reach only loopback".into()));
        }
        let inner = inner.get_or_init(|| options.build()).clone().map_err(unreachable)?;

        let timeout = match request.extensions().get() {
            Some(Timeout(timeout)) => Some(*timeout),
            None if is_metadata_service(request.uri()) => Some(METADATA_TIMEOUT),
            None => None,
        };
        let mut request = reqwest::Request::try_from(request).map_err(|error| unreachable(reason_for(error)))?;
        *request.timeout_mut() = timeout;
        if let Some(guard) = options.guard() {
            guard.check(request.url()).map_err(unreachable)?;
        }
        let response = inner.execute(request).await.map_err(|error| unreachable(reason_for(error)))?;
        Ok(Download { inner: response, request: description })
    }
}

impl Download {
    pub fn status(&self) -> u16 {
        self.inner.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// The pause that the server asks for before another attempt.
    pub fn retry_after(&self) -> Option<Duration> {
        response::retry_after(self.inner.headers())
    }

    /// The next part of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Unreachable> {
        let chunk = self.inner.chunk().await;
        chunk.map_err(|error| Unreachable { request: self.request.clone(), reason: reason_for(error) })
    }

    /// Reads the rest of the body.
    pub async fn finish(self) -> Result<Response, Unreachable> {
        let status = self.status();
        let headers = self.inner.headers().clone();
        match self.inner.bytes().await {
            Ok(body) => Ok(Response { status, headers, body, request: self.request }),
            Err(error) => Err(Unreachable { request: self.request, reason: reason_for(error) }),
        }
    }
}

impl From<Unreachable> for Diagnostic {
    fn from(Unreachable { request, reason }: Unreachable) -> Self {
        Self::error("Cannot reach the server", format!("{request}: {reason}."))
    }
}

fn reason_for(error: reqwest::Error) -> String {
    with_causes(&error.without_url())
}

fn is_metadata_service(uri: &http::Uri) -> bool {
    let host = uri.host().unwrap_or_default();
    host == "metadata.google.internal"
        || host.starts_with("[fd00:ec2:")
        || matches!(host.parse(), Ok(IpAddr::V4(address)) if address.is_link_local())
}
