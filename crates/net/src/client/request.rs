//! A request, held whole so that it can be sent again.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use oxisol_syntax::Diagnostic;
use serde::Serialize;

use crate::{Result, urls};

/// A mistake in the method, the URL or a header is reported when the request is sent.
#[derive(Clone)]
#[must_use]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: Result<Bytes, String>,
    timeout: Option<Duration>,
}

/// The form in which requests are signed and sent.
pub(crate) type HttpRequest = http::Request<Bytes>;

/// Carries [`Request::timeout`] in an [`HttpRequest`].
#[derive(Clone, Copy)]
pub(super) struct Timeout(pub(super) Duration);

/// The value of an `Authorization` header for a user and a password.
pub fn basic_authorization(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Ok(Bytes::new()), timeout: None }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn headers<N: AsRef<str>, V: AsRef<str>>(mut self, headers: &[(N, V)]) -> Self {
        for (name, value) in headers {
            self = self.header(name.as_ref(), value.as_ref());
        }
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {token}"))
    }

    pub fn basic(self, user: &str, password: &str) -> Self {
        self.header("authorization", basic_authorization(user, password))
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: Ok(body.into()), ..self }
    }

    pub fn json(self, value: &impl Serialize) -> Self {
        let body = serde_json::to_vec(value).map(Bytes::from).map_err(|error| error.to_string());
        Self { body, ..self }.header("content-type", "application/json")
    }

    pub fn form<N: AsRef<str>, V: AsRef<str>>(self, pairs: impl IntoIterator<Item = (N, V)>) -> Self {
        self.body(urls::form(pairs)).header("content-type", "application/x-www-form-urlencoded")
    }

    /// Limits each attempt as a whole, from connecting to the end of the answer.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The method, and the URL without what may be secret.
    pub(super) fn describe(&self) -> String {
        format!("{} {}", self.method, urls::without_secrets(&self.url))
    }

    pub(crate) fn to_http(&self) -> Result<HttpRequest> {
        self.build()
            .map_err(|why| Diagnostic::error("Invalid request", format!("{} cannot be sent: {why}.", self.describe())))
    }

    pub(super) fn build(&self) -> Result<HttpRequest, String> {
        let body = self.body.clone()?;
        let mut builder = http::Request::builder().method(self.method.as_str()).uri(&self.url);
        for (name, value) in &self.headers {
            builder = builder.header(name, value);
        }
        // Some servers want a length even for an empty body.
        if !matches!(self.method.as_str(), "GET" | "HEAD" | "DELETE") {
            builder = builder.header("content-length", body.len());
        }
        if let Some(timeout) = self.timeout {
            builder = builder.extension(Timeout(timeout));
        }
        builder.body(body).map_err(|error| error.to_string())
    }
}
