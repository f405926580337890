//! The `http` backend: one state behind a URL.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_net::digest::md5;
use oxisol_net::urls::{self, Url};
use oxisol_net::{
    Arguments, Client, Identity, Options, Request, Response, Retries, basic_authorization, block_on,
    optional_arguments as optional,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::Type;

use super::check_holder;
use crate::backend_type::BackendType;
use crate::store::Workspaces;
use crate::{DEFAULT_WORKSPACE, LockError, LockInfo, Result, StateStore};

const MOST_REDIRECTS: usize = 10;

pub(super) const TYPE: BackendType = BackendType {
    name: "http",
    schema,
    only_terraform: "",
    only_opentofu: "headers",
    configure: |context, values| configure(&Arguments::new(context, "http backend", values.clone())),
};

#[derive(Clone)]
struct Http {
    client: Client,
    headers: Vec<(String, String)>,
    update: Endpoint,
    lock: Option<Endpoint>,
    unlock: Option<Endpoint>,
    held: Option<LockInfo>,
}

#[derive(Clone)]
struct Endpoint {
    method: String,
    url: Url,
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

fn configure(arguments: &Arguments) -> Result<Box<dyn Workspaces>> {
    let address = arguments.required("address", &["TF_HTTP_ADDRESS"])?;
    Ok(Box::new(Http {
        update: Endpoint {
            method: text(arguments, "update_method").unwrap_or("POST".into()),
            url: parse_address(arguments, "address", &address)?,
        },
        lock: locking_endpoint(arguments, "lock")?,
        unlock: locking_endpoint(arguments, "unlock")?,
        client: Client::new(client_options(arguments)?),
        headers: headers(arguments)?,
        held: None,
    }))
}

fn variable_for(name: &str) -> String {
    format!("TF_HTTP_{}", name.to_uppercase())
}

fn text(arguments: &Arguments, name: &str) -> Option<String> {
    arguments.text(name, &[&variable_for(name)])
}

fn parse_address(arguments: &Arguments, name: &str, address: &str) -> Result<Url> {
    urls::parse_web_url(address).ok_or_else(|| arguments.invalid(name, "must be an http or https URL"))
}

/// `action` is `lock` or `unlock`, which names the two arguments and the default method.
fn locking_endpoint(arguments: &Arguments, action: &str) -> Result<Option<Endpoint>> {
    let name = format!("{action}_address");
    let Some(address) = text(arguments, &name) else { return Ok(None) };
    let method = text(arguments, &format!("{action}_method")).unwrap_or(action.to_uppercase());
    Ok(Some(Endpoint { method, url: parse_address(arguments, &name, &address)? }))
}

fn client_options(arguments: &Arguments) -> Result<Options> {
    let number = |name: &str, default| arguments.number(name, &[&variable_for(name)], default);
    let mut options = Options::new(&arguments.context);
    options.retries = Retries {
        count: number("retry_max", 2)?,
        first_pause: Duration::from_secs(number("retry_wait_min", 1)?.into()),
        longest_pause: Duration::from_secs(number("retry_wait_max", 30)?.into()),
    };
    options.is_insecure = arguments.flag("skip_cert_verification", &[])?;
    if let Some(pem) = text(arguments, "client_ca_certificate_pem") {
        options.roots = Some(arguments.roots("client_ca_certificate_pem", &pem)?);
    }
    let certificate = text(arguments, "client_certificate_pem");
    let key = text(arguments, "client_private_key_pem");
    if certificate.is_some() || key.is_some() {
        let pem = format!("{}\n{}", certificate.unwrap_or_default(), key.unwrap_or_default());
        let invalid = || arguments.invalid("client_certificate_pem", "and its private key must both be given, in PEM");
        options.identity = Some(Identity::from_pem(&pem).ok_or_else(invalid)?);
    }
    Ok(options)
}

fn headers(arguments: &Arguments) -> Result<Vec<(String, String)>> {
    let given = arguments.map("headers").into_iter();
    let mut headers: Vec<_> = given.map(|(name, value)| (name.to_lowercase(), value)).collect();
    if let Some(user) = text(arguments, "username") {
        let password = text(arguments, "password").unwrap_or_default();
        headers.push(("authorization".into(), basic_authorization(&user, &password)));
    }
    let count = |name: &str| headers.iter().filter(|(header, _)| header == name).count();
    if count("authorization") > 1 || count("content-type") + count("content-md5") > 0 {
        let why = "cannot set Content-Type or Content-MD5, nor Authorization with a username";
        return Err(arguments.invalid("headers", why));
    }
    Ok(headers)
}

impl Http {
    fn send(&self, method: &str, first: &Url, body: Bytes) -> Result<Response> {
        let mut url = first.clone();
        let mut redirects = 0;
        loop {
            let mut request = Request::new(method, urls::without_login(&url)).body(body.clone());
            // The headers may hold credentials, which are for the configured host alone.
            if url.origin() == first.origin() {
                request = self.authorize(request, first);
            }
            if !body.is_empty() {
                request = request.header("content-type", "application/json");
                request = request.header("content-md5", BASE64.encode(md5(&body)));
            }
            let response = block_on(self.client.send(&request))?;
            // Only 307 and 308 ask for the same method and body again.
            let is_redirect = matches!((response.status, method), (307 | 308, _) | (301..=303, "GET"));
            match url.join(response.header("location")) {
                Ok(next) if is_redirect && redirects < MOST_REDIRECTS => url = next,
                _ => return Ok(response),
            }
            redirects += 1;
        }
    }

    /// A login in the configured `url` counts only where the arguments give none.
    fn authorize(&self, request: Request, url: &Url) -> Request {
        let request = request.headers(&self.headers);
        if url.username().is_empty() || self.headers.iter().any(|(name, _)| name == "authorization") {
            return request;
        }
        request.basic(&urls::unescape(url.username()), &urls::unescape(url.password().unwrap_or_default()))
    }

    fn release(&self, info: &LockInfo) -> Result<()> {
        if let Some(Endpoint { method, url }) = &self.unlock {
            self.send(method, url, info.to_json().into())?.success()?;
        }
        Ok(())
    }

    /// Stands for someone else's lock, of which the server checks only the id.
    fn foreign_lock(&self, id: &str) -> LockInfo {
        LockInfo { id: id.into(), ..LockInfo::new("force-unlock", self.location()) }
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
        let query = self.update.url.query().map(|query| format!("?({:08x})", crc32fast::hash(query.as_bytes())));
        urls::without_secrets(self.update.url.as_str()) + &query.unwrap_or_default()
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let response = self.send("GET", &self.update.url, Bytes::new())?;
        match response.status {
            200 => Ok(Some(response.body).filter(|body| !body.is_empty())),
            204 | 404 => Ok(None),
            _ => Err(response.refusal()),
        }
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        let Endpoint { method, mut url } = self.update.clone();
        if let Some(held) = &self.held {
            url.query_pairs_mut().append_pair("ID", &held.id);
        }
        let response = self.send(&method, &url, bytes)?;
        if matches!(response.status, 200 | 201 | 204) { Ok(()) } else { Err(response.refusal()) }
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        let Some(Endpoint { method, url }) = &self.lock else { return Ok(()) };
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
        let Some(info) = self.held.take() else { return Ok(()) };
        self.release(&info)
    }

    fn adopt_lock(&mut self, id: &str, holder: Option<&LockInfo>) -> Result<()> {
        // A server that does not describe the holder is left to check the id that comes with each write.
        if holder.is_some() {
            check_holder(holder, id)?;
        }
        self.held = Some(self.foreign_lock(id));
        Ok(())
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        if self.unlock.is_none() {
            return Err(Diagnostic::error("Failed to unlock state", "The backend has no \"unlock_address\"."));
        }
        self.release(&self.foreign_lock(id))
    }
}
