use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use oxisol_model::Dialect;
use serde_json::{Value as Json, json};

use super::{archive, check_host_name};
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
        let (folder, block) = (tempfile::tempdir().unwrap(), cloud(workspaces));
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
    assert!(error(settings("remote", both)).contains("Invalid workspaces block"));
    assert!(error(settings("remote", json!({ "workspaces": { "name": "a" } }))).contains("organization"));
}

#[test]
fn a_host_name_is_only_a_host_and_a_port() {
    assert_eq!(check_host_name("Example.test:443").unwrap(), "example.test");
    for name in ["", "https://example.test", "a.test/b", "a.test@b.test", "a.test:x", "a b"] {
        assert!(check_host_name(name).is_err(), "{name}");
    }
}

fn write(root: &Path, names: &str) {
    for path in names.split_whitespace().map(|name| root.join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "text").unwrap();
    }
}

/// The files and links of the archive.
fn packed(root: &Path) -> String {
    let bytes = archive::pack(&root.canonicalize().unwrap(), &root.join("data")).unwrap();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&bytes[..]));
    let entries = archive.entries().unwrap().map(Result::unwrap).filter(|entry| !entry.header().entry_type().is_dir());
    let names = entries.map(|entry| {
        let target = entry.link_name().unwrap().map(|target| format!("->{}", target.display()));
        format!("{}{}", entry.path().unwrap().display(), target.unwrap_or_default())
    });
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_archive_leaves_out_what_is_ignored() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    write(root, ".env .git/HEAD .terraform/terraform.tfstate .terraform/providers/p .terraform/modules/m/main.tf");
    write(root, ".terraform/modules/m/.git/HEAD data/terraform.tfstate main.tf");
    assert_eq!(packed(root), ".env .terraform/modules/m/main.tf main.tf");

    write(root, "a.log sub/a.log top sub/top docs/a docs/keep/b sub/x/y cache/z");
    let rules =
        "\u{feff}.env\r\n# note\r\n\r\n*.log\r\n/top\r\ndocs/\r\n!docs/keep/\r\nx/y\r\ncache\r\n.terraformignore";
    fs::write(root.join(".terraformignore"), rules).unwrap();
    assert_eq!(packed(root), ".terraform/modules/m/main.tf docs/keep/b main.tf sub/top");
}

#[test]
fn only_links_that_stay_inside_remain_links() {
    let folder = tempfile::tempdir().unwrap();
    let root = &folder.path().join("root");
    write(folder.path(), "root/main.tf root/sub/a outside/b");
    symlink("..", root.join("sub/up")).unwrap();
    symlink("../outside", root.join("out")).unwrap();
    assert_eq!(packed(root), "main.tf out/b sub/a sub/up->..");
    symlink(".", folder.path().join("outside/again")).unwrap();
    assert!(
        archive::pack(&root.canonicalize().unwrap(), &root.join("data")).unwrap_err().detail.contains("in a circle")
    );
}

#[test]
fn the_upload_starts_above_the_working_directory() {
    let folder = tempfile::tempdir().unwrap();
    let (root, inner) = (folder.path(), &folder.path().join("envs/prod"));
    write(inner, "main.tf");
    for (current, setting) in [(root, ""), (inner, "envs/prod"), (inner, "./envs/prod/"), (root, "envs/prod")] {
        assert_eq!(archive::root(current, setting).unwrap(), root);
    }
    assert!(archive::root(inner, "envs/test").is_err());
}
