//! A request from a browser.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{ConnectInfo, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use parking_lot::Mutex;

use super::cookies::{Cookies, SESSION};
use super::dispatch::{Done, Revealed};
use super::stale::Present;
use crate::App;
use crate::access::{Actor, Call, Within, tokens};
use crate::api::{Query, read_body};
use crate::error::{Error, Result};
use crate::service::sign_in::throttle::client_address;
use crate::service::workspaces;
use crate::store::{Page, PassingKey, Role, TokenKind, Workspace, random_text};

/// Room for the longest variable, percent-encoded.
const LARGEST_FORM: usize = 2 << 20;
const PAGE_SIZE: u32 = 50;

pub(super) struct Visit {
    pub(super) app: Arc<App>,
    pub(super) base: String,
    pub(super) from: IpAddr,
    pub(super) cookies: Cookies,
    /// That of the session's cookie, or a new one.
    pub(super) secret: String,
    /// None before signing in.
    pub(super) caller: Option<Call>,
    /// The page's path, also when one of its forms is posted.
    pub(super) path: String,
    /// What follows `/actions/` in a POST.
    pub(super) action: Option<String>,
    /// The query's pairs, still encoded.
    pairs: Vec<String>,
    parameters: HashMap<String, String>,
    pub(super) query: Query,
    pub(super) posted: Query,
    /// The same for each repeat of this request, and for no other.
    pub(super) submission: PassingKey,
    /// The posted form's controls, once the page has been drawn.
    pub(super) present: Mutex<Vec<Present>>,
    is_cross_origin: bool,
    /// Why the action failed.
    pub(super) refusal: Option<Error>,
    pub(super) is_refusal_shown: AtomicBool,
    pub(super) revealed: Option<Revealed>,
    /// For the ids that tie labels to their controls.
    pub(super) controls: AtomicUsize,
}

impl Visit {
    pub(super) async fn read(app: Arc<App>, request: Request) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let parameters = Path::from_request_parts(&mut parts, &()).await.map_err(|_| Error::not_found())?.0;
        let base = app.base_url(&parts);
        let cookies = Cookies::read(&parts.headers, &base);
        let caller = match cookies.get(SESSION) {
            Some(secret) => match Actor::authenticate(&app, secret, TokenKind::Session).await {
                Ok(actor) => Some(Call { app: app.clone(), actor, base: base.clone() }),
                Err(error) if error.status == StatusCode::UNAUTHORIZED => None,
                Err(error) => return Err(error),
            },
            None => None,
        };
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map_or(Ipv4Addr::UNSPECIFIED.into(), |it| it.ip());
        let path = parts.uri.path();
        let query = parts.uri.query().unwrap_or_default();
        // A form posts to `PAGE/actions/NAME`.
        let split = if parts.method.is_safe() { None } else { path.rsplit_once("/actions/") };
        let posted = if split.is_some() { read_body(body, LARGEST_FORM).await? } else { Default::default() };
        Ok(Self {
            from: client_address(peer, &parts.headers, &app.settings.sign_in.proxies),
            secret: cookies.get(SESSION).map_or_else(tokens::new_secret, Into::into),
            path: split.map_or(path, |(page, _)| page).into(),
            action: split.map(|(_, action)| action.into()),
            pairs: query.split('&').filter(|pair| !matches!(*pair, "" | "saved=1")).map(Into::into).collect(),
            query: Query::parse(query.as_bytes()),
            posted: Query::parse(&posted),
            submission: PassingKey::derive(&[format!("{path}?{query} ").as_bytes(), &posted[..]].concat()),
            present: Mutex::default(),
            is_cross_origin: parts.headers.get("sec-fetch-site").is_some_and(|it| it != "same-origin" && it != "none"),
            refusal: None,
            is_refusal_shown: AtomicBool::default(),
            revealed: None,
            controls: AtomicUsize::default(),
            app,
            base,
            cookies,
            caller,
            parameters,
        })
    }

    /// Its error sends the browser to sign in.
    pub(super) fn call(&self) -> Result<&Call> {
        self.caller.as_ref().ok_or_else(Error::unauthenticated)
    }

    /// What shows that a form came from one of our pages, and tells this copy of the form from every other.
    pub(super) fn proof(&self) -> String {
        format!("{}.{}", self.proof_of_session(), random_text(26))
    }

    /// No other site knows the cookie.
    fn proof_of_session(&self) -> String {
        tokens::hash(&format!("form {}", self.secret))
    }

    pub(super) fn check_proof(&self) -> Result<()> {
        let proof = self.text("csrf");
        let Some((of_session, _)) = proof.split_once('.') else {
            return Err(Error::forbidden("That form is out of date, or came from another site. Reload its page."));
        };
        if self.is_cross_origin {
            return Err(Error::forbidden("That form came from another site, so nothing was done."));
        }
        if verify_slices_are_equal(of_session.as_bytes(), self.proof_of_session().as_bytes()).is_ok() {
            return Ok(());
        }
        let cause = match &self.caller {
            Some(call) => {
                format!("You signed in as {} after that page was opened, perhaps in another tab", call.actor.name)
            }
            None => "You were signed out after that page was opened, or your browser refuses cookies".into(),
        };
        Err(Error::forbidden(format!("{cause}. Nothing was done. Go back, and reload the page.")))
    }

    /// As configurations name the server.
    pub(super) fn host(&self) -> &str {
        self.base.rsplit('/').next().unwrap_or_default()
    }

    /// A part of the path, if the route has it.
    pub(super) fn find(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub(super) fn part(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default()
    }

    pub(super) async fn organization(&self) -> Result<(&Call, Within)> {
        let call = self.call()?;
        Ok((call, call.organization_named(self.part("organization")).await?))
    }

    pub(super) async fn workspace(&self, needed: Role) -> Result<(&Call, Workspace, Within)> {
        let call = self.call()?;
        let organization = self.part("organization");
        let (workspace, within) = workspaces::named(call, organization, self.part("workspace"), needed).await?;
        Ok((call, workspace, within))
    }

    /// The workspace that the form names, among those that the caller sees.
    pub(super) async fn posted_workspace(&self) -> Result<Workspace> {
        let name = self.text("workspace");
        match workspaces::named(self.call()?, self.part("organization"), name.trim(), Role::Read).await {
            Err(error) if error.status == StatusCode::NOT_FOUND => {
                Err(Error::invalid(format!("You have no workspace named {name:?}.")))
            }
            found => found.map(|(workspace, _)| workspace),
        }
    }

    /// From a list to one of its items.
    pub(super) fn to_child(&self, id: &str) -> Done {
        Done::To(format!("{}/{id}", self.path))
    }

    /// From an item to its list.
    pub(super) fn to_parent(&self) -> Done {
        Done::To(self.path.rsplit_once('/').map_or("/", |(parent, _)| parent).into())
    }

    /// `path` with this page's query.
    pub(super) fn with_query(&self, path: &str) -> String {
        if self.pairs.is_empty() { path.into() } else { format!("{path}?{}", self.pairs.join("&")) }
    }

    pub(super) fn here(&self) -> String {
        self.with_query(&self.path)
    }

    /// This page, with one pair of its query replaced.
    pub(super) fn here_with(&self, name: &str, value: u32) -> String {
        let others = self.pairs.iter().filter(|pair| pair.split('=').next() != Some(name));
        format!("{}?{}{name}={value}", self.path, others.map(|pair| format!("{pair}&")).collect::<String>())
    }

    /// A value of the query.
    pub(super) fn asked(&self, name: &str) -> &str {
        self.query.get(name).unwrap_or_default()
    }

    pub(super) fn search(&self) -> Option<&str> {
        self.query.get("q").map(str::trim)
    }

    pub(super) fn page(&self) -> Result<Page> {
        Ok(Page { number: self.query.number("page")?.unwrap_or(1).max(1), size: PAGE_SIZE })
    }

    /// A posted field, exactly. Browsers end each line with CRLF, whatever was typed.
    pub(super) fn text(&self, name: &str) -> String {
        self.posted.get(name).unwrap_or_default().replace("\r\n", "\n")
    }

    /// A posted field with no space around it. Always `Some`, as the service's changes want it.
    pub(super) fn line(&self, name: &str) -> Option<String> {
        Some(self.text(name).trim().into())
    }

    /// A posted checkbox. Always `Some`.
    pub(super) fn switch(&self, name: &str) -> Option<bool> {
        Some(self.posted.get(name).is_some())
    }

    /// A posted choice among the words of an enum.
    pub(super) fn choice<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_value(self.text(name).into()).map_err(|_| Error::invalid(format!("Choose a {name}.")))
    }
}
