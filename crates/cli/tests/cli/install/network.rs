use std::fs;
use std::os::unix::fs::PermissionsExt;

use oxisol_test_registry::{PROXIED_HOST, Reply, Server};

use super::served::*;
use super::*;

const VERSIONS: &str = "/v1/providers/acme/tool/versions";

fn authorization(server: &Server, path: &str) -> Option<String> {
    server.take_requests().into_iter().find(|request| request.target == path).unwrap().authorization
}

#[test]
fn passing_failures_are_tried_again() {
    let registry = registry(&["1.0.0"]);
    let server = &registry.server;
    let archive = archive_path("1.0.0");
    let mut project = project(&[server], &requiring(&tool(&registry), "1.0.0"));
    server.route(VERSIONS, [Reply::status(429).header("Retry-After", "0"), Reply::status(503), server.reply(VERSIONS)]);
    server.route(&archive, [server.reply(&archive).cut_short(), server.reply(&archive)]);
    project.succeed("init");
    assert_eq!(downloads(server), 2);

    project.set("TF_REGISTRY_DISCOVERY_RETRY", "0");
    for (reply, expected) in [
        (Reply::status(503), "answered 503"),
        (Reply::status(401), "credentials"),
        (Reply::status(404), "Provider not found"),
        (Reply::bytes("<html>"), "Unexpected answer"),
        (Reply::status(302).header("Location", VERSIONS), "again and again"),
        (Reply::status(302).header("Location", &format!("http://{}/", server.host)), "away from HTTPS"),
    ] {
        server.route(VERSIONS, [reply]);
        project.fail("init -upgrade", expected);
    }
}

#[test]
fn an_unknown_certificate_is_refused() {
    let registry = registry(&["1.0.0"]);
    let other = Server::start();
    let mut project = project(&[&other], &requiring(&tool(&registry), "1.0.0"));
    project.set("TF_REGISTRY_DISCOVERY_RETRY", "0");
    project.fail("init", "certificate");
}

#[test]
fn a_token_goes_only_to_its_own_registry() {
    let registry = registry(&["1.0.0"]);
    let other = Server::start();
    let server = &registry.server;
    let project = project(&[server, &other], &requiring(&tool(&registry), "1.0.0"));
    let stored = serde_json::json!({ "credentials": { &server.host: { "token": "secret" } } });
    project.write("../home/.terraform.d/credentials.tfrc.json", &stored.to_string());
    other.route("/moved", [server.reply(VERSIONS)]);
    server.route(VERSIONS, [Reply::status(307).header("Location", &other.url("/moved"))]);
    project.succeed("init").omits("secret");
    assert_eq!(authorization(&other, "/moved"), None);
    for request in server.take_requests() {
        let expected = (!request.target.starts_with("/files/")).then_some("Bearer secret");
        assert_eq!(request.authorization.as_deref(), expected, "{}", request.target);
    }
}

#[test]
fn through_a_proxy_the_variable_wins_over_the_file_and_the_file_over_the_helper() {
    let registry = registry(&["1.0.0"]);
    let mut project = project(&[&registry.server], &requiring(&format!("{PROXIED_HOST}/acme/tool"), "1.0.0"));
    let token = |project: &Project| {
        project.succeed("init -upgrade");
        authorization(&registry.server, VERSIONS).unwrap()
    };
    project.write("../home/.terraformrc", "credentials_helper \"vault\" { args = [\"first\"] }");
    project.fail("init", "put terraform-credentials-vault in");
    let helper = "../home/.terraform.d/plugins/terraform-credentials-vault";
    project.write(helper, "#!/bin/sh\necho \"{\\\"token\\\": \\\"$*\\\"}\"\n");
    fs::set_permissions(project.path(helper), PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(token(&project), format!("Bearer first get {PROXIED_HOST}"));
    project.write("../home/.terraform.d/a.tfrc", &format!("credentials {PROXIED_HOST:?} {{ token = \"file\" }}"));
    assert_eq!(token(&project), "Bearer file");
    project.set("TF_TOKEN_registry_example_test", "variable");
    assert_eq!(token(&project), "Bearer variable");
}

#[test]
fn plain_http_needs_no_certificates_and_https_says_that_it_does() {
    let server = Server::start();
    server.route("/a.zip", [Reply::bytes(oxisol_test_registry::zip([("main.tf", "")]))]);
    let calling = |scheme| format!("module \"a\" {{ source = \"{scheme}://{}/a.zip\" }}", server.host);
    let mut project = Project::new(&calling("http"));
    // This is how a machine with no certificates looks to the TLS library.
    project.set("SSL_CERT_FILE", "missing");
    project.set("TF_PROVIDER_DOWNLOAD_RETRY", "0");
    project.succeed("init");
    project.write("main.tf", &calling("https"));
    project.fail("init", "install the system's CA certificates");
}
