//! What it means to depend on a module, whose resources may just have been removed, and for a module to depend.

use serde_json::json;

use crate::harness::Project;

const CALL: &str = r#"module "m" { source = "./m" }"#;

/// Applied with `test_object.old` in `module.m`, which is then removed.
fn after_removal(rest_of_root: &str, new_module: &str) -> Project {
    let root = format!("{CALL}\n{rest_of_root}");
    let project = Project::of("");
    project.edit_with_module(&root, "object old {}").apply();
    project.edit_with_module(&root, new_module);
    project
}

#[test]
fn a_data_source_is_read_after_the_delete() {
    let project = after_removal(r#"data "test_lookup" "seen" { name = "old"; depends_on = [module.m] }"#, "");
    assert!(project.stored("seen")["attributes"]["id"].is_string());
    project.succeed("plan").says("data.test_lookup.seen will be read during apply");
    project.does("", "delete old");
    assert_eq!(project.stored("seen")["attributes"]["id"], json!(null));
}

#[test]
fn a_data_source_is_read_at_once_if_the_object_is_already_gone() {
    let project = after_removal(r#"data "test_lookup" "seen" { name = "old"; depends_on = [module.m] }"#, "");
    let provider = project.provider();
    std::fs::remove_file(provider.object_path(&provider.objects()[0])).unwrap();
    project.succeed("plan").omits("will be read during apply");
}

#[test]
fn a_target_brings_in_the_delete_or_the_forget() {
    let user = "object user { depends_on = [module.m] }";
    after_removal(user, "").plans("-target=@user", "delete module.m.old");
    let forgetting = "removed { from = @old; lifecycle { destroy = false } }";
    after_removal(user, forgetting).plans("-target=@user", "remove module.m.old");
    after_removal("object user {}", "").plans("-target=@user", "");
}

#[test]
fn the_dependency_stays_in_the_state_until_the_delete_succeeds() {
    let project = after_removal("object user { depends_on = [module.m] }", "");
    project.fails_after("old delete error", "");
    assert_eq!(project.stored("user")["dependencies"], json!(["module.m.test_object.old"]));
    project.edit("").does("", "delete user, delete old");
}

#[test]
fn a_nested_module_counts_only_while_its_call_remains() {
    let root = format!("{CALL}\nobject user {{ depends_on = [module.m] }}");
    let project = Project::of("");
    project.write("inner/main.tf", &crate::story::hcl("object old {}"));
    project.edit_with_module(&root, r#"module "inner" { source = "../inner" }"#).apply();
    project.write("inner/main.tf", "");
    project.plans("-target=@user", "delete module.m.module.inner.old");
    project.edit_with_module(&root, "").plans("-target=@user", "");
}

#[test]
fn an_orphan_may_use_a_provider_that_is_configured_from_its_module() {
    let provider = r#"provider "test" { label = "outputs-${length(module.m)}" }"#;
    let project = Project::of("");
    project.edit_with_module(CALL, "object old {}").apply();
    project.edit_with_module(&format!("{CALL}\n{provider}"), "").plans("", "delete module.m.old");
}

#[test]
fn a_removed_block_in_a_child_module_runs_its_destroy_provisioner() {
    let removed = r#"removed { from = @old; provisioner "local-exec" { when = destroy; command = "touch gone" } }"#;
    let project = after_removal("", removed);
    assert!(project.does("", "delete old").path("gone").exists());
}

#[test]
fn a_module_call_passes_every_indirect_dependency_on_to_its_data_sources() {
    let root = |value: &str| {
        let call = r#"module "m" { source = "./m"; depends_on = [@between] }"#;
        let own = r#"data "test_lookup" "own" { name = "first"; depends_on = [@between] }"#;
        format!("object first {{ value = {value} }}\nobject between {{ depends_on = [@first] }}\n{call}\n{own}")
    };
    let project = Project::of("");
    project.edit_with_module(&root("1"), r#"data "test_lookup" "inner" { name = "first" }"#).apply();
    project.edit(&root("2")).plans("", "update first, read module.m.data.test_lookup.inner");
}

#[test]
fn a_target_brings_in_no_deposed_object_of_a_module_that_it_depends_on() {
    let root = format!("{CALL}\nobject user {{ depends_on = [module.m] }}");
    let module =
        |name: &str| format!("named old {{ name = \"{name}\"; lifecycle {{ create_before_destroy = true }} }}");
    let project = Project::of("");
    project.edit_with_module(&root, &module("first")).apply();
    project.edit_with_module(&root, &module("second")).fails_after("first delete error", "create second");
    project.plans("-target=@user", "");
    project.edit_with_module(&root, "").plans("-target=@user", "delete module.m.old");
}

#[test]
fn the_delete_of_a_deposed_object_puts_off_no_read() {
    let root = |name: &str| {
        let read = r#"data "test_lookup" "seen" { name = "other"; depends_on = [@a] }"#;
        format!("named a {{ name = \"{name}\"; lifecycle {{ create_before_destroy = true }} }}\n{read}")
    };
    let project = Project::applied(&root("first"));
    project.edit(&root("second")).fails_after("first delete error", "create second");
    project.plans("", "delete a");
}

#[test]
fn a_data_source_that_refers_to_a_whole_module_waits_for_the_depends_on_of_its_call() {
    let root = |value: &str| {
        let call = r#"module "m" { source = "./m"; depends_on = [@first] }"#;
        let whole = r#"data "test_lookup" "whole" { name = values(module.m)[0] }"#;
        let one = r#"data "test_lookup" "one" { name = module.m.name }"#;
        format!("object first {{ value = {value} }}\n{call}\n{whole}\n{one}")
    };
    let project = Project::of("");
    project.edit_with_module(&root("1"), r#"output "name" { value = "first" }"#).apply();
    project.edit(&root("2")).plans("", "read data.test_lookup.whole, update first");
}
