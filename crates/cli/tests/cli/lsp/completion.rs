//! Completion and signature help, in lines that are not finished.

use serde_json::json;

use super::editor::Editor;
use super::{MAIN, editing};
use crate::harness::Project;

const DECLARATIONS: &str = r#"
terraform {
  required_providers { test = { source = "hashicorp/test" } }
}
variable "sites" { default = { oslo = { town = "Oslo", rules = [{ port = 80 }] }, rome = { town = "Rome", vat = 22 } } }
variable "empty" {
  type    = map(object({ size = number, disk = optional(object({ gb = number })) }))
  default = {}
}
locals { chosen = { for k, v in var.empty : k => v if v.size > 1 } }
data "test_lookup" "found" { name = "n" }
resource "test_object" "none" {
  count = 0
  name  = "n"
}
module "app" {
  source = "./app"
  name   = "n"
}
"#;

const APP: &str = r#"
variable "name" {}
variable "disks" {
  type    = map(object({ size = number, kind = optional(string) }))
  default = {}
}
output "url" { value = "https://${var.name}" }
"#;

fn project() -> Project {
    let project = Project::with_provider("provider \"test\" {}\n");
    project.write("declarations.tf", DECLARATIONS);
    project.write("app/main.tf", APP);
    project
}

/// The labels at the `|` in `text`, which becomes the whole file.
#[track_caller]
fn labels(editor: &mut Editor<'_>, text: &str) -> String {
    editor.type_text(MAIN, &text.replace('|', ""));
    editor.complete(MAIN, text).join(" ")
}

fn in_resource(lines: &str) -> String {
    format!("resource \"test_object\" \"it\" {{\n  {lines}\n}}\n")
}

#[test]
fn blocks_and_arguments_come_from_the_provider() {
    let project = project();
    let editor = &mut editing(&project);
    assert_eq!(labels(editor, "resource \"te|"), "terraform_data test_object test_other");
    assert_eq!(labels(editor, "data \"|\" \"x\" {}"), "terraform_remote_state test_lookup");
    assert!(labels(editor, "res|").contains("removed resource"));
    assert_eq!(labels(editor, "provider \"test\" {\n  |\n}"), "alias faults folder label token");
    assert_eq!(labels(editor, &in_resource("dynamic \"|")), "group_block list_block map_block set_block single_block");
    assert_eq!(labels(editor, &in_resource("dynamic \"set_block\" {\n    |\n  }")), "content for_each iterator");
    let content = in_resource("dynamic \"list_block\" {\n    content {\n      inner {\n        id = 1\n        k|");
    assert_eq!(labels(editor, &content), "key");
    assert!(labels(editor, &in_resource("lifecycle {\n    |\n  }")).contains("ignore_changes"));
    assert_eq!(labels(editor, &in_resource("# na|")), "");

    let top = labels(editor, "resource \"test_object\" \"it\" {\n  zone = \"z\"\n  |");
    assert!(
        top.starts_with("name anything connection count") && !top.contains("zone") && !top.contains("revision"),
        "{top}"
    );
    editor.type_text(MAIN, &in_resource("na"));
    let items = editor.request("textDocument/completion", editor.at(MAIN, " na|"));
    let name = items.as_array().unwrap().iter().find(|item| item["label"] == "name").unwrap();
    let range = json!({ "start": { "line": 1, "character": 2 }, "end": { "line": 1, "character": 4 } });
    assert_eq!(name["textEdit"], json!({ "range": range, "newText": "name = " }));
    assert_eq!(name["detail"], "required string");
}

#[test]
fn a_module_call_and_a_variable_file_offer_the_inputs() {
    let project = project();
    let editor = &mut editing(&project);
    let call = |lines| format!("module \"m\" {{\n  source = \"./app\"\n  {lines}\n}}\n");
    assert_eq!(labels(editor, &call("|")), "name count depends_on disks for_each providers version");
    assert_eq!(labels(editor, &call("disks = {\n    boot = {\n      s|\n    }\n  }")), "size kind");
    editor.type_text("env/prod.tfvars", "sites = {}\ne");
    assert_eq!(editor.complete("env/prod.tfvars", "\ne|"), ["empty"]);
}

#[test]
fn references_offer_what_is_declared_and_its_attributes() {
    let project = project();
    let editor = &mut editing(&project);
    let mut after = |value: &str| labels(editor, &in_resource(&format!("name = {value}\n  zone = \"z\"")));
    assert_eq!(after("var.|"), "empty sites");
    assert_eq!(after("\"a-${local.c|"), "chosen");
    assert_eq!(after("upper(data.|)"), "test_lookup");
    assert_eq!(after("data.test_lookup.|"), "found");
    assert_eq!(after("test_object.|"), "it none");
    assert_eq!(after("module.app.|"), "url");
    assert_eq!(after("var.sites.rome.|"), "town vat");
    assert_eq!(after("[for site in var.sites : site.|"), "rules town vat");
    assert!(after("test_object.none[0].|").contains("password_version revision"));
    assert!(after("test_object.none[*].|").contains("password_version revision"));
    assert_eq!(after("\"var.|\""), "");
    let words = after("[for x in var.sites : |");
    assert!(
        words.starts_with("x data false") && words.contains(" provider::test::repeat ") && words.contains(" try "),
        "{words}"
    );
}

#[test]
fn loops_offer_the_shape_of_their_elements_even_if_there_are_none() {
    let project = project();
    let editor = &mut editing(&project);
    let mut inside = |for_each: &str, lines| labels(editor, &in_resource(&format!("for_each = {for_each}\n  {lines}")));
    assert_eq!(inside("var.sites", "name = each.|"), "key value");
    assert_eq!(inside("var.sites", "name = each.value.|"), "rules town vat");
    assert_eq!(inside("var.empty", "name = each.value.|"), "disk size");
    assert_eq!(inside("merge(local.chosen, {})", "name = each.value.disk.|"), "gb");
    let nested = "flatten([for k, v in var.empty : [for n in range(v.size) : merge(v, { n = n })]])";
    let keyed = format!("{{ for it in {nested} : it.n => it }}");
    assert_eq!(inside(&keyed, "name = each.value.|"), "disk n size");
    let merged = "merge([for k, v in var.empty : { for n in range(v.size) : n => { site = k, n = n } }]...)";
    assert_eq!(inside(merged, "name = each.value.|"), "n site");
    let dynamic = "dynamic \"set_block\" {\n    for_each = each.value.rules\n    content {\n      key = set_block.value.|\n    }\n  }";
    assert_eq!(inside("var.sites", dynamic), "port");
    let renamed = "dynamic \"set_block\" {\n    for_each = each.value.disk == null ? [] : [each.value.disk]\n    \
                   iterator = disk\n    content { key = disk.value.| }\n  }";
    assert_eq!(inside("local.chosen", renamed), "gb");
}

#[test]
fn signature_help_follows_the_arguments() {
    let project = project();
    let mut editor = editing(&project);
    let mut help = |value: &str| {
        let text = format!("locals {{\n  a = {value}\n}}\n");
        editor.type_text(MAIN, &text.replace('|', ""));
        let help = editor.request("textDocument/signatureHelp", editor.at(MAIN, &text));
        format!("{} {}", help["signatures"][0]["label"].as_str().unwrap_or_default(), help["activeParameter"])
    };
    assert_eq!(
        help("provider::test::repeat(upper(\"a,b\"), |"),
        "provider::test::repeat(text: string, count: number): string 1"
    );
    assert_eq!(help("try(1, 2, [3, |])"), "try(...expressions: any): any 0");
    assert_eq!(help("upper(\"a\")|"), " null");
}
