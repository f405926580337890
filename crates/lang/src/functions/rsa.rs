//! RSA decryption with PKCS #1 v1.5 padding (RFC 8017).
//!
//! aws-lc refuses the keys under 2048 bits that Terraform takes. Constant time is not needed here: whoever can call
//! the function already holds the key.

use dashu_int::UBig;
use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::BitTest;

use super::encodings::from_base64;

const KEY_BITS: std::ops::RangeInclusive<usize> = 512..=16_384;

pub(super) struct PrivateKey {
    modulus: UBig,
    exponent: UBig,
}

/// The contents of each DER item in the sequence that `bytes` starts with.
fn der_sequence(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    fn item<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
        let mut length = usize::from(*bytes.split_off(..2)?.last()?);
        if length >= 0x80 {
            length = UBig::from_be_bytes(bytes.split_off(..length - 0x80)?).try_into().ok()?;
        }
        bytes.split_off(..length)
    }
    let mut contents = item(&mut bytes)?;
    Some(std::iter::from_fn(|| item(&mut contents)).collect())
}

/// The length-prefixed fields of OpenSSH's format, after `skipped` bytes.
fn ssh_fields<'a>(bytes: &mut &'a [u8], skipped: usize, count: usize) -> Option<Vec<&'a [u8]>> {
    bytes.split_off(..skipped)?;
    let mut field = || {
        let length = u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?);
        bytes.split_off(..length as usize)
    };
    (0..count).map(|_| field()).collect()
}

impl PrivateKey {
    pub(super) fn parse(pem: &str) -> Option<Self> {
        let (label, rest) = pem.split_once("-----BEGIN ")?.1.split_once("-----")?;
        let bytes = from_base64(&rest.split_once("-----END ")?.0.replace([' ', '\t'], ""))?;
        match label {
            "RSA PRIVATE KEY" => Self::from_pkcs1(&bytes),
            "PRIVATE KEY" => Self::from_pkcs1(der_sequence(&bytes)?.get(2)?),
            "OPENSSH PRIVATE KEY" => Self::from_openssh(&bytes),
            _ => None,
        }
    }

    fn from_pkcs1(bytes: &[u8]) -> Option<Self> {
        let [_version, modulus, _public_exponent, exponent, ..] = der_sequence(bytes)?[..] else { return None };
        Self::new(modulus, exponent)
    }

    fn from_openssh(bytes: &[u8]) -> Option<Self> {
        let mut bytes = bytes.strip_prefix(b"openssh-key-v1\0")?;
        let [b"none", _derivation, _options] = ssh_fields(&mut bytes, 0, 3)?[..] else { return None };
        // The skipped bytes are the number of keys, and then two check numbers.
        let [_public, mut private] = ssh_fields(&mut bytes, 4, 2)?[..] else { return None };
        let [b"ssh-rsa", modulus, _public_exponent, exponent] = ssh_fields(&mut private, 8, 4)?[..] else {
            return None;
        };
        Self::new(modulus, exponent)
    }

    fn new(modulus: &[u8], exponent: &[u8]) -> Option<Self> {
        let modulus = UBig::from_be_bytes(modulus);
        let exponent = UBig::from_be_bytes(exponent);
        if !KEY_BITS.contains(&modulus.bit_len()) || exponent >= modulus {
            return None;
        }
        Some(Self { modulus, exponent })
    }

    pub(super) fn decrypt(&self, ciphertext: &[u8]) -> Option<Vec<u8>> {
        let ciphertext = Some(UBig::from_be_bytes(ciphertext)).filter(|number| *number < self.modulus)?;
        let padded = ConstDivisor::new(self.modulus.clone()).reduce(ciphertext).pow(&self.exponent).residue();
        // A zero byte, which the number does not show, then 2, eight or more bytes of padding, a zero and the message.
        let padded = padded.to_be_bytes();
        let rest = padded.strip_prefix(&[2]).filter(|rest| rest.len() + 2 == self.modulus.bit_len().div_ceil(8))?;
        let padding = rest.iter().position(|&byte| byte == 0).filter(|&length| length >= 8)?;
        Some(rest[padding + 1..].to_vec())
    }
}
