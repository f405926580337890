//! Checks a detached OpenPGP signature against the keys that a registry lists.
//!
//! The registry vouches for those keys whole, so their own certifications prove nothing more, and are read only for
//! expiry and revocation.

mod packets;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

use aws_lc_rs::digest::{self, Digest};
use aws_lc_rs::signature::{self as schemes, ParsedPublicKey, RsaPublicKeyComponents, UnparsedPublicKey};
use dashu_int::UBig;
use dashu_int::fast_div::ConstDivisor;

use self::packets::{PUBLIC_KEY, PUBLIC_SUBKEY, Reader, SIGNATURE, Signature, packets, unarmor};

// Kinds of signature.
const OF_BYTES: u8 = 0x00;
const OF_TEXT: u8 = 0x01;
const KEY_REVOCATION: u8 = 0x20;
const SUBKEY_REVOCATION: u8 = 0x28;

// Kinds of subpacket.
const CREATED: u8 = 2;
const KEY_LIFETIME: u8 = 9;

const RSA: u8 = 1;
const RSA_SIGN_ONLY: u8 = 3;
const DSA: u8 = 17;
const ECDSA: u8 = 19;
const EDDSA: u8 = 22;

const SHA1: u8 = 2;
const SHA256: u8 = 8;
const SHA384: u8 = 9;
const SHA512: u8 = 10;
const SHA224: u8 = 11;

const P256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7];
const P384: &[u8] = &[0x2b, 0x81, 4, 0, 0x22];
const P521: &[u8] = &[0x2b, 0x81, 4, 0, 0x23];
const ED25519: &[u8] = &[0x2b, 6, 1, 4, 1, 0xda, 0x47, 0x0f, 1];

#[derive(Debug, PartialEq)]
pub(super) struct Signer {
    /// Of the primary key.
    pub(super) id: String,
    /// Old releases stay signed by keys that have since expired, so this alone is no fault.
    pub(super) has_expired: bool,
}

/// A key or a subkey, with the signatures that follow it.
struct Key<'a> {
    is_primary: bool,
    body: &'a [u8],
    signatures: Vec<Signature<'a>>,
}

pub(super) fn verify(document: &[u8], signature: &[u8], armored_keys: &[&str]) -> Result<Signer, &'static str> {
    let unarmored = str::from_utf8(signature).ok().and_then(unarmor);
    let signatures = packets(unarmored.as_deref().unwrap_or(signature)).filter(|(tag, _)| *tag == SIGNATURE);
    let signatures: Vec<_> = signatures.filter_map(|(_, body)| Signature::parse(body)).collect();
    if signatures.is_empty() {
        return Err("its signature is not an OpenPGP signature of version 4");
    }
    for bytes in armored_keys.iter().filter_map(|text| unarmor(text)) {
        let keys = keys(&bytes);
        let mut primary = None;
        for key in &keys {
            let primary = *if key.is_primary { primary.insert(key) } else { primary.get_or_insert(key) };
            if signatures.iter().any(|signature| key.check(signature, document).is_some()) {
                if primary.is_revoked() || key.is_revoked() {
                    return Err("its signing key has been revoked");
                }
                return Ok(Signer { id: primary.id(), has_expired: primary.has_expired() || key.has_expired() });
            }
        }
    }
    Err("its list of checksums is not signed by any of its keys")
}

fn keys(bytes: &[u8]) -> Vec<Key<'_>> {
    let mut keys: Vec<Key<'_>> = Vec::new();
    for (tag, body) in packets(bytes) {
        match (tag, keys.last_mut()) {
            (PUBLIC_KEY | PUBLIC_SUBKEY, _) => {
                keys.push(Key { is_primary: tag == PUBLIC_KEY, body, signatures: Vec::new() })
            }
            (SIGNATURE, Some(key)) => key.signatures.extend(Signature::parse(body)),
            _ => {}
        }
    }
    keys
}

impl Key<'_> {
    fn id(&self) -> String {
        let framed = [&[0x99][..], &(self.body.len() as u16).to_be_bytes(), self.body].concat();
        hex::encode_upper(&digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &framed).as_ref()[12..])
    }

    fn is_revoked(&self) -> bool {
        self.signatures.iter().any(|signature| matches!(signature.kind, KEY_REVOCATION | SUBKEY_REVOCATION))
    }

    fn has_expired(&self) -> bool {
        let created = self.body.get(1..).and_then(|rest| Reader(rest).number(4)).unwrap_or_default();
        let newest = self.signatures.iter().max_by_key(|signature| signature.number(CREATED));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        newest
            .and_then(|it| it.number(KEY_LIFETIME))
            .is_some_and(|life| life > 0 && (created as u64 + life as u64) < now)
    }

    /// `Some` if this key made the signature.
    fn check(&self, signature: &Signature<'_>, document: &[u8]) -> Option<()> {
        let mut key = Reader(self.body);
        let &[4, _, _, _, _, algorithm] = key.bytes(6)? else { return None };
        let message = message(signature, document).filter(|_| algorithm == signature.algorithm)?;
        let mut values = Reader(signature.values);
        let hashed = digest::digest(hash_algorithm(signature.hash)?, &message);
        match algorithm {
            RSA | RSA_SIGN_ONLY => {
                let scheme = match signature.hash {
                    SHA1 => &schemes::RSA_PKCS1_1024_8192_SHA1_FOR_LEGACY_USE_ONLY,
                    SHA256 => &schemes::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY,
                    SHA384 => &schemes::RSA_PKCS1_2048_8192_SHA384,
                    SHA512 => &schemes::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY,
                    _ => return None,
                };
                let (n, e) = (key.integer()?, key.integer()?);
                RsaPublicKeyComponents { n, e }.verify(scheme, &message, &padded(values.integer()?, n.len())?).ok()
            }
            DSA => check_dsa(key, values, &hashed),
            ECDSA | EDDSA => {
                let (curve, point) = (key.counted(1)?, key.integer()?);
                let mut pair =
                    |width| Some([padded(values.integer()?, width)?, padded(values.integer()?, width)?].concat());
                let (scheme, width) = match (algorithm, curve, signature.hash) {
                    (EDDSA, ED25519, _) => {
                        let key = UnparsedPublicKey::new(&schemes::ED25519, point.strip_prefix(&[0x40])?);
                        return key.verify(hashed.as_ref(), &pair(32)?).ok();
                    }
                    (ECDSA, P256, SHA256) => (&schemes::ECDSA_P256_SHA256_FIXED, 32),
                    (ECDSA, P384, SHA384) => (&schemes::ECDSA_P384_SHA384_FIXED, 48),
                    (ECDSA, P521, SHA512) => (&schemes::ECDSA_P521_SHA512_FIXED, 66),
                    _ => return None,
                };
                ParsedPublicKey::new(scheme, point).ok()?.verify_sig(&message, &pair(width)?).ok()
            }
            _ => None,
        }
    }
}

/// All that is hashed for a signature of a document.
fn message(signature: &Signature<'_>, document: &[u8]) -> Option<Vec<u8>> {
    let document = match signature.kind {
        OF_BYTES => document.to_vec(),
        OF_TEXT => str::from_utf8(document).ok()?.replace("\r\n", "\n").replace('\n', "\r\n").into(),
        _ => return None,
    };
    Some([&document, signature.signed, &[4, 0xff], &(signature.signed.len() as u32).to_be_bytes()].concat())
}

fn hash_algorithm(code: u8) -> Option<&'static digest::Algorithm> {
    match code {
        SHA1 => Some(&digest::SHA1_FOR_LEGACY_USE_ONLY),
        SHA224 => Some(&digest::SHA224),
        SHA256 => Some(&digest::SHA256),
        SHA384 => Some(&digest::SHA384),
        SHA512 => Some(&digest::SHA512),
        _ => None,
    }
}

fn padded(integer: &[u8], width: usize) -> Option<Vec<u8>> {
    Some([&vec![0; width.checked_sub(integer.len())?], integer].concat())
}

/// FIPS 186-4, section 4.7. Registries accept DSA keys, and the crypto library has no DSA.
fn check_dsa(mut key: Reader<'_>, mut values: Reader<'_>, hashed: &Digest) -> Option<()> {
    let (p, q) = (key.integer().filter(|p| (128..=512).contains(&p.len()))?, key.integer()?);
    let z = hashed.as_ref().get(..q.len()).filter(|z| z.len() >= 20)?;
    let numbers = [p, q, z, key.integer()?, key.integer()?, values.integer()?, values.integer()?];
    let [p, q, z, g, y, r, s] = numbers.map(UBig::from_be_bytes);
    if p <= q || r.is_zero() || r >= q || s.is_zero() || s >= q {
        return None;
    }
    let (field, group) = (ConstDivisor::new(p), ConstDivisor::new(q.clone()));
    let w = group.reduce(s).inv()?;
    let (u1, u2) = ((group.reduce(z) * &w).residue(), (group.reduce(r.clone()) * &w).residue());
    let v = (field.reduce(g).pow(&u1) * field.reduce(y).pow(&u2)).residue() % q;
    (v == r).then_some(())
}
