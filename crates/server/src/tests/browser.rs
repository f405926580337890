//! As much of a browser as the pages need.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_TYPE, COOKIE, LOCATION, SET_COOKIE};

use super::harness::{Reply, Server};
use crate::access::tokens::{self, Holder};
use crate::store::{TokenKind, random_text};

#[derive(Clone)]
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
        format!("{}.{}", tokens::hash(&format!("form {}", self.session)), random_text(26))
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

    /// The form of `page` that posts to `action`, with what a browser would send if nothing were typed.
    pub(super) async fn form(&mut self, page: &str, action: &str) -> Form {
        let html = self.get(page).await.ok().text;
        let posts_there = |form: &&str| {
            attribute(form, "action").is_some_and(|url| url.split('?').next().unwrap().ends_with(&format!("/{action}")))
        };
        let form = html.split("<form").find(posts_there).unwrap_or_else(|| panic!("no form {action} in {html}"));
        Form::parse(form.split("</form>").next().unwrap())
    }

    pub(super) async fn submit(&mut self, form: &Form) -> Reply {
        let fields: Vec<_> = form.fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        self.send(with_form(self.request("POST", &form.url), &fields)).await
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

#[derive(Clone)]
pub(super) struct Form {
    url: String,
    pub(super) fields: BTreeMap<String, String>,
}

impl Form {
    /// The first form in `html`.
    pub(super) fn parse(html: &str) -> Self {
        let mut fields = BTreeMap::new();
        let mut select = String::new();
        for element in html.split('<') {
            let (tag, content) = element.split_once('>').unwrap_or((element, ""));
            let name = attribute(tag, "name").unwrap_or_default();
            let value = attribute(tag, "value").unwrap_or("on".into());
            match tag.split(' ').next().unwrap() {
                "input" if !tag.contains("checkbox") || tag.ends_with(" checked") => drop(fields.insert(name, value)),
                "textarea" => drop(fields.insert(name, content[1..].replace('\n', "\r\n"))),
                "select" => select = name,
                "option" if tag.ends_with(" selected") || !fields.contains_key(&select) => {
                    fields.insert(select.clone(), value);
                }
                "/form" => break,
                _ => {}
            }
        }
        Self { url: attribute(html, "action").unwrap(), fields }
    }

    /// An empty value clears a checkbox.
    pub(super) fn with(mut self, typed: &[(&str, &str)]) -> Self {
        self.fields.extend(typed.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        self
    }
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    Some(tag.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0.replace("&#38;", "&"))
}

/// The secret that a page shows once.
pub(super) fn revealed(reply: Reply) -> String {
    reply.ok().text.split_once("id=\"revealed\">").unwrap().1.split_once('<').unwrap().0.into()
}
