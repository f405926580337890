//! The cookies. Scripts cannot read them, and other sites' requests carry them only when they open a page.

use axum::http::{HeaderMap, header};
use axum::response::Response;
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use jiff::SignedDuration;

/// A session's secret. Before signing in, it is one that the database does not know, and serves only against forgery.
pub(super) const SESSION: &str = "oxisol-session";
/// A sign-in at the identity provider that found no account.
pub(super) const UNLINKED: &str = "oxisol-unlinked";

/// A sign-in at the identity provider. Each has its own, so that one tab does not spoil another's.
pub(super) fn flow(state: &str) -> String {
    format!("oxisol-flow-{state}")
}

pub(super) struct Cookies {
    sent: Vec<Cookie<'static>>,
    is_secure: bool,
}

impl Cookies {
    pub(super) fn read(headers: &HeaderMap, base: &str) -> Self {
        let lines = headers.get_all(header::COOKIE).into_iter();
        let sent = lines.flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes()).into_owned()));
        Self { sent: sent.flatten().collect(), is_secure: base.starts_with("https:") }
    }

    /// With the prefix, a browser lets no neighbouring host set it.
    fn full_name(&self, name: &str) -> String {
        if self.is_secure { format!("__Host-{name}") } else { name.into() }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let name = self.full_name(name);
        self.sent.iter().find(|cookie| cookie.name() == name).map(Cookie::value).filter(|value| !value.is_empty())
    }

    pub(super) fn set(&self, response: &mut Response, name: &str, value: &str, lifetime: SignedDuration) {
        let cookie = Cookie::build((self.full_name(name), value)).path("/").http_only(true).same_site(SameSite::Lax);
        let cookie = cookie.secure(self.is_secure).max_age(Duration::seconds(lifetime.as_secs()));
        if let Ok(line) = cookie.to_string().parse() {
            response.headers_mut().append(header::SET_COOKIE, line);
        }
    }

    pub(super) fn remove(&self, response: &mut Response, name: &str) {
        self.set(response, name, "", SignedDuration::ZERO);
    }
}
