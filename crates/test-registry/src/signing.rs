//! An OpenPGP key on Ed25519, and its detached signatures, in version 4 of the format.
//!
//! It shares no code with the library that checks them, so that the two cannot agree on a mistake.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};

const CREATED: [u8; 4] = 1_600_000_000_u32.to_be_bytes();
const EDDSA: u8 = 22;
const HASH_SHA256: u8 = 8;
/// The length and the object identifier of Ed25519.
const CURVE: &[u8] = &[9, 0x2b, 6, 1, 4, 1, 0xda, 0x47, 0x0f, 1];
const USER: &[u8] = b"Test registry";

const SIGNATURE_PACKET: u8 = 2;
const PUBLIC_KEY_PACKET: u8 = 6;
const USER_ID_PACKET: u8 = 13;

/// What a signature says of its subject.
const BINARY_DOCUMENT: u8 = 0;
const POSITIVE_CERTIFICATION: u8 = 0x13;

/// A subpacket of key flags.
const MAY_CERTIFY_AND_SIGN: &[u8] = &[2, 27, 3];

pub struct Key(Ed25519KeyPair);

impl Key {
    pub fn generate() -> Self {
        Self(Ed25519KeyPair::generate().expect("there is randomness"))
    }

    pub fn id(&self) -> String {
        hex::encode_upper(self.raw_id())
    }

    pub(crate) fn armored(&self) -> String {
        let certified = [&self.framed(), &[0xb4, 0, 0, 0, USER.len() as u8][..], USER].concat();
        let certification = self.signature(POSITIVE_CERTIFICATION, MAY_CERTIFY_AND_SIGN, &certified);
        let packets = [packet(PUBLIC_KEY_PACKET, &self.body()), packet(USER_ID_PACKET, USER), certification];
        let text = BASE64_STANDARD.encode(packets.concat());
        let lines: Vec<_> = text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
        format!("-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n{}\n-----END PGP PUBLIC KEY BLOCK-----\n", lines.join("\n"))
    }

    pub fn sign(&self, document: &[u8]) -> Vec<u8> {
        self.signature(BINARY_DOCUMENT, &[], document)
    }

    fn body(&self) -> Vec<u8> {
        [&[4], &CREATED[..], &[EDDSA], CURVE, &integer(&[&[0x40], self.0.public_key().as_ref()].concat())].concat()
    }

    /// The key as it is hashed.
    fn framed(&self) -> Vec<u8> {
        [vec![0x99, 0, self.body().len() as u8], self.body()].concat()
    }

    /// The last eight bytes of the fingerprint.
    fn raw_id(&self) -> Vec<u8> {
        digest(&SHA1_FOR_LEGACY_USE_ONLY, &self.framed()).as_ref()[12..].into()
    }

    fn signature(&self, kind: u8, subpackets: &[u8], subject: &[u8]) -> Vec<u8> {
        // Each signature starts with subpackets for its time and its issuer.
        let subpackets = [&[5, 2], &CREATED[..], &[9, 16], &self.raw_id(), subpackets].concat();
        let signed = [&[4, kind, EDDSA, HASH_SHA256, 0, subpackets.len() as u8], &subpackets[..]].concat();
        let hash = digest(&SHA256, &[subject, &signed, &[4, 0xff, 0, 0, 0, signed.len() as u8]].concat());
        let signature = self.0.sign(hash.as_ref());
        let (r, s) = signature.as_ref().split_at(32);
        packet(SIGNATURE_PACKET, &[&signed, &[0, 0][..], &hash.as_ref()[..2], &integer(r), &integer(s)].concat())
    }
}

/// For a body of under 192 bytes.
fn packet(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[0xc0 | tag, body.len() as u8], body].concat()
}

/// A multiprecision integer: its length in bits, and its bytes without leading zeros.
fn integer(bytes: &[u8]) -> Vec<u8> {
    let bytes = &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..];
    let bits = bytes.len() as u16 * 8 - bytes.first().map_or(0, |first| first.leading_zeros() as u16);
    [&bits.to_be_bytes(), bytes].concat()
}
