use serde_json::json;

use super::{APPLY, network, reading, repository, three_roots};

#[test]
fn an_empty_repository_plans_from_end_to_end_and_writes_nothing() {
    let project = three_roots();
    let plan = project.run("plan -recursive -detailed-exitcode").exits(2);
    plan.says("input            = \"north\"").says("triggers_replace = (known after apply)").says("Plan: 3 to add");
    for root in ["app", "dns", "network"] {
        assert_eq!(std::fs::read_dir(project.path(root)).unwrap().count(), 1);
    }
}

#[test]
fn the_summary_has_what_an_upstream_change_destroys_first() {
    let project = three_roots();
    project.succeed(APPLY);
    project.succeed("plan -recursive -detailed-exitcode").says("No changes: dns, network, app");

    project.write("network/main.tf", &network(2));
    project.write("aaa/main.tf", r#"resource "terraform_data" "new" {}"#);
    let summary = "Summary of 4 root modules:

  network: 1 to replace, changed outputs
      terraform_data.vpc must be replaced
  app: 1 to replace
      terraform_data.server must be replaced
  aaa: 1 to add
  No changes: dns

Plan: 3 to add, 0 to change, 2 to destroy.
";
    project.succeed("plan -recursive -out=saved").says(summary);
    project.succeed("show saved").says(summary).says("── app");
    let page = project.succeed("show -markdown saved").says("## Plan: 3 to add, 0 to change, 2 to destroy.");
    page.says("- `app`: `terraform_data.server` must be replaced").says("| `aaa` | 1 to add |").says("## `network`");

    let shown = project.succeed("show -json saved").json();
    let app = &shown["roots"][3];
    assert_eq!([&app["folder"], &app["depends_on"]], [&json!("app"), &json!(["network"])]);
    assert_eq!(app["plan"]["resource_changes"][0]["change"]["actions"], json!(["delete", "create"]));
}

#[test]
fn the_markdown_of_many_large_plans_fits_one_comment() {
    let text = "resource \"terraform_data\" \"it\" {\ncount = 300\ninput = \"some text\"\n}";
    let project = repository(&[]);
    for number in 0..30 {
        project.write(&format!("root`{number}/main.tf"), text);
    }
    project.succeed("plan -recursive -summary -out=saved");
    let page = project.succeed("show -markdown saved").says("Plan: 9000 to add").says("more roots").says("``root`7``");
    assert!(page.stdout.len() < 65_536);
}

#[test]
fn the_json_stream_names_each_messages_root() {
    let messages = three_roots().succeed("apply -recursive -auto-approve -json").messages();
    let of_type = |kind: &'static str| messages.iter().filter(move |message| message["type"] == kind);
    assert_eq!(of_type("version").count(), 1);
    let mut roots: Vec<_> = of_type("planned_change").map(|message| message["@root"].as_str().unwrap()).collect();
    roots.sort_unstable();
    assert_eq!(roots, ["app", "dns", "network"]);
    assert_eq!(of_type("roots_summary").next().unwrap()["roots"][2]["status"], "succeeded");
    let total = messages.last().unwrap();
    assert_eq!([&total["changes"]["add"], &total["@root"]], [&json!(3), &json!(null)]);
}

#[test]
fn a_sensitive_planned_output_stays_hidden_downstream() {
    let vault = r#"
        resource "terraform_data" "new" {}
        output "login" {
          value     = { password = "correct-horse-battery", id = terraform_data.new.id }
          sensitive = true
        }"#;
    let app = r#"
        resource "terraform_data" "db" { input = local.vault.login.password }
        resource "terraform_data" "key" { for_each = toset([local.vault.login.password]) }"#;
    let project = repository(&[("vault/main.tf", vault), ("app/main.tf", &(reading("vault") + app))]);
    for line in [
        "plan -recursive -out=saved",
        "show saved",
        "show -markdown saved",
        "apply saved",
        "destroy -recursive -auto-approve",
    ] {
        let run = project.succeed(line).says("terraform_data.db");
        assert!(!format!("{run:?}").contains("correct-horse"), "{line}: {run:?}");
    }
}

#[test]
fn an_output_that_is_removed_or_null_is_gone_downstream() {
    let project = three_roots();
    project.succeed(APPLY);
    for region in ["", r#"output "region" { value = null }"#] {
        project.write("network/main.tf", &network(1).replace(r#"output "region" { value = "north" }"#, region));
        project.fail("plan -recursive", "In the root app:").complains("Unsupported attribute").says("Failed: app");
    }
}

#[test]
fn a_failed_plan_holds_back_its_dependents_and_cannot_be_applied() {
    let project = three_roots();
    project.write("network/main.tf", "output \"id\" { value = file(\"absent\") }");
    let plan = project.fail("plan -recursive -detailed-exitcode -out=saved", "In the root network:");
    plan.says("dns: 1 to add").says("Failed: network").says("Not planned: app (network failed)");
    project.succeed("show saved").says("dns: 1 to add");
    project.fail("apply saved", "no plan for the root network");
    assert_eq!(project.addresses_in("dns"), "");
}

#[test]
fn a_variable_goes_to_the_roots_that_declare_it() {
    let project = three_roots();
    project.write("dns/more.tf", "variable \"zone\" { default = 0 }\noutput \"zone\" { value = var.zone }");
    project.write("all.tfvars", "zone = \"from-file\"");
    project.succeed("plan -recursive -var zone=from-flag").says("from-flag");
    project.succeed("plan -recursive -var-file=all.tfvars").says("from-file");
    project.fail("plan -recursive -var zoen=x", "Did you mean \"zone\"");
    for flag in ["-target=a.b", "-replace=a.b", "-state=x", "-json-into=x", "-generate-config-out=x.tf"] {
        project.fail(&format!("plan -recursive {flag}"), "cannot be used with -recursive");
    }
}
