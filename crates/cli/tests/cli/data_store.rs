//! The `store` block of `terraform_data`.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::story::hcl;

const FIRST: &str = "-var secret=correct-horse";
const SECOND: &str = "-var secret=battery-staple";

fn storing(variable: &str, store: &str) -> Project {
    Project::new(&hcl(&format!(
        r#"variable "secret" {{ {variable} }}
           variable "v" {{ default = 1 }}
           variable "other" {{ default = "x" }}
           resource "terraform_data" "d" {{ input = var.other; store {{ input = var.secret; {store} }} }}"#
    )))
}

impl Project {
    #[track_caller]
    fn store_after(&self, flags: &str) -> Value {
        self.succeed(&format!("apply -auto-approve {flags}"));
        self.stored("d")["attributes"]["store"].clone()
    }
}

#[test]
fn with_no_version_the_output_follows_the_input() {
    let project = storing("", "");
    let expected = json!({
        "input": null, "output": { "value": "correct-horse", "type": "string" },
        "replace": null, "sensitive": null, "sensitive_output": null, "version": null,
    });
    assert_eq!(project.store_after(FIRST), expected);
    project.plans(FIRST, "").plans(SECOND, "update terraform_data.d");
    project.succeed("state show terraform_data.d").says("correct-horse");
    assert_eq!(project.store_after(SECOND)["output"]["value"], "battery-staple");
}

#[test]
fn with_a_version_only_a_new_version_takes_the_input() {
    let project = storing("ephemeral = true", "version = var.v; sensitive = true");
    assert_eq!(project.store_after(FIRST)["sensitive_output"]["value"], "correct-horse");
    project.plans(SECOND, "");
    assert_eq!(project.store_after(&format!("{SECOND} -var other=y"))["sensitive_output"]["value"], "correct-horse");
    let store = project.store_after(&format!("{SECOND} -var v=2"));
    assert_eq!((&store["sensitive_output"]["value"], &store["output"]), (&json!("battery-staple"), &Value::Null));
    project.replace_in("main.tf", "sensitive = true", "");
    assert_eq!(project.store_after(&format!("{FIRST} -var v=2"))["output"]["value"], "battery-staple");
}

#[test]
fn replace_turns_only_a_change_of_the_stored_value_into_a_replacement() {
    let project = storing("", "replace = true");
    project.store_after(FIRST);
    project
        .plans(&format!("{FIRST} -var other=y"), "update terraform_data.d")
        .plans(SECOND, "replace terraform_data.d");
    assert_eq!(project.store_after(SECOND)["output"]["value"], "battery-staple");
}

#[test]
fn a_saved_plan_takes_the_input_of_its_apply_unless_it_promised_to_keep_the_value() {
    let project = storing("ephemeral = true", "");
    assert_eq!(project.saves(FIRST)["resource_changes"][0]["change"]["after_unknown"]["store"]["output"], true);
    let saved = std::fs::read(project.path("saved")).unwrap();
    assert!(saved.starts_with(b"oxisol plan 3\n") && !String::from_utf8_lossy(&saved).contains("correct-horse"));
    assert_eq!(project.store_after(&format!("{SECOND} saved"))["output"]["value"], "battery-staple");
    project.saves(&format!("{SECOND} -var other=y"));
    assert_eq!(project.store_after(&format!("{FIRST} saved"))["output"]["value"], "battery-staple");
}

#[test]
fn a_saved_plan_lacks_even_the_keys_of_an_ephemeral_input() {
    let project = storing("ephemeral = true", "");
    project.replace_in("main.tf", "input = var.secret", "input = { (var.secret) = 1 }").saves(FIRST);
    assert!(!String::from_utf8_lossy(&std::fs::read(project.path("saved")).unwrap()).contains("correct-horse"));
    assert_eq!(project.store_after(&format!("{FIRST} saved"))["output"]["value"], json!({ "correct-horse": 1 }));
}

#[test]
fn a_secret_input_is_never_shown() {
    for (variable, store) in
        [("ephemeral = true", "sensitive = true"), ("ephemeral = true", ""), ("sensitive = true", "")]
    {
        let project = storing(variable, store);
        let users = r#"resource "terraform_data" "copy" { input = terraform_data.d.store.output }
                       output "o" { value = terraform_data.d.store.output }"#;
        project.write("users.tf", users);
        for command in [
            &format!("apply -auto-approve {FIRST}"),
            "show",
            "output",
            "state show terraform_data.d",
            &format!("plan {SECOND} -out=saved"),
            "show saved",
            "show -markdown saved",
            &format!("apply {SECOND} saved"),
            &format!("destroy -auto-approve {FIRST}"),
        ] {
            project.succeed(command).omits("correct-horse").omits("battery-staple");
        }
    }
}

#[test]
fn a_stored_value_that_turns_out_to_be_secret_is_hidden_with_no_update() {
    let project = storing("type = number", "");
    project.store_after("-var secret=987654");
    project.replace_in("main.tf", "type = number", "type = number\nephemeral = true").plans("-var secret=987654", "");
    project.store_after("-var secret=987654");
    project.succeed("show").omits("987654");
}

#[test]
fn ignored_changes_keep_the_stored_value() {
    for ignored in ["all", "[store]", "[store.input]"] {
        let project = storing("", "");
        project.replace_in("main.tf", "store {", &format!("lifecycle {{ ignore_changes = {ignored} }}\nstore {{"));
        project.store_after(FIRST);
        project.plans(SECOND, "");
        assert_eq!(project.store_after(&format!("{SECOND} -var other=y"))["output"]["value"], "correct-horse");
    }
}

#[test]
fn only_a_project_that_uses_the_block_has_the_attribute() {
    let project = Project::new(r#"resource "terraform_data" "d" {}"#);
    project.apply();
    assert_eq!(project.stored("d")["attributes"].get("store"), None);
    project.edit(r#"resource "terraform_data" "d" { dynamic "store" { for_each = [1]; content { input = 7 } } }"#);
    assert_eq!(project.store_after("")["output"]["value"], 7);
    project.edit(r#"resource "terraform_data" "d" {}"#).saves("");
    assert_eq!(project.store_after("saved"), Value::Null);
    project.is_settled().edit(r#"resource "terraform_data" "d" { store { output = 1 } }"#).fail("validate", "output");
}

#[test]
fn a_stored_value_survives_a_crash() {
    let project = Project::of(
        r#"variable "secret" { ephemeral = true }
           resource "terraform_data" "d" { store { input = var.secret; version = 1; sensitive = true } }
           object a { secret = terraform_data.d.store.sensitive_output }"#,
    );
    project.crashes_in(FIRST, "create", "a").does(SECOND, "create a");
    assert_eq!(project.stored("a")["attributes"]["secret"], "correct-horse");
}
