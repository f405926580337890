//! Getting a token through the browser: OAuth's authorization code flow with PKCE, as a host's `login.v1` describes it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use oxisol_context::Context;
use oxisol_net::digest::sha256;
use oxisol_net::urls::Url;
use oxisol_net::{Client, Host, Options, Request, block_on};
use oxisol_syntax::Diagnostic;
use serde::Deserialize;

use super::api::Api;
use crate::Result;
use crate::wire::{self, LoginService};

const LONGEST_REQUEST: u64 = 64 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A login that waits for the browser to come back.
pub struct Authorization {
    /// Where the user agrees.
    pub url: String,
    http: Client,
    client_id: String,
    token_url: Url,
    redirect: String,
    state: String,
    verifier: String,
    listener: TcpListener,
}

fn failed(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Cannot log in", detail)
}

fn invalid_service(field: &str) -> Diagnostic {
    failed(format!("The host's login.v1 service has no valid {field:?}."))
}

fn secret() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| failed("The system gives no random numbers."))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

/// The name of the token's user, if it is a user's. Fails if the host refuses the token.
pub fn user_of(context: &Context, name: &str, host: &Host, token: &str) -> Result<Option<String>> {
    let user: Option<wire::User> = Api::new(context, name, host, Some(token))?.find("account/details")?;
    Ok(user.map(|user| user.attributes.username))
}

/// `path` is relative to where the host's services were found.
fn endpoint(host: &Host, path: Option<&str>) -> Option<Url> {
    let url = Url::parse(&host.url).ok()?.join(path?).ok()?;
    if matches!(url.scheme(), "http" | "https") { Some(url) } else { None }
}

/// On the first free port of those that the service allows, or on any if it does not say.
fn listen(service: &LoginService) -> Result<(TcpListener, u16)> {
    let port = |index: usize| service.ports.get(index).map_or(0, wire::Port::number);
    let first = port(0);
    let last = port(1);
    for port in first..=last {
        if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            && let Ok(address) = listener.local_addr()
        {
            return Ok((listener, address.port()));
        }
    }
    Err(failed(format!("No port from {first} to {last} is free.")))
}

impl Authorization {
    /// `None` where the host does not offer this flow.
    pub fn start(context: &Context, host: &Host) -> Result<Option<Self>> {
        let Some(service) = host.services.get("login.v1") else { return Ok(None) };
        let service = LoginService::deserialize(service).unwrap_or_default();
        if service.grant_types.as_ref().is_some_and(|types| !types.iter().any(|it| it == wire::CODE_GRANT)) {
            return Ok(None);
        }
        let mut url = endpoint(host, service.authz.as_deref()).ok_or_else(|| invalid_service("authz"))?;
        let token_url = endpoint(host, service.token.as_deref()).ok_or_else(|| invalid_service("token"))?;
        let client_id = service.client.clone().ok_or_else(|| invalid_service("client"))?;
        let (listener, port) = listen(&service)?;

        let redirect = format!("http://localhost:{port}/login");
        let state = secret()?;
        let verifier = secret()?;
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &client_id)
            .append_pair("redirect_uri", &redirect)
            .append_pair("state", &state)
            .append_pair("code_challenge", &URL_SAFE_NO_PAD.encode(sha256(verifier.as_bytes())))
            .append_pair("code_challenge_method", "S256");
        if !service.scopes.is_empty() {
            url.query_pairs_mut().append_pair("scope", &service.scopes.join(" "));
        }
        let http = Client::new(Options::new(context));
        Ok(Some(Self { url: url.into(), http, client_id, token_url, redirect, state, verifier, listener }))
    }

    /// Waits for the browser for as long as `keep_waiting` succeeds, and gives the token.
    pub fn finish(self, keep_waiting: impl Fn() -> Result<()>) -> Result<String> {
        let code = self.wait_for_code(keep_waiting)?;
        let request = Request::new("POST", self.token_url.as_str()).header("accept", "application/json").form([
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("client_id", &self.client_id),
            ("redirect_uri", &self.redirect),
            ("code_verifier", &self.verifier),
        ]);
        // A code works only once.
        block_on(async { self.http.send_once(&request).await?.success()?.json_text("/access_token") })
    }

    fn wait_for_code(&self, keep_waiting: impl Fn() -> Result<()>) -> Result<String> {
        self.listener.set_nonblocking(true).map_err(|error| failed(format!("{error}.")))?;
        let (sender, outcomes) = mpsc::channel();
        loop {
            keep_waiting()?;
            // Each on its own thread, since browsers also open connections that they never use.
            if let Ok((stream, _)) = self.listener.accept() {
                let sender = sender.clone();
                let state = self.state.clone();
                std::thread::spawn(move || {
                    if let Some(outcome) = answer(&stream, &state) {
                        let _ = sender.send(outcome);
                    }
                });
            }
            if let Ok(outcome) = outcomes.recv_timeout(POLL_INTERVAL) {
                return outcome;
            }
        }
    }
}

/// The code, or the refusal. `None` for a request that is not the answer to this login.
fn answer(stream: &TcpStream, state: &str) -> Option<Result<String>> {
    stream.set_nonblocking(false).ok()?;
    let lines = BufReader::new(stream.take(LONGEST_REQUEST)).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    // The first line is `GET /login?QUERY HTTP/1.1`.
    let url = Url::parse("http://localhost").ok()?.join(head.first()?.split(' ').nth(1)?).ok()?;
    let field = |wanted: &str| url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned());
    if field("state").as_deref() != Some(state) {
        respond(stream, "400 Bad Request", "This is not the login that Oxisol waits for.");
        return None;
    }
    let Some(code) = field("code") else {
        respond(stream, "200 OK", "The login was refused. You can close this page.");
        return Some(Err(failed(format!("The host answered {:?}.", field("error").unwrap_or_default()))));
    };
    respond(stream, "200 OK", "Oxisol has the answer. You can close this page.");
    Some(Ok(code))
}

fn respond(mut stream: &TcpStream, status: &str, text: &str) {
    let headers = format!("content-type: text/plain\r\ncontent-length: {}\r\nconnection: close", text.len());
    let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}");
}
