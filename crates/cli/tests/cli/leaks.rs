//! Each source of a secret against each command for people.

use crate::harness::{Project, Run};

const SECRET: &str = "x7Qz-long-enough-9";
/// No part of the secret may show, as when a view cuts a long text short.
const TELLTALE: &str = "x7Qz";
/// An output of the other state that is not sensitive.
const OPEN: &str = "vpc-0123456789";

/// Each source sets `local.text` to an expression that holds the secret.
struct Source {
    configuration: &'static str,
    /// Whether the text has no mark and is known in the first plan, so that it can be an instance's key.
    can_be_key: bool,
}

/// Uses the secret in each place that a view prints.
const CONSUMERS: &str = r#"
    variable "secret" { sensitive = true }
    variable "round" { default = 1 }
    resource "terraform_data" "first" { input = var.round }
    resource "terraform_data" "app" {
      input = {
        url      = "postgres://app:${local.text}@db"
        document = jsonencode({ password = local.text })
        lines    = "one\n${local.text}\nthree"
        long     = "${join("", [for n in range(70) : "."])}${local.text}"
        keyed    = { (local.text) = var.round }
      }
      provisioner "local-exec" { command = "echo ${local.text}" }
    }
    resource "terraform_data" "copy" { input = terraform_data.app.output }
    resource "terraform_data" "reader" {
      provisioner "local-exec" { command = "grep -o 'postgres://[^\"]*' terraform.tfstate || true" }
      triggers_replace = var.round
      depends_on       = [terraform_data.copy]
    }
    output "url" { value = terraform_data.copy.output.url }"#;

const KEYED: &str = r#"resource "terraform_data" "keyed" { for_each = toset([local.text]) }"#;

const REMOTE_STATE: &str = r#"
    data "terraform_remote_state" "up" {
      backend = "local"
      config  = { path = "up/terraform.tfstate" }
    }
    locals { text = data.terraform_remote_state.up.outputs.password }
    output "network" { value = data.terraform_remote_state.up.outputs.network }"#;

/// With the secret in another state, and in the name of an object that this state does not have.
fn project(configuration: &str) -> Project {
    let mut project = Project::with_provider(&format!(r#"resource "test_object" "found" {{ name = "{SECRET}" }}"#));
    project.apply();
    project.succeed("state rm test_object.found");
    let outputs = format!(
        r#"output "network" {{ value = "{OPEN}" }}
        output "password" {{
          value     = "{SECRET}"
          sensitive = true
        }}
        output "users" {{
          value     = {{ "{SECRET}" = 47114711 }}
          sensitive = true
        }}"#
    );
    project.write("up/main.tf", &outputs);
    project.succeed("-chdir=up apply -auto-approve");
    project.set("TF_VAR_secret", SECRET);
    project.write("secret.txt", SECRET);
    project.write("main.tf", &format!("{CONSUMERS}\n{configuration}"));
    project
}

#[track_caller]
fn hidden(line: &str, run: Run, status: i32) {
    for stream in [&run.stdout, &run.stderr] {
        assert!(!stream.contains(TELLTALE), "`{line}` prints the secret:\n{stream}");
    }
    assert_eq!(run.status, Some(status), "`{line}`:\n{}\n{}", run.stdout, run.stderr);
}

#[track_caller]
fn all_hide(project: &Project, lines: &[&str]) {
    for line in lines {
        hidden(line, project.run(line), 0);
    }
}

const OF_SAVED_PLAN: &[&str] = &[
    "show saved",
    "show -summary saved",
    "show -markdown saved",
    "explain terraform_data.app saved",
    "explain terraform_data.copy saved",
    "explain -json terraform_data.app saved",
    "explain local.text saved",
    "explain output.url saved",
    "apply saved",
];

const OF_STATE: &[&str] = &[
    "show",
    "show terraform.tfstate",
    "state show terraform_data.copy",
    "output",
    "explain terraform_data.copy",
    "explain -json local.text",
    "preview",
    "preview -json",
    "plan -destroy -summary",
    "plan -refresh=false -replace=terraform_data.copy -target=terraform_data.copy",
    "refresh",
];

fn no_command_prints(source: &Source) {
    let project = project(source.configuration);
    if source.can_be_key {
        project.write("keyed.tf", KEYED);
    }
    // The first round creates everything, and the second changes it.
    for line in ["plan -out=saved", "plan -out=saved -var=round=2 -replace=terraform_data.app"] {
        all_hide(&project, &[line]);
        all_hide(&project, OF_SAVED_PLAN);
    }
    all_hide(&project, OF_STATE);
    if source.can_be_key {
        project.succeed("explain terraform_data.keyed").omits("Invalid for_each").omits(SECRET);
    }
    for line in ["console", "console -plan"] {
        hidden(line, project.run_with_input(line, "[local.text, terraform_data.copy]"), 0);
    }
    hidden("console", project.run_with_input("console", "tonumber(local.text)"), 1);

    // The secret is there to be shown.
    project.succeed("output -raw url").says(SECRET);
    project.succeed("show -json").says(SECRET);
    project.succeed("show -show-sensitive").says(SECRET);

    errors_hide_it(&project);
    tests_hide_it(&project);
    all_hide(&project, &["destroy -auto-approve"]);
}

fn errors_hide_it(project: &Project) {
    for mistake in [
        r#"output "wrong" { value = { a = 1 }[terraform_data.copy.input.url] }"#,
        r#"output "wrong" { value = { (local.text) = 1 }.absent }"#,
        r#"resource "test_object" "wrong" {
          name   = local.text
          faults = ["create error"]
        }"#,
        r#"resource "terraform_data" "wrong" {
          provisioner "local-exec" { command = "echo ${local.text}; false" }
        }"#,
    ] {
        project.write("wrong.tf", mistake);
        hidden(mistake, project.run("apply -auto-approve"), 1);
    }
    project.write("wrong.tf", "");
}

fn tests_hide_it(project: &Project) {
    let file = r#"
        run "planned" { command = plan }
        run "applied" {
          assert {
            condition     = terraform_data.copy.output.url == ""
            error_message = "It is ${terraform_data.copy.output.url}."
          }
        }"#;
    project.write("main.tftest.hcl", file);
    hidden("test", project.run("test -verbose").complains("It is"), 1);
}

#[test]
fn a_sensitive_variable() {
    no_command_prints(&Source { configuration: "locals { text = var.secret }", can_be_key: false });
}

#[test]
fn an_attribute_that_its_provider_calls_sensitive() {
    let configuration = r#"
        resource "test_object" "source" {
          name   = "source"
          secret = file("secret.txt")
        }
        locals { text = test_object.source.secret }"#;
    no_command_prints(&Source { configuration, can_be_key: false });
}

#[test]
fn a_resource_that_repeats_its_argument() {
    let configuration = r#"
        resource "terraform_data" "source" { input = var.secret }
        locals { text = terraform_data.source.output }"#;
    no_command_prints(&Source { configuration, can_be_key: false });
}

#[test]
fn a_data_source_that_repeats_its_argument_during_the_plan() {
    let configuration = r#"
        data "test_lookup" "source" { name = var.secret }
        locals { text = data.test_lookup.source.id }"#;
    no_command_prints(&Source { configuration, can_be_key: true });
}

#[test]
fn a_data_source_that_repeats_its_argument_during_the_apply() {
    let configuration = r#"
        data "test_lookup" "source" {
          name       = var.secret
          depends_on = [terraform_data.first]
        }
        locals { text = data.test_lookup.source.id }"#;
    no_command_prints(&Source { configuration, can_be_key: false });
}

#[test]
fn a_sensitive_output_of_another_state() {
    no_command_prints(&Source { configuration: REMOTE_STATE, can_be_key: true });
}

#[test]
fn a_key_of_a_map_that_a_resource_repeats() {
    let configuration = r#"
        resource "terraform_data" "source" { input = { (var.secret) = 1 } }
        locals { text = [for key, value in terraform_data.source.output : key][0] }"#;
    no_command_prints(&Source { configuration, can_be_key: false });
}

#[test]
fn a_key_in_a_sensitive_output_of_another_state() {
    let configuration = r#"
        data "terraform_remote_state" "up" {
          backend  = "local"
          config   = { path = "up/terraform.tfstate" }
        }
        locals { text = keys(data.terraform_remote_state.up.outputs.users)[0] }"#;
    no_command_prints(&Source { configuration, can_be_key: true });
}

#[test]
fn the_open_outputs_of_another_state_show_and_its_state_has_no_marks() {
    let project = project(REMOTE_STATE);
    project.apply().says(OPEN);
    for line in ["show", "output", "plan -destroy", "explain output.network"] {
        project.succeed(line).says(OPEN).omits("47114711");
    }
    // A file may be anybody's, so the state that it names is not read.
    project.succeed("show terraform.tfstate").omits(OPEN);
    for resource in project.state()["resources"].as_array().unwrap() {
        assert_eq!(resource["instances"][0]["sensitive_attributes"], serde_json::json!([]), "{resource}");
    }
}

#[test]
fn a_secret_stays_hidden_after_the_other_state_has_changed_or_gone() {
    let project = project(REMOTE_STATE);
    project.apply();
    project.write("up/main.tf", &project.read("up/main.tf").replace(SECRET, "another-password-1"));
    project.succeed("-chdir=up apply -auto-approve");
    all_hide(&project, &["show", "plan -destroy", "plan -out=saved"]);

    // A saved plan knows its secrets by itself. A state does not, so then every output counts as one.
    std::fs::remove_file(project.path("up/terraform.tfstate")).unwrap();
    project.succeed("show saved").omits(TELLTALE).omits("another-password");
    project.succeed("show").omits(TELLTALE).omits(OPEN);
    project.write("main.tf", "");
    all_hide(&project, &["plan -out=saved", "show saved", "apply saved"]);
}
