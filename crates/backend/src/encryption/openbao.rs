//! The key provider `openbao`: data keys from the transit engine of OpenBao, or of Vault.

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use oxisol_net::urls::{self, Url};
use oxisol_net::{Arguments, Client, Identity, Options, Request, Response, block_on};
use oxisol_syntax::Diagnostic;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::keys::{Key, base64_argument};
use crate::Result;

pub(super) struct OpenBao {
    client: Client,
    /// Ends with the transit engine's path.
    engine: String,
    headers: Vec<(&'static str, String)>,
    key_name: String,
    key_length: u32,
    associated_data: Option<String>,
}

/// A data key as it is stored.
#[derive(Serialize, Deserialize)]
pub(super) struct WrappedKey {
    /// The server's text, in Base64.
    ciphertext: String,
    /// The key is opened with this, so the argument may change from one run to the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    associated_data: Option<String>,
}

/// OpenBao's clients read each of their variables under Vault's name too.
fn variable(arguments: &Arguments, name: &str) -> Option<String> {
    arguments.variable(&[&format!("BAO_{name}"), &format!("VAULT_{name}")])
}

fn client_options(arguments: &Arguments) -> Result<Options> {
    let invalid = |name: &str, why: &str| {
        Diagnostic::error("Invalid environment variable", format!("BAO_{name}, or VAULT_{name}, {why}."))
    };
    let read = |name: &str| match variable(arguments, name) {
        Some(path) => std::fs::read_to_string(arguments.context.resolve(path))
            .map(Some)
            .map_err(|error| invalid(name, &format!("names a file that cannot be read: {error}"))),
        None => Ok(None),
    };
    let mut options = Options::new(&arguments.context);
    options.is_insecure = arguments.flag("BAO_SKIP_VERIFY", &["BAO_SKIP_VERIFY", "VAULT_SKIP_VERIFY"])?;
    if let Some(pem) = read("CACERT")?.or_else(|| variable(arguments, "CACERT_BYTES")) {
        options.roots = Some(arguments.roots("BAO_CACERT", &pem)?);
    }
    if let Some(certificate) = read("CLIENT_CERT")? {
        let identity = Identity::from_pem(&format!("{certificate}\n{}", read("CLIENT_KEY")?.unwrap_or_default()));
        options.identity =
            Some(identity.ok_or_else(|| invalid("CLIENT_KEY", "must name the certificate's key in PEM"))?);
    }
    Ok(options)
}

impl OpenBao {
    pub(super) fn new(arguments: &Arguments) -> Result<Self> {
        let address = arguments.text("address", &["BAO_ADDR", "VAULT_ADDR"]).unwrap_or("https://127.0.0.1:8200".into());
        let address = urls::parse_web_url(&address)
            .ok_or_else(|| arguments.invalid("address", "must be an http or https URL"))?;
        let path = arguments.text("transit_engine_path", &[]).unwrap_or("transit".into());
        let key_length = arguments.number("key_length", &[], 32)?;
        if !matches!(key_length, 16 | 32 | 64) {
            return Err(arguments.invalid("key_length", "must be 16, 32 or 64"));
        }
        let associated_data = base64_argument(arguments, "associated_data")?;
        let mut headers = vec![("x-vault-request", "true".to_owned())];
        // An agent or a proxy may add the token itself.
        if let Some(token) = arguments.text("token", &["BAO_TOKEN", "VAULT_TOKEN"]) {
            headers.push(("x-vault-token", token));
        }
        if let Some(namespace) = variable(arguments, "NAMESPACE") {
            headers.push(("x-vault-namespace", namespace));
        }
        Ok(Self {
            client: Client::new(client_options(arguments)?),
            engine: format!(
                "{}/v1/{}",
                address.as_str().trim_end_matches('/'),
                urls::escape_path(path.trim_matches('/'))
            ),
            headers,
            key_name: arguments.required("key_name", &[])?,
            key_length,
            associated_data: if associated_data.is_empty() { None } else { Some(BASE64.encode(associated_data)) },
        })
    }

    pub(super) fn generate(&self) -> Result<(Key, WrappedKey)> {
        let input = json!({ "bits": self.key_length * 8 });
        let response = self.call("datakey/plaintext", input, self.associated_data.as_deref())?;
        let ciphertext = BASE64.encode(response.json_text("/data/ciphertext")?);
        let wrapped = WrappedKey { ciphertext, associated_data: self.associated_data.clone() };
        // Vault and older releases of OpenBao ignore associated data here, but not in a decryption. Such a key would
        // encrypt a state that nothing opens.
        if wrapped.associated_data.is_some()
            && let Err(error) = self.open(&wrapped)
        {
            let detail = format!("The server cannot decrypt a new key with its associated_data. {}", error.detail);
            return Err(Diagnostic::error("Cannot make the key", detail)
                .hint("remove associated_data if the server does not support it for data keys"));
        }
        Ok((plaintext(&response)?, wrapped))
    }

    pub(super) fn open(&self, wrapped: &WrappedKey) -> Result<Key> {
        // The server refuses what is left of a damaged text.
        let ciphertext = BASE64.decode(&wrapped.ciphertext).unwrap_or_default();
        let input = json!({ "ciphertext": String::from_utf8_lossy(&ciphertext) });
        plaintext(&self.call("decrypt", input, wrapped.associated_data.as_deref())?)
    }

    fn call(&self, operation: &str, mut input: Json, associated_data: Option<&str>) -> Result<Response> {
        if let Some(data) = associated_data {
            input["associated_data"] = data.into();
        }
        let send =
            |url: &str| block_on(self.client.send(&Request::new("PUT", url).headers(&self.headers).json(&input)));
        let response = send(&format!("{}/{operation}/{}", self.engine, urls::escape(&self.key_name)))?;
        // A standby server sends the client on to the active one. The token must not leave TLS on the way.
        if response.status == 307
            && let Ok(active) = Url::parse(response.header("location"))
            && (active.scheme() == "https" || self.engine.starts_with("http://"))
        {
            return send(active.as_str())?.success();
        }
        response.success()
    }
}

fn plaintext(response: &Response) -> Result<Key> {
    BASE64.decode(response.json_text("/data/plaintext")?).map_err(|_| response.malformed("key"))
}
