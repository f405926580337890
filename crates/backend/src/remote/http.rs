//! The `http` backend: one state behind a URL.

use std::time::Duration;

use base64::Engine;
use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_syntax::Diagnostic;
use oxisol_value::Type;
use percent_encoding::percent_decode_str;
use reqwest::{Identity, Url};

use super::arguments::Arguments;
use super::client::{self, Client, Options, Response};
use super::{BASE64, arguments_of, md5, optional};
use crate::kind::Kind;
use crate::store::Workspaces;
use crate::{DEFAULT_WORKSPACE, LockError, LockInfo, Result, StateStore};

const MOST_REDIRECTS: usize = 10;

pub(super) const KIND: Kind = Kind {
    name: "http",
    schema,
    only_terraform: "",
    only_opentofu: "headers",
    configure: |values| configure(&arguments_of("http", values)),
};

#[derive(Clone)]
struct Http {
    client: Client,
    headers: Vec<(String, String)>,
    /// Each with its method.
    update: (String, Url),
    lock: Option<(String, Url)>,
    unlock: Option<(String, Url)>,
    held: Option<LockInfo>,
}

fn schema() -> BlockSchema {
    let texts = "address update_method lock_address lock_method unlock_address unlock_method username password \
                 client_certificate_pem client_private_key_pem client_ca_certificate_pem";
    let members = [
        optional(Type::String, texts),
        optional(Type::Number, "retry_max retry_wait_min retry_wait_max"),
        optional(Type::Bool, "skip_cert_verification"),
        optional(Type::map(Type::String), "headers"),
    ];
    BlockSchema::new(members.concat())
}

pub(super) fn configure(arguments: &Arguments) -> Result<Box<dyn Workspaces>> {
    let variable = |name: &str| format!("TF_HTTP_{}", name.to_uppercase());
    let text = |name: &str| arguments.text(name, &[&variable(name)]);
    let number = |name: &str, default| arguments.number(name, &[&variable(name)], default);
    let target = |name: &str, address: String, method: &str, default: &str| {
        let url = Url::parse(&address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| arguments.invalid(name, "must be an http or https URL"))?;
        Ok::<_, Diagnostic>((text(method).unwrap_or(default.into()), url))
    };
    let update = target("address", arguments.required("address", &["TF_HTTP_ADDRESS"])?, "update_method", "POST")?;
    let lock = text("lock_address").map(|it| target("lock_address", it, "lock_method", "LOCK")).transpose()?;
    let unlock =
        text("unlock_address").map(|it| target("unlock_address", it, "unlock_method", "UNLOCK")).transpose()?;

    let mut options = Options {
        retries: number("retry_max", 2)?,
        first_pause: Duration::from_secs(number("retry_wait_min", 1)?.into()),
        longest_pause: Duration::from_secs(number("retry_wait_max", 30)?.into()),
        is_insecure: arguments.flag("skip_cert_verification", &[])?,
        ..Options::new(&arguments.environment)
    };
    if let Some(pem) = text("client_ca_certificate_pem") {
        options.trust(arguments, "client_ca_certificate_pem", &pem)?;
    }
    let parts: Vec<_> = ["client_certificate_pem", "client_private_key_pem"].into_iter().filter_map(text).collect();
    if !parts.is_empty() {
        let invalid = |_| arguments.invalid("client_certificate_pem", "and its private key must both be given, in PEM");
        options.identity = Some(Identity::from_pem(parts.join("\n").as_bytes()).map_err(invalid)?);
    }

    let mut headers: Vec<_> =
        arguments.map("headers").into_iter().map(|(name, it)| (name.to_lowercase(), it)).collect();
    headers.extend(text("username").map(|user| basic_authorization(&user, &text("password").unwrap_or_default())));
    let count = |name: &str| headers.iter().filter(|(header, _)| header == name).count();
    if count("authorization") > 1 || count("content-type") + count("content-md5") > 0 {
        return Err(
            arguments.invalid("headers", "cannot set Content-Type or Content-MD5, nor Authorization with a username")
        );
    }
    Ok(Box::new(Http { client: Client::new(options), headers, update, lock, unlock, held: None }))
}

fn basic_authorization(user: &str, password: &str) -> (String, String) {
    ("authorization".into(), format!("Basic {}", BASE64.encode(format!("{user}:{password}"))))
}

impl Http {
    fn send(&self, method: &str, first: &Url, body: Bytes) -> Result<Response> {
        let mut headers = self.headers.clone();
        if !first.username().is_empty() && !headers.iter().any(|(name, _)| name == "authorization") {
            let plain = |text| percent_decode_str(text).decode_utf8_lossy();
            headers.push(basic_authorization(&plain(first.username()), &plain(first.password().unwrap_or_default())));
        }
        let (mut url, mut redirects) = (first.clone(), 0);
        loop {
            let mut headers = if url.origin() == first.origin() { headers.clone() } else { Vec::new() };
            if !body.is_empty() {
                headers.push(("content-type".into(), "application/json".into()));
                headers.push(("content-md5".into(), BASE64.encode(md5(&body))));
            }
            let _ = (url.set_username(""), url.set_password(None));
            let response = self.client.send(|| client::request(method, url.as_str(), &headers, body.clone()))?;
            let follows = matches!((response.status, method), (307 | 308, _) | (301..=303, "GET"));
            match url.join(response.header("location")) {
                Ok(next) if follows && redirects < MOST_REDIRECTS => (url, redirects) = (next, redirects + 1),
                _ => return Ok(response),
            }
        }
    }

    fn release(&self, info: &LockInfo) -> Result<()> {
        let Some((method, url)) = &self.unlock else { return Ok(()) };
        self.send(method, url, info.to_json().into())?.success().map(drop)
    }
}

impl Workspaces for Http {
    fn list(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        if workspace == DEFAULT_WORKSPACE { Ok(Box::new(self.clone())) } else { Err(no_workspaces()) }
    }

    fn delete(&self, _: &str) -> Result<()> {
        Err(no_workspaces())
    }

    fn only_workspace(&self) -> Option<&str> {
        Some(DEFAULT_WORKSPACE)
    }
}

fn no_workspaces() -> Diagnostic {
    Diagnostic::error(
        "Workspaces are not supported",
        "The http backend holds one state, that of the default workspace.",
    )
    .hint("give each state an address of its own")
}

impl StateStore for Http {
    fn location(&self) -> String {
        // A query may name the state, but may also hold a token.
        let query = self.update.1.query().map(|query| format!("?({:08x})", crc32fast::hash(query.as_bytes())));
        client::without_secrets(self.update.1.as_str()) + &query.unwrap_or_default()
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let response = self.send("GET", &self.update.1, Bytes::new())?;
        match response.status {
            200 => Ok(Some(response.body).filter(|body| !body.is_empty())),
            204 | 404 => Ok(None),
            _ => Err(response.refusal()),
        }
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        let (method, mut url) = self.update.clone();
        if let Some(held) = &self.held {
            url.query_pairs_mut().append_pair("ID", &held.id);
        }
        let response = self.send(&method, &url, bytes)?;
        if matches!(response.status, 200 | 201 | 204) { Ok(()) } else { Err(response.refusal()) }
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        let Some((method, url)) = &self.lock else { return Ok(()) };
        let response = self.send(method, url, info.to_json().into())?;
        match response.status {
            200 => {}
            409 | 423 => info.check_is(LockInfo::from_json(&response.body))?,
            _ => return Err(response.refusal().into()),
        }
        self.held = Some(info.clone());
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |info| self.release(&info))
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        if self.unlock.is_none() {
            return Err(Diagnostic::error("Cannot release the state lock", "The backend has no \"unlock_address\"."));
        }
        self.release(&LockInfo { id: id.into(), ..LockInfo::new("force-unlock", self.location()) })
    }
}
