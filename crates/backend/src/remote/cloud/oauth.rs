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
use oxisol_net::{Client, Options, Request, block_on};
use oxisol_syntax::Diagnostic;
use serde_json::Value as Json;

use super::api::Api;
use crate::{Host, Result};

const LONGEST_REQUEST: u64 = 64 << 10;
const TICK: Duration = Duration::from_millis(20);

/// A login that waits for the browser to come back.
pub struct Authorization {
    /// Where the user agrees.
    pub url: String,
    client: String,
    token_url: Url,
    redirect: String,
    state: String,
    verifier: String,
    listener: TcpListener,
}

fn failed(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Cannot log in", detail)
}

fn secret() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| failed("The system gives no random numbers."))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

/// The name of the token's user, if it is a user's. Fails if the host refuses the token.
pub fn user_of(context: &Context, name: &str, host: &Host, token: &str) -> Result<Option<String>> {
    Ok(Api::new(context, name, host, Some(token))?
        .find("account/details")?
        .map(|user| user.text("username").to_owned()))
}

impl Authorization {
    /// `None` where the host does not offer this flow.
    pub fn start(host: &Host) -> Result<Option<Self>> {
        let has_code =
            |service: &&Json| service["grant_types"].as_array().is_none_or(|all| all.contains(&"authz_code".into()));
        let Some(service) = host.services.get("login.v1").filter(has_code) else { return Ok(None) };
        let invalid = |name: &str| failed(format!("The host's login.v1 service has no valid {name:?}."));
        let endpoint = |name: &str| {
            let url =
                Url::parse(&host.url).ok().zip(service[name].as_str()).and_then(|(base, path)| base.join(path).ok());
            url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| invalid(name))
        };
        let (mut url, token_url) = (endpoint("authz")?, endpoint("token")?);
        let client = service["client"].as_str().ok_or_else(|| invalid("client"))?.to_owned();
        // A `host` block gives its numbers as text.
        let [first, last] =
            [0, 1].map(|end| service["ports"][end].to_string().trim_matches('"').parse().unwrap_or(0u16));
        let listener = (first..=last).find_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok());
        let bound = listener.and_then(|listener| Some((listener.local_addr().ok()?.port(), listener)));
        let (port, listener) = bound.ok_or_else(|| failed(format!("No port from {first} to {last} is free.")))?;

        let (redirect, state, verifier) = (format!("http://localhost:{port}/login"), secret()?, secret()?);
        let scopes: Vec<_> = service["scopes"].as_array().into_iter().flatten().filter_map(Json::as_str).collect();
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &client),
                ("redirect_uri", &redirect),
                ("state", &state),
            ])
            .append_pair("code_challenge", &URL_SAFE_NO_PAD.encode(sha256(verifier.as_bytes())))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))));
        Ok(Some(Self { url: url.into(), client, token_url, redirect, state, verifier, listener }))
    }

    /// Waits for the browser for as long as `keep_waiting` succeeds, and gives the token.
    pub fn finish(self, context: &Context, keep_waiting: impl Fn() -> Result<()>) -> Result<String> {
        self.listener.set_nonblocking(true).map_err(|error| failed(format!("{error}.")))?;
        let (sender, outcomes) = mpsc::channel();
        let code = loop {
            keep_waiting()?;
            // Each on its own thread, since browsers also open connections that they never use.
            if let Ok((stream, _)) = self.listener.accept() {
                let (sender, state) = (sender.clone(), self.state.clone());
                std::thread::spawn(move || answer(&stream, &state).map(|outcome| sender.send(outcome)));
            }
            if let Ok(outcome) = outcomes.recv_timeout(TICK) {
                break outcome?;
            }
        };
        let request = Request::new("POST", self.token_url.as_str()).header("accept", "application/json").form([
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("client_id", &self.client),
            ("redirect_uri", &self.redirect),
            ("code_verifier", &self.verifier),
        ]);
        let client = Client::new(Options::new(context));
        let response = block_on(async { client.send_once(&request).await.map_err(Diagnostic::from) })?;
        response.success()?.json_text("/access_token")
    }
}

/// The code, or the refusal. `None` for a request that is not the answer to this login.
fn answer(mut stream: &TcpStream, state: &str) -> Option<Result<String>> {
    stream.set_nonblocking(false).ok()?;
    let lines = BufReader::new(stream.take(LONGEST_REQUEST)).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let url = Url::parse("http://localhost").ok()?.join(head.first()?.split(' ').nth(1)?).ok()?;
    let field = |wanted: &str| url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value.into_owned());
    let refused = || failed(format!("The host answered {:?}.", field("error").unwrap_or_default()));
    let outcome = (field("state").as_deref() == Some(state)).then(|| field("code").ok_or_else(refused));
    let (status, text) = match outcome {
        Some(Ok(_)) => ("200 OK", "Oxisol has the answer. You can close this page."),
        Some(Err(_)) => ("200 OK", "The login was refused. You can close this page."),
        None => ("400 Bad Request", "This is not the login that Oxisol waits for."),
    };
    let headers = format!("content-type: text/plain\r\ncontent-length: {}\r\nconnection: close", text.len());
    let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{text}");
    outcome
}
