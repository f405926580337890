//! HTTP with retries and timeouts.

mod response;
mod urls;

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use oxisol_syntax::Diagnostic;
use reqwest::{Certificate, Identity, NoProxy, Proxy, redirect};

pub(crate) use self::response::Response;
pub(crate) use self::urls::{endpoint, escape, escape_path, form, without_secrets};
use super::arguments::{Arguments, Environment};
use super::{explain, run};
use crate::Result;

pub(crate) type Request = http::Request<Bytes>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A machine's metadata service answers at once, or is not there.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const NEVER_PROXIED: &str = "localhost,127.0.0.0/8,::1,169.254.0.0/16,fd00:ec2::/32,metadata.google.internal";

#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) retries: u32,
    pub(crate) first_pause: Duration,
    pub(crate) longest_pause: Duration,
    /// How long a server may be silent. Zero for no limit.
    pub(crate) timeout: Duration,
    pub(crate) is_insecure: bool,
    /// Trusted in place of the system's roots.
    pub(crate) roots: Vec<Certificate>,
    pub(crate) identity: Option<Identity>,
    pub(crate) http_proxy: Option<String>,
    pub(crate) https_proxy: Option<String>,
    pub(crate) no_proxy: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Client(Arc<(Options, OnceLock<Result<reqwest::Client, String>>)>);

impl Options {
    pub(crate) fn new(environment: &Environment) -> Self {
        Self {
            retries: 5,
            first_pause: Duration::from_millis(200),
            longest_pause: Duration::from_secs(20),
            timeout: Duration::from_secs(300),
            is_insecure: false,
            roots: Vec::new(),
            identity: None,
            http_proxy: environment.first(&["HTTP_PROXY", "http_proxy"]),
            https_proxy: environment.first(&["HTTPS_PROXY", "https_proxy"]),
            no_proxy: environment.first(&["NO_PROXY", "no_proxy"]),
        }
    }

    pub(crate) fn trust(&mut self, arguments: &Arguments, name: &str, pem: &str) -> Result<()> {
        let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
        self.roots = roots.ok_or_else(|| arguments.invalid(name, "must give certificates in PEM"))?;
        Ok(())
    }

    pub(super) fn build(&self) -> reqwest::Result<reqwest::Client> {
        // A redirected write would be repeated as a GET, and its success taken for the write's.
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .user_agent(concat!("oxisol/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .tls_danger_accept_invalid_certs(self.is_insecure)
            .no_proxy();
        if !self.timeout.is_zero() {
            builder = builder.read_timeout(self.timeout);
        }
        if !self.roots.is_empty() {
            builder = builder.tls_certs_only(self.roots.clone());
        }
        if let Some(identity) = &self.identity {
            builder = builder.identity(identity.clone());
        }
        let direct = NoProxy::from_string(&format!("{NEVER_PROXIED},{}", self.no_proxy.as_deref().unwrap_or_default()));
        for proxy in self.http_proxy.iter().map(Proxy::http).chain(self.https_proxy.iter().map(Proxy::https)) {
            builder = builder.proxy(proxy?.no_proxy(direct.clone()));
        }
        builder.build()
    }
}

impl Client {
    pub(crate) fn new(options: Options) -> Self {
        Self(Arc::new((options, OnceLock::new())))
    }

    /// Sends what `make` gives, anew for each attempt since signatures age, until the answer is not a passing failure.
    pub(crate) fn send(&self, make: impl Fn() -> Result<Request>) -> Result<Response> {
        let options = &self.0.0;
        let (mut retries, mut pause) = (options.retries, options.first_pause);
        loop {
            let request = make()?;
            let may_retry = retries > 0 && !is_metadata_service(request.uri());
            let asked = match self.send_once(request) {
                Ok(response) if may_retry && response.is_transient() => response.header("retry-after").parse().ok(),
                Err(_) if may_retry => None,
                result => return result,
            };
            std::thread::sleep(asked.map_or(pause, Duration::from_secs).min(options.longest_pause));
            (retries, pause) = (retries - 1, pause.saturating_mul(2));
        }
    }

    pub(crate) fn send_once(&self, request: Request) -> Result<Response> {
        let description = format!("{} {}", request.method(), without_secrets(&request.uri().to_string()));
        #[cfg(test)]
        assert_eq!(request.uri().host(), Some("127.0.0.1"), "a test may reach only loopback");
        let unreachable = |why: &str| Diagnostic::error("Cannot reach the server", format!("{description}: {why}."));
        let client = self.0.1.get_or_init(|| self.0.0.build().map_err(|error| explain(&error.without_url())));
        let client = client.clone().map_err(|why| unreachable(&why))?;
        let timeout = is_metadata_service(request.uri()).then_some(METADATA_TIMEOUT);
        let exchange = async move {
            let mut request = reqwest::Request::try_from(request)?;
            *request.timeout_mut() = timeout;
            let response = client.execute(request).await?;
            Ok((response.status().as_u16(), response.headers().clone(), response.bytes().await?))
        };
        let failed = |error: reqwest::Error| unreachable(&explain(&error.without_url()));
        let (status, headers, body) = run(exchange)?.map_err(failed)?;
        Ok(Response { status, headers, body, request: description })
    }
}

pub(crate) fn request<N: AsRef<str>, V: AsRef<str>>(
    method: &str,
    url: &str,
    headers: &[(N, V)],
    body: impl Into<Bytes>,
) -> Result<Request> {
    let mut builder = http::Request::builder().method(method).uri(url);
    for (name, value) in headers {
        builder = builder.header(name.as_ref(), value.as_ref());
    }
    let body = body.into();
    // Some servers want a length even for nothing.
    if !matches!(method, "GET" | "HEAD" | "DELETE") {
        builder = builder.header("content-length", body.len());
    }
    builder.body(body).map_err(|error| {
        Diagnostic::error("Invalid request", format!("{method} {} cannot be sent: {error}.", without_secrets(url)))
    })
}

fn is_metadata_service(uri: &http::Uri) -> bool {
    let host = uri.host().unwrap_or_default();
    host == "metadata.google.internal"
        || host.starts_with("[fd00:ec2:")
        || matches!(host.parse(), Ok(IpAddr::V4(address)) if address.is_link_local())
}
