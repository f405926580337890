use std::fs;

use super::*;

const TOOL: &str = "registry.terraform.io/acme/tool";

fn mirror(project: &Project, root: &str, source: &str, version: &str) {
    project.write(&format!("{root}/{source}/{version}/{}/terraform-provider-tool", platform()), version);
}

#[test]
fn the_lock_file_holds_a_version_until_an_upgrade() {
    let project = Project::new(&requiring("acme/tool", "~> 1.0"));
    for version in ["1.0.0", "1.2.0", "1.3.0-rc1", "2.0.0"] {
        mirror(&project, "../mirror", TOOL, version);
    }
    project.fail("plan", "run `oxisol init`");
    project.fail("init -lockfile=readonly", "Provider dependency changes detected");
    project.succeed("init").says("acme/tool 1.2.0");
    assert!(project.path(&program(TOOL, "1.2.0")).parent().unwrap().is_symlink());

    mirror(&project, "../mirror", TOOL, "1.4.0");
    let locked = project.read(LOCK);
    project.write("main.tf", &requiring("acme/tool", ">= 1.0"));
    project.succeed("init -lockfile=readonly").says("1.2.0: already installed");
    project.succeed("init");
    assert_eq!(project.read(LOCK), locked);

    project.write("main.tf", &requiring("acme/tool", "~> 1.3"));
    project.fail("init", "oxisol init -upgrade").complains("main.tf");
    project.fail("validate", "oxisol init -upgrade");
    project.fail("init -upgrade -lockfile=readonly", "conflicts with -lockfile=readonly");
    project.succeed("init -upgrade").says("1.4.0");
    project.write("main.tf", "");
    project.succeed("init");
    assert!(!project.read(LOCK).contains("provider"));
}

#[test]
fn a_changed_package_is_neither_run_nor_installed() {
    let project = Project::new(&requiring("acme/tool", "1.0.0"));
    mirror(&project, "../mirror", TOOL, "1.0.0");
    project.succeed("init");
    project.write(&program(TOOL, "1.0.0"), "1.0.X");
    project.fail("plan", "matches no checksum");
    project.fail("init", "not the locked one");
}

#[test]
fn what_is_not_found_is_explained() {
    let project = Project::new(&requiring("acme/tool", "> 3"));
    mirror(&project, "../mirror", TOOL, "1.0.0");
    project.fail("init", "The newest versions are 1.0.0").complains("> 3 at main.tf:3");
    project.write("main.tf", &requiring("acme/tools", "> 0"));
    project.fail("init", "Did you mean \"tool\"?");
    project.write("main.tf", &requiring("terraform.io/builtin/tool", "> 0"));
    project.fail("init", "The only built-in provider");
    project.write("main.tf", "resource \"tool_thing\" \"a\" {}");
    project.fail("init", "give its source in required_providers");
    assert!(!project.path(LOCK).exists());
}

#[test]
fn a_source_with_no_host_takes_the_one_that_is_in_use() {
    let other = "registry.opentofu.org/acme/tool";
    let project = Project::new(&requiring("acme/tool", "1.0.0"));
    mirror(&project, "../mirror", other, "1.0.0");
    project.succeed("init");
    assert!(project.read(LOCK).contains(other) && project.read(LOCK).contains("tofu init"));
    mirror(&project, "../mirror", TOOL, "1.0.0");
    project.succeed("init -upgrade");
    assert!(!project.read(LOCK).contains(TOOL));
    fs::remove_file(project.path(LOCK)).unwrap();
    project.succeed("init");
    assert!(project.read(LOCK).contains(TOOL));

    // Only the state needs the provider now.
    let resource = serde_json::json!({
        "mode": "managed", "type": "tool_thing", "name": "a", "provider": format!("provider[{other:?}]"),
        "instances": [{ "schema_version": 0, "attributes": {} }],
    });
    let state =
        serde_json::json!({ "version": 4, "serial": 1, "lineage": "a", "outputs": {}, "resources": [resource] });
    project.write("terraform.tfstate", &state.to_string());
    fs::remove_file(project.path("main.tf")).unwrap();
    fs::remove_file(project.path(LOCK)).unwrap();
    project.succeed("init");
    assert!(project.read(LOCK).contains(other));
}

#[test]
fn a_new_provider_follows_the_registry_that_the_project_uses() {
    let hosts = ["registry.terraform.io", "registry.opentofu.org"];
    for [usual, other] in [hosts, [hosts[1], hosts[0]]] {
        let project = Project::new(&requiring("acme/tool", "1.0.0"));
        mirror(&project, "../mirror", &format!("{usual}/acme/tool"), "1.0.0");
        mirror(&project, "../mirror", &format!("{other}/second/tool"), "1.0.0");
        project.succeed("init");
        project.write("inner/main.tf", &requiring("second/tool", "1.0.0"));
        project.write("more.tf", "module \"inner\" { source = \"./inner\" }");
        project.succeed("init");
        assert!(project.read(LOCK).contains(&format!("{usual}/second/tool")), "{usual}");

        let resource = serde_json::json!({
            "mode": "managed", "type": "tool_thing", "name": "a", "provider": format!("provider[\"{usual}/acme/tool\"]"),
            "instances": [{ "schema_version": 0, "attributes": {} }],
        });
        let state = serde_json::json!({ "version": 4, "serial": 1, "lineage": "a", "resources": [resource] });
        project.write("terraform.tfstate", &state.to_string());
        fs::remove_file(project.path(LOCK)).unwrap();
        project.succeed("init");
        assert!(!project.read(LOCK).contains(other), "{usual}");
    }
}

#[test]
fn packed_implied_and_named_mirrors_serve() {
    let project = Project::new(&requiring("acme/tool", ">= 1"));
    fs::create_dir_all(project.path(&format!("../mirror/{TOOL}"))).unwrap();
    let archive = format!("../mirror/{TOOL}/terraform-provider-tool_1.0.0_{}.zip", platform());
    fs::write(project.path(&archive), package("packed")).unwrap();
    project.succeed("init");
    remove(&project, "../home/.cache");
    assert_eq!(project.read(&program(TOOL, "1.0.0")), "packed");

    mirror(&project, "named", TOOL, "2.0.0");
    project.succeed("init -upgrade -plugin-dir=missing -plugin-dir=named").says("2.0.0");

    let project = Project::new(&requiring("127.0.0.1:1/acme/tool", ">= 1"));
    project.write("../home/.terraformrc", "");
    mirror(&project, "../home/.terraform.d/plugins", "127.0.0.1:1/Acme/tool", "3.0.0");
    project.succeed("init").says("3.0.0");
}

#[test]
fn an_overridden_provider_is_not_installed() {
    let project = Project::new(&requiring("acme/tool", ">= 1"));
    project.write("../home/.terraformrc", "provider_installation { dev_overrides { \"acme/tool\" = \"build\" } }");
    project.succeed("init").says("acme/tool in build");
    assert!(!project.path(LOCK).exists());
}

#[test]
fn an_overridden_provider_keeps_its_lock_entry() {
    let project = Project::new(&requiring("acme/tool", ">= 1"));
    mirror(&project, "../mirror", TOOL, "1.0.0");
    project.succeed("init");
    let locked = project.read(LOCK);
    project.write("../home/.terraformrc", "provider_installation { dev_overrides { \"acme/tool\" = \"build\" } }");
    for line in ["init", "init -upgrade", "init -lockfile=readonly"] {
        project.succeed(line);
        assert_eq!(project.read(LOCK), locked, "{line}");
    }
}

#[test]
fn a_namespace_may_have_inner_underscores() {
    let project = Project::new(&requiring("acme_labs/tool", "1.0.0"));
    mirror(&project, "../mirror", "registry.terraform.io/acme_labs/tool", "1.0.0");
    project.succeed("init").says("acme_labs/tool 1.0.0");
    project.succeed("init").says("acme_labs/tool 1.0.0: already installed");
    for source in ["_acme/tool", "acme/my_tool"] {
        project.write("main.tf", &requiring(source, "1.0.0"));
        project.fail("init", "may hold only");
    }
}

const COMPUTED: &str = r#"
    variable "owner" { const = true }
    locals { major = 1 }
    terraform {
      required_providers {
        tool = { source = "${var.owner}/tool", version = format("~> %d.0", local.major) }
      }
    }"#;

#[test]
fn each_call_of_a_module_computes_its_own_required_providers() {
    let call = |name: &str, owner: &str| format!("module {name:?} {{\nsource = \"./m\"\nowner = {owner}\n}}\n");
    let project = Project::new(&[COMPUTED, "\n", &call("a", "\"first\""), &call("b", "\"${var.owner}2\"")].concat());
    project.write("m/main.tf", COMPUTED);
    for owner in ["acme", "first", "acme2"] {
        for version in ["1.1.0", "2.0.0"] {
            mirror(&project, "../mirror", &format!("registry.terraform.io/{owner}/tool"), version);
        }
    }
    project.succeed("init -var owner=acme").says("acme/tool 1.1.0").says("first/tool 1.1.0").says("acme2/tool 1.1.0");
    assert!(!project.read(LOCK).contains("hashicorp"));
    project.fail("init", "var.owner has no value");
    project.fail("init -var owner=a.b", "may hold only");
    project.fail("validate -var owner=other", "other/tool");

    project.write("main.tf", &COMPUTED.replace("const = true", "sensitive = true"));
    project.fail("init -var owner=secret", "cannot be sensitive").omits("secret");
    project
        .write("main.tf", &(COMPUTED.replace("var.owner", "terraform_data.a.id") + "\nresource terraform_data a {}"));
    project.fail("init", "cannot depend on terraform_data.a");
}

#[test]
fn a_provider_with_a_computed_source_plans_and_applies() {
    let project = Project::with_provider(r#"resource "test_object" "a" { name = "a" }"#);
    let settings = serde_json::json!({
        "variable": { "kind": { "const": true, "default": "test" }, "name": {} },
        "terraform": { "required_providers": { "other": { "source": "hashicorp/${var.kind}" } } },
    });
    project.write("settings.tf.json", &settings.to_string());
    project.write("main.tf", "resource \"test_object\" \"a\" {\nprovider = other\nname = var.name\n}");
    project.run_with_input("plan -out=saved", "typed\n").exits(0);
    project.succeed("apply saved");
    assert_eq!(project.provider().changes(), ["create typed"]);
}

#[test]
fn a_cached_schema_is_fetched_again_before_an_argument_is_called_missing() {
    let project = Project::with_provider(r#"resource "test_object" "a" { name = "a" }"#);
    let strict = project.command("validate").env("TEST_PROVIDER_REQUIRES_VALUE", "1").output().unwrap();
    assert!(String::from_utf8_lossy(&strict.stderr).contains("Missing required argument"), "{strict:?}");
    project.succeed("validate");
}

#[test]
fn a_damaged_checksum_in_the_cache_is_computed_again() {
    let project = Project::new(&requiring("acme/tool", "1.0.0"));
    mirror(&project, "../mirror", TOOL, "1.0.0");
    project.succeed("init");
    let locked = project.read(LOCK);
    for entry in fs::read_dir(project.path("../home/.cache/oxisol/checksums")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        bytes.swap(5, 6);
        bytes[7] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    project.succeed("init").says("already installed");
    assert_eq!(project.read(LOCK), locked);
}

#[test]
fn local_modules_and_those_of_tests_are_recorded() {
    let project = Project::new("module \"a\" { source = \"./m/../m/\" }");
    project.write("m/main.tf", "module \"b\" { source = \"../n\" }");
    project.write("n/main.tf", "");
    project.write("checks/a.tftest.hcl", "run \"r\" {\n  module {\n    source = \"./setup\"\n  }\n}\n");
    project.write("setup/main.tf", &requiring("acme/tool", "1.0.0"));
    mirror(&project, "../mirror", TOOL, "1.0.0");
    let messages = project.succeed("init -json -test-directory=checks").says("acme/tool").messages();
    assert_eq!(messages.last().unwrap()["message_code"], "output_init_success_message");
    assert_eq!(
        project.read(".terraform/modules/modules.json"),
        concat!(
            r#"{"Modules":[{"Key":"","Source":"","Dir":"."},{"Key":"a","Source":"./m","Dir":"m"},"#,
            r#"{"Key":"a.b","Source":"../n","Dir":"n"},{"Key":"test.checks.a.r","Source":"./setup","Dir":"setup"}]}"#
        )
    );
}

#[test]
fn a_module_is_copied_only_into_an_empty_folder() {
    let project = Project::empty();
    project.write("../template/main.tf", "module \"a\" { source = \"./a\" }");
    project.write("../template/a/main.tf", "");
    project.write("../template/.hidden", "");
    project.succeed("init -from-module=../template");
    assert!(project.path("a/main.tf").exists() && !project.path(".hidden").exists());
    project.fail("init -from-module=../template", "already has configuration files");
}

#[test]
fn a_module_by_its_absolute_path_is_linked() {
    let project = Project::empty();
    project.write("../outside/main.tf", "output \"path\" { value = path.module }");
    let source = project.path("../outside").canonicalize().unwrap();
    project
        .write("main.tf", &format!("module \"a\" {{ source = {source:?} }}\noutput \"a\" {{ value = module.a.path }}"));
    project.fail("init -get=false", "Module not installed");
    project.succeed("get");
    project.apply().says("a = \".terraform/modules/a\"");
}
