use std::fs;

use serde_json::{Value, json};

use crate::harness::Project;

/// The arguments of the one instance at `address`.
#[track_caller]
fn arguments(project: &Project, address: &str) -> Value {
    let preview = project.succeed(&format!("preview '{address}' -json")).json();
    preview["blocks"][0]["instances"][0]["arguments"].clone()
}

#[test]
fn nothing_is_needed_and_nothing_is_written() {
    let project = Project::new(
        r#"
        terraform {
          backend "s3" { bucket = var.region }
          required_providers { acme = { source = "corp/acme" } }
        }
        provider "acme" { region = var.region }
        variable "region" { type = string }
        module "net" {
          source    = "corp/net/acme"
          for_each  = toset(["a"])
          cidr      = cidrsubnet("10.0.0.0/8", 8, 1)
          providers = { other = acme }
        }
        module "picked" { source = "./${var.region}" }
        resource "acme_host" "h" {
          count  = 2
          name   = "h${count.index}"
          region = var.region
          net    = module.net["a"].id
          arn    = provider::acme::arn("x")
          lifecycle { ignore_changes = [tags] }
        }
        resource "acme_host" "late" { count = length(module.net["a"].zones) }"#,
    );
    let run = project.succeed("preview").says("cidr = \"10.1.0.0/16\"").says("name   = \"h1\"");
    run.says("count is unknown, because of module.net[\"a\"].zones").says("2 resource instances, 2 module instances");
    let preview = project.succeed("preview -json").json();
    assert_eq!(preview["unset_variables"], json!(["region"]));
    assert_eq!(preview["missing_modules"], json!(["module.net", "module.picked"]));
    assert_eq!(
        preview["blocks"][0]["instances"][0]["arguments_unknown"],
        json!({"arn": true, "net": true, "region": true})
    );
    assert_eq!(preview["blocks"][1]["instances_known"], false);
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 1);
    project.fail("preview module.net.acme_vpc.v", "is not installed");
}

#[test]
fn a_reference_without_a_schema_sees_what_is_set() {
    let project = Project::new(
        r#"
        resource "acme_net" "n" {
          for_each = toset(["a"])
          name     = "net-${each.key}"
          zones    = ["x"]
        }
        resource "acme_host" "h" {
          for_each = acme_net.n
          net      = each.value.name
          id       = try(each.value.id, "wrong")
          arn      = lookup(each.value, "arn", "wrong")
        }
        resource "acme_host" "z" { for_each = acme_net.n["a"].zones }
        module "m" {
          source = "./m"
          nets   = acme_net.n
        }"#,
    );
    let variable =
        r#"variable "nets" { type = map(object({ id = string, name = string, o = optional(string, "wrong") })) }"#;
    project.write("m/main.tf", variable);
    assert_eq!(arguments(&project, "acme_host.h"), json!({"net": "net-a"}));
    assert_eq!(arguments(&project, "module.m"), json!({"nets": {"a": {"name": "net-a"}}}));
    project.succeed("preview").omits("wrong").says("acme_host.z[?]");
}

#[test]
fn blocks_are_found_in_json_and_in_overrides() {
    let project = Project::new("resource \"acme_a\" \"o\" {\n old = 1\n rule \"k\" { n = 1 }\n gone { n = 1 }\n}");
    let nested = "dynamic \"gone\" {\n for_each = [7]\n iterator = it\n content { m = it.value }\n}";
    project.write("override.tf", &format!("resource \"acme_a\" \"o\" {{\n{nested}\n}}"));
    let dynamic = json!({"site": {"for_each": ["x"], "content": {"id": "${site.value}"}}});
    let body = json!({"tags": {"a": "b"}, "dynamic": dynamic, "outer": {"dynamic": dynamic}});
    project.write("j.tf.json", &json!({"resource": {"acme_a": {"j": body}}}).to_string());
    project.write("r.tf.json", r#"{"resource": {"acme_a": {"r": {"part": {"n": 1}, "part": {"n": 2}}}}}"#);
    assert_eq!(arguments(&project, "acme_a.r"), json!({"part": [{"n": 1}, {"n": 2}]}));
    assert_eq!(arguments(&project, "acme_a.o"), json!({"old": 1, "rule": {"k": {"n": 1}}, "gone": [{"m": 7}]}));
    let sites = json!([{"id": "x"}]);
    assert_eq!(arguments(&project, "acme_a.j"), json!({"tags": {"a": "b"}, "site": sites, "outer": [{"site": sites}]}));
}

#[test]
fn an_installed_schema_is_used_and_its_provider_is_not_configured() {
    let project = Project::with_provider(
        r#"
        terraform {
          required_providers { test = { source = "hashicorp/test" } }
        }
        provider "test" { faults = ["configure error"] }
        data "test_lookup" "l" { name = "x" }
        resource "test_object" "o" {
          name     = 5
          value    = data.test_lookup.l.value
          zone     = provider::test::repeat("ab", 2)
          secret   = "by-the-schema"
          password = "write-only"
        }"#,
    );
    assert_eq!(
        arguments(&project, "test_object.o"),
        json!({"name": "5", "zone": "abab", "secret": null, "password": null})
    );
    project.succeed("preview").omits("by-the-schema").omits("\"write-only\"").omits("Not installed");
    assert!(!project.provider().0.exists());
    project.write("bad.tf", "resource \"test_object\" \"bad\" { nmae = 1 }");
    project.fail("preview", "Did you mean \"name\"");
}

#[test]
fn secrets_stay_hidden() {
    let project = Project::new(
        r#"
        variable "users" {
          sensitive = true
          default   = { alice = ["hunter2"] }
        }
        variable "token" {
          ephemeral = true
          default   = "fleeting"
        }
        resource "acme_a" "a" {
          all   = { users = var.users, later = timestamp() }
          token = var.token
          dynamic "user" {
            for_each = var.users
            content {
              dynamic "key" {
                for_each = user.value
                content { text = key.value }
              }
            }
          }
        }
        module "m" {
          source   = "./m"
          count    = 1
          password = "literal"
        }
        module "unknown" {
          source   = "./m"
          count    = acme_a.a.n
          password = "literal"
        }"#,
    );
    project.write("m/main.tf", "variable \"password\" { sensitive = true }");
    for line in ["preview", "preview -json"] {
        project.succeed(line).omits("alice").omits("hunter2").omits("fleeting").omits("literal").says("sensitive");
    }
}

#[test]
fn an_address_narrows_it_and_a_mistake_hides_only_what_rests_on_it() {
    let project = Project::new(
        "module \"m\" {\n source = \"./m\"\n count = 2\n}\nresource \"terraform_data\" \"bad\" { input = [][0] }",
    );
    project.write("m/main.tf", "resource \"terraform_data\" \"d\" { for_each = toset([\"a\", \"b\"]) }");
    project.succeed("preview module.m[1]").says("2 resource instances, 1 module instance").omits("m[0]");
    project.succeed("preview 'module.m.terraform_data.d[\"b\"]'").says("2 resource instances.").omits("\"a\"");
    project.fail("preview", "Invalid index").says("4 resource instances");
    project.fail("preview module.m[2]", "does not expand to module.m[2]");
    project.fail("preview terraform_data.bed", "Did you mean \"terraform_data.bad\"");
    project.fail("preview local.x", "oxisol explain local.x");
    project.fail("preview -var x=1", "no such variable");
}

#[test]
fn blocks_with_no_instances_share_one_line() {
    let unused = (0..5).map(|number| format!("resource \"terraform_data\" \"off{number}\" {{ count = 0 }}\n"));
    let project = Project::new(&(unused.collect::<String>() + "resource \"terraform_data\" \"on\" {}"));
    let line = "# No instances: terraform_data.off0, terraform_data.off1, terraform_data.off2 and 2 more";
    project.succeed("preview").says(line).omits("gives no instances");
    project.succeed("preview terraform_data.off4").says("count gives no instances");
    assert_eq!(project.succeed("preview -json").json()["blocks"].as_array().unwrap().len(), 6);
}
