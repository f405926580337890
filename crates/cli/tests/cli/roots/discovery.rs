use super::{APPLY, reading, repository, three_roots};

const RESOURCE: &str = r#"resource "terraform_data" "it" {}"#;

fn backend(kind: &str, arguments: &str) -> String {
    format!("terraform {{\nbackend \"{kind}\" {{\n{}\n}}\n}}\n", arguments.replace(", ", "\n"))
}

fn read(kind: &str, config: &str, more: &str) -> String {
    format!("data \"terraform_remote_state\" \"it\" {{\nbackend = \"{kind}\"\nconfig = {{ {config} }}\n{more}\n}}\n")
}

#[test]
fn roots_come_in_order_with_their_reasons() {
    let project = three_roots();
    assert_eq!(project.roots(""), "dns network app<network");
    project.succeed("roots").says("app (no other folder calls it)\n    needs network (app/main.tf:2)");
    project
        .succeed("roots -format=mermaid")
        .prints("flowchart LR\n  n0[\"app\"]\n  n1[\"dns\"]\n  n2[\"network\"]\n  n0 --> n2\n");
}

#[test]
fn modules_libraries_examples_and_tests_are_no_roots() {
    let computed = "locals { kind = \"computed\" }\nmodule \"it\" { source = \"../../parts/${local.kind}\" }";
    let project = repository(&[
        ("envs/prod/main.tf", r#"module "it" { source = "../../parts/called" }"#),
        ("envs/test/main.tofu", computed),
        ("envs/json/main.tf.json", r#"{"module": {"it": {"source": "../../parts/from-json"}}}"#),
        ("parts/called/main.tf", RESOURCE),
        ("parts/called/test/main.tf", RESOURCE),
        ("parts/computed/main.tf", RESOURCE),
        ("parts/from-json/main.tf", RESOURCE),
        ("parts/unused/main.tf", r#"variable "name" {}"#),
        ("modules/unused/main.tf", RESOURCE),
        ("modules/live/main.tf", &backend("s3", r#"bucket = "b", key = "k""#)),
        ("examples/full/main.tf", &backend("local", "")),
        ("tests/setup/main.tf", RESOURCE),
        ("envs/prod/.terraform/modules/it/main.tf", RESOURCE),
    ]);
    assert_eq!(project.roots(""), "envs/json envs/prod envs/test modules/live");
    let listing = project.succeed("roots").says("parts/called (envs/prod calls it as a module)");
    listing.says("parts/computed (envs/test calls").says("parts/unused (nothing sets var.name");
    assert!(project.roots("-var name=x").contains("parts/unused"));
}

#[test]
fn a_folder_with_a_mistake_still_keeps_its_modules_and_its_place() {
    let broken =
        reading("network") + "module \"it\" { source = \"../part\" }\nresource \"terraform_data\" \"a\" { input = }";
    let project = repository(&[("app/main.tf", &broken), ("network/main.tf", RESOURCE), ("part/main.tf", RESOURCE)]);
    assert_eq!(project.roots(""), "network app<network");
}

#[test]
fn a_read_is_matched_in_every_backend() {
    let cloud = "terraform {\ncloud {\norganization = \"acme\"\nworkspaces { name = \"net\" }\n}\n}";
    let s3 = backend("s3", r#"bucket = "b", key = "net""#);
    let azure = r#"storage_account_name = "a", container_name = "c", key = "net""#;
    let cases = [
        (&*s3, read("s3", r#"bucket = "b", key = "net", region = "r""#, ""), true),
        (&s3, read("s3", r#"bucket = "other", key = "net""#, ""), false),
        (&s3, read("s3", r#"bucket = "b", key = "net""#, r#"workspace = "prod""#), false),
        (&s3, read("s3", r#"bucket = data.a.b.id, key = "n${"et"}""#, ""), true),
        (&backend("s3", r#"key = "net""#), read("s3", r#"bucket = "b", key = "net""#, ""), true),
        (&backend("gcs", r#"bucket = "b", prefix = "net/""#), read("gcs", r#"bucket = "b", prefix = "net""#, ""), true),
        (&backend("azurerm", azure), read("azurerm", azure, ""), true),
        (&backend("pg", r#"conn_str = "postgres://w@h/d""#), read("pg", r#"conn_str = "postgres://r@h/d""#, ""), true),
        (&backend("http", r#"address = "http://h/a""#), read("http", r#"address = "http://h/b""#, ""), false),
        (&backend("local", r#"path = "../s/net""#), read("local", r#"path = "${path.module}/../s/net""#, ""), true),
        (cloud, read("remote", r#"organization = "acme", workspaces = { name = "net" }"#, ""), true),
        (cloud, read("remote", r#"hostname = "h", organization = "acme", workspaces = { name = "net" }"#, ""), false),
        (cloud, r#"data "tfe_outputs" "it" { workspace = "net" }"#.into(), true),
    ];
    for (writer, reader, is_matched) in cases {
        let project = repository(&[("network/main.tf", writer), ("app/main.tf", &reader)]);
        assert_eq!(project.roots(""), if is_matched { "network app<network" } else { "app network" }, "{reader}");
        assert_eq!(project.succeed("roots").stderr.contains("A state belongs to no root"), !is_matched, "{reader}");
    }
}

#[test]
fn reads_are_followed_through_loops_variables_and_modules() {
    let each = read("local", r#"path = "../${each.key}/terraform.tfstate""#, "for_each = toset(var.names)");
    let call = "module \"it\" {\nsource = \"../modules/read\"\nfor_each = { x = \"c\" }\nname = each.value\n}";
    let project = repository(&[
        ("0/main.tf", &format!("variable \"names\" {{}}\n{each}{call}")),
        ("0/terraform.tfvars", r#"names = ["a", "b"]"#),
        (
            "modules/read/main.tf",
            &format!("variable \"name\" {{}}\n{}", read("local", r#"path = "../${var.name}/terraform.tfstate""#, "")),
        ),
        ("a/main.tf", RESOURCE),
        ("b/main.tf", RESOURCE),
        ("c/main.tf", RESOURCE),
    ]);
    assert_eq!(project.roots(""), "a b c 0<a,b,c");
}

#[test]
fn a_cycle_or_a_shared_state_stops_a_plan_and_nothing_else() {
    let project = repository(&[("a/main.tf", &reading("b")), ("b/main.tf", &reading("a")), ("c/main.tf", RESOURCE)]);
    project.fail("roots", "a needs b (a/main.tf:2)\n  b needs a (b/main.tf:2)").says("  c (");
    project.fail(APPLY, "Cycle among root modules");
    assert_eq!(project.addresses_in("c"), "");
    project.succeed("validate -recursive");
    project.write("oxisol.hcl", r#"root "a" { reads_stored = ["b"] }"#);
    project.write("b/terraform.tfstate", r#"{"version": 4, "serial": 1, "lineage": "b", "outputs": {}}"#);
    assert_eq!(project.roots(""), "a b<a c");
    project.succeed("plan -recursive -out=saved");
    project.succeed("apply saved");

    let shared = backend("local", r#"path = "../common.tfstate""#);
    repository(&[("a/main.tf", &shared), ("b/main.tf", &shared)])
        .fail("plan -recursive", "a and b have the same state");
}

#[test]
fn a_read_that_only_the_plan_resolves_must_be_ordered_by_hand() {
    let hidden = r#"resource "terraform_data" "name" { input = "network" }"#;
    let late = read("local", r#"path = "../${terraform_data.name.input}/terraform.tfstate""#, "");
    let project = repository(&[("app/main.tf", hidden), ("network/main.tf", RESOURCE)]);
    project.succeed(APPLY);
    project.write("app/read.tf", &late);
    project.succeed("roots").complains("A read cannot be matched");
    project.fail("plan -recursive", "depends_on = [\"network\"]");
    project.write("oxisol.hcl", r#"root "app" { depends_on = ["./network/"] }"#);
    assert_eq!(project.succeed("plan -recursive").stderr, "");
}

#[test]
fn the_manifest_gives_one_folder_several_workspaces_and_backends() {
    let manifest = r#"
        exclude = ["old/*"]
        root "net-dev" {
          folder    = "net"
          workspace = "dev"
          var_files = ["dev.tfvars"]
        }
        root "net-prod" {
          folder    = "net"
          workspace = "prod"
          var_files = ["prod.tfvars"]
        }
        root "blue" {
          folder         = "app"
          backend_config = ["path=blue.tfstate"]
        }
        root "green" {
          folder         = "app"
          backend_config = ["green.tfbackend"]
        }"#;
    let app = backend("local", "")
        + &read("local", r#"workspace_dir = "../net/terraform.tfstate.d""#, r#"workspace = "prod""#)
        + r#"output "size" { value = data.terraform_remote_state.it.outputs.size }"#;
    let project = repository(&[
        ("oxisol.hcl", &format!("\u{feff}{}", manifest.replace('\n', "\r\n"))),
        ("net/main.tf", "variable \"size\" {}\noutput \"size\" { value = var.size }"),
        ("net/dev.tfvars", "size = 1"),
        ("net/prod.tfvars", "size = 9"),
        ("app/main.tf", &app),
        ("app/green.tfbackend", r#"path = "green.tfstate""#),
        ("old/one/deep/main.tf", "not a configuration"),
    ]);
    assert_eq!(project.roots(""), "net-dev net-prod blue<net-prod green<net-prod");
    project.succeed("init -recursive");
    project.succeed("plan -recursive -out=saved");
    project.succeed("apply saved");
    for (state, size) in
        [("app/blue.tfstate", "9"), ("app/green.tfstate", "9"), ("net/terraform.tfstate.d/dev/terraform.tfstate", "1")]
    {
        project.succeed(&format!("output -raw -state={state} size")).prints(size);
    }
}

#[test]
fn mistakes_in_the_manifest_are_named() {
    let project = three_roots();
    for (text, error) in [
        (r#"root "app" { depends_on = ["netwrok"] }"#, "Did you mean \"network\""),
        (r#"root "absent" {}"#, "The folder absent has no .tf"),
        ("root \"app\" {}\nroot \"app\" {}", "Duplicate root"),
        (r#"root "dns" { folder = "app" }"#, "another root's folder"),
        (r#"root "app" { var_file = "a" }"#, "Did you mean \"var_files\""),
        (r#"exclude = "app""#, "exclude must be a list of string"),
        (r#"root "app" { depends_on = ["app"] }"#, "app needs app (oxisol.hcl:1)"),
    ] {
        project.write("oxisol.hcl", text);
        project.fail("plan -recursive", error);
    }
}
