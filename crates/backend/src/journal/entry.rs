//! The journal's format: a line with its version, then frames of a length, a checksum and one entry in JSON.

use std::borrow::Cow;

use bytes::Bytes;
use oxisol_formats::state_file;
use oxisol_model::InstanceUpdate;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Result;
use crate::encryption::Cipher;
use crate::tracked_store::Fingerprint;

pub(super) const MAGIC: &[u8] = b"oxisol journal ";
pub(super) const HEADER: &[u8] = b"oxisol journal 1\n";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry<'a> {
    /// The first entry. `prior` is how the plan's prior state differs from `base`, the stored one: each update comes
    /// with the [`checksum`] of what it replaced.
    Start {
        base: Fingerprint,
        lineage: String,
        lock_id: Option<String>,
        #[serde(borrow)]
        prior: Vec<(u32, &'a RawValue)>,
    },
    /// An instance's address, and what is about to be done to it.
    Begin(Cow<'a, str>, Cow<'a, str>),
    #[serde(borrow)]
    Update(&'a RawValue),
    /// This state, which holds the first so many updates, is about to be stored.
    Storing(Fingerprint, usize),
    /// A state with the first so many updates was stored.
    Stored(usize),
}

impl Entry<'_> {
    pub(super) fn to_frame(&self, cipher: &Cipher) -> Result<Vec<u8>> {
        frame(serde_json::to_vec(self).unwrap_or_default(), cipher)
    }
}

/// The frame of an `Entry::Update`, without checking the JSON again.
pub(super) fn update_frame(update: &InstanceUpdate, cipher: &Cipher) -> Result<Vec<u8>> {
    let mut text = Vec::with_capacity(1024);
    text.extend_from_slice(b"{\"update\":");
    state_file::write_update(&mut text, update)?;
    text.push(b'}');
    frame(text, cipher)
}

pub(super) fn checksum(update: &InstanceUpdate) -> u32 {
    let mut text = Vec::new();
    if update.instance.is_empty() || state_file::write_update(&mut text, update).is_err() {
        return 0;
    }
    text.retain(|byte| !byte.is_ascii_whitespace());
    crc32fast::hash(&text)
}

fn frame(text: Vec<u8>, cipher: &Cipher) -> Result<Vec<u8>> {
    let payload = cipher.seal(text.into())?;
    Ok([&(payload.len() as u64).to_le_bytes()[..], &crc32fast::hash(&payload).to_le_bytes(), &payload].concat())
}

/// The payloads up to the first frame that is torn. Nothing after that one was ever reported complete.
pub(super) fn payloads(body: Bytes) -> impl Iterator<Item = Bytes> {
    let mut rest = body;
    std::iter::from_fn(move || {
        let (length, tail) = rest.split_first_chunk()?;
        let (sum, tail) = tail.split_first_chunk()?;
        let (payload, tail) = tail.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        // A power cut can leave zeros, which would pass for an empty frame.
        if payload.is_empty() || crc32fast::hash(payload) != u32::from_le_bytes(*sum) {
            return None;
        }
        let payload = rest.slice_ref(payload);
        rest = rest.slice_ref(tail);
        Some(payload)
    })
}
