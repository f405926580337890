use std::fs;
use std::process::Command;

use oxisol_test_registry::{Registry, Reply, Server, zip};

use super::served::*;
use super::*;

fn module(name: &str) -> String {
    format!("output \"name\" {{ value = \"{name} in ${{path.module}}\" }}\n")
}

fn call(label: &str, source: &str, version: Option<&str>) -> String {
    let version = version.map(|version| format!("version = {version:?}")).unwrap_or_default();
    format!(
        "module {label:?} {{\nsource = {source:?}\n{version}\n}}\noutput {label:?} {{ value = module.{label}.name }}\n"
    )
}

/// What the module at `source` says of itself.
#[track_caller]
fn name(project: &Project, source: &str) -> String {
    project.write("main.tf", &call("a", source, None));
    project.succeed("init");
    project.apply();
    project.succeed("output -raw a").stdout.split(' ').next().unwrap().to_owned()
}

#[track_caller]
fn refuse(project: &Project, source: &str, error: &str) {
    // From a file of variables, so that the error's excerpt does not show the source.
    project.write("main.tf", "variable \"source_text\" { const = true }\nmodule \"a\" { source = var.source_text }");
    project.write("terraform.tfvars", &format!("source_text = {source:?}"));
    project.fail("init", error).omits("secret");
    project.write("terraform.tfvars", "");
}

fn shell(project: &Project, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(project.path("..")).env_clear().env("PATH", env!("PATH"));
    let output = command.env("HOME", project.path("../home")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn one_download_from_a_registry_serves_many_calls() {
    let mut registry = Registry::start();
    let source = format!("{}/acme/net/aws", registry.server.host);
    let publish = |registry: &mut Registry, version: &str| {
        let wrapper =
            format!("module \"inner\" {{ source = {source:?} }}\noutput \"name\" {{ value = module.inner.name }}");
        let files = [("main.tf", module(version)), ("modules/wrapper/main.tf", wrapper)];
        registry.publish_module("acme/net/aws", version, zip(files));
    };
    for version in ["1.0.0", "v1.1.0", "2.0.0-rc1"] {
        publish(&mut registry, version);
    }
    let calls = [call("a", &source, Some("~> 1.0")), call("b", &format!("{source}//modules/wrapper"), None)];
    let project = project(&[&registry.server], &calls.concat());
    project.fail("plan", "run `oxisol init`");
    project.succeed("init");
    assert_eq!(downloads(&registry.server), 1);
    project.apply().says("v1.1.0 in .terraform/modules/a").says("v1.1.0 in .terraform/modules/b.inner");
    assert!(
        project
            .read(".terraform/modules/modules.json")
            .contains(r#""Version":"1.1.0","Dir":".terraform/modules/b/modules/wrapper""#)
    );

    project.succeed("get -update");
    assert_eq!(downloads(&registry.server), 0);
    publish(&mut registry, "1.2.0");
    project.succeed("init");
    assert!(registry.server.take_requests().is_empty());
    project.succeed("init -upgrade").says("1.2.0");

    project.write("main.tf", &call("a", &source, Some("2.0.0-rc1")));
    project.fail("plan", "is installed at 1.2.0");
    project.succeed("init").says("2.0.0-rc1");
    project.write("main.tf", &call("a", &source, Some("3.0.0")));
    project.fail("init", "The newest versions are 2.0.0-rc1, 1.2.0").complains("main.tf");
    refuse(&project, &format!("{source}//modules/wraper"), "Did you mean \"wrapper\"?");
    refuse(&project, &source.replace("net", "web"), "has no module acme/web/aws");
}

#[test]
fn archives_and_referrals_come_from_the_web() {
    let mut registry = Registry::start();
    registry.publish_module("acme/net/aws", "1.0.0", Vec::new());
    let server = &registry.server;
    let project = project(&[server], "");
    project.write("../top/inner/main.tf", &module("packed"));
    shell(&project, "tar -czf a.tar.gz top; tar -cjf a.tbz2 top; tar -cJf a.txz top");
    for file in ["a.tar.gz", "a.tbz2", "a.txz"] {
        server.route(&format!("/{file}"), [Reply::bytes(fs::read(project.path("..").join(file)).unwrap())]);
        assert_eq!(name(&project, &server.url(&format!("/{file}//*/inner"))), "packed");
    }
    assert_eq!(name(&project, &server.url("/a.tbz2//top/inner?archive=tar.tbz2")), "packed");
    for program in ["md5sum", "sha1sum", "sha256sum", "sha512sum"] {
        let checksum = shell(&project, &format!("{program} a.txz | cut -d' ' -f1"));
        assert_eq!(name(&project, &server.url(&format!("/a.txz//top/inner?checksum={checksum}"))), "packed");
    }
    server.route("/vanity", [Reply::status(204).header("X-Terraform-Get", "./a.tar.gz//top/inner")]);
    assert_eq!(name(&project, &server.url("/vanity")), "packed");
    server.route(
        "/v1/modules/acme/net/aws/1.0.0/download",
        [Reply::json(&serde_json::json!({ "location": "/a.txz//*" }))],
    );
    assert_eq!(name(&project, &format!("{}/acme/net/aws//inner", server.host)), "packed");

    server.route("/blob", [Reply::bytes(zip([("main.tf", module("zipped"))]))]);
    project.write("../home/.netrc", "machine 127.0.0.1 login me password secret");
    server.take_requests();
    assert_eq!(name(&project, &format!("http://{}/blob?b=%2f&archive=zip", server.host)), "zipped");
    let request = server.take_requests().remove(0);
    assert_eq!(
        (request.target.as_str(), request.authorization.as_deref()),
        ("/blob?b=%2f", Some("Basic bWU6c2VjcmV0"))
    );

    server.route("/loop", [Reply::status(204).header("X-Terraform-Get", "/loop")]);
    server.route("/bad.zip", [Reply::bytes(zip([("../../../escaped", "")]))]);
    refuse(&project, &server.url(&format!("/a.txz?checksum=sha256:{}", "0".repeat(64))), "not the one in the source");
    refuse(&project, &server.url("/loop"), "Too many referrals");
    refuse(&project, &server.url("/blob"), "?archive=zip");
    refuse(&project, &server.url("/bad.zip"), "leads out of its folder");
    refuse(&project, &format!("https://me:secret@{}/gone.zip?token=secret", server.host), "404");
    refuse(&project, &format!("hg::{}", server.url("/a")), "cannot get modules by \"hg\"");
    // A failed download leaves what was installed.
    assert!(project.read(".terraform/modules/a/main.tf").contains("zipped"));
}

#[test]
fn a_path_out_of_a_package_is_followed_only_if_it_leads_somewhere() {
    let server = Server::start();
    let text = "module \"b\" { source = \"../../../outside\" }\noutput \"name\" { value = module.b.name }";
    server.route("/a.zip", [Reply::bytes(zip([("main.tf", text)]))]);
    let project = project(&[&server], "");
    refuse(&project, &server.url("/a.zip"), "only the folders of its own package");
    project.write("outside/main.tf", &module("outside"));
    assert_eq!(name(&project, &server.url("/a.zip")), "outside");
}

#[test]
fn git_gives_a_branch_a_tag_or_a_commit() {
    let mut project = Project::new("");
    project.set("PATH", env!("PATH"));
    // As in a git hook.
    project.set("GIT_DIR", "missing");
    project
        .write("../home/.gitconfig", "[user]\nname = a\nemail = a@example.test\n[protocol \"file\"]\nallow = always\n");
    project.write("../repository/net/main.tf", &module("first"));
    project.write("../library/main.tf", &module("library"));
    let commit = shell(
        &project,
        "(cd library; git init -q; git add .; git commit -qm one)
         cd repository; git init -q; git submodule -q add ../library library; git add .; git commit -qm one
         git tag v1; git branch old/line; git rev-parse HEAD",
    );
    project.write("../repository/net/main.tf", &module("second"));
    shell(&project, "cd repository; git commit -qam two");
    let url = format!("git::file://{}", project.path("../repository").canonicalize().unwrap().display());
    for (query, expected) in [
        ("", "second"),
        ("?ref=v1", "first"),
        ("?depth=1", "second"),
        ("?ref=old/line", "first"),
        ("?depth=1&ref=v1", "first"),
        (&format!("?ref={}", &commit[..8]), "first"),
        (&format!("?depth=1&ref={commit}"), "first"),
    ] {
        assert_eq!(name(&project, &format!("{url}//net{query}")), expected, "{query}");
    }
    assert_eq!(name(&project, &format!("{url}//library")), "library");
    refuse(&project, &format!("{url}?ref=net"), "git failed");
    refuse(&project, &format!("{url}?ref=--orphan=x"), "cannot start with a dash");
    refuse(&project, "git::-u://x", "not the address of a repository");
    project.write("main.tf", &call("a", &url, Some("1.0.0")));
    project.fail("init", "?ref=TAG");
}

#[test]
fn git_over_ssh_gets_the_address_and_the_key() {
    let mut project = Project::new("");
    project.write("../repository/main.tf", &module("remote"));
    shell(
        &project,
        "cd repository; git init -q; git add .; git -c user.name=a -c user.email=a@example.test commit -qm one",
    );
    // Takes the place of ssh: notes its key and its host, and runs the command here.
    let script = project.path("../ssh");
    let log = project.path("../ssh.log");
    project.write("../ssh", &format!("{{ cat \"$2\"; echo \" $3\"; }} > {log:?}; eval \"git ${{4#git-}}\""));
    project.set("PATH", env!("PATH"));
    project.set("GIT_SSH_VARIANT", "simple");
    project.set("GIT_SSH_COMMAND", &format!("sh {script:?}"));
    let path = project.path("../repository").canonicalize().unwrap();
    assert_eq!(name(&project, &format!("git@example.test:{}?sshkey=a2V5", path.display())), "remote");
    assert_eq!(project.read("../ssh.log"), "key git@example.test\n");
}

#[test]
fn a_failed_download_from_a_bucket_is_retried() {
    let server = Server::start();
    let mut project = project(&[&server], "");
    project.set("GOOGLE_STORAGE_CUSTOM_ENDPOINT", &server.url(""));
    project.set("GOOGLE_OAUTH_ACCESS_TOKEN", "token");
    let s3 = format!("s3::{}?aws_access_key_id=KEY&aws_access_key_secret=secret", server.url("/bucket/net.zip"));
    let gcs = format!("gcs::{}", server.url("/storage/v1/bucket/net.zip"));
    for (source, path) in [(s3, "/bucket/net.zip"), (gcs, "/storage/v1/b/bucket/o/net.zip")] {
        let archive = Reply::bytes(zip([("main.tf", module("archive"))]));
        server.route(path, [Reply::status(503), archive.clone().cut_short(), archive]);
        assert_eq!(name(&project, &source), "archive");
        assert_eq!(server.take_requests().len(), 3);
    }
}

#[test]
fn buckets_give_an_archive_or_a_folder() {
    let server = Server::start();
    let mut project = project(&[&server], "");
    let archive = Reply::bytes(zip([("main.tf", module("archive"))]));
    let listing = "<ListBucketResult><Contents><Key>net/main.tf</Key></Contents></ListBucketResult>";
    server.route("/bucket/net.zip", [archive.clone()]);
    server.route("/bucket/", [Reply::bytes(listing)]);
    server.route("/bucket/net/main.tf", [Reply::bytes(module("folder"))]);
    let query = "?region=eu-west-1&aws_access_key_id=KEY&aws_access_key_secret=secret";
    assert_eq!(name(&project, &format!("s3::{}{query}&version=7", server.url("/bucket/net.zip"))), "archive");
    let request = server.take_requests().remove(0);
    assert_eq!(request.target, "/bucket/net.zip?versionId=7");
    assert!(request.authorization.is_some_and(|it| it.contains("Credential=KEY/") && it.contains("/eu-west-1/s3/")));
    assert_eq!(name(&project, &format!("s3::{}{query}", server.url("/bucket/net"))), "folder");
    refuse(&project, &format!("s3::{}{query}", server.url("/bucket/gone.zip")), "404");

    project.set("GOOGLE_STORAGE_CUSTOM_ENDPOINT", &server.url(""));
    project.set("GOOGLE_OAUTH_ACCESS_TOKEN", "token");
    server.route("/storage/v1/b/bucket/o/a%2Fnet.zip", [archive]);
    server.route("/storage/v1/b/bucket/o", [Reply::json(&serde_json::json!({ "items": [{ "name": "net/main.tf" }] }))]);
    server.route("/storage/v1/b/bucket/o/net%2Fmain.tf", [Reply::bytes(module("folder"))]);
    assert_eq!(name(&project, &format!("gcs::{}", server.url("/storage/v1/bucket/a/net.zip"))), "archive");
    assert_eq!(server.take_requests().pop().unwrap().authorization.as_deref(), Some("Bearer token"));
    assert_eq!(name(&project, &format!("gcs::{}", server.url("/storage/v1/bucket/net"))), "folder");
}

#[test]
fn a_registry_that_hosts_its_packages_says_whether_they_need_its_token() {
    let mut registry = Registry::start();
    registry.publish_module("acme/net/aws", "1.0.0", Vec::new());
    let server = &registry.server;
    let store = Server::start();
    let project = project(&[server, &store], "");
    project.write("../home/.terraformrc", &format!("credentials {:?} {{ token = \"secret\" }}", server.host));
    project.write("../inner/main.tf", &module("hosted"));
    shell(&project, "tar -czf package inner");
    store.route("/package", [Reply::bytes(fs::read(project.path("../package")).unwrap())]);
    let locate = |location: String, sends_token: bool| {
        let answer = serde_json::json!({ "location": location, "use_registry_credentials": sends_token });
        server.route("/v1/modules/acme/net/aws/1.0.0/download", [Reply::json(&answer)]);
    };
    let source = format!("{}/acme/net/aws//inner", server.host);
    for (sends_token, expected) in [(true, Some("Bearer secret")), (false, None)] {
        locate(store.url("/package?checksum=theirs"), sends_token);
        assert_eq!(name(&project, &source), "hosted");
        let request = store.take_requests().remove(0);
        assert_eq!((request.target.as_str(), request.authorization.as_deref()), ("/package?checksum=theirs", expected));
        remove(&project, ".terraform");
    }
    locate(format!("http://{}/package", store.host), true);
    refuse(&project, &source, "without HTTPS");
}

#[test]
fn an_archive_may_have_leading_slashes_and_unused_links_to_the_outside() {
    let server = Server::start();
    let project = project(&[&server], "");
    server.route("/a.zip", [Reply::bytes(zip([("/main.tf", module("rooted"))]))]);
    assert_eq!(name(&project, &server.url("/a.zip")), "rooted");
    project.write("../top/main.tf", &module("linked"));
    shell(&project, "cd top; mkdir example; ln -s ../../x.tf example/x.tf; ln -s ../x LICENSE; tar -cf ../b.tar .");
    server.route("/b.tar", [Reply::bytes(fs::read(project.path("../b.tar")).unwrap())]);
    assert_eq!(name(&project, &server.url("/b.tar")), "linked");
    assert!(!project.path(".terraform/modules/a/LICENSE").is_symlink());
    refuse(&project, &server.url("/b.tar//example"), "leads out of its archive");
}

#[test]
fn git_is_tried_again_and_takes_a_space_in_a_web_address() {
    let server = Server::start();
    let mut project = project(&[&server], "");
    project.set("PATH", env!("PATH"));
    project.write("../repository/main.tf", &module("spaced"));
    shell(
        &project,
        "cd repository; git init -q; git add .; git -c user.name=a -c user.email=a@example.test commit -qm one
         git update-server-info",
    );
    // git can clone from a server of plain files.
    let folder = project.path("../repository/.git");
    for entry in walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let path = format!("/My%20Project/{}", entry.path().strip_prefix(&folder).unwrap().display());
        server.route(&path, [Reply::bytes(fs::read(entry.path()).unwrap())]);
    }
    let references = "/My%20Project/info/refs";
    server.route(references, [Reply::status(502), server.reply(references)]);
    let source = format!("git::http://{}/My Project", server.host);
    assert_eq!(name(&project, &source), "spaced");

    project.set("TF_PROVIDER_DOWNLOAD_RETRY", "0");
    server.route(references, [Reply::status(502), server.reply(references)]);
    project.fail("init -upgrade", "502");
}
