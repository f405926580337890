use std::fs;
use std::path::Path;

use oxisol_model::{RemoteStates, State};
use oxisol_syntax::ExprKind;
use serde_json::json;

use super::*;
use crate::remote::fake::{self, answer, serve};
use crate::testing::*;
use crate::{Backend, DataFolder, RemoteStateReader};

const METHODS: &str = r#"
    key_provider "pbkdf2" "p" { passphrase = "correct-horse-battery" }
    key_provider "pbkdf2" "q" {
      chain         = key_provider.pbkdf2.p
      iterations    = 200000
      hash_function = "sha256"
    }
    method "aes_gcm" "p" { keys = key_provider.pbkdf2.p }
    method "aes_gcm" "q" { keys = key_provider.pbkdf2.q }
    method "unencrypted" "plain" {}
"#;

fn constant(expr: &Expr) -> Result<Value> {
    let ExprKind::Literal(value) = &expr.kind else { return Ok(expr.as_string().cloned().unwrap().into()) };
    Ok(value.clone())
}

/// The first text follows [`METHODS`], and the others override it.
fn configured(texts: &[&str]) -> Result<Encryption, Diagnostics> {
    let parse = |(position, text): (usize, &&str)| {
        let text = format!("{}{text}", if position == 0 { METHODS } else { "" });
        let (body, diagnostics) = oxisol_syntax::parse_file(&Sources::new().insert("main.tofu", text));
        assert!(diagnostics.is_empty(), "{diagnostics}");
        body
    };
    decode(&Context::new("/"), &texts.iter().enumerate().map(parse).collect::<Vec<_>>(), &constant)
}

fn backend(folder: &Path, text: &str) -> Backend {
    let settings = settings("local", json!({ "path": folder.join("state") }));
    Backend::new(settings, &DataFolder::of(&context(folder)), &configured(&[text]).unwrap()).unwrap()
}

fn holds_secret(folder: &Path) -> bool {
    names_in(folder)
        .iter()
        .any(|name| String::from_utf8_lossy(&fs::read(folder.join(name)).unwrap()).contains("t0p-secret"))
}

#[test]
fn a_state_that_opentofu_encrypted_is_read_only_with_its_key() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("state"), include_str!("from_opentofu.tfstate")).unwrap();
    let outputs = |texts: &[&str]| {
        let reader = RemoteStateReader::new(
            &DataFolder::of(&context(folder.path())),
            &configured(texts).unwrap(),
            |_, _| unreachable!(),
        );
        reader.outputs("local", &local(folder.path()).settings().config, "default")
    };
    let sources = "remote_state_data_sources {\n remote_state_data_source \"a\" { method = method.aes_gcm.p }\n}";
    assert!(outputs(&[sources]).unwrap().unwrap().contains_key("a"));
    assert!(outputs(&[""]).unwrap_err().contains("is encrypted"));
    let wrong = r#"key_provider "pbkdf2" "p" { passphrase = "wrong-horse-battery" }"#;
    assert!(outputs(&[sources, wrong]).unwrap_err().contains("the key is wrong"));
}

#[test]
fn a_reference_in_json_may_be_bare_or_interpolated() {
    for (method, is_valid) in
        [("method.aes_gcm.p", true), ("${method.aes_gcm.p}", true), ("${method.aes_gcm.x}", false)]
    {
        let sources = Sources::new();
        let methods = oxisol_syntax::parse_file(&sources.insert("main.tofu", METHODS)).0;
        let state = json!({ "state": { "method": method } }).to_string();
        let state = oxisol_syntax::parse_json_file(&sources.insert("state.tofu.json", state)).0;
        assert_eq!(decode(&Context::new("/"), &[methods, state], &constant).is_ok(), is_valid, "{method}");
    }
}

#[test]
fn a_fallback_moves_a_state_to_encryption_and_nothing_stays_in_the_clear() {
    let folder = tempfile::tempdir().unwrap();
    let state = state_of(&[("t.a", "t0p-secret")]);
    open(&local(folder.path())).write(&state).unwrap();
    let strict = backend(folder.path(), "state { method = method.aes_gcm.q }");
    assert!(open(&strict).read(&mut Diagnostics::new()).unwrap_err().detail.contains("is not encrypted"));

    let moving = "state {\n method = method.aes_gcm.q\n fallback { method = method.unencrypted.plain }\n}";
    open(&backend(folder.path(), moving)).write(&state).unwrap();
    let mut session = open(&strict);
    let prior = session.read(&mut Diagnostics::new()).unwrap();
    futures::executor::block_on(session.journal(&prior).unwrap().record(update("t.b", Some("t0p-secret")))).unwrap();
    drop(session);
    assert!(names_in(folder.path()).len() == 3 && !holds_secret(folder.path()));
    assert_eq!(listing(&peek(&strict).0), ["t.a=t0p-secret", "t.b=t0p-secret"]);
    assert!(open(&local(folder.path())).write(&State::default()).is_err());
}

#[test]
fn force_unlock_needs_the_key_of_the_journal_and_stores_its_results_encrypted() {
    let folder = tempfile::tempdir().unwrap();
    let server = serve(fake::http());
    let remote = |text: &str| {
        let url = &server.url;
        let settings = settings("http", json!({ "address": url, "lock_address": url, "unlock_address": url }));
        Backend::new(settings, &DataFolder::of(&context(folder.path())), &configured(&[text]).unwrap()).unwrap()
    };
    let with_key = remote("state { method = method.aes_gcm.q }");
    let id = die_holding_the_lock(&with_key, "t0p-secret");

    let error = remote("").force_unlock("default", &id, &mut Diagnostics::new()).unwrap_err();
    assert!(error.detail.contains("is encrypted"), "{error}");
    assert!(with_key.open("default", locking()).is_err());

    with_key.force_unlock("default", &id, &mut Diagnostics::new()).unwrap();
    assert!(names_in(&folder.path().join(".terraform/journals")).is_empty());
    assert_eq!(listing(&open(&with_key).read(&mut Diagnostics::new()).unwrap()), ["t.a=t0p-secret"]);
    assert!(!format!("{:?}", server.log.lock()).contains("t0p-secret"));
}

const KEY: &str = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=";

fn key_provider(context: &Context, kind: &str, values: serde_json::Value) -> Result<keys::KeyProvider> {
    let values = oxisol_value::json::decode_plain(values.to_string()).unwrap();
    let values = crate::settings::conform(&keys::schema(kind).unwrap(), &values, "test").unwrap();
    keys::KeyProvider::new(kind, &oxisol_net::Arguments::new(context, format!("key_provider.{kind}.k"), values), None)
}

fn body_of(request: &fake::Seen) -> serde_json::Value {
    serde_json::from_str(&request.body).unwrap()
}

#[test]
fn openbao_opens_a_key_with_the_associated_data_that_is_stored_beside_it() {
    let active = serve(|_| answer(200, json!({ "data": { "plaintext": KEY, "ciphertext": "vault:v1:x" } })));
    let active_url = active.url.clone();
    let standby = serve(move |request| (307, format!("location: {active_url}{}\r\n", request.path), String::new()));
    let context = context(Path::new("/")).with_variable("BAO_ADDR", &standby.url);
    let context = context.with_variable("VAULT_TOKEN", "token").with_variable("BAO_NAMESPACE", "team");
    let provider = |data: &str| {
        let values = json!({ "key_name": "k", "transit_engine_path": "/keys/", "associated_data": data });
        key_provider(&context, "openbao", values)
    };
    let (made, metadata) = provider("YQ==").unwrap().for_sealing().unwrap();
    let stored: serde_json::Value = serde_json::from_slice(&metadata["key_provider.openbao.k"]).unwrap();
    assert_eq!(stored, json!({ "ciphertext": "dmF1bHQ6djE6eA==", "associated_data": "YQ==" }));
    assert_eq!(provider("Yg==").unwrap().for_opening(&metadata).unwrap(), made);

    let log = active.log.lock();
    let opening = log.last().unwrap();
    assert_eq!([&log[0].path, &opening.path], ["/v1/keys/datakey/plaintext/k", "/v1/keys/decrypt/k"]);
    assert_eq!(body_of(&log[0]), json!({ "bits": 256, "associated_data": "YQ==" }));
    assert_eq!(body_of(opening), json!({ "ciphertext": "vault:v1:x", "associated_data": "YQ==" }));
    assert_eq!([opening.field("x-vault-token"), opening.field("x-vault-namespace")], ["token", "team"]);

    assert!(provider("not Base64").err().unwrap().detail.contains("must be in Base64"));
    assert!(key_provider(&context, "openbao", json!({ "key_name": "k", "key_length": 24 })).is_err());
}

#[test]
fn gcp_kms_wraps_a_new_key_and_opens_it_only_with_the_same_additional_data() {
    const NAME: &str = "projects/p/locations/global/keyRings/r/cryptoKeys/k";
    let mut encrypted = json!(null);
    let server = serve(move |request| {
        let body = body_of(request);
        if request.path.ends_with(":encrypt") {
            encrypted = body;
            return answer(200, json!({ "ciphertext": "YmxvYg==" }));
        }
        if body
            != json!({ "ciphertext": "YmxvYg==", "additionalAuthenticatedData": encrypted["additionalAuthenticatedData"] })
        {
            return answer(400, json!({ "error": { "message": "Decryption failed" } }));
        }
        answer(200, json!({ "plaintext": encrypted["plaintext"] }))
    });
    let context = context(Path::new("/")).with_variable("GOOGLE_KMS_CUSTOM_ENDPOINT", format!("{}/v1/", server.url));
    let provider = |data: &str, length: u32| {
        let values = json!({
            "kms_encryption_key": format!("{NAME}/cryptoKeyVersions/2"),
            "key_length": length,
            "access_token": "token",
            "additional_authenticated_data": data,
        });
        key_provider(&context, "gcp_kms", values)
    };
    let (made, metadata) = provider("YQ==", 32).unwrap().for_sealing().unwrap();
    assert_eq!(made.len(), 32);
    assert_eq!(metadata["key_provider.gcp_kms.k"], br#"{"ciphertext":"YmxvYg=="}"#);
    assert_eq!(provider("YQ==", 32).unwrap().for_opening(&metadata).unwrap(), made);
    assert!(provider("Yg==", 32).unwrap().for_opening(&metadata).unwrap_err().detail.contains("Decryption failed"));
    assert!(provider("YQ==", 0).is_err());

    let log = server.log.lock();
    assert_eq!(log[0].path, format!("/v1/{NAME}/cryptoKeyVersions/2:encrypt"));
    assert_eq!(log[1].path, format!("/v1/{NAME}:decrypt"));
    assert_eq!(body_of(&log[0])["additionalAuthenticatedData"], "YQ==");
    assert_eq!(log[0].field("authorization"), "Bearer token");
}

#[test]
fn aws_kms_makes_a_key_and_recovers_it() {
    let server = serve(|_| answer(200, json!({ "Plaintext": KEY, "CiphertextBlob": "YmxvYg==" })));
    let values =
        json!({ "kms_key_id": "k", "key_spec": "AES_256", "region": "r", "access_key": "a", "secret_key": "s" });
    let context = context(Path::new("/")).with_variable("AWS_ENDPOINT_URL_KMS", &server.url);
    let provider = || key_provider(&context, "aws_kms", values.clone()).unwrap();
    let (made, metadata) = provider().for_sealing().unwrap();
    assert_eq!(metadata["key_provider.aws_kms.k"], br#"{"ciphertext_blob":"YmxvYg=="}"#);
    assert_eq!(provider().for_opening(&metadata).unwrap(), made);
    assert_eq!(server.log.lock()[1].field("x-amz-target"), "TrentService.Decrypt");
}

#[test]
fn mistakes_are_refused() {
    let used = "plan { method = method.aes_gcm.p }";
    let cases: &[(&[&str], &str)] = &[
        (&["state { enforced = true }"], "names no method"),
        (
            &["state { enforced = true }", "state {\n enforced = false\n method = method.unencrypted.plain\n}"],
            "enforced",
        ),
        (&["state { method = method.aes_gcm.pp }"], "Did you mean \"method.aes_gcm.p\""),
        (&[used, r#"key_provider "pbkdf2" "p" { passphrase = "short" }"#], "16 characters"),
        (&[used, r#"key_provider "pbkdf2" "p" { iterations = 1 }"#], "must lie between"),
        (&[used, r#"key_provider "pbkdf2" "p" { chain = key_provider.pbkdf2.q }"#], "depends on itself"),
        (
            &[
                used,
                "key_provider \"azure_vault\" \"g\" {}\nmethod \"aes_gcm\" \"p\" { keys = key_provider.azure_vault.g }",
            ],
            "\"azure_vault\"",
        ),
        (&[r#"method "unencrypted" "plain" {}"#], "declared twice"),
    ];
    for (texts, cause) in cases {
        let error = configured(texts).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
