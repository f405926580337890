use std::fs;

use oxisol_test_registry::{Key, Reply, Server};

use super::served::*;
use super::*;
use crate::harness::Run;

#[test]
fn a_signed_provider_is_locked_for_all_platforms_and_cached() {
    let registry = registry(&["1.0.0", "1.1.0", "2.0.0"]);
    let server = &registry.server;
    let tool = tool(&registry);
    let project = project(&[server], &requiring(&tool, "~> 1.0"));
    project.succeed("init").says(&format!("1.1.0: signed by key {}", registry.key.as_ref().unwrap().id()));
    let locked = project.read(LOCK);
    assert_eq!((locked.matches("h1:").count(), locked.matches("zh:").count(), downloads(server)), (1, 2, 1));

    remove(&project, ".terraform");
    project.succeed("init").says("from the cache");
    assert!(server.take_requests().is_empty());
    remove(&project, ".terraform");
    fs::remove_file(project.path(LOCK)).unwrap();
    project.succeed("init");
    assert_eq!((project.read(LOCK), downloads(server)), (locked, 0));

    // The project's file and the cache's are one.
    project.write(&program(&tool, "1.1.0"), "spoilt");
    project.succeed("init");
    assert_eq!((project.read(&program(&tool, "1.1.0")).as_str(), downloads(server)), ("1.1.0", 1));
}

#[test]
fn a_mismatch_installs_nothing() {
    let sums = "/files/terraform-provider-tool_1.0.0_SHA256SUMS";
    let archive = archive_path("1.0.0");
    let signature = format!("{sums}.sig");
    for (path, reply, expected) in [
        (archive.as_str(), Reply::bytes(package("swapped")), "download is corrupt"),
        (sums, Reply::bytes("other text"), "not signed by any of its keys"),
        (&signature, Reply::bytes(Key::generate().sign(b"")), "not signed by any of its keys"),
        (&signature, Reply::bytes(""), "not an OpenPGP signature"),
        (&signature, Reply::status(404), "404"),
    ] {
        let registry = registry(&["1.0.0"]);
        registry.server.route(path, [reply]);
        let project = project(&[&registry.server], &requiring(&tool(&registry), "1.0.0"));
        project.fail("init", expected);
        assert!(!project.path(LOCK).exists() && !project.path(".terraform/providers").exists());
    }
}

#[test]
fn a_release_that_was_published_again_does_not_match_the_lock_file() {
    let mut registry = registry(&["1.0.0"]);
    let project = project(&[&registry.server], &requiring(&tool(&registry), "1.0.0"));
    project.succeed("init");
    registry.publish_provider("acme/tool", "1.0.0", &[(&platform(), package("swapped"))]);
    remove(&project, ".terraform");
    remove(&project, "../home/.cache");
    project.fail("init", "matches no checksum in the lock file");
    assert!(!project.path(".terraform/providers").exists());
}

#[test]
fn only_opentofus_registry_may_serve_an_unsigned_provider() {
    let mut registry = registry(&[]);
    registry.key = None;
    publish(&mut registry, "1.0.0");
    let mut project = project(&[&registry.server], &requiring(&tool(&registry), "1.0.0"));
    project.fail("init", "no key or no signature");

    let services = registry.server.url("/v1/providers");
    project.write(
        "../home/.terraformrc",
        &format!("host \"registry.opentofu.org\" {{ services = {{ \"providers.v1\" = {services:?} }} }}"),
    );
    project.write("main.tf", &requiring("acme/tool", "1.0.0"));
    project.succeed("init").says("not signed");
    assert!(project.read(LOCK).contains("registry.opentofu.org/acme/tool"));
    project.set("OPENTOFU_ENFORCE_GPG_VALIDATION", "true");
    project.fail("providers lock", "no key or no signature");
}

#[test]
fn concurrent_inits_share_one_download() {
    let registry = registry(&["1.0.0"]);
    let cache = tempfile::tempdir().unwrap();
    let tool = tool(&registry);
    let mut projects: Vec<_> = (0..4).map(|_| project(&[&registry.server], &requiring(&tool, "1.0.0"))).collect();
    for project in &mut projects {
        project.set("OXISOL_CACHE_DIR", cache.path().join("own").to_str().unwrap());
        project.set("TF_PLUGIN_CACHE_DIR", cache.path().join("plugins").to_str().unwrap());
    }
    let children: Vec<_> = projects.iter().map(|project| project.start("init")).collect();
    for (project, child) in projects.iter().zip(children) {
        Run::of(child).exits(0);
        let real = project.path(&program(&tool, "1.0.0")).canonicalize().unwrap();
        assert!(real.starts_with(cache.path().canonicalize().unwrap().join("plugins")), "{real:?}");
    }
    assert_eq!(downloads(&registry.server), 1);
    remove(&projects[0], ".terraform");
    projects[0].succeed("init").says("from the plugin cache");
}

#[test]
fn installing_needs_no_cache() {
    let registry = registry(&["1.0.0"]);
    let mut project = project(&[&registry.server], &requiring(&tool(&registry), "1.0.0"));
    project.set("OXISOL_CACHE_DIR", "main.tf/cache");
    project.succeed("init");
    assert_eq!(project.read(&program(&tool(&registry), "1.0.0")), "1.0.0");
    assert_eq!(fs::read_dir(project.path(".terraform")).unwrap().count(), 1);
}

#[test]
fn other_platforms_are_locked_without_installing() {
    let registry = registry(&["1.0.0"]);
    let project = project(&[&registry.server], &requiring(&tool(&registry), "1.0.0"));
    let line = format!("providers lock -platform={} -platform=plan9_mips", platform());
    project.succeed(&line).says("checksums added: 4");
    assert!(!project.path(".terraform/providers").exists());
    project.succeed(&line).says("needs no change");
    project.fail("providers lock -platform=plan9_arm", "for plan9_arm is not in");
    project.fail("providers lock -platform=plan9", "such as linux_amd64");
    project.fail("providers lock acme/other", "does not use acme/other");
}

#[test]
fn a_written_mirror_serves_from_a_folder_and_from_the_web() {
    let registry = registry(&["1.0.0"]);
    let server = &registry.server;
    let tool = tool(&registry);
    let project = project(&[server], &requiring(&tool, "1.0.0"));
    project.succeed("providers mirror -platform=plan9_mips ../mirror");
    project.succeed("providers mirror ../mirror");
    assert!(project.read(&format!("../mirror/{tool}/1.0.0.json")).contains("plan9_mips"));
    for entry in fs::read_dir(project.path(&format!("../mirror/{tool}"))).unwrap().map(Result::unwrap) {
        server.route(
            &format!("/web/{tool}/{}", entry.file_name().display()),
            [Reply::bytes(fs::read(entry.path()).unwrap())],
        );
    }
    let use_mirror = |url: &str| {
        project
            .write("../home/.terraformrc", &format!("provider_installation {{ network_mirror {{ url = {url:?} }} }}"));
    };
    use_mirror(&format!("http://{}/web/", server.host));
    project.fail("init", "not an https URL");

    use_mirror(&server.url("/web"));
    let path = format!("/web/{tool}/terraform-provider-tool_1.0.0_{}.zip", platform());
    server.route(&path, [Reply::bytes(package("swapped")), server.reply(&path)]);
    project.fail("init", "download is corrupt");
    project.succeed("init").says("from a mirror");
    project.succeed("providers lock -fs-mirror=../mirror").says("needs no change");
}

#[test]
fn a_registry_may_give_the_unpacked_checksums_of_signed_platforms() {
    let registry = registry(&["1.0.0"]);
    let server = &registry.server;
    let path = |platform: &str| format!("/v1/providers/acme/tool/1.0.0/download/{}", platform.replace('_', "/"));
    let answer = |platform| serde_json::from_slice::<serde_json::Value>(server.reply(&path(platform)).body()).unwrap();
    let other = format!("zh:{}", answer("plan9_mips")["shasum"].as_str().unwrap());
    let own_platform = platform();
    let mut own = answer(&own_platform);
    own["packages"] = serde_json::json!({
        "plan9_mips": { "hashes": [other, "h1:signed"], "package_size": 1 },
        "plan9_arm": { "hashes": ["zh:stray", "h1:stray"], "package_size": 1 },
    });
    server.route(&path(&own_platform), [Reply::json(&own)]);
    let project = project(&[server], &requiring(&tool(&registry), "1.0.0"));
    project.succeed("init");
    assert!(project.read(LOCK).contains("h1:signed") && !project.read(LOCK).contains("stray"));
}

#[test]
fn a_mirror_gives_other_platforms_checksums_only_if_it_is_trusted_with_all() {
    let server = Server::start();
    let folder = "/registry.terraform.io/acme/tool";
    let archives = serde_json::json!({ "archives": {
        platform(): { "url": "own.zip" },
        "plan9_mips": { "url": "other.zip", "hashes": ["h1:other", "malformed"] },
    } });
    server.route(&format!("{folder}/index.json"), [Reply::json(&serde_json::json!({ "versions": { "1.0.0": {} } }))]);
    server.route(&format!("{folder}/1.0.0.json"), [Reply::json(&archives)]);
    server.route(&format!("{folder}/own.zip"), [Reply::bytes(package("own"))]);
    for is_trusted in [false, true] {
        let project = project(&[&server], &requiring("acme/tool", "1.0.0"));
        let mirror = format!("network_mirror {{\nurl = {:?}\ntrust_all_hashes = {is_trusted}\n}}", server.url("/"));
        project.write("../home/.terraformrc", &format!("provider_installation {{\n{mirror}\n}}"));
        project.succeed("init");
        assert_eq!(project.read(LOCK).contains("h1:other"), is_trusted);
        project.succeed("init").says("already installed");
    }
}
