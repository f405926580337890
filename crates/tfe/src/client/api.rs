//! Requests in JSON:API.

use std::time::{Duration, Instant};

use bytes::Bytes;
use oxisol_context::Context;
use oxisol_net::urls::{self, Url};
use oxisol_net::{Backoff, Client, Host, Options, Request, Response, Retries, block_on, is_transient_status};
use oxisol_syntax::Diagnostic;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::wire::{Document, MEDIA_TYPE, Resource};

const SERVICES: [&str; 2] = ["tfe.v2", "tfe.v2.1"];
const MOST_REDIRECTS: usize = 10;
const LARGEST_PAGE: &str = "100";
/// About six minutes in all, as in HashiCorp's own client. That outlasts a rate limit and most maintenance.
const RETRIES_WHEN_BUSY: Retries =
    Retries { count: 30, first_pause: Duration::from_millis(200), longest_pause: Duration::from_secs(15) };
const INTERRUPT_POLL: Duration = Duration::from_millis(50);

/// Also the answer for what the token may not see.
pub(super) const NOT_FOUND: u16 = 404;
pub(super) const CONFLICT: u16 = 409;
pub(super) const TOO_LARGE: u16 = 413;
const UNAUTHORIZED: u16 = 401;
const TOO_MANY_REQUESTS: u16 = 429;
const BUSY: [u16; 4] = [TOO_MANY_REQUESTS, 502, 503, 504];

#[derive(Clone)]
pub(super) struct Api {
    pub(super) context: Context,
    /// As the configuration names it.
    pub(super) host: String,
    client: Client,
    base: Url,
    token: String,
}

/// What a resource's attributes and its relationships are read into.
pub(super) trait Part: DeserializeOwned + Default {}

impl<T: DeserializeOwned + Default> Part for T {}

/// The one resource of an answer, which must be a success.
pub(super) fn resource_of<A: Part, R: Part>(response: Response) -> Result<Resource<A, R>> {
    let response = response.success()?;
    // The parser's own message could quote a secret.
    match serde_json::from_slice::<Document<Resource<A, R>>>(&response.body) {
        Ok(document) if !document.data.id.is_empty() => Ok(document.data),
        _ => Err(response.malformed("resource")),
    }
}

/// For a URL whose path is its credential.
fn without_path(mut error: Diagnostic, url: &Url) -> Diagnostic {
    error.detail = error.detail.replace(url.path(), "/...");
    error
}

/// HCP Terraform gives the seconds until its rate limit resets, with a fraction.
fn asked_pause(response: &Response) -> Option<Duration> {
    let until_reset = response.header("x-ratelimit-reset").parse().ok();
    let until_reset = until_reset.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    // That header may come with any answer, but says when to try again only with this one.
    if response.status == TOO_MANY_REQUESTS { response.retry_after().or(until_reset) } else { response.retry_after() }
}

fn base_url(host: &Host) -> Option<Url> {
    let path = SERVICES.iter().find_map(|service| host.services.get(*service)?.as_str())?;
    // Without its last slash, a relative path would replace its last segment.
    Url::parse(&host.url).ok()?.join(&format!("{}/", path.trim_end_matches('/'))).ok()
}

impl Api {
    /// `token` wins over the host's own.
    pub(super) fn new(context: &Context, name: &str, host: &Host, token: Option<&str>) -> Result<Self> {
        let Some(base) = base_url(host) else {
            let error =
                Diagnostic::error("Not a workspace server", format!("{name} does not offer HCP Terraform's API."));
            return Err(error.hint("check the hostname"));
        };
        let Some(token) = token.or(host.token.as_deref()) else {
            let error = Diagnostic::error("No token", format!("There is no token for {name}."));
            return Err(error.hint(format!("run `oxisol login {name}`")));
        };
        let client = Client::new(Options::new(context));
        Ok(Self { context: context.clone(), host: name.into(), client, base, token: token.into() })
    }

    /// `target` is a path under the API's, or a URL that the API gave.
    fn url(&self, target: &str) -> Result<Url> {
        match self.base.join(target) {
            Ok(url) if url.scheme() == "https" || url.scheme() == self.base.scheme() => Ok(url),
            _ => Err(Diagnostic::error("Unexpected answer", format!("{} named a URL that is not HTTPS.", self.host))),
        }
    }

    fn with_token(&self, method: &str, url: &Url) -> Request {
        Request::new(method, url.as_str()).header("content-type", MEDIA_TYPE).bearer(&self.token)
    }

    fn without_token(method: &str, url: &Url) -> Request {
        Request::new(method, url.as_str()).header("content-type", "application/octet-stream")
    }

    fn with_body(&self, method: &str, path: &str, body: &impl Serialize) -> Result<Request> {
        let body = serde_json::to_vec(body).expect("the API's maps have only text as keys");
        Ok(self.with_token(method, &self.url(path)?).body(body))
    }

    fn check_token(&self, response: Response) -> Result<Response> {
        if response.status == UNAUTHORIZED {
            let hint = format!("the token may have expired; run `oxisol login {}`", self.host);
            return Err(response.refusal().hint(hint));
        }
        Ok(response)
    }

    /// Follows redirects, but takes the token to no other origin.
    pub(super) fn fetch(&self, target: &str) -> Result<Response> {
        let mut url = self.url(target)?;
        let first_origin = url.origin();
        let mut redirects = 0;
        loop {
            let has_token = url.origin() == first_origin;
            let request = if has_token { self.with_token("GET", &url) } else { Self::without_token("GET", &url) };
            // An address on another origin is a signed one, such as that of a state in a bucket.
            let is_signed = url.origin() != self.base.origin();
            let response = match self.send_patiently(&request) {
                Ok(response) if is_signed && response.status >= 400 => {
                    return Err(without_path(response.refusal(), &url));
                }
                Err(error) if is_signed => return Err(without_path(error, &url)),
                other => other?,
            };
            let is_redirect = matches!(response.status, 301..=303 | 307 | 308);
            match url.join(response.header("location")) {
                Ok(next) if is_redirect && redirects < MOST_REDIRECTS => url = self.url(next.as_str())?,
                _ => return self.check_token(response),
            }
            redirects += 1;
        }
    }

    pub(super) fn get<A: Part, R: Part>(&self, path: &str) -> Result<Resource<A, R>> {
        resource_of(self.fetch(path)?)
    }

    /// `None` also where the token may not see it, which the API does not tell apart.
    pub(super) fn find<A: Part, R: Part>(&self, path: &str) -> Result<Option<Resource<A, R>>> {
        let response = self.fetch(path)?;
        if response.status == NOT_FOUND { Ok(None) } else { resource_of(response).map(Some) }
    }

    /// Every page, or `None` as for [`Self::find`].
    pub(super) fn list<A: Part, R: Part>(
        &self,
        path: &str,
        filters: &[(String, String)],
    ) -> Result<Option<Vec<Resource<A, R>>>> {
        let mut all = Vec::new();
        let mut page = 1;
        loop {
            let paging = [("page[size]".into(), LARGEST_PAGE.into()), ("page[number]".into(), page.to_string())];
            let response = self.fetch(&format!("{path}?{}", urls::form(filters.iter().cloned().chain(paging))))?;
            if response.status == NOT_FOUND && page == 1 {
                return Ok(None);
            }
            let response = response.success()?;
            let document: Document<Vec<Resource<A, R>>> =
                serde_json::from_slice(&response.body).map_err(|_| response.malformed("list"))?;
            let next_page = document.next_page();
            all.extend(document.data);
            match next_page {
                Some(next) if next > page => page = next,
                _ => return Ok(Some(all)),
            }
        }
    }

    /// For a request that does no harm if it arrives twice.
    pub(super) fn send(&self, method: &str, path: &str, body: &impl Serialize) -> Result<Response> {
        let request = self.with_body(method, path, body)?;
        self.check_token(self.send_patiently(&request)?)
    }

    /// As [`Self::send`], with no body.
    pub(super) fn send_empty(&self, method: &str, path: &str) -> Result<Response> {
        let request = self.with_token(method, &self.url(path)?);
        self.check_token(self.send_patiently(&request)?)
    }

    /// Repeats the request only where the server says that it turned it away.
    pub(super) fn create_once<A: Part, R: Part>(&self, path: &str, body: &impl Serialize) -> Result<Resource<A, R>> {
        let request = self.with_body("POST", path, body)?;
        let mut backoff = Backoff::new(RETRIES_WHEN_BUSY);
        loop {
            let response = self.send_once(&request)?;
            if response.status != TOO_MANY_REQUESTS || !self.wait_while_busy(&mut backoff, &response) {
                return resource_of(self.check_token(response)?);
            }
        }
    }

    /// Repeats a request for minutes while the server says that it is busy, and for seconds after any other failure
    /// that may pass. A wrong host or certificate should not take minutes to show.
    fn send_patiently(&self, request: &Request) -> Result<Response> {
        let mut when_busy = Backoff::new(RETRIES_WHEN_BUSY);
        let mut otherwise = Backoff::new(Retries::default());
        loop {
            let outcome = self.send_once(request);
            match &outcome {
                Ok(response) if !is_transient_status(response.status) => return outcome,
                // After an interrupt, a state that is being stored still gets the usual attempts.
                Ok(response) if BUSY.contains(&response.status) && !self.context.interrupt().is_raised() => {
                    if !self.wait_while_busy(&mut when_busy, response) && !self.context.interrupt().is_raised() {
                        return outcome;
                    }
                }
                _ => match otherwise.next_pause(None) {
                    Some(pause) => std::thread::sleep(pause),
                    None => return outcome,
                },
            }
        }
    }

    /// False if no attempt is left, or if the wait was interrupted.
    fn wait_while_busy(&self, backoff: &mut Backoff, response: &Response) -> bool {
        let Some(pause) = backoff.next_pause(asked_pause(response)) else { return false };
        log::warn!("{} answered {}, so the request is repeated in {pause:?}", self.host, response.status);
        let started = Instant::now();
        while !self.context.interrupt().is_raised() {
            let Some(rest) = pause.checked_sub(started.elapsed()) else { return true };
            std::thread::sleep(rest.min(INTERRUPT_POLL));
        }
        false
    }

    fn send_once(&self, request: &Request) -> Result<Response> {
        block_on(async { Ok(self.client.send_once(request).await?) })
    }

    /// For a URL that is its own credential.
    pub(super) fn transfer(&self, method: &str, url: &str, body: Bytes) -> Result<Bytes> {
        self.transfer_explaining(method, url, body, |response| response.refusal())
    }

    /// As [`Self::transfer`], where `explain` makes the error for an answer that is no success.
    pub(super) fn transfer_explaining(
        &self,
        method: &str,
        url: &str,
        body: Bytes,
        explain: impl FnOnce(&Response) -> Diagnostic,
    ) -> Result<Bytes> {
        let url = self.url(url)?;
        let request = Self::without_token(method, &url).body(body);
        let response = self.send_patiently(&request).map_err(|error| without_path(error, &url))?;
        if !(200..300).contains(&response.status) {
            return Err(without_path(explain(&response), &url));
        }
        Ok(response.body)
    }

    /// The address of a page for people.
    pub(super) fn page(&self, path: &str) -> String {
        format!("{}/{path}", self.base.origin().ascii_serialization())
    }
}
