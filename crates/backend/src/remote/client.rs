//! HTTP with retries and timeouts, and the little that the stores need of URLs and XML.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use oxisol_syntax::Diagnostic;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quick_xml::events::Event;
use reqwest::{Certificate, Identity, NoProxy, Proxy, Url, redirect};

use super::arguments::{Arguments, Environment};
use super::{explain, run};
use crate::Result;

pub(crate) type Request = http::Request<Bytes>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A machine's metadata service answers at once, or is not there.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const NEVER_PROXIED: &str = "localhost,127.0.0.0/8,::1,169.254.0.0/16,fd00:ec2::/32,metadata.google.internal";
const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Codes with which AWS asks for a retry under the status 400.
const TRANSIENT_CODES: &[&str] = &[
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestTimeout",
    "Throttling",
    "ThrottlingException",
];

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

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: http::HeaderMap,
    pub(crate) body: Bytes,
    /// The method, and the URL without what may be secret.
    request: String,
}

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

impl Response {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The text at a JSON pointer, which the answer must have.
    pub(crate) fn json_text(&self, pointer: &str) -> Result<String> {
        let text = self.json().pointer(pointer).and_then(|text| text.as_str().map(str::to_owned));
        text.ok_or_else(|| self.malformed(pointer))
    }

    pub(crate) fn malformed(&self, missing: &str) -> Diagnostic {
        Diagnostic::error("Unexpected answer", format!("The answer to {} has no {missing}.", self.request))
    }

    /// The text of every XML element with this name.
    pub(crate) fn elements(&self, name: &str) -> Vec<String> {
        let mut reader = quick_xml::Reader::from_reader(&self.body[..]);
        let (mut found, mut start) = (Vec::new(), 0);
        loop {
            let before = reader.buffer_position() as usize;
            match reader.read_event() {
                Ok(Event::Start(_)) => start = reader.buffer_position() as usize,
                Ok(Event::End(end)) if end.local_name().as_ref() == name => {
                    let text = String::from_utf8_lossy(self.body.get(start..before).unwrap_or_default());
                    found.extend(quick_xml::escape::unescape(&text).map(String::from));
                }
                Ok(Event::Eof) | Err(_) => return found,
                Ok(_) => {}
            }
        }
    }

    pub(crate) fn element(&self, name: &str) -> Option<String> {
        self.elements(name).into_iter().next().filter(|text| !text.is_empty())
    }

    /// The name that the service gives to a failure.
    pub(crate) fn code(&self) -> String {
        let json = self.json();
        let named = ["/__type", "/error/code", "/error"].iter().find_map(|pointer| json.pointer(pointer)?.as_str());
        let named = named.and_then(|name| name.rsplit('#').next()).map(str::to_owned);
        named.or_else(|| self.element("Code")).unwrap_or_else(|| self.header("x-ms-error-code").to_owned())
    }

    pub(crate) fn success(self) -> Result<Self> {
        if (200..300).contains(&self.status) { Ok(self) } else { Err(self.refusal()) }
    }

    pub(crate) fn refusal(&self) -> Diagnostic {
        // Only these fields are shown, since a server may echo the state that it was sent.
        let json = self.json();
        let places = [
            "/message",
            "/Message",
            "/error/message",
            "/error_description",
            "/errors/0/detail",
            "/errors/0/title",
            "/errors/0",
        ];
        let message = places.iter().find_map(|pointer| json.pointer(pointer)?.as_str().map(str::to_owned));
        let message = message.or_else(|| self.element("Message")).unwrap_or_default();
        let status = http::StatusCode::from_u16(self.status).map_or(self.status.to_string(), |it| it.to_string());
        let parts = [&status, &self.code(), message.lines().next().unwrap_or_default().trim_end_matches('.')];
        let answer = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        Diagnostic::error("The server refused a request", format!("{} was answered with {answer}.", self.request))
    }

    fn is_transient(&self) -> bool {
        match self.status {
            400 => TRANSIENT_CODES.contains(&self.code().as_str()),
            status => matches!(status, 408 | 429 | 500 | 502..=599),
        }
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

/// Checks the argument `name`, an endpoint, and gives it with no last slash. With no scheme, HTTPS is meant.
pub(crate) fn endpoint(arguments: &Arguments, name: &str, text: &str) -> Result<String> {
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
    let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(|url| url.as_str().trim_end_matches('/').to_owned())
        .ok_or_else(|| arguments.invalid(name, "must be an http or https URL"))
}

/// With no user, password or query.
pub(crate) fn without_secrets(url: &str) -> String {
    Url::parse(url).map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path())).unwrap_or_default()
}

pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, UNRESERVED).to_string()
}

pub(crate) fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}

/// A query or a form.
pub(crate) fn form<N: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (N, V)>) -> String {
    pairs
        .into_iter()
        .map(|(name, value)| format!("{}={}", escape(name.as_ref()), escape(value.as_ref())))
        .collect::<Vec<_>>()
        .join("&")
}

fn is_metadata_service(uri: &http::Uri) -> bool {
    let host = uri.host().unwrap_or_default();
    host == "metadata.google.internal"
        || host.starts_with("[fd00:ec2:")
        || matches!(host.parse(), Ok(IpAddr::V4(address)) if address.is_link_local())
}
