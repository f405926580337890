//! Proves an application's identity with its certificate. `azure_identity` can do that only with OpenSSL.

use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use aws_lc_rs::{digest, rand};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64_URL, Engine};
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use serde_json::json;

use crate::arguments::resolve_with_home;
use crate::{Arguments, Result};

const INLINE: &str = "client_certificate";
const PATH: &str = "client_certificate_path";
/// The longest life that Microsoft advises for an assertion.
const ASSERTION_SECONDS: i64 = 10 * 60;

pub(super) struct Certificate {
    key: RsaKeyPair,
    der: Vec<u8>,
}

impl Certificate {
    /// Opens the PKCS #12 archive that the arguments give, if they give one.
    pub(super) fn from_arguments(arguments: &Arguments) -> Result<Option<Self>> {
        let (name, archive) = if let Some(text) = arguments.text(INLINE, &["ARM_CLIENT_CERTIFICATE"]) {
            let decoded = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            (INLINE, decoded.map_err(|_| arguments.invalid(INLINE, "must be in base64"))?)
        } else if let Some(path) = arguments.text(PATH, &["ARM_CLIENT_CERTIFICATE_PATH"]) {
            let unreadable = |error| arguments.invalid(PATH, &format!("names a file that cannot be read: {error}"));
            (PATH, std::fs::read(resolve_with_home(&arguments.context, &path)).map_err(unreadable)?)
        } else {
            return Ok(None);
        };
        let password = arguments.text("client_certificate_password", &["ARM_CLIENT_CERTIFICATE_PASSWORD"]);
        let store = KeyStore::from_pkcs12(&archive, &password.unwrap_or_default(), Pkcs12ImportPolicy::Strict);
        let store = store.map_err(|_| {
            arguments.invalid(name, "must give a PKCS #12 archive that \"client_certificate_password\" opens")
        })?;
        let incomplete = || arguments.invalid(name, "must give a certificate with its RSA key");
        let (_, chain) = store.private_key_chain().ok_or_else(incomplete)?;
        let key = RsaKeyPair::from_pkcs8(chain.key().as_der()).map_err(|_| incomplete())?;
        Ok(Some(Self { key, der: chain.certs().first().ok_or_else(incomplete)?.as_der().to_vec() }))
    }

    /// A JSON Web Token for Entra ID's endpoint at `token_url`.
    pub(super) fn assertion(&self, client_id: &str, token_url: &str) -> Result<String> {
        let thumbprint = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &self.der);
        // With the certificate itself, an application that trusts a subject and an issuer accepts the token too.
        let chain = [BASE64_STANDARD.encode(&self.der)];
        let header = json!({ "alg": "RS256", "typ": "JWT", "x5t": BASE64_URL.encode(thumbprint), "x5c": chain });
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({
            "aud": token_url,
            "iss": client_id,
            "sub": client_id,
            "jti": uuid::Uuid::new_v4().to_string(),
            "nbf": now,
            "exp": now + ASSERTION_SECONDS,
        });
        let message = format!("{}.{}", BASE64_URL.encode(header.to_string()), BASE64_URL.encode(claims.to_string()));
        let mut signature = vec![0; self.key.public_modulus_len()];
        let signed = self.key.sign(&RSA_PKCS1_SHA256, &rand::SystemRandom::new(), message.as_bytes(), &mut signature);
        signed.map_err(|_| super::no_credentials("The key of the client certificate cannot sign"))?;
        Ok(format!("{message}.{}", BASE64_URL.encode(signature)))
    }
}
