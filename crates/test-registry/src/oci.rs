//! Modules and providers as a repository in an OCI registry serves them.

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::{Reply, Server};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const PROVIDER_TARGET: &str = "application/vnd.opentofu.provider-target";

/// It does not list its tags: a test gives `/v2/NAME/tags/list` the pages that it wants.
pub struct OciRepository<'a> {
    pub server: &'a Server,
    pub name: &'a str,
}

/// The digests of a module package.
pub struct OciModule {
    pub manifest: String,
    pub archive: String,
}

impl OciRepository<'_> {
    pub fn publish_module(&self, tag: &str, archive: Vec<u8>) -> OciModule {
        let layer = self.store("blobs", "archive/zip", archive);
        let manifest = self.store_manifest("application/vnd.opentofu.modulepkg", &layer);
        self.tag(tag, &manifest);
        OciModule { manifest: digest_in(&manifest), archive: digest_in(&layer) }
    }

    /// Each archive follows its platform. Gives their digests.
    pub fn publish_provider(&self, tag: &str, archives: &[(String, Vec<u8>)]) -> Vec<String> {
        let mut digests = Vec::new();
        let mut targets = Vec::new();
        for (platform, archive) in archives {
            let (os, architecture) = platform.split_once('_').expect("a platform is OS_ARCH");
            let layer = self.store("blobs", "archive/zip", archive.clone());
            let mut target = self.store_manifest(PROVIDER_TARGET, &layer);
            target["artifactType"] = PROVIDER_TARGET.into();
            target["platform"] = json!({ "os": os, "architecture": architecture });
            digests.push(digest_in(&layer));
            targets.push(target);
        }
        let kind = "application/vnd.opentofu.provider";
        let index = json!({ "schemaVersion": 2, "mediaType": INDEX, "artifactType": kind, "manifests": targets });
        self.tag(tag, &self.store("manifests", INDEX, index.to_string().into()));
        digests
    }

    fn store_manifest(&self, kind: &str, layer: &Value) -> Value {
        let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST, "artifactType": kind, "layers": [layer] });
        self.store("manifests", MANIFEST, manifest.to_string().into())
    }

    /// Serves the content by its digest, and gives its descriptor.
    fn store(&self, folder: &str, media_type: &str, content: Vec<u8>) -> Value {
        let name = format!("sha256:{}", hex::encode(digest(&SHA256, &content)));
        let descriptor = json!({ "mediaType": media_type, "digest": name, "size": content.len() });
        let reply = Reply::bytes(content).header("Content-Type", media_type).header("Docker-Content-Digest", &name);
        self.server.route(&format!("/v2/{}/{folder}/{name}", self.name), [reply]);
        descriptor
    }

    fn tag(&self, tag: &str, manifest: &Value) {
        let path = |reference: &str| format!("/v2/{}/manifests/{reference}", self.name);
        self.server.route(&path(tag), [self.server.reply(&path(&digest_in(manifest)))]);
    }
}

fn digest_in(descriptor: &Value) -> String {
    descriptor["digest"].as_str().expect("a descriptor has a digest").to_owned()
}
