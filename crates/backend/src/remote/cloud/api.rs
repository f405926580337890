//! Requests in JSON:API.

use std::time::Duration;

use bytes::Bytes;
use oxisol_context::Context;
use oxisol_net::urls::{self, Url};
use oxisol_net::{Client, Options, Request, Response, block_on};
use oxisol_syntax::Diagnostic;
use serde_json::Value as Json;

use crate::{Host, Result};

const SERVICES: [&str; 2] = ["tfe.v2", "tfe.v2.1"];
const MOST_REDIRECTS: usize = 10;
const LARGEST_PAGE: &str = "100";

#[derive(Clone)]
pub(super) struct Api {
    client: Client,
    host: String,
    base: Url,
    token: String,
}

/// One resource of an answer.
#[derive(Clone)]
pub(super) struct Object(pub(super) Json);

impl Object {
    pub(super) fn id(&self) -> &str {
        self.0["id"].as_str().unwrap_or_default()
    }

    pub(super) fn get(&self, attribute: &str) -> &Json {
        &self.0["attributes"][attribute]
    }

    pub(super) fn text(&self, attribute: &str) -> &str {
        self.get(attribute).as_str().unwrap_or_default()
    }

    pub(super) fn related(&self, name: &str) -> Option<&str> {
        self.0["relationships"][name]["data"]["id"].as_str()
    }

    pub(super) fn of(response: Response) -> Result<Self> {
        let response = response.success()?;
        let object = Self(response.json().get_mut("data").map(Json::take).unwrap_or_default());
        if object.id().is_empty() { Err(response.malformed("resource")) } else { Ok(object) }
    }
}

/// For `map_err`, where a URL's path is its credential.
fn without_path(url: &Url) -> impl Fn(Diagnostic) -> Diagnostic {
    |mut error| {
        error.detail = error.detail.replace(url.path(), "/...");
        error
    }
}

impl Api {
    /// `token` wins over the host's own.
    pub(super) fn new(context: &Context, name: &str, host: &Host, token: Option<&str>) -> Result<Self> {
        let path = SERVICES.iter().find_map(|service| host.services.get(*service)?.as_str());
        let base =
            path.and_then(|path| Url::parse(&host.url).ok()?.join(&format!("{}/", path.trim_end_matches('/'))).ok());
        let base = base.ok_or_else(|| {
            Diagnostic::error("Not a workspace server", format!("{name} does not offer HCP Terraform's API."))
                .hint("check the hostname")
        })?;
        let token = token.or(host.token.as_deref()).ok_or_else(|| {
            Diagnostic::error("No token", format!("There is no token for {name}."))
                .hint(format!("run `oxisol login {name}`"))
        })?;
        Ok(Self { client: Client::new(Options::new(context)), host: name.into(), base, token: token.into() })
    }

    /// `target` is a path under the API's, or a URL that the API gave.
    fn url(&self, target: &str) -> Result<Url> {
        let url = self.base.join(target).ok().filter(|url| ["https", self.base.scheme()].contains(&url.scheme()));
        url.ok_or_else(|| {
            Diagnostic::error("Unexpected answer", format!("{} named a URL that is not HTTPS.", self.host))
        })
    }

    fn request(&self, method: &str, url: &Url, has_token: bool, body: Bytes) -> Request {
        let kind = if has_token { "application/vnd.api+json" } else { "application/octet-stream" };
        let mut headers = vec![("content-type", kind.to_owned())];
        headers.extend(has_token.then(|| ("authorization", format!("Bearer {}", self.token))));
        Request::new(method, url.as_str()).headers(&headers).body(body)
    }

    fn check_token(&self, response: Response) -> Result<Response> {
        let hint = || format!("the token may have expired; run `oxisol login {}`", self.host);
        if response.status == 401 { Err(response.refusal().hint(hint())) } else { Ok(response) }
    }

    /// Follows redirects, but takes the token to no other origin.
    pub(super) fn fetch(&self, target: &str) -> Result<Response> {
        let first = self.url(target)?;
        let (mut url, mut redirects) = (first.clone(), 0);
        loop {
            let mut response =
                block_on(self.client.send(&self.request("GET", &url, url.origin() == first.origin(), Bytes::new())));
            if url.origin() != self.base.origin() {
                let refused = |it: Response| if it.status < 400 { Ok(it) } else { Err(it.refusal()) };
                response = response.and_then(refused).map_err(without_path(&url));
            }
            let response = response?;
            match url.join(response.header("location")) {
                Ok(next) if matches!(response.status, 301..=303 | 307 | 308) && redirects < MOST_REDIRECTS => {
                    (url, redirects) = (self.url(next.as_str())?, redirects + 1);
                }
                _ => return self.check_token(response),
            }
        }
    }

    pub(super) fn get(&self, path: &str) -> Result<Object> {
        Object::of(self.fetch(path)?)
    }

    /// `None` also where the token may not see it, which the API does not tell apart.
    pub(super) fn find(&self, path: &str) -> Result<Option<Object>> {
        Some(self.fetch(path)?).filter(|response| response.status != 404).map(Object::of).transpose()
    }

    /// Every page, or `None` as for [`Self::find`].
    pub(super) fn list(&self, path: &str, filters: &[(String, String)]) -> Result<Option<Vec<Object>>> {
        let (mut all, mut page) = (Vec::new(), 1);
        loop {
            let paging = [("page[size]".into(), LARGEST_PAGE.into()), ("page[number]".into(), page.to_string())];
            let response = self.fetch(&format!("{path}?{}", urls::form(filters.iter().cloned().chain(paging))))?;
            if response.status == 404 && page == 1 {
                return Ok(None);
            }
            let response = response.success()?;
            let json = response.json();
            all.extend(json["data"].as_array().ok_or_else(|| response.malformed("list"))?.iter().cloned().map(Object));
            match json["meta"]["pagination"]["next-page"].as_u64() {
                Some(next) if next > page => page = next,
                _ => return Ok(Some(all)),
            }
        }
    }

    /// For a request that does no harm if it arrives twice. A null body is none.
    pub(super) fn send(&self, method: &str, path: &str, body: &Json) -> Result<Response> {
        let (url, body) = (self.url(path)?, Bytes::from(if body.is_null() { String::new() } else { body.to_string() }));
        self.check_token(block_on(self.client.send(&self.request(method, &url, true, body.clone())))?)
    }

    /// Repeats the request only where the server says that it turned it away.
    pub(super) fn create_once(&self, path: &str, body: &Json) -> Result<Object> {
        let (url, mut pause) = (self.url(path)?, Duration::from_millis(250));
        loop {
            let request = self.request("POST", &url, true, body.to_string().into());
            let response = block_on(async { self.client.send_once(&request).await.map_err(Diagnostic::from) })?;
            if response.status != 429 || pause > Duration::from_secs(10) {
                return Object::of(self.check_token(response)?);
            }
            std::thread::sleep(pause);
            pause *= 2;
        }
    }

    /// For a URL that is its own credential.
    pub(super) fn transfer(&self, method: &str, url: &str, body: Bytes) -> Result<Bytes> {
        let url = self.url(url)?;
        let response = block_on(self.client.send(&self.request(method, &url, false, body.clone())));
        Ok(response.and_then(Response::success).map_err(without_path(&url))?.body)
    }

    /// The address of a page for people.
    pub(super) fn page(&self, path: &str) -> String {
        format!("{}/{path}", self.base.origin().ascii_serialization())
    }
}
