//! Publishing a module, and what clients and its page then get.

use serde_json::json;

use super::harness::{ARCHIVE, Server, archive, text};
use super::scenes::assert_has;

const VERSIONS: &str = "registry-modules/acme/network/aws/versions";
const INSTALLABLE: &str = "/api/registry/v1/modules/acme/Network/aws/versions";

impl Server {
    async fn with_module() -> Self {
        let server = Self::start().await;
        server.post("organizations/acme/registry-modules", json!({ "name": "network", "provider": "aws" })).await.ok();
        server
    }

    async fn upload_link(&self, version: &str) -> String {
        text(&self.post(VERSIONS, json!({ "version": version })).await.ok().json()["data"]["links"]["upload"])
    }
}

#[tokio::test]
async fn a_version_is_offered_once_it_is_uploaded_and_never_changes() {
    let server = Server::with_module().await;
    let files = archive(&[("./main.tf", "")]);
    server.upload_link("2.0.0").await;
    for version in ["v1.9.0", "1.10.0"] {
        let link = server.upload_link(version).await;
        server.send("", "PUT", &link, files.clone()).await.ok();
        server.send("", "PUT", &link, files.clone()).await.ok();
        server.send("", "PUT", &link, archive(&[("other.tf", "")])).await.refused(409, "uploaded already");
    }
    let expected = json!([{ "version": "1.10.0" }, { "version": "1.9.0" }]);
    assert_eq!(server.get(INSTALLABLE).await.json()["modules"][0]["versions"], expected);
    server.post(VERSIONS, json!({ "version": "1.9.0" })).await.refused(422, "published already");
    server.post(VERSIONS, json!({ "version": "latest" })).await.refused(422, "not a version");

    let link = server.upload_link("2.0.0").await;
    server.send("", "PUT", &link, ARCHIVE).await.refused(422, "gzipped tar");
    server.send("", "PUT", &link, archive(&[("README.md", "")])).await.refused(422, "no .tf file");
    server.send("", "PUT", &link, archive(&[("main.tf", "\nvariable {")])).await.refused(422, "main.tf:2");
}

#[tokio::test]
async fn a_run_installs_only_its_own_organizations_modules() {
    let server = Server::with_module().await;
    server.post("organizations", json!({ "name": "other" })).await.ok();
    let other = server.post("organizations/other/workspaces", json!({ "name": "shop" })).await.id();
    for (workspace, status) in [(server.workspace("shop").await, 200), (other, 404)] {
        server.run(&workspace, json!({})).await;
        let token = text(&server.start_job().await.1["api_token"]);
        assert_eq!(server.send(&token, "GET", INSTALLABLE, "").await.status, status);
        assert!(server.send(&token, "POST", VERSIONS, "").await.status >= 403);
    }
}

#[tokio::test]
async fn the_page_shows_each_versions_inputs_and_outputs() {
    let server = Server::with_module().await;
    let variables = r#"
        variable "block" {
          type        = list(string)
          description = "Its <b>addresses."
        }
        variable "key" {
          default   = "hunter2"
          sensitive = true
        }"#;
    let files = [
        ("variables.tf", variables),
        ("out.tf.json", r#"{"output": {"vpc_id": {"value": 1}}}"#),
        ("examples/a.tf", "{"),
    ];
    server.send("", "PUT", &server.upload_link("1.0.0").await, archive(&files)).await.ok();
    server.send("", "PUT", &server.upload_link("2.0.0").await, archive(&[("main.tf", "")])).await.ok();
    let mut browser = server.owners_browser().await;
    let path = "/app/acme/registry/modules/network/aws";
    assert_has(&browser.get(path).await.text, "It has no variables.");
    let page = browser.get(&format!("{path}?version=1.0.0")).await.text;
    for words in ["list(string)", "Its &#60;b&#62;addresses.", "Required", "(sensitive value)", "vpc_id"] {
        assert_has(&page, words);
    }
    assert!(!page.contains("hunter2"));
}
