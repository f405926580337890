use oxisol_test_provider::Protocol;

use crate::harness::{Project, Run};

const CHAIN: &str = r#"
resource "test_object" "a" { name = "a" }
resource "test_object" "b" {
  name  = "b"
  value = test_object.a.id
}
output "b" { value = test_object.b.id }
"#;

#[test]
fn objects_are_created_and_destroyed_in_order_on_both_protocols() {
    for protocol in [Protocol::V5, Protocol::V6] {
        let project = Project::with_protocol(CHAIN, protocol);
        project
            .apply()
            .says("Apply complete! Resources: 2 added, 0 changed, 0 destroyed.\n\nOutputs:\n\nb = \"b-1\"\n");
        project.succeed("destroy -auto-approve").says("Destroy complete! Resources: 2 destroyed.");
        assert_eq!(project.provider().changes(), ["create a", "create b", "delete b", "delete a"]);
    }
}

#[test]
fn only_yes_approves() {
    let project = Project::new("resource \"terraform_data\" \"a\" {}");
    for answer in ["", "y\n", "no\n"] {
        project.run_with_input("apply", answer).exits(1).complains("Not approved");
    }
    project.run("apply -json").exits(1).says("Plan file or auto-approve required");
    project.fail("state list", "No state");
    project.run_with_input("apply", "yes\r\n").exits(0).says("1 added");
    project.succeed("apply").omits("Enter a value");
    project.fail("destroy", "Not approved");
}

#[test]
fn a_failed_apply_keeps_what_was_made() {
    let project = Project::with_provider(CHAIN);
    project.provider().set_faults("b create error");
    project.fail("apply -auto-approve", "test_object.b").omits("Apply complete");
    assert_eq!(project.addresses(), "test_object.a");
}

#[test]
fn a_mistake_or_an_empty_folder_changes_nothing() {
    let project = Project::with_provider(CHAIN);
    project.apply();
    let state = project.read("terraform.tfstate");
    for mistake in ["output \"a\" { value = local.absent }", "module \"m\" { source = \"./absent\" }", "locals {"] {
        project.write("main.tf", mistake);
        project.fail("apply -auto-approve", "main.tf");
    }
    std::fs::remove_file(project.path("main.tf")).unwrap();
    project.fail("apply -auto-approve", "No configuration files");
    assert_eq!(project.read("terraform.tfstate"), state);
    project.succeed("refresh");
    project.succeed("destroy -auto-approve").says("2 destroyed");
}

#[test]
fn the_stream_tells_the_whole_story() {
    let project = Project::new("resource \"terraform_data\" \"a\" {}\noutput \"o\" { value = 1 }");
    let messages = project.succeed("apply -auto-approve -json").messages();
    let kinds: Vec<_> = messages.iter().map(|message| message["type"].as_str().unwrap()).collect();
    let expected = "version planned_change change_summary outputs apply_start apply_complete change_summary outputs";
    assert_eq!(kinds.join(" "), expected);
}

#[test]
fn refresh_records_drift_and_makes_nothing() {
    let project = Project::with_provider(CHAIN);
    project.apply();
    std::fs::remove_file(project.provider().object_path("b-1")).unwrap();
    project.succeed("refresh");
    assert_eq!((project.addresses(), project.provider().objects()), ("test_object.a".into(), vec!["a-1".into()]));
}

#[test]
fn import_adopts_one_declared_object() {
    let project = Project::with_provider(CHAIN);
    project.apply();
    project.succeed("state rm test_object.a");
    project.fail("import test_object.c a-1", "does not exist in the configuration");
    project.run("import test_object.a absent").exits(1);
    project.succeed("import test_object.a a-1").says("Import successful!");
    project.succeed("plan -detailed-exitcode");
}

#[test]
fn import_reads_data_sources_and_stores_outputs_and_a_mistake_elsewhere_does_not_stop_it() {
    let more = r#"
data "terraform_remote_state" "r" {
  backend = "local"
  config  = { path = "other.tfstate" }
}
output "a" { value = "${test_object.a.id}${data.terraform_remote_state.r.outputs.b}" }
output "broken" { value = tonumber(test_object.a.id) }
"#;
    let project = Project::with_provider(CHAIN);
    project.succeed("apply -auto-approve -state=other.tfstate");
    project.write("more.tf", more);
    project.succeed("import test_object.a a-1");
    project.succeed("state list").prints("data.terraform_remote_state.r\ntest_object.a\n");
    let outputs = serde_json::json!({
        "a": { "value": "a-1b-1", "type": "string" },
        "b": { "value": null, "type": "string" },
    });
    assert_eq!(project.state()["outputs"], outputs);
}

#[test]
fn an_action_is_invoked_alone() {
    let action = "action \"test_notify\" \"n\" {\n  config { name = \"n\" }\n}\n";
    let project = Project::with_provider(&format!("{CHAIN}{action}"));
    project.succeed("apply -auto-approve -invoke=action.test_notify.n").says("0 added").says("1 invoked");
}

#[test]
fn state_flags_place_the_files() {
    let project = Project::new("variable \"v\" {}\noutput \"v\" { value = var.v }");
    project.succeed("apply -auto-approve -var v=1 -state=a");
    project.succeed("apply -auto-approve -var v=2 -state=a -state-out=b");
    project.succeed("apply -auto-approve -var v=3 -state=b -backup=c");
    for (file, value) in [("a", "1"), ("b", "3"), ("c", "2")] {
        project.succeed(&format!("output -state={file} -raw v")).prints(value);
    }
}

#[test]
fn a_typed_module_with_no_instances_keeps_its_declared_type() {
    let project = Project::new(
        "module \"m\" {\n source = \"./m\"\n count = 0\n}\noutput \"all\" { value = module.m[*].o }\n\
         output \"converted\" { value = convert([], list(object({ a = optional(bool) }))) }",
    );
    project.write("m/main.tf", "output \"o\" {\n type = object({ a = optional(bool) })\n value = {}\n}");
    project.apply();
    let outputs = project.succeed("output -json").json();
    assert_eq!(outputs["all"]["type"].to_string(), r#"["list",["object",{"a":"bool"},["a"]]]"#);
    assert_eq!(outputs["converted"]["type"].to_string(), r#"["list",["object",{"a":"bool"}]]"#);
    project.succeed("plan -detailed-exitcode");
}

#[test]
fn a_missing_init_is_reported_before_any_question() {
    let project = Project::new("variable \"name\" {}\nresource \"test_object\" \"a\" {}");
    for line in ["plan", "apply", "import test_object.a id"] {
        project.fail(line, "run `oxisol init`").omits("Enter a value");
    }
}

#[test]
fn only_a_script_is_told_of_auto_approve() {
    let project = Project::new("resource \"terraform_data\" \"a\" {}");
    project.fail("apply", "add -auto-approve");
    let terminal = nix::pty::openpty(None, None).unwrap();
    nix::unistd::write(&terminal.master, b"y\n").unwrap();
    let run = Run::of(project.command("apply").stdin(terminal.slave).spawn().unwrap());
    run.exits(1).complains("Not approved").omits("-auto-approve");
}

#[test]
fn a_failed_apply_ends_with_what_it_did_and_did_not_do() {
    let project = Project::of(
        "object good {}\nobject bad { value = @good.id; faults = [\"create partial\"] }\n\
         object never { count = 30; value = @bad.id }",
    );
    let ending = "
The apply did not finish: 1 done, 1 failed, 30 not started.

Done:
  create test_object.good

Failed:
  create test_object.bad

Not started:
  create 30 instances of test_object.never, such as test_object.never[0]

Tainted, so the next apply replaces:
  test_object.bad
";
    let errors = project.fail("apply -auto-approve", "Error: ").stderr;
    assert!(errors.ends_with(ending), "{errors}");
    project.run("apply -auto-approve -json").exits(1).omits("did not finish");
}

#[test]
fn a_failed_apply_names_what_it_has_destroyed_and_not_replaced() {
    let project = Project::applied("object a {}\nobject b {}");
    project.provider().set_faults("a create error");
    let failed = project.fail("apply -auto-approve -replace=test_object.a", "Done:\n  destroy test_object.a\n");
    failed.complains("Destroyed, and not created again:\n  test_object.a\n").complains("1 failed, 0 not started");
}

#[test]
fn an_object_that_exists_gets_an_import_block_to_fill_in() {
    let project = Project::applied("object a {}");
    std::fs::remove_file(project.path("terraform.tfstate")).unwrap();
    project.provider().set_faults("a create exists");
    let errors = project.fail("apply -auto-approve", "import it").stderr;
    let start = errors.find("import {").unwrap();
    let block = errors[start..].split_inclusive('}').next().unwrap();
    project.write("import.tf", &block.replace("ID", "a-1"));
    project.apply().says("1 imported, 0 added");
}

#[test]
fn an_object_that_the_state_has_is_not_offered_for_import() {
    let project = Project::applied("object a { lifecycle { create_before_destroy = true } }");
    project.provider().set_faults("a create exists\na delete error");
    project.fail("apply -auto-approve -replace=test_object.a", "need different names").omits("import {");
    project.edit("named b { name = \"a\"; value = timestamp() }");
    project.fail("apply -auto-approve", "this plan destroys test_object.a").omits("import {");

    let provisioner = "provisioner \"local-exec\" { command = \"echo already exists && false\" }";
    project
        .edit(&format!("object c {{ {provisioner} }}"))
        .fail("apply -auto-approve", "already exists")
        .omits("import");
}
