use crate::harness::Project;

const PAIR: &str = "resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}\n";

#[test]
fn the_detailed_status_tells_changes_from_none() {
    let project = Project::new(PAIR);
    project.run("plan -detailed-exitcode").exits(2).says("Plan: 2 to add, 0 to change, 0 to destroy.");
    assert!(!project.path("terraform.tfstate").exists());
    project.apply();
    project.succeed("plan -detailed-exitcode").says("No changes.").says("Refreshing");
    project.succeed("plan -concise").omits("Refreshing");
    project
        .run("plan -detailed-exitcode -replace=terraform_data.a")
        .exits(2)
        .says("1 to add, 0 to change, 1 to destroy");
}

#[test]
fn targets_and_exclusions_come_from_flags_and_files() {
    let project = Project::new(PAIR);
    project.write("list", "\u{feff}# first\r\n\r\n terraform_data.a\r\n");
    for flags in ["-target=terraform_data.a", "-target-file=list", "-exclude=terraform_data.b"] {
        project.succeed(&format!("plan {flags}")).says("terraform_data.a").omits("terraform_data.b");
    }
    project.succeed("plan -exclude-file=list").says("terraform_data.b").omits("terraform_data.a");
    project.fail("plan -target-file=main.tf", "line 1");
    std::fs::write(project.path("wide"), b"\xff\xfea\0").unwrap();
    project.fail("plan -target-file=wide", "UTF-16");
}

#[test]
fn flags_that_contradict_are_refused() {
    let project = Project::new(PAIR);
    for flags in [
        "-destroy -refresh-only",
        "-refresh-only -refresh=false",
        "-destroy -replace=a.b",
        "-target=a.b -exclude=a.c",
        "-invoke=action.a.b -exclude=a.b",
    ] {
        project.fail(&format!("plan {flags}"), "cannot be used with");
    }
    for flags in ["-replace=data.a.b", "-replace=module.a", "-invoke=a.b", "-target=action.a.b", "-target=a"] {
        project.fail(&format!("plan {flags}"), "Error: Invalid ");
    }
}

#[test]
fn a_missing_variable_is_asked_for_unless_that_is_forbidden() {
    let mut project = Project::new("variable \"v\" { description = \"Which?\" }\noutput \"v\" { value = var.v }");
    project.run_with_input("plan", "typed\n").exits(0).says("Which?").says("v = \"typed\"");
    project.fail("plan", "No value for required variable").complains("main.tf");
    project.fail("plan -var v=1 -var w=1", "undeclared");
    project.run_with_input("plan -input=false", "typed\n").exits(1).omits("Enter a value");
    project.set("TF_INPUT", "0");
    project.run_with_input("plan", "typed\n").exits(1).omits("Enter a value");
    project.set("TF_VAR_v", "set");
    project.succeed("plan").says("v = \"set\"");
}

#[test]
fn with_json_errors_are_messages_too() {
    let run = Project::new("output \"a\" { value = local.absent }").run("plan -json").exits(1);
    let messages = run.messages();
    assert_eq!(messages.iter().map(|message| &message["type"]).collect::<Vec<_>>(), ["version", "diagnostic"]);
    assert_eq!((&messages[1]["diagnostic"]["range"]["filename"], run.stderr.as_str()), (&"main.tf".into(), ""));
}

#[test]
fn generated_configuration_never_overwrites_a_file() {
    let project = Project::new(PAIR);
    project.fail("plan -generate-config-out=main.tf", "never overwritten");
    project.fail("plan -destroy -generate-config-out=new.tf", "imports anything");
    project.succeed("plan -generate-config-out=new.tf");
    assert!(!project.path("new.tf").exists());
}

#[test]
fn a_provider_or_a_backend_needs_init() {
    Project::new("resource \"test_object\" \"a\" { name = \"a\" }").fail("plan", "run `oxisol init`");
    let project = Project::new("terraform {\n  backend \"local\" { path = \"one\" }\n}\n");
    project.fail("plan", "initialization required");
    project.succeed("init");
    project.succeed("plan");
    for changed in ["terraform {\n  backend \"local\" { path = \"two\" }\n}\n", PAIR] {
        project.write("main.tf", changed);
        project.fail("plan", "-migrate-state");
    }
    Project::new("terraform {\n  cloud {}\n}\n").fail("plan", "initialization required");
}

#[test]
fn a_tofu_file_selects_opentofus_meaning() {
    let project = Project::new(PAIR);
    project.apply();
    project.write("main.tf", "removed { from = terraform_data.a }\nresource \"terraform_data\" \"b\" {}\n");
    project.succeed("plan").says("terraform_data.a will be destroyed");
    project.write("empty.tofu", "");
    project.succeed("plan").omits("will be destroyed");
}

#[test]
fn validate_needs_neither_variables_nor_the_backend() {
    let project = Project::new("variable \"v\" {}\nterraform {\n  backend \"s3\" {}\n}\n");
    project.succeed("validate").says("Success!");
    project.write("tests/a.tftest.hcl", "run {}");
    let report = project.run("validate -json").exits(1).json();
    assert_eq!((&report["valid"], &report["error_count"]), (&false.into(), &1.into()));
    assert_eq!(project.succeed("validate -json -no-tests").json()["valid"], true);
    Project::new("terraform {\n  backend \"s4\" {}\n}\n").fail("validate", "Unsupported backend type");
}

#[test]
fn like_errors_are_shown_as_one_unless_asked_otherwise() {
    let project =
        Project::new("resource \"terraform_data\" \"a\" {\n  count = 3\n  input = file(\"absent${count.index}\")\n}\n");
    let count = |line| project.run(line).exits(1).stderr.matches("Error:").count();
    assert_eq!((count("plan"), count("plan -consolidate-errors=false")), (1, 3));
}

#[test]
fn a_replacement_keeps_the_identity_that_was_planned_for_the_update() {
    let project = Project::with_provider("resource \"test_object\" \"a\" { name = \"a\" }");
    project.apply();
    project.write("main.tf", &project.read("main.tf").replace("name = \"a\"", "name = \"b\""));
    project.succeed("plan -out=saved");
    assert_eq!(
        project.succeed("show -json saved").json()["resource_changes"][0]["change"]["after_identity"]["id"],
        "a-1"
    );
    project.succeed("apply saved");
    assert_ne!(project.succeed("state identities -json").json()["test_object.a"]["id"], "a-1");
}

#[test]
fn the_outputs_of_modules_are_relevant_except_to_a_destroy() {
    let project = Project::new("module \"m\" { source = \"./m\" }");
    project.write("m/main.tf", "resource \"terraform_data\" \"a\" {}\noutput \"id\" { value = terraform_data.a.id }");
    project.succeed("init");
    project.apply();
    for (flags, expected) in [("", Some("module.m.terraform_data.a")), ("-destroy", None)] {
        project.succeed(&format!("plan -out=saved {flags}"));
        let plan = project.succeed("show -json saved").json();
        assert_eq!(plan["relevant_attributes"][0]["resource"].as_str(), expected, "{flags}");
    }
}

#[test]
fn references_to_nested_blocks_lead_where_terraform_follows_them() {
    let resources = r#"
resource "terraform_data" "source" { for_each = {} }
resource "test_object" "a" {
  count = 0
  name  = terraform_data.source["name"].id
  list_block { key = terraform_data.source["list"].id }
  single_block { key = terraform_data.source["single"].id }
}"#;
    let project = Project::with_provider(resources);
    for (path, expected) in [
        ("name", "name"),
        ("single_block", "single"),
        ("list_block", "list name single"),
        ("set_block", "list name single"),
        ("list_block[0].key", ""),
    ] {
        project.write("output.tf", &format!("output \"o\" {{ value = try(test_object.a[0].{path}, 1) }}"));
        project.succeed("plan -out=saved");
        let plan = project.succeed("show -json saved").json();
        let relevant = plan["relevant_attributes"].as_array().unwrap();
        let keys: Vec<_> = relevant.iter().filter_map(|it| it["resource"].as_str()?.split('"').nth(1)).collect();
        assert_eq!(keys.join(" "), expected, "{path}");
    }
}

#[test]
fn the_replacement_of_a_tainted_object_shows_no_identity() {
    let project = Project::with_provider("resource \"test_object\" \"a\" { name = \"a\" }");
    project.apply();
    project.succeed("taint test_object.a");
    project.succeed("plan -out=saved");
    let change = &project.succeed("show -json saved").json()["resource_changes"][0]["change"];
    assert_eq!((change.get("before_identity"), change.get("after_identity")), (None, None));
    project.succeed("apply saved");
}

#[test]
fn a_destroy_removes_outputs_with_the_values_that_an_apply_would_give_them() {
    let project = Project::new(
        r#"
variable "v" { default = "old" }
resource "terraform_data" "changed" { input = var.v }
resource "terraform_data" "new" {
  count = var.v == "old" ? 0 : 1
  input = "k"
}
resource "terraform_data" "keyed" { for_each = toset(terraform_data.new[*].input) }
output "known" { value = terraform_data.changed.input }
output "unknown" { value = terraform_data.changed.output }
output "keys" { value = join(",", keys(terraform_data.keyed)) }"#,
    );
    project.apply();
    let run = project.succeed("destroy -auto-approve -var v=new").says("0 to add, 0 to change, 1 to destroy");
    run.says("keys    = \"k\" -> null").says("known   = \"new\" -> null").says("unknown = \"old\" -> null");
    assert_eq!(project.addresses(), "");
}
