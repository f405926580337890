//! As much of a browser as the pages need.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, COOKIE, LOCATION, SET_COOKIE};

use super::harness::{Reply, Server};
use crate::access::tokens::{self, Holder};
use crate::store::TokenKind;

pub(super) struct Browser<'a> {
    server: &'a Server,
    pub(super) session: String,
}

impl<'a> Browser<'a> {
    pub(super) fn stranger(server: &'a Server) -> Self {
        Self { server, session: tokens::new_secret() }
    }

    pub(super) async fn of_user(server: &'a Server, id: &str) -> Self {
        let holder = Holder::User(id.into());
        let end = Timestamp::now() + Duration::from_hours(1);
        Self {
            server,
            session: tokens::issue(&server.app.db, TokenKind::Session, holder, "", end).await.unwrap().secret,
        }
    }

    pub(super) fn proof(&self) -> String {
        tokens::hash(&format!("form {}", self.session))
    }

    pub(super) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self.server.http.request(method.parse().unwrap(), format!("{}{path}", self.server.app.url));
        request.header(COOKIE, format!("oxisol-session={}", self.session))
    }

    /// The text of a redirect is where it leads.
    pub(super) async fn send(&mut self, request: RequestBuilder) -> Reply {
        let response = request.send().await.unwrap();
        let header = |name| response.headers().get(name).map(|value| value.to_str().unwrap().to_owned());
        if let Some(line) = header(SET_COOKIE) {
            self.session = cookie::Cookie::parse(line).unwrap().value().into();
        }
        let status = response.status().as_u16();
        let location = header(LOCATION);
        Reply { status, text: location.unwrap_or(response.text().await.unwrap()) }
    }

    pub(super) async fn get(&mut self, path: &str) -> Reply {
        self.send(self.request("GET", path)).await
    }

    pub(super) async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let proof = self.proof();
        let fields = [fields, &[("csrf", &proof)]].concat();
        self.send(with_form(self.request("POST", path), &fields)).await
    }
}

pub(super) fn with_form(request: RequestBuilder, fields: &[(&str, &str)]) -> RequestBuilder {
    request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(oxisol_net::urls::form(fields.to_vec()))
}
