//! Replacing, protecting, checking and selecting objects.

use crate::harness::Project;
use crate::story::{PROTOCOLS, hcl};

const CREATES_FIRST: &str = "lifecycle { create_before_destroy = true }";

#[test]
fn create_before_destroy_spreads_into_modules() {
    let project = Project::of("object z {}");
    let root = format!("module \"m\" {{ source = \"./m\" }}\nnamed b {{ name = module.m.id; {CREATES_FIRST} }}");
    project.edit_with_module(&root, "object a {}\noutput \"id\" { value = @a.id }").apply();
    assert_eq!(project.stored("a")["create_before_destroy"], true);
    project.does("-replace=module.m.@a", "create a, create a-2, delete a-1, delete a");
}

#[test]
fn a_deposed_object_stays_until_it_is_deleted() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(protocol, &format!("object a {{ {CREATES_FIRST} }}"));
        project.does("", "create a").replace_in("main.tf", "name = \"a\"", "name = \"b\"");
        project.fails_after("b create error", "").plans("", "replace a").fails_after("a delete error", "create b");
        assert!(project.state()["resources"][0]["instances"][1]["deposed"].is_string());
        project.does("", "delete a").is_settled();
        assert_eq!(project.provider().objects(), ["b-1"]);
    }
}

#[test]
fn a_half_made_object_is_tainted_and_a_half_updated_one_is_not() {
    let project = Project::of("object a {}\nobject b { value = @a.id }");
    assert_eq!(project.fails_after("a create partial", "").stored("a")["status"], "tainted");
    project.does("", "delete a, create a, create b").edit("object a { value = 1 }\nobject b { value = @a.id }");
    project.fails_after("a update partial", "").is_settled();
}

#[test]
fn a_failure_holds_back_only_dependents() {
    let project = Project::of("object a {}\nobject b { value = @a.id }\nobject c {}");
    project.fails_after("a create error", "create c").does("", "create a, create b");
    project.edit("").fails_after("b delete error", "delete c").does("", "delete b, delete a");
}

#[test]
fn ignored_changes_count_only_for_a_new_object() {
    let object = |n: u8, ignored: &str| {
        format!(
            "object a {{ value = {n}; tags = {{ k = {n}, l = 0 }}; list_block {{ key = {n} }}; \
             lifecycle {{ ignore_changes = {ignored} }} }}"
        )
    };
    let project = Project::applied(&object(1, "[]"));
    for (ignored, expected) in [
        ("all", ""),
        ("[value, tags, list_block]", ""),
        ("[value, tags[\"k\"], list_block[0].key]", ""),
        ("[value, tags[\"l\"], list_block]", "update a"),
        ("[value, tags]", "update a"),
    ] {
        project.edit(&object(2, ignored)).plans("", expected);
    }
    project.edit(&object(2, "all")).does("-replace=@a", "delete a, create a");
    assert_eq!(project.stored("a")["attributes"]["value"], "2");
}

#[test]
fn prevent_destroy_holds_for_as_long_as_the_block_is_there() {
    let project = Project::applied(
        "variable \"n\" { default = 1 }\nobject a { count = var.n; lifecycle { prevent_destroy = true } }",
    );
    for flags in ["-destroy", "-replace=test_object.a[0]", "-var n=0"] {
        project.fail(&format!("apply -auto-approve {flags}"), "prevent_destroy");
    }
    project.edit("").does("", "delete a");
}

#[test]
fn replacement_follows_a_resource_an_instance_or_an_attribute() {
    let project = Project::applied(
        "variable \"v\" { default = [0, 0] }
         object a { count = 2; value = var.v[count.index] }
         object each { count = 2; lifecycle { replace_triggered_by = [@a[count.index]] } }
         object id { lifecycle { replace_triggered_by = [@a[1].id] } }
         object whole { lifecycle { replace_triggered_by = [@a] } }",
    );
    project.write("one.tfvars", "v = [0, 1]");
    project.is_settled().plans("-var-file=one.tfvars", "update a[1], replace each[1], replace whole");
    project.plans("-replace=@a[1]", "replace a[1], replace each[1], replace id, replace whole");
    project
        .edit("object z { count = 0 }\nobject b { lifecycle { replace_triggered_by = [@z] } }")
        .fail("plan", "no instance");
}

#[test]
fn a_read_waits_for_pending_changes_and_unknown_arguments() {
    let project = Project::of(
        r#"object a { value = 1 }
           data "test_lookup" "after" { name = "a"; depends_on = [@a] }
           data "test_lookup" "now" { name = "a" }
           data "test_lookup" "unknown" { name = @a.id }
           output "o" { value = data.test_lookup.after.value }"#,
    );
    project.plans("", "read data.test_lookup.after, read data.test_lookup.unknown, create a").apply().says("o = \"1\"");
    project.plans("", "");
}

#[test]
fn conditions_are_checked_as_soon_as_they_are_known() {
    let condition = |kind, test| format!("lifecycle {{ {kind} {{ condition = {test}; error_message = \"Wrong.\" }} }}");
    for (a, b, made) in [
        (String::new(), condition("precondition", "@a.name == \"x\""), ""),
        (String::new(), condition("precondition", "@a.id == \"x\""), "test_object.a"),
        (condition("postcondition", "self.name == \"x\""), String::new(), ""),
        (condition("postcondition", "self.id == \"x\""), String::new(), "test_object.a"),
    ] {
        let project = Project::of(&format!("object a {{ {a} }}\nobject b {{ value = @a.id; {b} }}"));
        project.fail("apply -auto-approve", "Wrong.");
        assert_eq!(project.run("state list").stdout.trim(), made);
    }
}

#[test]
fn a_check_warns_about_the_world_after_the_apply() {
    let project = Project::of(
        r#"object a { value = "bad" }
           check "c" { data "test_lookup" "d" { name = "a" }; assert { condition = data.test_lookup.d.value != "bad"; error_message = "Unwell." } }"#,
    );
    project.succeed("plan").omits("Unwell.");
    let messages = project.succeed("apply -auto-approve -json").messages();
    assert!(messages.iter().any(|it| it["diagnostic"]["detail"] == "Unwell." && it["@level"] == "warn"));
    assert_eq!(project.state()["check_results"][0]["status"], "fail");
}

#[test]
fn drift_is_repaired_recorded_or_overlooked() {
    let project = Project::applied("object a { value = \"mine\" }\nobject b {}\noutput \"o\" { value = @a.value }");
    project.replace_in("test-provider/objects/a-1.json", "mine", "theirs");
    std::fs::remove_file(project.provider().object_path("b-1")).unwrap();
    project.plans("-refresh=false", "").plans("", "update a, create b").does("-refresh-only", "");
    project.succeed("output -raw o").prints("theirs");
    project.plans("-refresh=false", "update a, create b");
}

#[test]
fn targets_take_dependencies_and_exclusions_take_dependents() {
    let project =
        Project::of("object a {}\nobject b { count = 2; value = @a.id }\nobject c { value = @b[0].id }\nobject z {}");
    project.plans("-target=@b[1]", "create a, create b[1]").plans("-exclude=@b", "create a, create z").apply();
    project.plans("-destroy -target=@b", "delete b[0], delete b[1], delete c");
    project.plans("-destroy -exclude=@b", "delete c, delete z");
}

#[test]
fn a_partial_plan_sees_the_instances_that_will_exist() {
    let with_keys =
        |keys| format!("object a {{ for_each = toset({keys}) }}\noutput \"o\" {{ value = join(\"\", keys(@a)) }}");
    let project = Project::of(&with_keys(r#"["x", "y"]"#));
    project.succeed(r#"plan '-target=test_object.a["x"]'"#).says("o = \"x\"");
    project.apply();
    project.edit(&with_keys(r#"["z"]"#)).succeed("plan -refresh-only -detailed-exitcode");
    project.succeed(r#"plan '-target=test_object.a["z"]'"#).says("\"xy\" -> \"xyz\"");
}

#[test]
fn an_output_does_not_outlive_its_object() {
    let project = Project::applied("object a {}\noutput \"o\" { value = @a.id }");
    std::fs::remove_file(project.provider().object_path("a-1")).unwrap();
    assert!(project.does("-refresh-only", "").state()["outputs"]["o"]["value"].is_null());
}

#[test]
fn a_destroy_reports_no_check_as_passed_and_no_output_of_a_tainted_object() {
    let project = Project::of(
        r#"object a { lifecycle { precondition { condition = path.module != ""; error_message = "No." } } }
           output "o" { value = @a.id }"#,
    );
    project.fails_after("a create partial", "").succeed("plan -destroy").omits("Outputs");
    assert_eq!(project.does("-destroy", "delete a").state()["check_results"][0]["status"], "unknown");
}

#[test]
fn override_files_replace_arguments_and_whole_block_types() {
    let project = Project::of("object a { value = 1; zone = 1; list_block { key = 1 }; list_block { key = 2 } }");
    project.write("a_override.tf", &hcl("named a { value = 2; list_block { key = 3 } }"));
    let attributes = &project.does("", "create a").stored("a")["attributes"];
    assert_eq!([&attributes["value"], &attributes["zone"], &attributes["list_block"][0]["key"]], ["2", "1", "3"]);
    assert!(attributes["list_block"][1].is_null());
}

#[test]
fn provisioners_run_with_their_object_and_a_failure_taints_it() {
    let project = Project::of(
        r#"object a { provisioner "local-exec" { command = "echo +${self.id} >> log && test -e ok" }; provisioner "local-exec" { when = destroy; command = "echo -${self.id} >> log" } }"#,
    );
    project.fails_after("", "create a").write("ok", "");
    project.does("", "delete a, create a").does("-destroy", "delete a");
    assert_eq!(project.read("log"), "+a-1\n+a-2\n-a-2\n");
}

#[test]
fn actions_run_around_the_changes_that_trigger_them() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(
            protocol,
            r#"variable "v" { default = 1 }
               action "test_notify" "n" { for_each = toset(["before", "after"]); config { name = each.key } }
               object a { value = var.v; lifecycle { action_trigger { events = [before_create]; actions = [action.test_notify.n["before"]] }; action_trigger { events = [after_create, after_update]; condition = var.v != "3"; actions = [action.test_notify.n["after"]] } } }"#,
        );
        project.fails_after("before invoke error", "").apply().says("notifying");
        project.does("-var v=2", "update a").does("-var v=3", "update a");
        project.does(r#"'-invoke=action.test_notify.n["before"]'"#, "");
        let expected = "invoke before, create a, invoke after, update a, invoke after, update a, invoke before";
        assert_eq!(project.calls(&["invoke", "create", "update"]), expected);
        project.fail("plan -invoke=action.test_notify.absent", "absent");
    }
}

#[test]
fn objects_of_two_providers_that_swap_their_dependency_are_deleted_in_the_old_order() {
    let other = r#"provider "test" { alias = "other" }"#;
    let project =
        Project::applied(&format!("{other}\nobject a {{}}\nobject b {{ provider = test.other; value = @a.id }}"));
    project.edit(&format!("{other}\nobject a {{ value = @b.id }}\nobject b {{ provider = test.other }}"));
    project.does("-replace=@a -replace=@b", "delete b, delete a, create b, create a");
}

#[test]
fn a_wrong_attribute_in_replace_triggered_by_warns_until_its_resource_changes() {
    let project = Project::applied("object a {}\nobject b { lifecycle { replace_triggered_by = [@a.nope] } }");
    project.succeed("validate").says("nope");
    project.is_settled().fail("plan -replace=test_object.a", "nope");
}
