//! What the hosts' APIs have in common: tokens, pages, conditional requests, rate limits and redirects.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use oxisol_net::urls::Url;
use oxisol_net::{Client, Download, Request, Unreachable, is_transient_status};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Credentials, Error, Result};

const PATIENCE: Duration = Duration::from_secs(20);
const PATIENCE_WITH_ARCHIVES: Duration = Duration::from_mins(10);
const LARGEST_DOCUMENT: usize = 32 << 20;
const PAGE_SIZE: usize = 100;
const MOST_PAGES: usize = 200;
const MOST_REDIRECTS: usize = 5;
/// Where a host gives no time. GitHub asks for this much.
const USUAL_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// Of what a host says in a refusal, in characters.
const LONGEST_QUOTE: usize = 200;

pub(crate) struct Api {
    client: Client,
    pub(crate) root: String,
    /// Of the repository. Paths follow it.
    pub(crate) base: String,
    credentials: Credentials,
    /// By URL.
    polled: Mutex<HashMap<String, Page>>,
    paused_until: Mutex<Timestamp>,
}

#[derive(Clone)]
struct Page {
    /// Only the fields that we read, which are a hundredth of what GitHub sends.
    content: Value,
    etag: Option<String>,
    has_next: bool,
    /// Of all pages together. For some lists, Gitea gives only this.
    total: Option<usize>,
}

impl Api {
    pub(crate) fn new(client: Client, api_url: &str, path: &str, credentials: Credentials) -> Self {
        let root = api_url.trim_end_matches('/').to_owned();
        let base = format!("{root}/{path}");
        Self { client, root, base, credentials, polled: Mutex::default(), paused_until: Mutex::new(Timestamp::MIN) }
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send("GET", path, None).await
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, method: &str, path: &str, body: Option<Value>) -> Result<T> {
        self.send_with(&self.token().await?, method, &format!("{}{path}", self.base), body).await
    }

    pub(crate) async fn send_with<T: DeserializeOwned>(
        &self,
        token: &str,
        method: &str,
        url: &str,
        body: Option<Value>,
    ) -> Result<T> {
        let request = |url: &str| {
            let request = Request::new(method, url).timeout(PATIENCE);
            if let Some(body) = &body { request.json(body) } else { request }
        };
        decode(self.open(token, url, method == "GET", request).await?).await
    }

    pub(crate) async fn download(&self, path: &str, limit: usize) -> Result<Bytes> {
        let request = |url: &str| Request::new("GET", url).timeout(PATIENCE_WITH_ARCHIVES);
        read(self.open(&self.token().await?, &format!("{}{path}", self.base), true, request).await?, limit).await
    }

    /// For what is asked again and again. On GitHub, an answer that nothing has changed costs none of the rate limit.
    pub(crate) async fn poll<T: Serialize + DeserializeOwned>(&self, path: &str) -> Result<T> {
        let page = self.page::<T>(format!("{}{path}", self.base), true).await?;
        serde_json::from_value(page.content).map_err(|_| unexpected())
    }

    /// All pages of a list. `path` ends with `?` or `&`.
    pub(crate) async fn list<T: Serialize + DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.pages(path, false).await
    }

    pub(crate) async fn poll_list<T: Serialize + DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.pages(path, true).await
    }

    async fn pages<T: Serialize + DeserializeOwned>(&self, path: &str, is_polled: bool) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for number in 1..=MOST_PAGES {
            // The URL in a `Link` header has the host's own idea of its address, which may not be the one that we reach.
            let url = format!("{}{path}per_page={PAGE_SIZE}&limit={PAGE_SIZE}&page={number}", self.base);
            let page = self.page::<Vec<T>>(url, is_polled).await?;
            let items: Vec<T> = serde_json::from_value(page.content).map_err(|_| unexpected())?;
            let is_empty = items.is_empty();
            // A page that is full and unchanged may have been the last one when it was stored.
            let may_have_next = page.has_next || items.len() == PAGE_SIZE;
            all.extend(items);
            if is_empty || !page.total.map_or(may_have_next, |total| all.len() < total) {
                return Ok(all);
            }
        }
        Err(Error::Refused { status: 0, why: format!("The host has over {MOST_PAGES} pages of one list.") })
    }

    async fn page<T: Serialize + DeserializeOwned>(&self, url: String, is_polled: bool) -> Result<Page> {
        let known = self.polled.lock().get(&url).cloned();
        let request = |url: &str| {
            let request = Request::new("GET", url).timeout(PATIENCE);
            match known.as_ref().and_then(|page| page.etag.as_ref()) {
                Some(etag) => request.header("if-none-match", etag),
                None => request,
            }
        };
        let answer = self.open(&self.token().await?, &url, true, request).await?;
        if answer.status() == 304 {
            return known.ok_or_else(unexpected);
        }
        let etag = answer.header("etag").map(String::from);
        let has_next = answer.header("link").is_some_and(|links| links.contains("rel=\"next\""));
        let total = answer.header("x-total-count").and_then(|count| count.parse().ok());
        let content = serde_json::to_value(decode::<T>(answer).await?).map_err(|_| unexpected())?;
        let page = Page { content, etag, has_next, total };
        if is_polled && page.etag.is_some() {
            self.polled.lock().insert(url, page.clone());
        }
        Ok(page)
    }

    async fn token(&self) -> Result<String> {
        match &self.credentials {
            Credentials::Token(token) => Ok(token.clone()),
            Credentials::App(app) => app.installation_token(self).await,
        }
    }

    /// Gives a success or a 304. Archives are redirected to other origins, and a renamed repository within its own.
    async fn open(&self, token: &str, url: &str, is_read: bool, request: impl Fn(&str) -> Request) -> Result<Download> {
        let paused_until = *self.paused_until.lock();
        if paused_until > Timestamp::now() {
            return Err(rate_limited(paused_until));
        }
        let mut url = Url::parse(url).map_err(|_| unexpected())?;
        let own_origin = url.origin();
        for _ in 0..=MOST_REDIRECTS {
            let mut request = request(url.as_str());
            if url.origin() == own_origin {
                request = request.bearer(token);
            }
            let answer = self.client.open(&request).await?;
            let is_redirect = matches!(answer.status(), 307 | 308) || (is_read && matches!(answer.status(), 301..=303));
            match answer.header("location") {
                Some(location) if is_redirect => url = url.join(location).map_err(|_| unexpected())?,
                _ if matches!(answer.status(), 200..300 | 304) => return Ok(answer),
                _ => return Err(self.refusal(answer).await),
            }
        }
        Err(unexpected())
    }

    async fn refusal(&self, answer: Download) -> Error {
        let status = answer.status();
        if let Some(until) = end_of_pause(&answer) {
            *self.paused_until.lock() = until;
            return rate_limited(until);
        }
        let retry_at = answer.retry_after().map(|pause| Timestamp::now() + pause.min(LONGEST_PAUSE));
        let document: Value = decode(answer).await.unwrap_or_default();
        let message = document["message"].as_str().unwrap_or_default().lines().next().unwrap_or_default();
        let quote = String::from_iter(message.trim_end_matches('.').chars().take(LONGEST_QUOTE));
        let separator = if quote.is_empty() { "" } else { ": " };
        let why = format!("The host answered with the status {status}{separator}{quote}.");
        match status {
            404 => Error::NotFound,
            401 | 403 => {
                if let (401, Credentials::App(app)) = (status, &self.credentials) {
                    app.forget_token();
                }
                Error::Denied(why)
            }
            // With 409, GitLab refuses a status while it stores another.
            _ if status == 409 || is_transient_status(status) => Error::Unavailable { why, retry_at },
            _ => Error::Refused { status, why },
        }
    }
}

/// None unless the answer is that of a rate limit. GitHub gives those the status 403 or 429.
fn end_of_pause(answer: &Download) -> Option<Timestamp> {
    let is_spent = answer.header("x-ratelimit-remaining") == Some("0");
    let is_limit = answer.status() == 429 || (answer.status() == 403 && (is_spent || answer.retry_after().is_some()));
    if !is_limit {
        return None;
    }
    let now = Timestamp::now();
    let reset = answer.header(if is_spent { "x-ratelimit-reset" } else { "ratelimit-reset" });
    let reset = reset.and_then(|second| Timestamp::from_second(second.parse().ok()?).ok());
    let asked = answer.retry_after().map(|pause| now + pause.min(LONGEST_PAUSE));
    Some(asked.or(reset).unwrap_or(now + USUAL_PAUSE).min(now + LONGEST_PAUSE))
}

fn rate_limited(until: Timestamp) -> Error {
    let why = format!("The host's rate limit is reached until {}.", until.strftime("%H:%M:%S UTC"));
    Error::Unavailable { why, retry_at: Some(until) }
}

/// A proxy in front of a host that is down may answer anything, so this may pass.
fn unexpected() -> Error {
    Error::Unavailable { why: "The host's answer is not one of its API. Check the API's URL.".into(), retry_at: None }
}

impl From<Unreachable> for Error {
    fn from(error: Unreachable) -> Self {
        Self::Unavailable { why: format!("The host cannot be reached: {}.", error.reason), retry_at: None }
    }
}

async fn read(mut answer: Download, limit: usize) -> Result<Bytes> {
    let mut body = Vec::new();
    while let Some(chunk) = answer.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(Error::TooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

/// An empty body reads as null.
async fn decode<T: DeserializeOwned>(answer: Download) -> Result<T> {
    let body = read(answer, LARGEST_DOCUMENT).await?;
    serde_json::from_slice(if body.is_empty() { b"null" } else { &body }).map_err(|_| unexpected())
}
