//! `-json` and `-json-into` on the commands that have had them since Terraform 1.16 or OpenTofu 1.12.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::harness::Project;

const SECRET: &str = "correct-horse-battery";
const CONFIGURATION: &str = r#"
resource "terraform_data" "a" {
  count = 2
  input = sensitive("correct-horse-battery")
}
output "count" { value = length(terraform_data.a) }
"#;

fn applied() -> Project {
    let project = Project::new(CONFIGURATION);
    project.apply();
    project
}

/// Each message after `version`, as `type: text`.
#[track_caller]
fn summarise(stream: &str) -> Vec<String> {
    let messages: Vec<Value> = stream.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(messages[0]["type"], "version");
    let describe = |it: &Value| format!("{}: {}", it["type"].as_str().unwrap(), it["@message"].as_str().unwrap());
    messages[1..].iter().map(describe).collect()
}

#[test]
fn state_show_gives_one_instance_as_show_does() {
    let project = applied();
    let whole = project.succeed("show -json").json();
    let resource = &whole["values"]["root_module"]["resources"][1];
    assert_eq!(resource["values"]["input"], SECRET);
    assert_eq!(resource["sensitive_values"]["input"], true);
    let expected = json!({ "format_version": "1.0", "resource": resource, "diagnostics": [] });
    assert_eq!(project.succeed("state show -json terraform_data.a[1]").json(), expected);

    let missing = project.run("state show -json terraform_data.b").exits(1);
    assert_eq!(missing.json()["diagnostics"][0]["severity"], "error");
    assert_eq!(missing.stderr, "");
}

#[test]
fn workspace_list_gives_terraforms_document() {
    let project = Project::new("");
    project.succeed("workspace new blue");
    let workspaces = json!([{ "name": "default", "is_current": false }, { "name": "blue", "is_current": true }]);
    let expected = json!({ "format_version": "1.0", "workspaces": workspaces, "diagnostics": [] });
    assert_eq!(project.succeed("workspace list -json").json(), expected);

    project.write("main.tf", "terraform {\nbackend \"local\" { path = \"elsewhere\" }\n}");
    let failed = project.run("workspace list -json").exits(1).json();
    assert_eq!(failed["workspaces"], json!([]));
    assert_eq!(failed["diagnostics"][0]["severity"], "error");
}

#[test]
fn version_names_its_format() {
    assert_eq!(Project::empty().succeed("version -json").json()["format_version"], "1.0");
}

#[test]
fn a_document_goes_into_a_private_file_beside_the_unchanged_text() {
    let project = applied();
    project.succeed("plan -out=saved -replace=terraform_data.a[0]");
    for line in ["show @", "show @ saved", "output @", "output @ count", "validate @", "workspace list @"]
        .into_iter()
        .chain(["state show @ terraform_data.a[0]"])
    {
        let text = project.succeed(&line.replace('@', "")).stdout;
        project.succeed(&line.replace('@', "-json-into=out.json")).prints(&text).omits(SECRET);
        project.succeed(&line.replace('@', "-json")).prints(&project.read("out.json"));
    }
    assert_eq!(project.path("out.json").metadata().unwrap().mode() & 0o777, 0o600);

    project.fail("output -json-into=out.json absent", "absent");
    assert_eq!(project.read("out.json"), "");
    project.write("broken.tf", "locals { a = var.absent }");
    project.fail("validate -json-into=out.json", "absent");
    assert!(project.read("out.json").contains("\"valid\": false"));
}

#[test]
fn a_run_is_reported_as_text_and_as_a_stream_at_once() {
    let project = Project::new(CONFIGURATION);
    let text = project.succeed("plan").stdout;
    project.succeed("plan -json-into=out.json").prints(&text);
    assert_eq!(summarise(&project.read("out.json")), summarise(&project.succeed("plan -json").stdout));

    // Unlike -json, it still allows questions.
    project
        .run_with_input("apply -json-into=out.json", "yes\n")
        .exits(0)
        .says("Creating...")
        .says("2 added")
        .omits(SECRET);
    let messages = summarise(&project.read("out.json"));
    assert_eq!(messages.iter().filter(|message| message.starts_with("apply_complete")).count(), 2);
    assert!(messages[messages.len() - 2].contains("2 added"), "{messages:?}");
    assert_eq!(messages.last().unwrap(), "outputs: Outputs: 1");

    project.write("a.tftest.hcl", "run \"one\" {}");
    for (line, text, kind) in [
        ("init", "initialized", "init_output"),
        ("test", "1 passed", "test_summary"),
        ("refresh", "count = 2", "refresh_complete"),
        ("destroy -auto-approve", "2 destroyed", "change_summary"),
    ] {
        project.succeed(&format!("{line} -json-into=out.json")).says(text);
        assert!(summarise(&project.read("out.json")).iter().any(|message| message.starts_with(kind)), "{line}");
    }
    project.run_with_input("console -json-into=out.json", "1 + 1").prints("2\n");
    assert_eq!(summarise(&project.read("out.json")), ["log: 2"]);

    project.write("broken.tf", "locals { a = var.absent }");
    project.fail("plan -json-into=out.json", "absent");
    assert!(summarise(&project.read("out.json"))[0].starts_with("diagnostic: Error"));
}

#[test]
fn a_file_that_cannot_be_written_fails_the_command_and_loses_no_state() {
    let project = Project::new(CONFIGURATION);
    project.run("plan -json -json-into=out.json").exits(1).says("-json cannot be used with -json-into");
    project.fail("apply -auto-approve -json-into=absent/out.json", "-json-into=absent/out.json");
    assert!(!project.path("terraform.tfstate").exists());
    project.run("apply -auto-approve -json-into=/dev/full").exits(1).says("2 added");
    assert_eq!(project.addresses(), "terraform_data.a[0] terraform_data.a[1]");
}

#[test]
fn providers_lock_and_mirror_print_messages() {
    let project = Project::with_provider("resource \"test_object\" \"a\" {}");
    let locked = summarise(&project.succeed("providers lock -json -fs-mirror=../mirror").stdout);
    assert!(locked.iter().any(|message| message.contains("hashicorp/test")), "{locked:?}");

    project.write("main.tf", "broken");
    assert!(summarise(&project.run("providers mirror -json out").exits(1).stdout)[0].starts_with("diagnostic: Error"));
}

#[test]
fn commands_that_edit_states_and_workspaces_print_messages() {
    const REPLACE: &str = "terraform.io/builtin/terraform example.com/a/b";
    let project = applied();
    let messages = |line: &str| summarise(&project.succeed(line).stdout);
    assert_eq!(
        messages("state list -json"),
        [0, 1].map(|index| format!("resource_address: terraform_data.a[{index}]"))
    );
    for (line, last) in [
        ("get -json", None),
        ("taint -json terraform_data.a[0]", Some("is tainted")),
        ("untaint -json terraform_data.a[0]", Some("no longer tainted")),
        ("state mv -json terraform_data.a[1] terraform_data.b", Some("Successfully moved 1")),
        ("state rm -json terraform_data.b", Some("Successfully removed 1")),
        ("import -json terraform_data.a[1] one", Some("Import successful")),
        ("state push -json terraform.tfstate", None),
        ("workspace new -json blue", Some("Created")),
        ("workspace show -json", Some("log: blue")),
        ("workspace select -json default", Some("Switched")),
        ("workspace delete -json blue", Some("Deleted")),
    ] {
        match (messages(line).last(), last) {
            (Some(message), Some(part)) => assert!(message.contains(part), "{line}: {message}"),
            (message, part) => assert_eq!(message.map(String::as_str), part, "{line}"),
        }
    }
    for line in ["force-unlock -json absent", "state rm -json terraform_data.absent"] {
        assert!(summarise(&project.run(line).exits(1).stdout)[0].starts_with("diagnostic: Error"), "{line}");
    }

    let asked = project.run_with_input(&format!("state replace-provider -json {REPLACE}"), "yes\n").exits(1);
    assert!(asked.says("-auto-approve").messages().len() > 1);
    let replaced = &project.succeed(&format!("state replace-provider -json -auto-approve {REPLACE}")).messages()[1];
    assert_eq!(replaced["type"], "replace_provider");
    assert_eq!(replaced["resources"], json!(["terraform_data.a"]));
    assert_eq!(replaced["to"], "example.com/a/b");
}
