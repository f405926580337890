//! Signing in at an OpenID Connect provider: the code flow, with PKCE, a state and a nonce.

use std::convert::identity;
use std::time::Duration;

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use oxisol_net::{Client, Options, Request};
use oxisol_syntax::Diagnostic;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::accounts::Person;
use super::command_line::challenge_of;
use crate::error::{Error, Result, ensure};
use crate::store::{Keys, random_text};
use crate::{App, IdentityProvider};

pub(crate) const FLOW_LIFETIME: SignedDuration = SignedDuration::from_mins(15);
const FLOW_PLACE: &str = "sign-in flow";
const UNLINKED_PLACE: &str = "unlinked sign-in";
const TIMEOUT: Duration = Duration::from_secs(15);

/// A sign-in that is under way. The browser keeps it, sealed, so any replica can finish it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Flow {
    pub(crate) state: String,
    nonce: String,
    verifier: String,
    redirect: String,
    ends_at: i64,
    /// Where the user was going.
    pub(crate) next: String,
    pub(crate) invitation: Option<String>,
}

/// Someone whom the provider vouched for, and who may now prove with a password which account is theirs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Unlinked {
    pub(crate) person: Person,
    pub(crate) next: String,
    ends_at: i64,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    #[serde(default)]
    access_token: String,
}

#[derive(Deserialize)]
struct KeySet {
    /// Read one by one, since a key of an unknown kind must not spoil the rest.
    keys: Vec<Value>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    nonce: Option<String>,
    azp: Option<String>,
    email: Option<String>,
    /// Some providers send it as a string.
    email_verified: Option<Value>,
}

impl Flow {
    pub(crate) fn new(redirect: String, next: String, invitation: Option<String>) -> Self {
        let ends_at = (Timestamp::now() + FLOW_LIFETIME).as_second();
        Self {
            state: random_text(32),
            nonce: random_text(32),
            verifier: random_text(52),
            redirect,
            ends_at,
            next,
            invitation,
        }
    }

    pub(crate) fn seal(&self, keys: &Keys) -> Result<String> {
        seal(keys, FLOW_PLACE, self)
    }

    /// `state` is what came back from the provider.
    pub(crate) fn open(keys: &Keys, sealed: &str, state: &str) -> Result<Self> {
        let Some(flow) = open::<Self>(keys, FLOW_PLACE, sealed).filter(|flow| flow.state == state) else {
            return Err(Error::invalid("This sign-in is over, or was started elsewhere. Start again."));
        };
        check_in_time(flow.ends_at)?;
        Ok(flow)
    }

    pub(crate) async fn authorization_url(&self, app: &App) -> Result<String> {
        let provider = provider(app)?;
        let parameters = [
            ("response_type", "code"),
            ("scope", "openid email"),
            ("client_id", &provider.client_id),
            ("redirect_uri", &self.redirect),
            ("state", &self.state),
            ("nonce", &self.nonce),
            ("code_challenge", &challenge_of(&self.verifier)),
            ("code_challenge_method", "S256"),
        ];
        let endpoint = discover(app, provider).await?.authorization_endpoint;
        Ok(Url::parse_with_params(&endpoint, parameters).map_err(unusable)?.into())
    }

    pub(crate) async fn identify(&self, app: &App, code: &str) -> Result<Person> {
        let provider = provider(app)?;
        let discovery = discover(app, provider).await?;
        let tokens = self.exchange(app, &discovery, code).await?;
        let keys = fetch(app, "GET", &discovery.jwks_uri, identity).await?;
        let mut claims = verify(&tokens.id_token, keys, &discovery.issuer, &provider.client_id)?;
        ensure(claims.nonce.as_ref() == Some(&self.nonce), "The provider's token belongs to another sign-in.")?;
        if claims.email_verified.is_none()
            && let Some(url) = &discovery.userinfo_endpoint
        {
            // Without it the user is still known, only with no address.
            if let Ok(told) = fetch::<Claims>(app, "GET", url, |request| request.bearer(&tokens.access_token)).await
                && told.sub == claims.sub
            {
                claims = told;
            }
        }
        let is_verified = claims.email_verified.is_some_and(|it| it == true || it == "true");
        let verified_email = claims.email.filter(|email| is_verified && email.is_ascii()).map(|it| it.to_lowercase());
        Ok(Person { identity: format!("{} {}", discovery.issuer, claims.sub), verified_email })
    }

    async fn exchange(&self, app: &App, discovery: &Discovery, code: &str) -> Result<Tokens> {
        let IdentityProvider { client_id, client_secret, .. } = provider(app)?;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect),
            ("code_verifier", &self.verifier),
        ];
        let methods = discovery.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods.is_none_or(|methods| methods.iter().any(|it| it == "client_secret_basic"));
        let authenticate = |request: Request| {
            if let Some(secret) = client_secret {
                if takes_basic {
                    // OAuth wants both parts encoded as in a form, before Basic encodes them again.
                    let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                    return request.basic(&encode(client_id), &encode(secret)).form(form);
                }
                form.push(("client_secret", secret));
            }
            form.push(("client_id", client_id));
            request.form(form)
        };
        fetch(app, "POST", &discovery.token_endpoint, authenticate).await
    }
}

impl Unlinked {
    pub(crate) fn seal(keys: &Keys, person: Person, next: String) -> Result<String> {
        seal(keys, UNLINKED_PLACE, &Self { person, next, ends_at: (Timestamp::now() + FLOW_LIFETIME).as_second() })
    }

    pub(crate) fn open(keys: &Keys, sealed: &str) -> Result<Self> {
        let unlinked = open::<Self>(keys, UNLINKED_PLACE, sealed);
        let unlinked = unlinked.ok_or_else(|| Error::invalid("To link your account, use single sign-on first."))?;
        check_in_time(unlinked.ends_at)?;
        Ok(unlinked)
    }
}

/// As a cookie's value.
fn seal(keys: &Keys, place: &str, value: &impl Serialize) -> Result<String> {
    Ok(BASE64.encode(keys.seal(place, &serde_json::to_vec(value).map_err(Error::internal)?)?))
}

fn open<T: DeserializeOwned>(keys: &Keys, place: &str, sealed: &str) -> Option<T> {
    serde_json::from_slice(&keys.open(place, &BASE64.decode(sealed).ok()?).ok()?).ok()
}

fn check_in_time(ends_at: i64) -> Result<()> {
    ensure(ends_at > Timestamp::now().as_second(), "This sign-in took too long. Start again.")
}

fn provider(app: &App) -> Result<&IdentityProvider> {
    app.settings.sign_in.provider.as_ref().ok_or_else(Error::not_found)
}

async fn discover(app: &App, provider: &IdentityProvider) -> Result<Discovery> {
    let issuer = provider.issuer.trim_end_matches('/');
    let found: Discovery = fetch(app, "GET", &format!("{issuer}/.well-known/openid-configuration"), identity).await?;
    if found.issuer.trim_end_matches('/') != issuer {
        return Err(unusable(format!("{issuer} calls itself {}", found.issuer)));
    }
    Ok(found)
}

fn verify(token: &str, KeySet { keys }: KeySet, issuer: &str, client_id: &str) -> Result<Claims> {
    let refusal = |why: &dyn std::fmt::Display| Error::invalid(format!("The provider's token is not valid: {why}."));
    let header = jsonwebtoken::decode_header(token).map_err(|error| refusal(&error))?;
    let mut validation = Validation::new(header.alg);
    validation.validate_nbf = true;
    validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    validation.set_issuer(&[issuer]);
    validation.set_audience(&[client_id]);
    let mut decoded = Err(refusal(&"none of its keys signed it"));
    for key in usable_keys(keys, &header) {
        decoded = jsonwebtoken::decode::<Claims>(token, &key, &validation).map_err(|error| refusal(&error));
        if decoded.is_ok() {
            break;
        }
    }
    let claims = decoded?.claims;
    if claims.sub.is_empty() || claims.azp.as_ref().is_some_and(|party| party != client_id) {
        return Err(refusal(&"it names nobody, or another client"));
    }
    Ok(claims)
}

/// The keys that may have signed a token with this header.
fn usable_keys(keys: Vec<Value>, header: &Header) -> Vec<DecodingKey> {
    let named = keys.into_iter().filter(|key| header.kid.as_ref().is_none_or(|id| key["kid"] == **id));
    let readable = named.filter_map(|key| DecodingKey::from_jwk(&serde_json::from_value(key).ok()?).ok());
    // The key set is public, so anyone could sign with a symmetric key from it.
    readable.filter(|key| key.family() == header.alg.family() && key.family() != AlgorithmFamily::Hmac).collect()
}

/// `complete` adds to the request. Each URL comes from the provider, so each is checked to be confidential.
async fn fetch<T: DeserializeOwned>(
    app: &App,
    method: &str,
    url: &str,
    complete: impl FnOnce(Request) -> Request,
) -> Result<T> {
    let client = Client::new(Options::confidential(&app.context, url).map_err(unusable)?);
    let request = complete(Request::new(method, url).timeout(TIMEOUT));
    let response = client.send_once(&request).await.map_err(|error| unusable(Diagnostic::from(error)))?;
    let response = response.success().map_err(unusable)?;
    // The parser's own message could quote a token.
    serde_json::from_slice(&response.body).map_err(|_| unusable(response.malformed("JSON of the expected form")))
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::new(StatusCode::BAD_GATEWAY, format!("The identity provider failed: {why}"))
}
