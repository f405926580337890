//! Encrypting small secrets with a key in Cloud KMS, through its JSON API.

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use serde_json::{Map, Value as Json};

use super::credentials::Signer;
use super::universe;
use crate::client::HttpRequest;
use crate::{Arguments, Client, Options, Request, Result, urls};

pub struct KmsKey {
    client: Client,
    signer: Signer,
    /// Of the key itself. An operation's name follows it, after a colon.
    url: String,
}

impl KmsKey {
    /// Takes the arguments of the `gcp_kms` key provider.
    pub fn new(arguments: &Arguments) -> Result<Self> {
        // The Google provider reads this variable too, and has it end with the API's version.
        let endpoint = match arguments.variable(&["GOOGLE_KMS_CUSTOM_ENDPOINT"]) {
            Some(custom) => arguments.endpoint("GOOGLE_KMS_CUSTOM_ENDPOINT", &custom)?,
            None => format!("https://cloudkms.{}", universe(arguments)?),
        };
        let name = arguments.required("kms_encryption_key", &[])?;
        Ok(Self {
            client: Client::new(Options::new(&arguments.context)),
            signer: Signer::for_key_provider(arguments)?,
            url: format!("{}/v1/{}", endpoint.trim_end_matches("/v1"), urls::escape_path(&name)),
        })
    }

    /// `associated` is additional authenticated data, which a decryption must give again. It may be empty.
    pub async fn encrypt(&self, plaintext: &[u8], associated: &[u8]) -> Result<Vec<u8>> {
        self.call(&format!("{}:encrypt", self.url), ("plaintext", plaintext), associated, "ciphertext").await
    }

    pub async fn decrypt(&self, ciphertext: &[u8], associated: &[u8]) -> Result<Vec<u8>> {
        // One version of a key can be named to encrypt, but only the key itself decrypts.
        let key = self.url.split("/cryptoKeyVersions/").next().unwrap_or_default();
        self.call(&format!("{key}:decrypt"), ("ciphertext", ciphertext), associated, "plaintext").await
    }

    /// `input` is a field of the request with its bytes, and `output` is the field of the answer.
    async fn call(&self, url: &str, input: (&str, &[u8]), associated: &[u8], output: &str) -> Result<Vec<u8>> {
        let mut body = Map::<String, Json>::new();
        for (field, bytes) in [input, ("additionalAuthenticatedData", associated)] {
            if !bytes.is_empty() {
                body.insert(field.into(), BASE64.encode(bytes).into());
            }
        }
        let request = Request::new("POST", url).json(&body);
        let response = self.client.send_signed(|| self.sign(&request)).await?.success()?;
        BASE64.decode(response.json_text(&format!("/{output}"))?).map_err(|_| response.malformed(output))
    }

    async fn sign(&self, request: &Request) -> Result<HttpRequest> {
        let mut request = request.to_http()?;
        request.headers_mut().extend(self.signer.headers().await?);
        Ok(request)
    }
}
