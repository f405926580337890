//! Definitions, references, symbols and renaming.

use serde_json::{Value, json};

use super::editor::Editor;
use super::{MAIN, assert_has, editing};
use crate::harness::Project;

const ROOT: &str = r#"variable "size" {}
locals { sizes = { a = var.size } }
module "app" {
  source   = "./modules/app"
  for_each = local.sizes
  copies   = each.value
}
resource "terraform_data" "old" {
  input = [for key in keys(local.sizes) : module.app[key].ids]
}
output "id" { value = terraform_data.old.id }
"#;

const APP: &str = r#"variable "copies" {}
resource "terraform_data" "it" { count = var.copies }
output "ids" { value = terraform_data.it[*].id }
"#;

const APP_FILE: &str = "modules/app/main.tf";

fn project() -> Project {
    let project = Project::new(ROOT);
    project.write(APP_FILE, APP);
    project.write("terraform.tfvars", "\u{feff}size = 2\r\n");
    project.write("env/prod.tfvars", "size = 9\n");
    project.write("other/main.tf", "module \"b\" {\n  source = \"../modules/app\"\n  copies = 1\n}\n");
    project
}

fn rename(editor: &mut Editor<'_>, name: &str, place: &str, word: &str) -> Value {
    let mut params = editor.at(name, place);
    params["newName"] = word.into();
    editor.exchange("textDocument/rename", params)
}

#[test]
fn a_definition_is_found_across_modules_and_beside_a_broken_line() {
    let project = project();
    let mut editor = editing(&project);
    editor.type_text(MAIN, &format!("{ROOT}locals {{\n  typing = (\n}}\n"));
    let mut definition = |place| {
        let location = editor.request("textDocument/definition", editor.at(MAIN, place));
        editor.place_of(&location)
    };
    assert_eq!(definition("= |var.size"), "main.tf:1");
    assert_eq!(definition("= local.sizes|"), "main.tf:2");
    assert_eq!(definition("\"./mod|ules"), "modules/app/main.tf:1");
    assert_eq!(definition("cop|ies"), "modules/app/main.tf:1");
    assert_eq!(definition("each.va|lue"), "main.tf:5");
    assert_eq!(definition("module.a|pp[key]"), "main.tf:3");
    assert_eq!(definition("[key].i|ds"), "modules/app/main.tf:3");
    assert_eq!(definition("old.i|d"), "main.tf:8");
}

#[test]
fn references_reach_variable_files_and_every_caller() {
    let project = project();
    let mut editor = editing(&project);
    editor.open(APP_FILE);
    editor.type_text(MAIN, &format!("{ROOT}locals {{\n  typing = (\n}}\n"));
    let mut references = |name, place, includes_declaration: bool| {
        let mut params = editor.at(name, place);
        params["context"] = json!({ "includeDeclaration": includes_declaration });
        let found = editor.request("textDocument/references", params);
        let mut places: Vec<_> = found.as_array().unwrap().iter().map(|location| editor.place_of(location)).collect();
        places.sort();
        places.join(" ")
    };
    assert_eq!(references(MAIN, "\"si|ze\"", true), "env/prod.tfvars:1 main.tf:1 main.tf:2 terraform.tfvars:1");
    assert_eq!(references(APP_FILE, "var.|copies", false), "main.tf:6 modules/app/main.tf:2 other/main.tf:3");
}

#[test]
fn symbols_list_a_file_and_search_the_workspace() {
    let project = project();
    let mut editor = editing(&project);
    let symbols = editor.request("textDocument/documentSymbol", editor.document(MAIN));
    let names: Vec<_> = symbols.as_array().unwrap().iter().map(|symbol| symbol["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["variable \"size\"", "locals", "module \"app\"", "resource \"terraform_data\" \"old\"", "output \"id\""]
    );
    assert_eq!(symbols[1]["children"][0]["name"], "sizes");
    for (query, place) in [("terraform_data.IT", "modules/app/main.tf:2"), ("local.sizes", "main.tf:2")] {
        let found = editor.request("workspace/symbol", json!({ "query": query }));
        let [only] = &found.as_array().unwrap()[..] else { panic!("{found}") };
        assert_eq!(editor.place_of(&only["location"]), place);
    }
}

#[test]
fn after_renaming_everything_the_plan_only_moves() {
    let project = project();
    project.succeed("init");
    project.apply();
    let mut editor = editing(&project);
    editor.open(APP_FILE);
    let word = editor.request("textDocument/prepareRename", editor.at(MAIN, "terraform_|data.old"));
    assert_eq!(word, json!({ "start": { "line": 10, "character": 37 }, "end": { "line": 10, "character": 40 } }));
    let renames = [
        (MAIN, "terraform_data.|old", "new"),
        (MAIN, "var.|size", "amount"),
        (MAIN, "{ |sizes", "amounts"),
        (MAIN, "\"|app\"", "service"),
        (APP_FILE, "\"|copies\"", "replicas"),
        (APP_FILE, "\"|ids\"", "identifiers"),
        (APP_FILE, "\"|it\"", "copy"),
    ];
    for (name, place, word) in renames {
        let response = rename(&mut editor, name, place, word);
        assert!(response["error"].is_null(), "{response}");
        editor.apply(&response["result"]);
    }
    assert_eq!(project.read("terraform.tfvars"), "\u{feff}amount = 2\r\n");
    assert_eq!(project.read("env/prod.tfvars"), "amount = 9\n");
    assert_has(&project.read("other/main.tf"), &["replicas = 1"]);
    assert_eq!(project.read(APP_FILE).matches("moved {").count(), 1);
    project.succeed("init");
    let plan = project.succeed("plan").says("0 to add, 0 to change, 0 to destroy");
    plan.says("terraform_data.old has moved to terraform_data.new")
        .says("module.service[\"a\"].terraform_data.copy[1]");
}

#[test]
fn a_rename_that_would_break_something_is_refused_with_its_reason() {
    let project = project();
    let mut editor = editing(&project);
    let reason = |response: Value| response["error"]["message"].as_str().unwrap_or_default().to_owned();
    assert_has(&reason(rename(&mut editor, MAIN, "var.|size", "no good")), &["not a valid name"]);
    editor.type_text("more.tf", "variable \"taken\" {}\n");
    assert_has(&reason(rename(&mut editor, MAIN, "var.|size", "taken")), &["already declared", "more.tf:1"]);
    editor.type_text("other/main.tf", "module \"b\" {\n  source = \"../modules/app\"\n  copies = (\n}\n");
    assert_has(&reason(rename(&mut editor, MAIN, "|copies", "replicas")), &["has a syntax error"]);

    project.write("shared/outputs.tf", "output \"size\" { value = var.size }\n");
    std::os::unix::fs::symlink("shared/outputs.tf", project.path("outputs.tf")).unwrap();
    assert_has(&reason(rename(&mut editor, MAIN, "var.|size", "amount")), &["outputs.tf is a link"]);
}
