use std::fs;
use std::path::Path;

use oxisol_model::Dialect;
use serde_json::{Value as Json, json};

use crate::testing::settings;
use crate::{Backend, BackendRecord, DataFolder, Encryption};

fn cloud(workspaces: Json) -> crate::BackendSettings {
    settings("cloud", json!({ "hostname": "localhost", "organization": "o", "workspaces": workspaces }))
}

/// The hashes and forms are those that Terraform 1.15.5 and OpenTofu 1.11.5 wrote.
#[test]
fn the_record_is_what_each_peer_writes() {
    let listed = json!({ "tags": ["z", "b"], "project": "p" });
    let cases = [
        (json!({ "name": "app-a" }), Dialect::Terraform, 558571629u32, Json::Null),
        (
            listed.clone(),
            Dialect::Terraform,
            1049482698,
            json!({ "value": ["z", "b"], "type": ["tuple", ["string", "string"]] }),
        ),
        (listed, Dialect::OpenTofu, 569971974, json!(["b", "z"])),
        (
            json!({ "tags": { "a": "b" } }),
            Dialect::Terraform,
            964344137,
            json!({ "value": { "a": "b" }, "type": ["object", { "a": "string" }] }),
        ),
    ];
    for (workspaces, dialect, hash, tags) in cases {
        let folder = tempfile::tempdir().unwrap();
        let block = cloud(workspaces);
        let data = DataFolder::at(&crate::testing::context(Path::new("/")), folder.path());
        data.set_backend_record(Some(&BackendRecord::new(&block, block.clone(), dialect))).unwrap();
        let stored: Json = serde_json::from_slice(&fs::read(folder.path().join("terraform.tfstate")).unwrap()).unwrap();
        assert_eq!(
            (&stored["backend"]["hash"], &stored["backend"]["config"]["workspaces"]["tags"]),
            (&json!(hash), &tags)
        );
        let record = data.backend_record().unwrap().unwrap();
        assert!(record.matches(&block), "{hash}");
        for other in [json!(["b"]), json!({ "c": "b" })] {
            assert!(!record.matches(&cloud(json!({ "tags": other }))), "{hash}");
        }
    }
}

#[test]
fn a_mistaken_selection_of_workspaces_is_named() {
    let error = |settings| {
        Backend::new(settings, &DataFolder::at(&crate::testing::context(Path::new("/")), ""), &Encryption::default())
            .err()
            .unwrap()
            .to_string()
    };
    assert!(error(cloud(json!({ "name": "a", "tags": ["b"] }))).contains("cannot be set with"));
    assert!(error(cloud(json!({ "tags": "b" }))).contains("a list or a map of strings"));
    assert!(error(cloud(json!({ "tags": [["b"]] }))).contains("a list or a map of strings"));
    let both = json!({ "organization": "o", "workspaces": { "name": "a", "prefix": "b" } });
    assert!(error(settings("remote", both)).contains("Invalid workspaces configuration"));
    assert!(error(settings("remote", json!({ "workspaces": { "name": "a" } }))).contains("organization"));
}

#[test]
fn outputs_alone_make_a_state_and_keep_their_digits() {
    let output = r#"{"name":"a","value":123456789012345678901234567890,"detailed-type":"number","sensitive":true}"#;
    let bytes = super::store::state_of_outputs(vec![serde_json::from_str(output).unwrap()]);
    let expected = r#""outputs":{"a":{"value":123456789012345678901234567890,"type":"number","sensitive":true}}"#;
    assert!(String::from_utf8_lossy(&bytes).contains(expected));
    assert!(oxisol_formats::state_file::decode(&bytes, "").is_ok());
}
