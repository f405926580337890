//! Checks a detached OpenPGP signature against the keys that a registry lists.
//!
//! The library checks the mathematics, and leaves expiry and revocation to its caller.

#[cfg(test)]
mod tests;

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::packet::{Signature, SignatureType};
use pgp::types::{KeyDetails, Tag, Timestamp, VerifyingKey};

#[derive(Debug, PartialEq)]
pub(super) struct Signer {
    /// Of the primary key.
    pub(super) id: String,
    /// Old releases stay signed by keys that have since expired, so this alone is no fault.
    pub(super) has_expired: bool,
}

pub(super) fn verify(document: &[u8], signature: &[u8], armored_keys: &[&str]) -> Result<Signer, &'static str> {
    let signatures: Vec<_> = parse(signature).collect();
    if signatures.is_empty() {
        return Err("its signature is not an OpenPGP signature");
    }
    // Keys are pasted into registries, and the library refuses a line that ends in a space.
    let tidy = |text: &&str| text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
    let texts: Vec<String> = armored_keys.iter().map(tidy).collect();
    for key in texts.iter().flat_map(|text| parse::<SignedPublicKey>(text.as_bytes())) {
        let is_signer = |subkey: &&SignedPublicSubKey| has_signed(&subkey.key, document, &signatures);
        let subkey = key.public_subkeys.iter().filter(is_signer).find_map(|it| Some((it, binding(&key, it)?)));
        if subkey.is_none() && !has_signed(&key.primary_key, document, &signatures) {
            continue;
        }
        let is_revocation = |signature: &Signature| signature.typ() == Some(SignatureType::SubkeyRevocation);
        if !key.details.revocation_signatures.is_empty()
            || subkey.is_some_and(|(subkey, _)| subkey.signatures.iter().any(is_revocation))
        {
            return Err("its signing key has been revoked");
        }
        let has_expired = certification(&key).is_some_and(|terms| has_expired(&key, terms))
            || subkey.is_some_and(|(subkey, terms)| has_expired(&subkey.key, terms));
        return Ok(Signer { id: hex::encode_upper(key.legacy_key_id()), has_expired });
    }
    Err("its list of checksums is not signed by any of its keys")
}

/// What can be read, armoured or not. One damaged key does not spoil a registry's others.
fn parse<'a, T: Deserializable + 'a>(bytes: &'a [u8]) -> impl Iterator<Item = T> + 'a {
    T::from_reader_many_buf(bytes).into_iter().flat_map(|(items, _)| items.map_while(Result::ok))
}

fn has_signed(key: &impl VerifyingKey, document: &[u8], signatures: &[DetachedSignature]) -> bool {
    signatures.iter().any(|signature| signature.verify(key, document).is_ok())
}

/// The newest signature by which the key and the subkey own each other.
fn binding<'a>(key: &SignedPublicKey, subkey: &'a SignedPublicSubKey) -> Option<&'a Signature> {
    let binds = |signature: &&Signature| {
        let consents = |back: &Signature| back.verify_primary_key_binding(&subkey.key, &key.primary_key).is_ok();
        signature.verify_subkey_binding(&key.primary_key, &subkey.key).is_ok()
            && signature.embedded_signature().is_some_and(consents)
    };
    subkey.signatures.iter().filter(binds).max_by_key(|signature| signature.created())
}

/// The key's newest statement about itself. Other people's signatures on it say nothing of its expiry.
fn certification(key: &SignedPublicKey) -> Option<&Signature> {
    let primary = &key.primary_key;
    let of_users = key.details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|it| it.verify_certification(primary, Tag::UserId, &user.id).is_ok())
    });
    let direct = key.details.direct_signatures.iter().filter(|it| it.verify_key(primary).is_ok());
    of_users.chain(direct).max_by_key(|signature| signature.created())
}

fn has_expired(key: &impl KeyDetails, terms: &Signature) -> bool {
    let lifetime = terms.key_expiration_time().and_then(|lifetime| lifetime.as_secs());
    lifetime.is_some_and(|seconds| key.created_at().as_secs().saturating_add(seconds) < Timestamp::now().as_secs())
}
