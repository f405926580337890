//! The `aes_gcm` method, and the JSON envelope around what it seals.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_128_GCM, AES_192_GCM, AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use oxisol_syntax::Diagnostic;
use serde::{Deserialize, Serialize};

use super::Method;
use super::keys::{KeyProvider, Metadata, random};
use crate::Result;

pub(super) struct AesGcm {
    /// As the configuration refers to it.
    pub(super) name: String,
    pub(super) keys: Arc<KeyProvider>,
    pub(super) additional_data: Vec<u8>,
}

/// A state's serial and lineage stay readable, for servers that check them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Envelope {
    #[serde(skip_serializing_if = "Option::is_none")]
    serial: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
    meta: BTreeMap<String, String>,
    encrypted_data: String,
    encryption_version: String,
}

impl AesGcm {
    fn key(&self, bytes: &[u8]) -> Result<LessSafeKey> {
        let key = [&AES_128_GCM, &AES_192_GCM, &AES_256_GCM].into_iter().find_map(|it| UnboundKey::new(it, bytes).ok());
        key.map(LessSafeKey::new).ok_or_else(|| {
            let detail = format!("{} needs a key of 16, 24 or 32 bytes, not {}.", self.name, bytes.len());
            Diagnostic::error("Invalid encryption key", detail)
        })
    }
}

impl Method for AesGcm {
    fn seal(&self, plain: &[u8]) -> Result<Vec<u8>> {
        let (key, metadata) = self.keys.for_sealing()?;
        let mut nonce = [0; NONCE_LEN];
        random(&mut nonce)?;
        let mut data = plain.to_vec();
        let aad = Aad::from(&self.additional_data);
        (self.key(&key)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), aad, &mut data))
            .map_err(|_| Diagnostic::error("Cannot encrypt", format!("{} failed.", self.name)))?;
        let envelope = Envelope {
            meta: metadata.into_iter().map(|(name, text)| (name, BASE64.encode(text))).collect(),
            encrypted_data: BASE64.encode([&nonce[..], &data].concat()),
            encryption_version: "v0".into(),
            // This copies the serial and lineage of a state. A plan is not JSON, and has neither.
            ..serde_json::from_slice(plain).unwrap_or_default()
        };
        Ok(serde_json::to_vec(&envelope).unwrap_or_default())
    }

    fn open(&self, sealed: &[u8]) -> Result<Vec<u8>, String> {
        let failed = |why: &str| format!("{}: {why}", self.name);
        let envelope: Envelope = serde_json::from_slice(sealed).map_err(|_| failed("the data is damaged."))?;
        let decode = |(name, text)| Some((name, BASE64.decode(text).ok()?));
        let metadata: Metadata = envelope.meta.into_iter().filter_map(decode).collect();
        let key = self.keys.for_opening(&metadata).and_then(|key| self.key(&key)).map_err(|it| failed(&it.detail))?;
        let mut data = BASE64.decode(envelope.encrypted_data).unwrap_or_default();
        let plain = data.split_first_chunk_mut().and_then(|(nonce, data)| {
            key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(&self.additional_data), data).ok()
        });
        plain.map(|plain| plain.to_vec()).ok_or_else(|| failed("the key is wrong, or the data is damaged."))
    }
}
