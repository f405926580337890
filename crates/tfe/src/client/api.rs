//! Requests in JSON:API.

use std::time::Duration;

use bytes::Bytes;
use oxisol_context::Context;
use oxisol_net::urls::{self, Url};
use oxisol_net::{Backoff, Client, Host, Options, Request, Response, Retries, block_on};
use oxisol_syntax::Diagnostic;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::wire::{Document, MEDIA_TYPE, Resource};

const SERVICES: [&str; 2] = ["tfe.v2", "tfe.v2.1"];
const MOST_REDIRECTS: usize = 10;
const LARGEST_PAGE: &str = "100";
const RETRIES_WHEN_THROTTLED: Retries =
    Retries { count: 6, first_pause: Duration::from_millis(250), longest_pause: Duration::from_secs(8) };

/// Also the answer for what the token may not see.
pub(super) const NOT_FOUND: u16 = 404;
pub(super) const CONFLICT: u16 = 409;
const UNAUTHORIZED: u16 = 401;
const TOO_MANY_REQUESTS: u16 = 429;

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
            let response = match block_on(self.client.send(&request)) {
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
        self.check_token(block_on(self.client.send(&request))?)
    }

    /// As [`Self::send`], with no body.
    pub(super) fn send_empty(&self, method: &str, path: &str) -> Result<Response> {
        let request = self.with_token(method, &self.url(path)?);
        self.check_token(block_on(self.client.send(&request))?)
    }

    /// Repeats the request only where the server says that it turned it away.
    pub(super) fn create_once<A: Part, R: Part>(&self, path: &str, body: &impl Serialize) -> Result<Resource<A, R>> {
        let request = self.with_body("POST", path, body)?;
        let mut backoff = Backoff::new(RETRIES_WHEN_THROTTLED);
        loop {
            let response = self.send_once(&request)?;
            match backoff.next_pause(None) {
                Some(pause) if response.status == TOO_MANY_REQUESTS => std::thread::sleep(pause),
                _ => return resource_of(self.check_token(response)?),
            }
        }
    }

    fn send_once(&self, request: &Request) -> Result<Response> {
        block_on(async { Ok(self.client.send_once(request).await?) })
    }

    /// For a URL that is its own credential.
    pub(super) fn transfer(&self, method: &str, url: &str, body: Bytes) -> Result<Bytes> {
        let url = self.url(url)?;
        let request = Self::without_token(method, &url).body(body);
        let response = block_on(self.client.send(&request)).and_then(Response::success);
        Ok(response.map_err(|error| without_path(error, &url))?.body)
    }

    /// The address of a page for people.
    pub(super) fn page(&self, path: &str) -> String {
        format!("{}/{path}", self.base.origin().ascii_serialization())
    }
}
