use serde_json::{Value, json};

use crate::harness::Project;

#[track_caller]
fn explain(project: &Project, arguments: &str) -> Value {
    project.succeed(&format!("explain {arguments} -json")).json()["explanations"][0].clone()
}

fn names(facts: &Value) -> Vec<&str> {
    facts.as_array().unwrap().iter().map(|fact| fact["name"].as_str().unwrap()).collect()
}

/// The names along the first branch.
fn chain(facts: &Value) -> Vec<&str> {
    let facts = std::iter::successors(facts.get(0), |fact| fact["from"].get(0));
    facts.map(|fact| fact["name"].as_str().unwrap()).collect()
}

#[test]
fn a_variable_has_every_source_in_order() {
    let mut project = Project::new("variable \"n\" {\n type = list(number)\n default = [0]\n nullable = false\n}");
    project.set("TF_VAR_n", "not a list");
    project.write("terraform.tfvars", "\nn = [1]");
    project.write("a.auto.tfvars.json", "{\"n\": [2]}");
    project.write("named.tfvars", "n = [\"4\"]");
    let explained = explain(&project, "var.n -var n=[3] -var-file=named.tfvars");
    assert_eq!(explained["value"], json!([4]));
    let sources = &explained["sources"];
    assert_eq!(
        names(sources),
        ["named.tfvars", "-var", "a.auto.tfvars.json", "terraform.tfvars", "TF_VAR_n", "default"]
    );
    assert_eq!((&sources[0]["status"], &sources[3]["line"]), (&json!("wins"), &json!(2)));
    project.succeed("explain var.n -var n=null").says("default = [0]  (main.tf:3; wins)");
    project.fail("explain var.n -var n=[[]]", "var.n does not fit").says("terraform.tfvars:2");
    project.fail("explain var.m", "no input variable named \"m\"");
    project.fail("explain var.n.x", "Invalid address");
}

#[test]
fn dependencies_name_the_very_instance() {
    let project = Project::new(
        r#"
        resource "terraform_data" "a" { for_each = toset(["x", "y"]) }
        resource "terraform_data" "chained" { for_each = terraform_data.a }
        resource "terraform_data" "waits" {
          count      = 2
          depends_on = [terraform_data.a]
        }
        module "m" {
          source   = "./m"
          for_each = { p = "x", q = "y" }
          id       = terraform_data.a[each.value].id
        }
        output "one" { value = module.m["p"].id }
        output "all" { value = module.m }"#,
    );
    project.write("m/main.tf", "variable \"id\" {}\noutput \"id\" { value = var.id }");
    let a = explain(&project, "'terraform_data.a[\"x\"]'");
    assert_eq!(
        names(&a["used_by"]),
        ["terraform_data.chained[\"x\"]", "terraform_data.waits", "module.m[\"p\"].var.id"]
    );
    assert_eq!(names(&a["used_indirectly_by"]), ["output.all", "output.one", "module.m.output.id"]);
    assert_eq!(names(&explain(&project, "'module.m[\"q\"].id'")["used_by"]), ["output.all"]);
    assert_eq!(names(&explain(&project, "'module.m[\"p\"]'")["used_by"]), ["output.all", "output.one"]);
    let variable = explain(&project, "'module.m[\"q\"].var.id'");
    assert_eq!(chain(&variable["sources"]), ["argument of module.m[\"q\"]", "terraform_data.a[\"y\"].id"]);
    assert_eq!(variable["loops"][0]["from"][1]["value"], "y");
    project.fail("explain 'terraform_data.a[\"z\"]'", "terraform_data.a[\"x\"]");

    assert_eq!(explain(&project, "output.one")["value_unknown"], true);
    project.apply();
    assert_eq!(explain(&project, "output.one")["value"], project.state()["outputs"]["one"]["value"]);
}

#[test]
fn a_plan_gives_the_chain_of_causes() {
    let project = Project::new(
        r#"
        variable "images" { default = { a = 1, b = 1, c = 1 } }
        resource "terraform_data" "db" {
          for_each         = var.images
          triggers_replace = each.value
        }
        locals { ids = { a = terraform_data.db["a"].id, b = terraform_data.db["b"].id } }
        module "m" {
          source = "./m"
          id     = local.ids.b
        }
        resource "terraform_data" "last" {
          lifecycle { replace_triggered_by = [terraform_data.db["a"]] }
        }
        resource "terraform_data" "still" {}"#,
    );
    project
        .write("m/main.tf", "variable \"id\" {}\nresource \"terraform_data\" \"d\" { input = { id = var.id, n = 1 } }");
    project.write("gone.tf", "resource \"terraform_data\" \"gone\" {}");
    project.apply();
    project.write("gone.tf", "");
    project.write("terraform.tfvars", "images = { a = 2, b = 2, d = 1 }");
    project.succeed("plan -out=p");
    project.write("main.tf", "the plan has its own copy");
    let causes = |address: &str| explain(&project, &format!("'{address}' -plan=p"))["causes"].clone();
    assert_eq!(
        chain(&causes("module.m.terraform_data.d")).join(" < "),
        "module.m.terraform_data.d < input.id < module.m.var.id < argument of module.m < local.ids.b < \
         terraform_data.db[\"b\"].id < terraform_data.db[\"b\"] < triggers_replace < var.images[\"b\"] < \
         given to the saved plan"
    );
    assert!(!causes("module.m.terraform_data.d").to_string().contains("db[\\\"a"));
    assert_eq!(chain(&causes("module.m"))[0], "module.m.terraform_data.d");
    assert_eq!(chain(&causes("terraform_data.last"))[1..3], ["replace_triggered_by", "terraform_data.db[\"a\"]"]);
    for key in ["c", "d"] {
        let causes = causes(&format!("terraform_data.db[\"{key}\"]"));
        assert_eq!(chain(&causes)[1..3], ["for_each of terraform_data.db", "var.images"]);
    }
    assert_eq!(causes("terraform_data.gone")[0]["reason"], "delete_because_no_resource_config");
    project.succeed("explain terraform_data.still p").says("no change");
}

#[test]
fn a_change_made_outside_is_a_cause() {
    let project = Project::with_provider("resource \"test_object\" \"o\" {\n name = \"o\"\n value = \"ours\"\n}");
    project.apply();
    let path = project.provider().object_path(&project.provider().objects()[0]);
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("ours", "theirs")).unwrap();
    project.succeed("plan -out=p");
    project.succeed("explain test_object.o p").says("changed outside of Oxisol: \"ours\" -> \"theirs\"");
    std::fs::remove_file(path).unwrap();
    project.succeed("plan -out=p");
    project.succeed("explain test_object.o p").says("deleted outside of Oxisol");
}

#[test]
fn secrets_stay_hidden() {
    let mut project = Project::with_provider("resource \"test_object\" \"o\" {}");
    project.write(
        "main.tf",
        r#"
        variable "pin" {
          sensitive = true
          default   = "hush-default"
          validation {
            condition     = var.pin != "hush-refused"
            error_message = "No."
          }
        }
        resource "terraform_data" "copy" { input = { (var.pin) = 1 } }
        locals { loud = upper(keys(terraform_data.copy.output)[0]) }
        resource "test_object" "o" {
          for_each = { k = { secret = "hush-schema" } }
          name     = "o"
          secret   = each.value.secret
        }
        module "m" {
          source   = "./m"
          for_each = { k = "hush-element" }
          pin      = each.value
        }
        module "n" {
          source = "./m"
          pin    = local.plain
        }
        locals { plain = "hush-local" }
        output "o" {
          value     = terraform_data.copy.output
          sensitive = true
        }"#,
    );
    project.write("m/main.tf", "variable \"pin\" { sensitive = true }\nresource \"terraform_data\" \"d\" {}");
    project.set("TF_VAR_pin", "hush-old");
    project.apply();
    project.write("terraform.tfvars", "pin = \"hush-new\"");
    project.succeed("plan -out=p");
    let addresses = "var.pin terraform_data.copy local.loud test_object.o module.m module.m.var.pin \
                     module.m.terraform_data.d module.n.var.pin output.o";
    for address in addresses.split(' ') {
        for flags in ["", "-json", "p", "p -json"] {
            project.succeed(&format!("explain {address} {flags}")).omits("hush").omits("HUSH");
        }
    }
    project.succeed("show -markdown p").omits("hush");
    project.write("terraform.tfvars", "pin = \"hush-refused\"");
    project.fail("explain var.pin", "No.").says("terraform.tfvars:1").omits("hush");
}

#[test]
fn siblings_are_previewed_and_explained() {
    let project = Project::new(
        r#"
        variable "root" { default = "r" }
        locals { parents = { squad = "team", org = null, team = "org" } }
        resource "terraform_data" "g" {
          for_each         = local.parents
          input            = each.value == null ? "top" : "${terraform_data.g[each.value].input}/${each.key}"
          triggers_replace = each.value == null ? var.root : terraform_data.g[each.value].id
        }
        module "m" {
          source   = "./m"
          for_each = local.parents
          path     = each.value == null ? "top" : "${module.m[each.value].path}/${each.key}"
        }"#,
    );
    project.write("m/main.tf", "variable \"path\" {}\noutput \"path\" { value = var.path }");
    project.write(
        "acme.tf",
        "resource \"acme_a\" \"a\" {\n count = 3\n n = count.index == 0 ? 7 : acme_a.a[count.index - 1].n + 1\n}",
    );
    project
        .succeed("preview")
        .says("input            = \"top/team/squad\"")
        .says("path = \"top/team/squad\"")
        .says("n = 9");
    project.write("acme.tf", "");
    let team = explain(&project, "'terraform_data.g[\"team\"]'");
    assert!(names(&team["depends_on"]).contains(&"terraform_data.g[\"org\"]"));
    assert_eq!(names(&team["used_by"]), ["terraform_data.g[\"squad\"]"]);
    assert_eq!(names(&explain(&project, "'module.m[\"team\"].path'")["used_by"]), ["module.m[\"squad\"].var.path"]);

    project.apply();
    project.succeed("plan -var root=new -out=p");
    let squad = explain(&project, "'terraform_data.g[\"squad\"]' p");
    let chain = chain(&squad["causes"]);
    assert_eq!(chain[6..8], ["terraform_data.g[\"org\"]", "triggers_replace"]);
    // Only the root takes the branch with the variable.
    assert_eq!(squad["causes"].to_string().matches("var.root").count(), 1);
}

#[test]
fn a_block_without_instances_says_why() {
    let project = Project::new(
        r#"
        variable "n" { default = 0 }
        resource "terraform_data" "a" {}
        resource "terraform_data" "late" { for_each = toset([terraform_data.a.id]) }
        module "m" {
          source = "./m"
          count  = var.n
        }"#,
    );
    project.write("m/main.tf", "");
    project.succeed("explain module.m").says("it has no instances").says("var.n = 0");
    project.succeed("explain terraform_data.late").says("not known yet").says("terraform_data.a");
    project.succeed("plan -allow-deferral -summary -out=p").says("terraform_data.late");
    project.succeed("explain terraform_data.late p").says("terraform_data.late[*] is deferred");
}

const NEW_RESULT: &str = "changed since the last apply";

#[test]
fn another_state_is_a_cause_where_its_output_has_changed() {
    let project = Project::new(
        r#"
        data "terraform_remote_state" "net" {
          backend = "local"
          config  = { path = "net/terraform.tfstate" }
        }
        locals { net = data.terraform_remote_state.net.outputs }
        resource "terraform_data" "vm" { triggers_replace = "${local.net.subnet}/${local.net.zone}/${local.net.key}" }"#,
    );
    let apply_other = |number: u8| {
        let key = format!("output \"key\" {{\nvalue = \"hush-hush-{number}\"\nsensitive = true\n}}");
        let subnet = format!("output \"subnet\" {{ value = \"s{number}\" }}");
        project.write("net/main.tf", &format!("{subnet}\noutput \"zone\" {{ value = \"z\" }}\n{key}"));
        project.succeed("-chdir=net apply -auto-approve");
    };
    apply_other(1);
    project.apply();
    apply_other(2);
    project.succeed("plan -out=saved");

    let explained = project.succeed("explain -plan=saved terraform_data.vm").omits("hush");
    explained.says(&format!("data.terraform_remote_state.net.outputs.subnet = \"s2\"  (main.tf:2; {NEW_RESULT})"));
    let text = project.succeed("explain -plan=saved").omits("hush").stdout;
    assert!(text.contains("outputs.zone = \"z\"  (main.tf:2)\n"), "{text}");
    project.succeed("explain -plan=saved -json").omits("hush");
}

#[test]
fn a_data_source_is_a_cause_through_a_whole_module() {
    let project = Project::of("object z {}");
    let root = "module \"m\" { source = \"./m\" }\nobject a { anything = module.m }";
    let module = |name: &str| {
        format!(
            "data \"test_lookup\" \"d\" {{ count = 1; name = \"{name}\" }}\n\
             output \"names\" {{ value = data.test_lookup.d[*].name }}"
        )
    };
    project.edit_with_module(root, &module("x")).apply();
    project.edit_with_module(root, &module("y")).succeed("plan -out=saved");
    project.succeed("explain -plan=saved test_object.a").says("module.m.data.test_lookup.d  (").says(NEW_RESULT);
}

#[test]
fn a_plan_with_no_address_is_explained_whole() {
    let kept =
        "variable \"v\" { default = 1 }\nobject many { count = 9; value = var.v }\noutput \"o\" { value = var.v }";
    let project = Project::applied(&format!("{kept}\nobject z {{}}"));
    project.succeed("plan -out=saved");
    project.succeed("explain -plan=saved").prints("The plan has no changes.\n");

    project.edit(kept).succeed("plan -out=saved -var v=2");
    let causes = &explain(&project, "-plan=saved")["causes"];
    let more = "and 7 more of test_object.many, with the same action";
    assert_eq!(names(causes), ["test_object.z", "test_object.many[0]", "test_object.many[1]", more, "output.o"]);
    assert_eq!(chain(&causes[1]["from"])[..2], ["value", "var.v"]);
    project.succeed("explain -plan=saved").says("test_object.z will be destroyed");
    project.fail("explain", "ADDRESS");
}
