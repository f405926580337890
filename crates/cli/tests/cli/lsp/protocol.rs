//! Starting and ending, positions, and what the server must leave alone.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::editor::{Editor, edited};
use super::{MAIN, assert_has, editing};
use crate::harness::Project;

#[test]
fn serve_takes_the_flags_that_editors_give_to_terraform_ls() {
    let project = Project::new("locals { a = 1 }\n");
    let editor = Editor::start_with(&project, "serve -log-file=log.txt -req-concurrency 2 --stdio --clientProcessId=1");
    editor.finish().exits(0);
    assert!(!project.path("log.txt").exists());
    project.fail("serve -port 9000", "does not listen on a port");
    Editor::start(&project).exit().exits(1);
    project.run_with_input("lsp", "Content-Length: 7\r\n\r\nhunter2").exits(1).omits("hunter2");
}

#[test]
fn a_wrong_request_gets_an_error_and_the_server_goes_on() {
    let project = Project::new("locals { a = 1 + 1 }\n");
    let mut editor = Editor::uninitialized(&project, "lsp");
    assert_eq!(editor.exchange("shutdown", Value::Null)["error"]["code"], -32002);
    editor.request("initialize", json!({ "capabilities": {} }));
    editor.open(MAIN);
    assert_eq!(editor.exchange("workspace/executeCommand", json!({}))["error"]["code"], -32601);
    assert_eq!(editor.exchange("textDocument/hover", editor.document(MAIN))["error"]["code"], -32602);
    editor.notify("textDocument/didChange", json!({ "textDocument": 7 }));
    let mut elsewhere = editor.at(MAIN, "|a");
    elsewhere["textDocument"]["uri"] = "untitled:1".into();
    assert_eq!(editor.request("textDocument/hover", elsewhere), Value::Null);
    assert_has(&editor.hover(MAIN, "{ |a"), &["\n2\n"]);
    editor.finish().exits(0);
}

#[test]
fn edits_and_errors_count_utf16_with_crlf() {
    let project = Project::new("locals {\r\n  a = [\"😀é\", 1]\r\n}\r\n");
    let mut editor = editing(&project);
    let range =
        |start, end| json!({ "start": { "line": 1, "character": start }, "end": { "line": 1, "character": end } });
    let changes = json!([{ "range": range(14, 15), "text": "var.x" }, { "range": range(19, 19), "text": "y" }]);
    let document = json!({ "uri": editor.uri(MAIN), "version": 2 });
    editor.notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": changes }));
    let [error] = &editor.diagnostics(MAIN)[..] else { panic!() };
    assert_eq!(error["range"], range(14, 20));
    assert_eq!(error["code"], "undeclared-variable");
    assert_has(error["message"].as_str().unwrap(), &["\"xy\""]);
}

#[test]
fn formatting_changes_only_the_lines_that_need_it() {
    let project = Project::new("locals {\n  a = \"é\"\n}\n\nlocals {\nb=1\n  long = 2\n}");
    let mut editor = editing(&project);
    let mut params = editor.document(MAIN);
    params["options"] = json!({ "tabSize": 8, "insertSpaces": false });
    let edits = editor.request("textDocument/formatting", params.clone());
    assert_eq!(edits[0]["range"]["start"]["line"], 5);
    project.succeed("fmt");
    assert_eq!(edited(&editor.texts[MAIN], &edits), project.read(MAIN));
    editor.type_text(MAIN, "locals {\na = (\n}\n");
    assert_eq!(editor.request("textDocument/formatting", params), Value::Null);
}

#[test]
fn it_writes_nothing_and_configures_no_provider() {
    let project = Project::with_provider(
        r#"
terraform {
  required_providers { test = { source = "hashicorp/test" } }
}
provider "test" { label = "l" }
data "test_lookup" "d" { name = "n" }
ephemeral "test_lease" "e" { name = "n" }
resource "test_object" "o" { name = provider::test::repeat("a", 2) }
"#,
    );
    let files = || {
        let entries = walkdir::WalkDir::new(project.path("")).into_iter().map(Result::unwrap);
        entries.map(|it| (it.path().to_owned(), it.metadata().unwrap().modified().unwrap())).collect::<BTreeMap<_, _>>()
    };
    let before = files();
    let mut editor = editing(&project);
    assert_eq!(editor.problems(MAIN), [""; 0]);
    assert_has(
        &editor.hover(MAIN, "test::re|peat"),
        &["repeat(text: string, count: number): string", "(unknown) string"],
    );
    editor.finish().exits(0);
    // A test provider that is configured logs that in a folder of the project.
    assert_eq!(files(), before);
}

/// Every request is made at every place, also while each line is only half there.
#[test]
fn no_request_fails_anywhere_in_a_file_that_is_being_typed() {
    let text = r#"variable "m" { default = { a = [1] } }
locals { l = [for k, v in var.m : "${k}é${v[0]}"] }
module "c" {
  source = "./c"
  x = local.l[*]
}
resource "terraform_data" "r" {
  for_each = var.m
  input = upper(terraform_data.r["a"].id)
  dynamic "store" {
    for_each = each.value
    content { input = store.value }
  }
}
"#;
    let project = Project::new("");
    project.write("c/main.tf", "variable \"x\" {}\n");
    let mut editor = Editor::start(&project);
    for (offset, _) in text.char_indices() {
        let rest = &text[offset..];
        editor.type_text(MAIN, &format!("{}{}", &text[..offset], &rest[rest.find('\n').unwrap()..]));
        let place = editor.at(MAIN, &format!("{}|", &text[..offset]));
        for method in ["completion", "hover", "signatureHelp", "definition", "prepareRename"] {
            editor.request(&format!("textDocument/{method}"), place.clone());
        }
        assert!(!editor.problems(MAIN).iter().any(|problem| problem.contains("crashed")), "{}", editor.texts[MAIN]);
    }
    let run = editor.finish().exits(0);
    assert_eq!(run.stderr, "");
}
