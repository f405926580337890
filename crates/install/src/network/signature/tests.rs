//! The samples were made by GnuPG, with its clock set to 2020.

use std::fs;

use super::*;

const DOCUMENT: &[u8] = b"first line\nsecond line\n";
const NOT_SIGNED: Result<Signer, &str> = Err("its list of checksums is not signed by any of its keys");

fn sample(name: &str) -> (Vec<u8>, String) {
    let path = format!("{}/src/network/signature/samples/{name}", env!("CARGO_MANIFEST_DIR"));
    (fs::read(format!("{path}.sig")).unwrap(), fs::read_to_string(format!("{path}.asc")).unwrap())
}

#[test]
fn each_kind_of_key_verifies_its_own_document_only() {
    let (_, other_key) = sample("revoked");
    for (name, id, has_expired) in [
        ("rsa", "A4522D1CC84D6861", false),
        ("dsa", "4710492FC6E5D675", false),
        ("p256", "2C7062436B9DC35A", false),
        ("p384", "5C9BE6C64979234A", false),
        ("p521", "1B0828AA98D73946", false),
        ("ed25519", "571D7C307D7088B9", false),
        ("expired-subkey", "4C82785F91E4B5E4", true),
    ] {
        let (signature, key) = sample(name);
        let keys = ["not a key", &other_key, &key.replace('\n', " \r\n")];
        assert_eq!(verify(DOCUMENT, &signature, &keys), Ok(Signer { id: id.into(), has_expired }), "{name}");
        assert_eq!(verify(b"first line\nsecond lime\n", &signature, &keys), NOT_SIGNED, "{name}");
        assert_eq!(verify(DOCUMENT, &signature, &[&other_key]), NOT_SIGNED, "{name}");
    }
    assert_eq!(verify(DOCUMENT, &sample("rsa").0, &[&sample("expired-subkey").1]), NOT_SIGNED);
}

#[test]
fn a_revoked_key_is_refused() {
    let (signature, key) = sample("revoked");
    assert_eq!(verify(DOCUMENT, &signature, &[&key]), Err("its signing key has been revoked"));
}

#[test]
fn a_subkey_counts_only_under_the_key_that_binds_it() {
    let (signature, owner) = sample("expired-subkey");
    let [owner, other] = [owner, sample("rsa").1].map(|text| SignedPublicKey::from_string(&text).unwrap().0);
    let other = SignedPublicKey { public_subkeys: owner.public_subkeys, ..other };
    assert_eq!(verify(DOCUMENT, &signature, &[&other.to_armored_string(None.into()).unwrap()]), NOT_SIGNED);
}

#[test]
fn a_damaged_signature_is_refused() {
    for name in ["rsa", "dsa", "p256", "ed25519"] {
        let (signature, key) = sample(name);
        assert!((0..signature.len()).all(|length| verify(DOCUMENT, &signature[..length], &[&key]).is_err()), "{name}");
        // The signed header, and the numbers at the end.
        for position in (3..20).chain(signature.len() - 20..signature.len()) {
            let mut damaged = signature.clone();
            damaged[position] ^= 1;
            assert!(verify(DOCUMENT, &damaged, &[&key]).is_err(), "{name} at {position}");
        }
    }
}
