//! Hover and inlay hints.

use serde_json::json;

use super::editor::Editor;
use super::{MAIN, assert_has, editing};
use crate::harness::Project;

const LOOPS: &str = r#"variable "sites" {
  description = "Where we run."
  default     = { oslo = { ports = [80, 443] }, rome = { ports = [22] } }
}
variable "later" { type = set(string) }
locals {
  names = [for name, site in var.sites : upper(name)]
}
resource "test_object" "site" {
  for_each = var.sites
  name     = "web-${each.key}"
  dynamic "list_block" {
    for_each = each.value.ports
    iterator = port
    content { key = port.value }
  }
}
resource "test_object" "many" {
  count = 3
  name  = test_object.site["oslo"].name
}
resource "test_object" "later" {
  for_each = var.later
  name     = each.value
}
"#;

/// Each as `LINE label`.
fn hints(editor: &mut Editor<'_>, name: &str) -> Vec<String> {
    let mut params = editor.document(name);
    params["range"] = json!({ "start": { "line": 0, "character": 0 }, "end": { "line": 999, "character": 0 } });
    let hints = editor.request("textDocument/inlayHint", params);
    let show = |hint: &serde_json::Value| {
        format!("{} {}", hint["position"]["line"].as_u64().unwrap() + 1, hint["label"].as_str().unwrap())
    };
    hints.as_array().unwrap().iter().map(show).collect()
}

#[test]
fn hover_shows_the_value_in_each_round_of_each_loop() {
    let project = Project::with_provider(LOOPS);
    let mut editor = editing(&project);
    let mut hover = |place| editor.hover(MAIN, place);
    assert_has(&hover("|names ="), &["\"OSLO\",\n  \"ROME\""]);
    assert_has(&hover("upper(na|me)"), &["site[\"oslo\"]: \"oslo\"\nsite[\"rome\"]: \"rome\""]);
    assert_has(&hover("up|per("), &["upper(str: string): string", "\"ROME\""]);
    assert_has(&hover("|name     = \"web"), &["**name** `string`, required", "[\"oslo\"]: \"web-oslo\""]);
    assert_has(&hover("port.va|lue"), &["[\"oslo\"] port[1]: 443\n[\"rome\"] port[0]: 22"]);
    assert_eq!(hover("[\"oslo\"].na|me"), "```hcl\n\"web-oslo\"\n```");
    assert_has(&hover("= v|ar.sites"), &["\"ports\" = [", "Set by its default.", "Where we run."]);
    assert_has(&hover("var.la|ter"), &["(unknown) set(string)", "Nothing sets it"]);
    assert_has(&hover("name     = each.va|lue"), &["(unknown) string"]);
    assert_eq!(hover("count = |3"), "");
    let resource = hover("\"ma|ny\"");
    assert!(resource.contains("\"name\" = \"web-oslo\"") && !resource.contains("revision"), "{resource}");
}

#[test]
fn hints_count_instances_and_name_their_keys() {
    let project = Project::with_provider(LOOPS);
    let mut editor = editing(&project);
    let expected = [
        "9 2 instances: \"oslo\", \"rome\"",
        "12 1 to 2 blocks each, 3 in all",
        "18 3 instances",
        "22 unknown number of instances",
    ];
    assert_eq!(hints(&mut editor, MAIN), expected);
    editor.type_text("terraform.tfvars", "sites = {}\nlater = [\"a\", \"b\", \"c\", \"d\", \"e\", \"f\"]\n");
    editor.type_text(MAIN, &LOOPS.replace("test_object.site[\"oslo\"].name", "test_object."));
    let expected = ["9 no instances", "18 3 instances", "22 6 instances: \"a\", \"b\", \"c\", \"d\", \"e\", …"];
    assert_eq!(hints(&mut editor, MAIN), expected);
}

#[test]
fn hover_says_which_source_of_a_variable_wins() {
    let mut project = Project::new("variable \"size\" { default = 1 }\n");
    project.set("TF_VAR_size", "2");
    project.write("terraform.tfvars", "size = 3\n");
    project.write("env/prod.tfvars", "# Production\nsize = 4\n");
    let mut editor = Editor::start_with(&project, "lsp -var-file=env/prod.tfvars -var-file=absent.tfvars");
    editor.open("terraform.tfvars");
    let origin = "Set by `env/prod.tfvars:2`, which overrides `terraform.tfvars:1`, `TF_VAR_size`, its default.";
    assert_eq!(editor.hover("terraform.tfvars", "|size"), format!("```hcl\n4\n```\n\n{origin}"));
    assert!(editor.problems("terraform.tfvars").is_empty());
}

#[test]
fn a_child_module_gets_the_providers_and_the_values_of_its_root() {
    let root = "module \"app\" {\n  source   = \"../../modules/app\"\n  for_each = { a = 1, b = 2 }\n  copies   = each.value\n}\n";
    let child = "variable \"copies\" { default = 7 }\nresource \"test_object\" \"it\" {\n  count = var.copies\n  name  = \"n\"\n}\n";
    let project = Project::with_provider("provider \"test\" {}\n");
    project.write("envs/prod/main.tf", root);
    project.write("modules/app/main.tf", child);
    project.succeed("-chdir=envs/prod init");
    let name = "modules/app/main.tf";
    let mut editor = Editor::start(&project);
    editor.open(name);
    let expected =
        ["module.app[\"a\"]: 1\nmodule.app[\"b\"]: 2", "Set at `main.tf:4`, with `prod` as the root module."];
    assert_has(&editor.hover(name, "var.|copies"), &expected);
    assert_eq!(hints(&mut editor, name), ["2 1 to 2 instances each, 3 in all"]);

    editor.type_text("envs/prod/main.tf", &root.replace("a = 1, b = 2", ""));
    assert_has(&editor.hover(name, "var.|copies"), &["\n7\n", "No instance of this module is known"]);
    assert_has(&editor.hover(name, "|name "), &["`string`, required"]);
}

#[test]
fn no_answer_anywhere_shows_a_secret() {
    let text = r#"variable "keys" {
  type      = any
  sensitive = true
}
variable "typed" { sensitive = tru }
locals {
  derived = { for k, v in var.keys : upper(k) => v.word }
  wrapped = sensitive(file("secret.txt"))
  both    = [var.typed, local.wrapped, test_object.a.password]
  wrong   = var.keys.absent
}
resource "test_object" "a" {
  name     = "a"
  secret   = trimspace(file("secret.txt"))
  password = file("secret.txt")
  single_object = { secret = file("secret.txt") }
  dynamic "list_block" {
    for_each = var.keys
    content { key = list_block.value.word }
  }
}
module "m" {
  source = "./m"
  token  = file("secret.txt")
}
output "o" {
  value     = [file("secret.txt"), module.m, test_object.a]
  sensitive = true
}
"#;
    let project = Project::with_provider("provider \"test\" {}\n");
    project.write(MAIN, text);
    project.write("m/main.tf", "variable \"token\" { sensitive = true }\noutput \"t\" { value = var.token }\n");
    project.write("secret.txt", "hunter1");
    project.write("terraform.tfvars", "keys = { hunter2 = { word = \"hunter3\" } }\ntyped = \"hunter4\"\n");
    let mut editor = editing(&project);
    let mut answers = format!("{:?} {:?}", editor.diagnostics(MAIN), hints(&mut editor, MAIN));
    for offset in 0..text.len() {
        let place = editor.at(MAIN, &format!("{}|", &text[..offset]));
        answers += &editor.request("textDocument/hover", place.clone()).to_string();
        if text[..offset].ends_with('.') {
            answers += &editor.request("textDocument/completion", place).to_string();
        }
    }
    assert_has(&answers, &["(sensitive value)"]);
    let shown = answers.to_lowercase().find("hunter").map(|at| &answers[at.saturating_sub(300)..at + 7]);
    assert_eq!(shown, None);
}
