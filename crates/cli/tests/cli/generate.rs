//! `-generate-config-out`, and `query`.

use oxisol_test_provider::Protocol;
use serde_json::json;

use crate::harness::Project;
use crate::test::expanded;

/// The provider has the objects of `configuration`, and neither the configuration nor the state knows them.
fn unmanaged(configuration: &str, protocol: Protocol) -> Project {
    let project = Project::with_protocol(&expanded(configuration), protocol);
    project.apply();
    std::fs::remove_file(project.path("terraform.tfstate")).unwrap();
    project.write("main.tf", "provider \"test\" { alias = \"other\" }");
    project
}

fn without_comments(text: &str) -> String {
    text.lines().filter(|line| !line.starts_with('#')).map(|line| format!("{line}\n")).collect()
}

#[test]
fn a_generated_block_imports_with_no_change() {
    let project = unmanaged(
        r#"resource "test_object" "a" {; name = "a"; value = jsonencode({ k = [1] }); tags = { "x y" = "$${z}" }
          list_objects = [{ key = "one" }]
          map_block "m" { key = "" }
        }"#,
        Protocol::V6,
    );
    project.write("import.tf", &expanded(r#"import {; to = test_object.a; provider = test.other; id = "a-1"; }"#));
    project.fail("plan", "-generate-config-out");
    project.succeed("plan -generate-config-out=new.tf").says("(config will be generated)").says("1 to import");
    let expected = r#"

resource "test_object" "a" {
  provider = test.other
  list_objects = [
    {
      key = "one"
    },
  ]
  name = "a"
  tags = {
    "x y" = "$${z}"
  }
  value = jsonencode({
    k = [1]
  })
  map_block "m" {
    key = ""
  }
}
"#;
    assert_eq!(without_comments(&project.read("new.tf")), expected[1..]);
    project.fail("plan -generate-config-out=new.tf", "never overwritten");
    project.write("import.tf", &expanded(r#"import {; to = test_object.a; id = "a-1"; }"#));
    project.apply().says("1 imported, 0 added, 0 changed");
}

#[test]
fn an_older_provider_gets_a_guess_which_holds_no_secret_and_is_not_applied_unseen() {
    let project =
        unmanaged(r#"resource "test_object" "a" {; name = "a"; value = ""; secret = "hunter2"; }"#, Protocol::V5);
    project.write("import.tf", &expanded(r#"import {; to = test_object.a; id = "a-1"; }"#));
    let plan = project.succeed("plan -generate-config-out=new.tf -out=saved").omits("hunter2");
    plan.says("The generated block does not match the object").says("changes the object: secret.");
    let text = project.read("new.tf");
    assert!(text.contains("  secret = null # sensitive\n  value  = \"\"\n  zone   = \"computed\"\n"), "{text}");
    assert!(!text.contains("hunter2") && !text.contains("revision"), "{text}");
    project.fail("apply saved", "Cannot apply generated configuration");
}

#[test]
fn a_block_that_the_provider_refuses_is_still_written() {
    let project = unmanaged(r#"resource "test_object" "a" { name = "a" }"#, Protocol::V6);
    project.write("import.tf", &expanded(r#"import {; to = test_object.a[0]; id = "a-1"; }"#));
    project.fail("plan -generate-config-out=new.tf", "with no count or for_each");
    project.write("import.tf", &expanded(r#"import {; to = test_object.a; id = "a-1"; }"#));
    project.provider().set_faults("a validate error");
    project.fail("plan -generate-config-out=new.tf", "<generated for test_object.a>");
    assert!(project.read("new.tf").contains("resource \"test_object\" \"a\""));
}

#[test]
fn generated_blocks_refer_to_each_other_but_never_in_a_cycle() {
    let project = unmanaged(
        r#"resource "test_object" "a" {; name = "a"; value = "b-1"; }
          resource "test_object" "b" {; name = "b"; value = "a-1"; }
          resource "test_object" "c" {; name = "c"; value = jsonencode(["a-1", "c-1"]); tags = { of = "d-1" }; }
          resource "test_object" "d" { name = "d" }"#,
        Protocol::V6,
    );
    let imports =
        ["a", "b", "c", "d"].map(|name| format!("import {{\nto = test_object.{name}\nid = \"{name}-1\"\n}}\n"));
    project.write("import.tf", &(imports.concat() + "resource \"test_object\" \"d\" { name = \"d\" }"));
    project.succeed("plan -generate-config-out=new.tf").omits("Warning");
    let text = project.read("new.tf");
    for line in
        ["value = \"b-1\"", "value = \"a-1\"", "jsonencode([test_object.a.id, \"c-1\"])", "of = test_object.d.id"]
    {
        assert!(text.contains(line), "{text}");
    }
    project.apply().says("4 imported, 0 added, 0 changed");
}

fn queried() -> Project {
    let project = unmanaged(
        r#"resource "test_object" "a" {; for_each = toset(["a", "ab", "b"]); name = each.key; }"#,
        Protocol::V6,
    );
    let query = r#"variable "prefix" { default = "a" }
        list "test_object" "first" {; provider = test; limit = 1; include_resource = true; config { prefix = var.prefix }; }
        list "test_object" "more" {; provider = test.other
          for_each = toset(concat(["none"], list.test_object.first.data[*].state.name))
          config { prefix = each.key }
        }"#;
    project.write("main.tfquery.hcl", &expanded(query));
    project
}

#[test]
fn a_query_lists_objects_and_leaves_the_state_alone() {
    let project = queried();
    let lines = "list.test_object.first   id=a-1   a\n\n\
                 list.test_object.more[\"a\"]   id=a-1    a\nlist.test_object.more[\"a\"]   id=ab-1   ab\n";
    project.succeed("query").says(lines).says("No object matches list.test_object.more[\"none\"]");
    let messages = project.succeed("query -json -var prefix=b").messages();
    let bodies = |kind: &'static str| messages.iter().filter(move |it| it["type"] == kind).map(move |it| &it[kind]);
    assert_eq!(bodies("list_complete").map(|it| &it["total"]).collect::<Vec<_>>(), [1, 1, 0]);
    let found = bodies("list_resource_found").next().unwrap();
    assert_eq!((&found["identity"], &found["resource_object"]["name"]), (&json!({"id": "b-1"}), &json!("b")));
    assert!(!project.path("terraform.tfstate").exists());
}

#[test]
fn a_query_generates_blocks_that_import_its_results() {
    let project = queried();
    project.succeed("query -generate-config-out=new.tf -var prefix=b");
    project.apply().says("2 imported, 0 added, 0 changed");
    assert_eq!(project.addresses(), "test_object.first_0 test_object.more_0_0");
}

#[test]
fn a_query_reports_its_mistakes() {
    let project = queried();
    project.provider().set_faults("a list error");
    project.fail("query", "list.test_object.first");
    project.write("main.tfquery.hcl", &expanded(r#"list "test_object" "a" {; provider = test; limit = -1; }"#));
    project.fail("query", "a whole number from 0");
    project.write("main.tfquery.hcl", "");
    project.fail("query", "Nothing to query");
}
