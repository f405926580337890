//! Hashes, identifiers and ciphers.

use md5::Md5;
use oxisol_value::{Type, Value};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

use super::encodings::{base64_argument, decoded_text, to_base64};
use super::error::{FunctionError, Result};
use super::function::{Call, Declared, Function, STRING, number, string};
use super::rsa::PrivateKey;

const DEFAULT_BCRYPT_COST: u32 = 10;
const LONGEST_BCRYPT_PASSWORD: usize = 72;

static TEXT: &[Declared] = &[string("str")];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("base64sha256", "The SHA-256 of a string, in Base64.", TEXT, &STRING, base64_hash::<Sha256>),
    Function::new("base64sha512", "The SHA-512 of a string, in Base64.", TEXT, &STRING, base64_hash::<Sha512>),
    Function::new("bcrypt", "A freshly salted hash of a password.", TEXT, &STRING, bcrypt).with_rest(number("cost")),
    Function::new("md5", "The MD5 of a string, in hexadecimal.", TEXT, &STRING, hex_hash::<Md5>),
    Function::new(
        "rsadecrypt",
        "Decrypts RSA PKCS #1 v1.5.",
        &[string("ciphertext"), string("privatekey")],
        &STRING,
        rsadecrypt,
    ),
    Function::new("sha1", "The SHA-1 of a string, in hexadecimal.", TEXT, &STRING, hex_hash::<Sha1>),
    Function::new("sha256", "The SHA-256 of a string, in hexadecimal.", TEXT, &STRING, hex_hash::<Sha256>),
    Function::new("sha512", "The SHA-512 of a string, in hexadecimal.", TEXT, &STRING, hex_hash::<Sha512>),
    Function::new("uuid", "A random UUID, which a plan does not know.", &[], &STRING, |call| {
        Ok(if call.environment.runs_impure { Uuid::new_v4().to_string().into() } else { Value::unknown(Type::String) })
    }),
    Function::new(
        "uuidv5",
        "The UUID of a name in a namespace.",
        &[string("namespace"), string("name")],
        &STRING,
        uuidv5,
    ),
];

fn hex_hash<Hash: Digest>(call: &Call) -> Result {
    Ok(hex::encode(Hash::digest(call.text(0))).into())
}

fn base64_hash<Hash: Digest>(call: &Call) -> Result {
    to_base64(&Hash::digest(call.text(0)))
}

fn bcrypt(call: &Call) -> Result {
    if !call.environment.runs_impure {
        return Ok(Value::unknown(Type::String));
    }
    if call.len() > 2 {
        return Err(FunctionError::at(2, "it takes a password and at most one cost"));
    }
    if call.text(0).len() > LONGEST_BCRYPT_PASSWORD {
        return Err(FunctionError::at(0, "bcrypt takes at most 72 bytes"));
    }
    let cost = match call.get(1).map(|_| call.integer(1)).transpose()? {
        None | Some(..4) => DEFAULT_BCRYPT_COST,
        Some(cost @ 4..=31) => cost as u32,
        Some(_) => return Err(FunctionError::at(1, "the cost must be at most 31")),
    };
    let hash = bcrypt::hash_with_result(call.text(0), cost).map_err(|error| FunctionError::new(error.to_string()))?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA).into())
}

fn rsadecrypt(call: &Call) -> Result {
    let ciphertext = base64_argument(call)?;
    let key = PrivateKey::parse(call.text(1)).ok_or_else(|| {
        FunctionError::at(1, "it is not an RSA private key without a passphrase, in PKCS #1, PKCS #8 or OpenSSH form")
    })?;
    decoded_text(key.decrypt(&ciphertext).ok_or_else(|| FunctionError::at(0, "it was not encrypted for this key"))?)
}

fn uuidv5(call: &Call) -> Result {
    let namespace = match call.text(0) {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => {
            Uuid::try_parse(other).map_err(|_| FunctionError::at(0, "it must be dns, url, oid, x500 or a UUID"))?
        }
    };
    Ok(Uuid::new_v5(&namespace, call.text(1).as_bytes()).to_string().into())
}
