//! Signs in as the installation of a GitHub App.

use std::time::Duration;

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use rustls::pki_types::PrivatePkcs1KeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;

use crate::api::Api;
use crate::{Error, Result};

/// Before its end, a token is replaced. That leaves time for the longest download.
const MARGIN: Duration = Duration::from_mins(10);

pub struct GitHubApp {
    id: String,
    key: EncodingKey,
    token: Mutex<Option<Token>>,
}

#[derive(Clone, Deserialize)]
struct Token {
    token: String,
    expires_at: Timestamp,
}

#[derive(Deserialize)]
struct Installation {
    id: i64,
}

impl GitHubApp {
    /// `id` is the App's own or its client ID. None unless `pem` is a private key as GitHub gives one.
    pub fn new(id: &str, pem: &str) -> Option<Self> {
        let key = PrivatePkcs1KeyDer::from_pem_slice(pem.as_bytes()).ok()?;
        let app =
            Self { id: id.into(), key: EncodingKey::from_rsa_der(key.secret_pkcs1_der()), token: Mutex::default() };
        if app.sign().is_ok() { Some(app) } else { None }
    }

    /// For the installation that has the repository of `api`.
    pub(crate) async fn installation_token(&self, api: &Api) -> Result<String> {
        let known = self.token.lock().clone();
        if let Some(known) = known.filter(|token| token.expires_at > Timestamp::now() + MARGIN) {
            return Ok(known.token);
        }
        let proof = self.sign()?;
        let found = api.send_with(&proof, "GET", &format!("{}/installation", api.base), None).await;
        let Installation { id } = match found {
            // The caller must not take it for the absence of what it asked for.
            Err(Error::NotFound) => return Err(Error::Denied("The App is not installed on the repository.".into())),
            found => found?,
        };
        let url = format!("{}/app/installations/{id}/access_tokens", api.root);
        let token: Token = api.send_with(&proof, "POST", &url, Some(json!({}))).await?;
        *self.token.lock() = Some(token.clone());
        Ok(token.token)
    }

    pub(crate) fn forget_token(&self) {
        *self.token.lock() = None;
    }

    /// GitHub takes at most ten minutes, and advises a minute's room for its clock.
    fn sign(&self) -> Result<String> {
        let now = Timestamp::now().as_second();
        let claims = json!({ "iss": self.id, "iat": now - 60, "exp": now + 480 });
        let signed = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key);
        signed.map_err(|_| Error::Denied("The App's private key cannot sign.".into()))
    }
}
