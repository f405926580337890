//! A provider and module registry for tests, which Terraform and OpenTofu accept too.
//!
//! It listens on loopback only. Clients trust it through `SSL_CERT_FILE`. Every answer is a route that a test may
//! replace, to inject a fault. Being for tests, it panics on what it cannot do.

mod oci;
mod server;
mod signing;

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

pub use oci::{OciModule, OciRepository};
pub use server::{PROXIED_HOST, Reply, Request, Server};
pub use signing::Key;

pub struct Registry {
    pub server: Server,
    /// Signs what is published from now on. With none, releases are not signed.
    pub key: Option<Key>,
    versions: BTreeMap<String, Vec<Value>>,
}

impl Registry {
    pub fn start() -> Self {
        let server = Server::start();
        let services = json!({ "providers.v1": "/v1/providers/", "modules.v1": "/v1/modules/" });
        server.route("/.well-known/terraform.json", [Reply::json(&services)]);
        Self { server, key: Some(Key::generate()), versions: BTreeMap::new() }
    }

    /// `path` is `namespace/name`, and each archive follows its platform. They are served as `/files/NAME`, beside
    /// `terraform-provider-NAME_VERSION_SHA256SUMS` and its `.sig`.
    pub fn publish_provider(&mut self, path: &str, version: &str, archives: &[(&str, Vec<u8>)]) {
        let stem = format!("terraform-provider-{}_{version}", path.rsplit('/').next().unwrap_or(path));
        let sum = |archive: &[u8]| hex::encode(digest(&SHA256, archive));
        let sums: String =
            archives.iter().map(|(platform, archive)| format!("{}  {stem}_{platform}.zip\n", sum(archive))).collect();
        let sums_path = format!("/files/{stem}_SHA256SUMS");
        let signature = self.key.as_ref().map(|key| key.sign(sums.as_bytes())).unwrap_or_default();
        self.server.route(&format!("{sums_path}.sig"), [Reply::bytes(signature)]);
        self.server.route(&sums_path, [Reply::bytes(sums)]);
        let keys = match &self.key {
            Some(key) => json!([{ "key_id": key.id(), "ascii_armor": key.armored() }]),
            None => json!([]),
        };
        let mut platforms = Vec::new();
        for (platform, archive) in archives {
            let (os, arch) = platform.split_once('_').expect("a platform is OS_ARCH");
            let filename = format!("{stem}_{platform}.zip");
            let package = json!({
                "protocols": ["5.0"], "os": os, "arch": arch, "filename": filename, "shasum": sum(archive),
                "download_url": format!("/files/{filename}"),
                "shasums_url": sums_path, "shasums_signature_url": format!("{sums_path}.sig"),
                "signing_keys": { "gpg_public_keys": keys },
            });
            self.server.route(&format!("/v1/providers/{path}/{version}/download/{os}/{arch}"), [Reply::json(&package)]);
            self.server.route(&format!("/files/{filename}"), [Reply::bytes(archive.clone())]);
            platforms.push(json!({ "os": os, "arch": arch }));
        }
        let versions = self.versions.entry(path.into()).or_default();
        versions.push(json!({ "version": version, "protocols": ["5.0"], "platforms": platforms }));
        self.server.route(&format!("/v1/providers/{path}/versions"), [Reply::json(&json!({ "versions": versions }))]);
    }

    /// `path` is `namespace/name/system`. The archive is served as `/files/PATH/VERSION.zip`.
    pub fn publish_module(&mut self, path: &str, version: &str, archive: Vec<u8>) {
        let location = format!("/files/{path}/{version}.zip");
        self.server.route(&location, [Reply::bytes(archive)]);
        let referral = Reply::status(204).header("X-Terraform-Get", &location);
        self.server.route(&format!("/v1/modules/{path}/{version}/download"), [referral]);
        let versions = self.versions.entry(path.into()).or_default();
        versions.push(json!({ "version": version }));
        let list = json!({ "modules": [{ "versions": versions }] });
        self.server.route(&format!("/v1/modules/{path}/versions"), [Reply::json(&list)]);
    }
}

/// An archive of executable files, from their names and contents.
pub fn zip<N: AsRef<str>, C: AsRef<[u8]>>(files: impl IntoIterator<Item = (N, C)>) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().unix_permissions(0o755).compression_level(Some(1));
    for (name, content) in files {
        writer.start_file(name.as_ref(), options).expect("each name comes once");
        writer.write_all(content.as_ref()).expect("the file fits in a zip");
    }
    writer.finish().expect("memory can be written").into_inner()
}
