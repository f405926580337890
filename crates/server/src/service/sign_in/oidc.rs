//! Signing in at an OpenID Connect provider: the code flow, with PKCE, a state and a nonce.

use std::time::Duration;

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use reqwest::{Method, RequestBuilder};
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
const TIMEOUT: Duration = Duration::from_secs(15);

/// A sign-in that is under way. The browser keeps it, sealed, so any replica can finish it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Flow {
    state: String,
    nonce: String,
    verifier: String,
    redirect: String,
    ends_at: i64,
    /// Where the user was going.
    pub(crate) next: String,
    pub(crate) invitation: Option<String>,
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
        let [state, nonce, verifier] = [32, 32, 52].map(random_text);
        let ends_at = (Timestamp::now() + FLOW_LIFETIME).as_second();
        Self { state, nonce, verifier, redirect, ends_at, next, invitation }
    }

    pub(crate) fn seal(&self, keys: &Keys) -> Result<String> {
        Ok(BASE64.encode(keys.seal(FLOW_PLACE, &serde_json::to_vec(self).map_err(Error::internal)?)?))
    }

    /// `state` is what came back from the provider.
    pub(crate) fn open(keys: &Keys, sealed: &str, state: &str) -> Result<Self> {
        let text = BASE64.decode(sealed).ok().and_then(|sealed| keys.open(FLOW_PLACE, &sealed).ok());
        let flow = text.and_then(|text| serde_json::from_slice::<Self>(&text).ok());
        flow.filter(|flow| flow.state == state && flow.ends_at > Timestamp::now().as_second())
            .ok_or_else(|| Error::invalid("This sign-in took too long, or was started elsewhere. Start again."))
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
        let endpoint = discover(provider).await?.authorization_endpoint;
        Ok(Url::parse_with_params(&endpoint, parameters).map_err(unusable)?.into())
    }

    pub(crate) async fn identify(&self, app: &App, code: &str) -> Result<Person> {
        let provider = provider(app)?;
        let discovery = discover(provider).await?;
        let tokens = self.exchange(provider, &discovery, code).await?;
        let keys = fetch(request(Method::GET, &discovery.jwks_uri)?).await?;
        let mut claims = verify(&tokens.id_token, keys, &discovery.issuer, &provider.client_id)?;
        ensure(claims.nonce.as_ref() == Some(&self.nonce), "The provider's token belongs to another sign-in.")?;
        if let (None, Some(url)) = (&claims.email_verified, &discovery.userinfo_endpoint) {
            // Without it the user is still known, only with no address.
            let told = fetch::<Claims>(request(Method::GET, url)?.bearer_auth(&tokens.access_token)).await;
            claims = told.ok().filter(|told| told.sub == claims.sub).unwrap_or(claims);
        }
        let is_verified = claims.email_verified.is_some_and(|it| it == true || it == "true");
        let verified_email = claims.email.filter(|email| is_verified && email.is_ascii()).map(|it| it.to_lowercase());
        Ok(Person { identity: format!("{} {}", discovery.issuer, claims.sub), verified_email })
    }

    async fn exchange(&self, provider: &IdentityProvider, discovery: &Discovery, code: &str) -> Result<Tokens> {
        let mut request = request(Method::POST, &discovery.token_endpoint)?;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect),
            ("code_verifier", &self.verifier),
        ];
        let methods = discovery.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods.is_none_or(|methods| methods.iter().any(|it| it == "client_secret_basic"));
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match provider.client_secret.as_deref() {
            Some(secret) if takes_basic => {
                request = request.basic_auth(encode(&provider.client_id), Some(encode(secret)));
            }
            secret => form.extend(
                secret.map(|it| ("client_secret", it)).into_iter().chain([("client_id", &*provider.client_id)]),
            ),
        }
        fetch(request.form(&form)).await
    }
}

fn provider(app: &App) -> Result<&IdentityProvider> {
    app.settings.sign_in.provider.as_ref().ok_or_else(Error::not_found)
}

async fn discover(provider: &IdentityProvider) -> Result<Discovery> {
    let issuer = provider.issuer.trim_end_matches('/');
    let found: Discovery = fetch(request(Method::GET, &format!("{issuer}/.well-known/openid-configuration"))?).await?;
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
    let named = keys.into_iter().filter(|key| header.kid.as_ref().is_none_or(|id| key["kid"] == **id));
    let usable = (named.filter_map(|key| DecodingKey::from_jwk(&serde_json::from_value(key).ok()?).ok()))
        .filter(|key| key.family() == header.alg.family() && key.family() != AlgorithmFamily::Hmac);
    let tried = usable.map(|key| jsonwebtoken::decode::<Claims>(token, &key, &validation)).reduce(Result::or);
    let claims = tried.ok_or_else(|| refusal(&"none of its keys signed it"))?.map_err(|error| refusal(&error))?.claims;
    if claims.sub.is_empty() || claims.azp.as_ref().is_some_and(|party| party != client_id) {
        return Err(refusal(&"it names nobody, or another client"));
    }
    Ok(claims)
}

fn request(method: Method, url: &str) -> Result<RequestBuilder> {
    let client = oxisol_worker::http_client(url).map_err(unusable)?.timeout(TIMEOUT).build().map_err(unusable)?;
    Ok(client.request(method, url))
}

async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let fetched = async { request.send().await?.error_for_status()?.json().await };
    fetched.await.map_err(|error: reqwest::Error| unusable(format!("{error:?}")))
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::new(StatusCode::BAD_GATEWAY, format!("The identity provider failed: {why}"))
}
