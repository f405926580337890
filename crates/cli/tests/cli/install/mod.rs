//! `init`, `get`, `providers lock`, `providers mirror` and `cache prune`.

mod backends;
#[cfg(feature = "remote")]
mod cache;
mod local;
#[cfg(feature = "remote")]
mod modules;
#[cfg(feature = "remote")]
mod network;
#[cfg(feature = "remote")]
mod oci;
#[cfg(feature = "remote")]
mod providers;

use oxisol_install::Platform;

use crate::harness::Project;

const LOCK: &str = ".terraform.lock.hcl";

fn requiring(source: &str, version: &str) -> String {
    format!(
        "terraform {{\n  required_providers {{\n    tool = {{ source = {source:?}, version = {version:?} }}\n  }}\n}}\n"
    )
}

/// A package whose program is only this text, which is enough for `init`.
fn package(text: &str) -> Vec<u8> {
    oxisol_test_registry::zip([("terraform-provider-tool", text), ("docs/README", "Read me.")])
}

fn platform() -> String {
    Platform::current().to_string()
}

fn program(source: &str, version: &str) -> String {
    format!(".terraform/providers/{source}/{version}/{}/terraform-provider-tool", platform())
}

fn remove(project: &Project, folder: &str) {
    std::fs::remove_dir_all(project.path(folder)).unwrap();
}

#[cfg(feature = "remote")]
mod served {
    use oxisol_test_registry::{Registry, Server};

    use super::*;

    /// With no mirror, trusting these servers. Any other host would be asked for through the first.
    pub(super) fn project(servers: &[&Server], configuration: &str) -> Project {
        let mut project = Project::new(configuration);
        project.write("../home/.terraformrc", "");
        project.write("../authority.pem", &servers.iter().map(|server| server.authority.as_str()).collect::<String>());
        let path = project.path("../authority.pem");
        project.set("SSL_CERT_FILE", path.to_str().unwrap());
        project.set("HTTPS_PROXY", &format!("http://{}", servers[0].host));
        project
    }

    /// With `acme/tool` at these versions, for this platform and `plan9_mips`.
    pub(super) fn registry(versions: &[&str]) -> Registry {
        let mut registry = Registry::start();
        for version in versions {
            publish(&mut registry, version);
        }
        registry
    }

    pub(super) fn publish(registry: &mut Registry, version: &str) {
        registry.publish_provider(
            "acme/tool",
            version,
            &[(&platform(), package(version)), ("plan9_mips", package("other"))],
        );
    }

    pub(super) fn tool(registry: &Registry) -> String {
        format!("{}/acme/tool", registry.server.host)
    }

    pub(super) fn archive_path(version: &str) -> String {
        format!("/files/terraform-provider-tool_{version}_{}.zip", platform())
    }

    /// How many archives were asked for since the requests were last taken.
    pub(super) fn downloads(server: &Server) -> usize {
        server.take_requests().iter().filter(|request| request.target.ends_with(".zip")).count()
    }
}
