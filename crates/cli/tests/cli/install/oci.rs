//! The faults and the ways to sign in that a real registry does not readily show. The interoperability suite has one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use oxisol_test_registry::{OciRepository, Reply, Server, zip};
use serde_json::json;

use super::served::*;
use super::*;

fn calling(source: &str) -> String {
    format!("module \"a\" {{ source = {source:?} }}")
}

fn module(text: &str) -> Vec<u8> {
    zip([("main.tf", format!("# {text}")), ("inner/main.tf", String::new())])
}

fn mirror_settings(server: &Server) -> String {
    let template = format!("{}/mirror/${{namespace}}/${{ type }}", server.host);
    format!(
        "provider_installation {{\noci_mirror {{\nrepository_template = {template:?}\n\
         include = [\"registry.opentofu.org/*/*\"]\n}}\n}}\n"
    )
}

#[test]
fn a_module_comes_by_tag_or_by_digest_and_is_verified() {
    let server = Server::start();
    let repository = OciRepository { server: &server, name: "acme/net" };
    let old = repository.publish_module("v1", module("old"));
    let new = repository.publish_module("latest", module("new"));
    let address = format!("oci://{}/acme/net", server.host);
    let project = project(&[&server], "");
    for (suffix, text) in [("", "# new"), ("?tag=v1", "# old"), (&format!("//inner?digest={}", old.manifest), "# old")]
    {
        project.write("main.tf", &calling(&format!("{address}{suffix}")));
        project.succeed("init").says(&format!("{address}{suffix}"));
        assert_eq!(project.read(".terraform/modules/a/main.tf"), text);
    }

    let path = |rest: &str| format!("/v2/acme/net/{rest}");
    server.route(&path(&format!("manifests/{}", new.manifest)), [server.reply(&path("manifests/v1"))]);
    server.route(&path(&format!("blobs/{}", new.archive)), [Reply::bytes(module("bad"))]);
    server.route(&path("manifests/image"), [Reply::json(&json!({ "layers": [] }))]);
    let empty = json!({ "artifactType": "application/vnd.opentofu.modulepkg", "layers": [] });
    server.route(&path("manifests/empty"), [Reply::json(&empty)]);
    server.route(&path("manifests/lie"), [Reply::json(&empty).header("Docker-Content-Digest", &old.manifest)]);
    for (suffix, error) in [
        ("", "does not match that digest"),
        (&format!("?digest={}", new.manifest), "does not match that digest"),
        ("?tag=lie", "does not match that digest"),
        ("?tag=image", "no artifact type"),
        ("?tag=empty", "has 0 layers"),
        ("?tag=v2", "has no \"v2\""),
        ("?tag=../v1", "cannot be a tag"),
        ("?digest=md5:00", "sha256: or sha512:"),
        ("?tag=v1&digest=x", "not both"),
        ("?ref=v1", "only one argument"),
        (":v1", "?tag="),
    ] {
        project.write("main.tf", &calling(&format!("{address}{suffix}")));
        project.fail("init", error);
    }
    assert_eq!(project.read(".terraform/modules/a/main.tf"), "# old");
}

#[test]
fn a_mirror_lists_its_tags_in_pages_and_its_packages_are_verified() {
    let server = Server::start();
    let repository = OciRepository { server: &server, name: "mirror/acme/tool" };
    let archives = [(platform(), package("own")), ("plan9_mips".into(), package("other"))];
    let digests = repository.publish_provider("1.1.0_b7", &archives);
    let link = "</v2/mirror/acme/tool/tags/more?last=1>; rel=\"next\"";
    let first_page = Reply::json(&json!({ "tags": ["1.0.0", "latest", "v9.0.0"] })).header("Link", link);
    server.route("/v2/mirror/acme/tool/tags/list", [first_page]);
    server.route("/v2/mirror/acme/tool/tags/more", [Reply::json(&json!({ "tags": ["1.1.0_b7"] }))]);
    let project = project(&[&server], &requiring("acme/tool", ">= 1"));
    project.write("../home/.terraformrc", &mirror_settings(&server));

    let blob = format!("/v2/mirror/acme/tool/blobs/{}", digests[0]);
    server.route(&blob, [Reply::bytes(package("bad")), server.reply(&blob)]);
    project.fail("init", "does not match that digest");
    project.succeed("init").says("acme/tool 1.1.0+b7: from an OCI mirror");
    assert_eq!(project.read(&program("registry.opentofu.org/acme/tool", "1.1.0+b7")), "own");
    let is_locked = |digest: &String| project.read(LOCK).contains(&digest.replace("sha256", "zh"));
    assert!(is_locked(&digests[0]) && !is_locked(&digests[1]));

    project.write("../home/.terraformrc", "");
    let lock = format!("providers lock -oci-mirror={}/mirror/{{namespace}}/{{type}}", server.host);
    project.succeed(&format!("{lock} -platform=plan9_mips")).says("checksums added: 2");
    assert!(is_locked(&digests[1]));
    project.fail(&format!("{lock} -platform=plan9_arm"), "/mirror/acme/tool");
    project.fail(&format!("{lock}/{{name}}"), "may refer only to {hostname}");
    project.write("../home/.terraformrc", &mirror_settings(&server).replace("${namespace}", "acme"));
    project.fail("init", "must refer to ${namespace}");
}

/// Has the next pull of `name` ask for a token, and gives the path of its manifest.
fn challenge(server: &Server, name: &str, refusals: usize) -> String {
    OciRepository { server, name }.publish_module("latest", module(name));
    let path = format!("/v2/{name}/manifests/latest");
    let header = format!("Bearer realm=\"{}\",service=\"here\"", server.url("/token"));
    let mut replies = vec![Reply::status(401).header("WWW-Authenticate", &header); refusals];
    replies.push(server.reply(&path));
    server.route(&path, replies);
    path
}

#[test]
fn each_repository_has_its_own_token_which_follows_no_redirect() {
    let server = Server::start();
    let store = Server::start();
    let mut project = project(&[&server, &store], "");
    project.set("TF_REGISTRY_DISCOVERY_RETRY", "0");
    let inner = calling(&format!("oci://{}/second", server.host));
    let first = OciRepository { server: &server, name: "first" }.publish_module("v1", zip([("main.tf", inner)]));
    let blob = format!("/v2/first/blobs/{}", first.archive);
    store.route("/signed", [server.reply(&blob)]);
    // The first token expires between the manifest and the blob.
    let manifest = server.reply("/v2/first/manifests/v1");
    let refusal = server.reply(&challenge(&server, "second", 1));
    server.route("/v2/first/manifests/v1", [refusal.clone(), manifest]);
    server.route(&blob, [refusal, Reply::status(307).header("Location", &store.url("/signed"))]);
    server.route("/token", ["t1", "t2", "t3"].map(|token| Reply::json(&json!({ "token": token }))));

    project.write("main.tf", &calling(&format!("oci://{}/first?tag=v1", server.host)));
    project.succeed("init");
    let requests = server.take_requests();
    let sent: Vec<_> =
        requests.iter().map(|it| it.authorization.as_deref().unwrap_or("-").replace("Bearer ", "")).collect();
    assert_eq!(sent, ["-", "-", "t1", "t1", "-", "t2", "-", "-", "t3", "t3"]);
    assert_eq!(requests[7].target, "/token?service=here&scope=repository%3Asecond%3Apull");
    assert_eq!(store.take_requests()[0].authorization, None);

    project.write("main.tf", &calling(&format!("oci://{}/third", server.host)));
    let path = challenge(&server, "third", 9);
    project.fail("init", "docker login");
    let plain = format!("Bearer realm=\"http://{}/token\"", server.host);
    server.route(&path, [Reply::status(401).header("WWW-Authenticate", &plain)]);
    project.fail("init", "does not name an https address");
}

#[test]
fn the_closest_credential_wins() {
    let server = Server::start();
    let host = &server.host;
    let mut project = project(&[&server], &calling(&format!("oci://{host}/acme/net")));
    project.set("PATH", project.path("../bin").to_str().unwrap());
    let helper = |project: &Project, name: &str, script: &str| {
        let path = format!("../bin/docker-credential-{name}");
        project
            .write(&path, &format!("#!/bin/sh\nread -r server\n[ \"$1 $server\" = 'get https://{host}' ] && {script}"));
        fs::set_permissions(project.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
    };
    helper(&project, "empty", "echo credentials not found in native keychain; exit 1");
    helper(&project, "token", r#"echo '{"Username": "<token>", "Secret": "refresh"}'"#);
    helper(&project, "login", r#"echo '{"Username": "a", "Secret": "1"}'"#);
    helper(&project, "locked", "echo the vault is locked; exit 1");
    server.route("/token", [Reply::json(&json!({ "access_token": "token" }))]);
    // What the token server is shown. In base64, `a:1` is `YTox`, `a:2` is `YToy`, and so on.
    let shown = |refusals| {
        challenge(&server, "acme/net", refusals);
        project.succeed("init -upgrade");
        let request = server.take_requests().into_iter().rfind(|it| it.target.starts_with("/token")).unwrap();
        request.authorization.unwrap_or(request.body)
    };
    let docker = |file: serde_json::Value| project.write("../home/.docker/config.json", &format!("\u{feff}{file}"));
    let settings = |text: &str| project.write("../home/.terraformrc", text);

    docker(json!({ "credsStore": "empty", "auths": { host: {} } }));
    assert_eq!(shown(1), "");
    settings("oci_default_credentials { docker_credentials_helper = \"token\" }");
    assert!(shown(1).contains("grant_type=refresh_token&refresh_token=refresh&"));
    docker(json!({ "credHelpers": { host: "login" } }));
    assert_eq!(shown(1), "Basic YTox");
    let half_a_name = format!("{host}/acme/n");
    docker(json!({ "auths": { format!("https://{host}/v1/"): { "auth": "YToy" }, half_a_name: { "auth": "?" } } }));
    assert_eq!(shown(1), "Basic YToy");
    project
        .write("../home/.config/containers/auth.json", &json!({ "auths": { host: { "auth": "YToz" } } }).to_string());
    assert_eq!(shown(1), "Basic YToz");
    let explicit = format!("oci_credentials {host:?} {{ username = \"a\", password = \"4\" }}\n");
    settings(&explicit);
    assert_eq!(shown(1), "Basic YTo0");
    docker(json!({ "auths": { format!("{host}/acme"): { "auth": "YTo1" } } }));
    assert_eq!(shown(1), "Basic YTo1");
    settings(&format!("{explicit}oci_default_credentials {{ discover_ambient_credentials = false }}"));
    assert_eq!(shown(1), "Basic YTo0");
    settings("oci_default_credentials { docker_style_config_files = [\".config/containers/auth.json\"] }");
    assert_eq!(shown(1), "Basic YToz");
    settings(&format!("oci_credentials \"{host}/acme/net\" {{ access_token = \"old\", refresh_token = \"mine\" }}"));
    assert!(shown(2).contains("refresh_token=mine&"));

    for (text, error) in [
        (
            format!("oci_credentials \"{host}/acme/net\" {{ docker_credentials_helper = \"locked\" }}"),
            "vault is locked",
        ),
        (format!("oci_credentials \"{host}/acme/net\" {{ docker_credentials_helper = \"gone\" }}"), "is in PATH"),
        ("oci_default_credentials { docker_style_config_files = [\"gone.json\"] }".into(), "gone.json"),
        (format!("oci_credentials {host:?} {{ password = \"secret\" }}"), "either username and password"),
        (explicit.repeat(2), "already an oci_credentials block"),
    ] {
        settings(&text);
        challenge(&server, "acme/net", 1);
        project.fail("init -upgrade", error).omits("secret");
    }
}
