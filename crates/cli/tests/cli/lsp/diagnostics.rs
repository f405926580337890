//! Errors as they are typed, and their fixes.

use std::collections::BTreeMap;

use serde_json::json;

use super::editor::{Editor, line_of};
use super::{MAIN, assert_has, editing};
use crate::harness::Project;

const NONE: [&str; 0] = [];

#[test]
fn a_half_typed_line_hides_no_other_error_and_causes_none() {
    let project = Project::with_provider("resource \"test_object\" \"a\" { name = \"a\" }\n");
    let mut editor = editing(&project);
    assert_eq!(editor.problems(MAIN), NONE);
    editor.type_text(
        MAIN,
        r#"variable "size" {
  type = object({ gb = optional(
  default = {}
}
locals {
  typed = upper("${var.
  sum   = var.size.gb + "x"
}
resource "test_object" "a" {
  name   = local.typed
  colour = var.size
  value  = var.missing
  tags   = 1
}
resource "test_object" "b" {
  name =
  value = test_object.a.id
}
resource "test_objekt" "c" {}
output "o" { valu = test_objekt.c.id }
"#,
    );
    let expected = [
        "2 Missing expression",
        "6 Invalid attribute name",
        "7 Invalid operand",
        "11 Unsupported argument",
        "12 Reference to undeclared input variable",
        "13 Incorrect attribute value type",
        "16 Invalid expression",
        "19 Invalid resource type",
        "20 Unsupported argument",
    ];
    assert_eq!(editor.problems(MAIN), expected);
    editor.open(MAIN);
    assert_eq!(editor.problems(MAIN), NONE);
}

#[test]
fn real_values_are_checked_once_and_so_are_blocks_with_no_instance() {
    let project = Project::new(
        r#"variable "sites" { type = any }
resource "terraform_data" "each" {
  for_each = var.sites
  input    = each.value.town
}
resource "terraform_data" "none" {
  count = 0
  input = lenght("a")
}
locals {
  a = local.b
  b = local.a
}
"#,
    );
    project.write("terraform.tfvars", "sites = { a = { city = 1 }, b = { city = 2 } }\nsitez = 1\n");
    let mut editor = editing(&project);
    assert_eq!(editor.problems(MAIN), ["4 Unsupported attribute", "11 Cycle"]);
    assert_eq!(editor.problems("terraform.tfvars"), ["2 Value for undeclared variable"]);
    editor.type_text(MAIN, &project.read(MAIN).replace("local.a", "1"));
    editor.type_text("terraform.tfvars", "half = [\nsites = { a = { town = 1 } }\n");
    assert_eq!(editor.problems(MAIN), ["8 Call to unknown function"]);
}

#[test]
fn an_error_that_only_the_defaults_give_is_a_warning_until_something_sets_a_variable() {
    let project = Project::new(
        r#"variable "subnets" { default = [] }
variable "name" { default = "" }
locals { first = var.subnets[0] }
resource "terraform_data" "it" {
  for_each = { a = {} }
  input    = each.value.town
}
"#,
    );
    let mut editor = editing(&project);
    let severities = |editor: &mut Editor<'_>| {
        let all = editor.diagnostics(MAIN);
        all.iter().map(|it| (line_of(&it["range"]), it["severity"].as_u64().unwrap())).collect::<BTreeMap<_, _>>()
    };
    assert_eq!(severities(&mut editor), [(3, 2), (6, 1)].into());
    editor.type_text("terraform.tfvars", "name = \"n\"\n");
    assert_eq!(severities(&mut editor), [(3, 1), (6, 1)].into());
}

#[test]
fn a_fix_is_a_code_action_that_makes_the_configuration_plan() {
    let project = Project::new(
        "variable \"names\" { default = [\"é\", \"b\"] }\r\nresource \"terraform_data\" \"a\" {\r\n  for_each = var.names\r\n}\r\n",
    );
    let mut editor = editing(&project);
    assert_eq!(editor.problems(MAIN), ["3 Invalid for_each argument"]);
    let mut ask = |place| {
        let mut params = editor.at(MAIN, place);
        params["range"] = json!({ "start": params["position"], "end": params["position"] });
        params["context"] = json!({ "diagnostics": [] });
        editor.request("textDocument/codeAction", params)
    };
    assert_eq!(ask("|variable"), json!([]));
    let actions = ask("|for_each");
    editor.apply(&actions[0]["edit"]);
    assert_eq!(editor.problems(MAIN), NONE);
    project.succeed("plan").says("2 to add");
}

#[test]
fn a_folder_that_is_not_initialised_gets_notes_and_its_other_errors() {
    let project = Project::new(
        r#"provider "test" { label = "l" }
module "net" {
  source = "acme/net/aws"
  cidr   = var.nothing
}
resource "test_object" "a" {
  name   = module.net.id
  colour = "red"
}
"#,
    );
    let mut editor = editing(&project);
    let expected =
        ["3 Module not installed", "4 Reference to undeclared input variable", "6 Required plugins are not installed"];
    assert_eq!(editor.problems(MAIN), expected);
    assert_eq!(editor.diagnostics(MAIN).iter().filter(|diagnostic| diagnostic["severity"] == 3).count(), 2);

    let text = "resource \"test_object\" \"a\" {\n  name   = \"a\"\n  colour = \"red\"\n}\n";
    project.write(MAIN, text);
    editor.open(MAIN);
    assert_eq!(editor.problems(MAIN), ["1 Required plugins are not installed"]);
    let executable = oxisol_test_provider::executable("cli-test-provider");
    oxisol_test_provider::install(&executable, &project.path("../mirror"), oxisol_test_provider::Protocol::V6);
    project.succeed("init");
    editor.notify("textDocument/didSave", editor.document(MAIN));
    assert_eq!(editor.problems(MAIN), ["3 Unsupported argument"]);
}

#[test]
fn unsaved_files_count_until_they_are_closed() {
    let project = Project::new("module \"app\" {\n  source = \"./my app\"\n  size   = var.size\n}\n");
    project.write("my app/main.tf", "variable \"size\" {}\n");
    let mut editor = editing(&project);
    editor.type_text("new.tf", "variable \"size\" {}\n");
    assert_eq!(editor.problems(MAIN), NONE);
    editor.type_text("my app/main.tf", "variable \"name\" {}\n");
    assert_eq!(editor.problems(MAIN), ["1 Missing required argument", "3 Unsupported argument"]);
    assert_eq!(editor.problems("my app/main.tf"), NONE);
    for name in ["new.tf", "my app/main.tf"] {
        editor.texts.remove(name);
        editor.notify("textDocument/didClose", editor.document(name));
    }
    assert_eq!(editor.problems(MAIN), ["3 Reference to undeclared input variable"]);

    project.write("other.tf", "variable \"size\" {}\n");
    editor.notify(
        "workspace/didChangeWatchedFiles",
        json!({ "changes": [{ "uri": editor.uri("other.tf"), "type": 1 }] }),
    );
    assert_eq!(editor.problems(MAIN), NONE);
}

#[test]
fn other_files_get_their_syntax_errors_and_a_broken_lock_file_is_explained() {
    let project = Project::new("locals {\n  a = (\n}\n");
    let mut editor = Editor::start(&project);
    editor.type_text("tests/a.tftest.hcl", "run \"a\" {\n  command = \n}\n");
    assert_eq!(editor.problems("tests/a.tftest.hcl"), ["2 Invalid expression"]);
    project.write(".terraform.lock.hcl", "<<<<<<< HEAD\n");
    editor.open(MAIN);
    let messages = json!(editor.diagnostics(MAIN)).to_string();
    assert_has(&messages, &[".terraform.lock.hcl", "Missing expression"]);
}
