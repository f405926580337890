//! `lifecycle { destroy = false }`, and `prevent_destroy` from an expression.

use serde_json::json;

use crate::harness::Project;

const KEPT: &str = r#"variable "name" { default = "a" }
    variable "n" { default = 1 }
    named a { count = var.n; name = var.name; lifecycle { destroy = false; prevent_destroy = true } }"#;

#[test]
fn a_replacement_keeps_the_old_object_under_each_engines_name() {
    for (file, actions) in [("empty.tf", ["create", "forget"]), ("empty.tofu", ["forget", "create"])] {
        let project = Project::applied(KEPT);
        project.write(file, "");
        assert_eq!(project.saves("-var name=b")["resource_changes"][0]["change"]["actions"], json!(actions));
        assert!(std::fs::read(project.path("saved")).unwrap().starts_with(b"oxisol plan 3\n"));
        project.succeed("show saved").says("will not be destroyed").says("1 to add, 0 to change, 0 to destroy");
        project.does("saved", "create b").does("-var name=b -replace=@a[0]", "create b");
        project.succeed("taint test_object.a[0]");
        project.does("", "create a").is_settled();
        assert_eq!(project.provider().objects().len(), 4);
    }
}

#[test]
fn a_replacement_that_fails_keeps_the_old_object_in_the_state() {
    let project = Project::applied(KEPT);
    project.replace_in("main.tf", "default = \"a\"", "default = \"b\"").fails_after("b create error", "");
    assert_eq!(project.stored("a")["attributes"]["id"], "a-1");
}

#[test]
fn the_setting_is_stored_and_outlasts_the_key_and_the_block() {
    let project = Project::applied(KEPT);
    assert_eq!(project.stored("a")["skip_destroy"], true);
    project.plans("-var n=0", "remove a[0]").edit("").does("", "");
    assert_eq!((project.addresses().as_str(), project.provider().objects().len()), ("", 1));
}

#[test]
fn adding_the_setting_protects_at_once_and_only_an_apply_without_it_lifts_it() {
    let project = Project::applied("object a { count = 2 }");
    project.edit("object a { count = 1; lifecycle { destroy = false } }");
    project.plans("-destroy -refresh=false", "remove a[0], remove a[1]").does("", "");
    assert_eq!(project.stored("a")["skip_destroy"], true);
    project.edit("object a { count = 0; lifecycle { destroy = true } }").plans("", "remove a[0]");
    project.edit("object a { count = 1 }").does("", "").edit("object a { count = 0 }").does("", "delete a");
}

#[test]
fn the_import_command_stores_the_setting() {
    let project = Project::applied(KEPT);
    project.succeed("state rm test_object.a");
    project.succeed("import test_object.a[0] a-1");
    assert_eq!(project.stored("a")["skip_destroy"], true);
}

#[test]
fn a_destroy_that_forgets_fails_only_for_opentofu_and_only_unless_suppressed() {
    let project = Project::applied(&format!("{KEPT}\nobject b {{}}"));
    project.does("-destroy", "delete b").write("empty.tofu", "");
    project.apply();
    project.fail("destroy -auto-approve", "left behind forgotten instances").complains("test_object.a[0]");
    assert_eq!(project.addresses(), "");
    project.apply();
    project.saves("-destroy");
    project.fail("apply saved", "left behind forgotten instances");
    project.apply();
    project.succeed("destroy -auto-approve -suppress-forget-errors").says("1 destroyed");
    assert_eq!(project.provider().objects(), ["a-1", "a-2", "a-3", "a-4"]);
}

#[test]
fn a_crash_after_a_replacement_leaves_the_new_object_protected_and_nothing_deposed() {
    let project = Project::applied(KEPT);
    project.edit(&format!("{KEPT}\nobject c {{ value = @a[0].id }}")).crashes_in("-var name=b", "create", "c");
    project.plans("-var name=b", "create c").edit("").does("", "");
}

const GUARDED: &str = r#"variable "protect" { default = true }
    variable "n" { default = 1 }
    locals { protect = var.protect }
    object a { count = var.n; lifecycle { prevent_destroy = local.protect } }"#;

#[test]
fn prevent_destroy_follows_a_variable_in_every_kind_of_plan() {
    let project = Project::applied(GUARDED);
    for flags in ["-destroy", "-destroy -refresh=false", "-var n=0", "-replace=test_object.a[0]"] {
        project.fail(&format!("plan {flags}"), "Instance cannot be destroyed");
        project.succeed(&format!("plan {flags} -var protect=false")).says("1 to destroy");
    }
    project.saves("-destroy -var protect=false");
    project.does("saved", "delete a");
}

#[test]
fn prevent_destroy_is_evaluated_for_what_a_targeted_destroy_takes_along() {
    let project =
        Project::applied(&format!("{}\nobject base {{}}", GUARDED.replace("count =", "value = @base.id; count =")));
    project.fail("plan -destroy -target=test_object.base", "Instance cannot be destroyed");
    project.does("-destroy -target=@base -var protect=false", "delete a, delete base");
}

#[test]
fn prevent_destroy_with_no_usable_value_destroys_nothing() {
    let project = Project::applied("object a {}\nobject b {}");
    for (expr, error) in [
        ("@b.id == \"\"", "not known until the apply"),
        ("sensitive(false)", "cannot be sensitive"),
        ("tobool(null)", "true or false"),
        ("var.none", "undeclared"),
    ] {
        project.edit(&format!("object a {{ lifecycle {{ prevent_destroy = {expr} }} }}\nobject b {{}}"));
        project.fail("plan -replace=test_object.a -replace=test_object.b", error);
    }
    project.edit("object a { count = 1; lifecycle { prevent_destroy = count.index == 0 } }").fail("validate", "count");
}

#[test]
fn prevent_destroy_has_a_value_in_each_instance_of_its_module() {
    let project = Project::of("");
    let root =
        "variable \"n\" { default = 2 }\nmodule \"m\" { source = \"./m\"; count = var.n; protect = count.index == 0 }";
    project.edit_with_module(root, GUARDED).apply();
    project.fail("plan -destroy", "module.m[0].test_object.a[0]").omits("destroy module.m[1]");
    project.fail("plan -var n=1", "is no longer declared");
    project.does("-destroy -target=module.m[1]", "delete a").plans("-var n=1", "");
}

#[test]
fn prevent_destroy_is_an_expression_in_json_too() {
    let project = Project::applied("object a {}");
    let resource = json!({ "name": "a", "lifecycle": { "prevent_destroy": "${var.protect}" } });
    let file =
        json!({ "variable": { "protect": { "default": true } }, "resource": { "test_object": { "a": resource } } });
    project.edit("").write("main.tf.json", &file.to_string());
    project.fail("plan -destroy", "Instance cannot be destroyed");
    project.plans("-destroy -var protect=false", "delete a");
}
