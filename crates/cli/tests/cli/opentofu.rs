//! What OpenTofu adds to the language and the flags.

use crate::harness::Project;

#[test]
fn each_instance_of_a_provider_keeps_its_objects() {
    let project = Project::of("object z {}");
    let root = r#"variable "regions" { type = list(string); default = ["east", "west"] }
                  variable "used" { default = ["east", "west"] }
                  provider "test" { alias = "by"; for_each = toset(var.regions); label = each.key }
                  object a { for_each = toset(var.used); provider = test.by[each.key] }
                  module "m" { source = "./m"; for_each = toset(var.used); providers = { test = test.by[each.key] } }"#;
    project.edit_with_module(root, "terraform { required_providers { test = {} } }\nobject b {}");
    project.does("", "create a @east, create a @west, create b @east, create b @west").is_settled();
    project.write("terraform.tfvars", "used = [\"east\"]");
    project.fail(r#"plan '-var=regions=["east"]'"#, "[\"west\"]");
    project.does("", "delete a @west, delete b @west");
}

#[test]
fn a_disabled_resource_or_module_is_null() {
    let project = Project::of("object z {}");
    let root = r#"variable "on" { type = bool }
                  object a { lifecycle { enabled = var.on } }
                  module "m" { source = "./m"; depends_on = [@a]; lifecycle { enabled = var.on } }
                  output "o" { value = "${try(@a.id, @a == null)} ${module.m == null}" }"#;
    project.edit_with_module(root, "object b {}").does("-var on=true", "create a, create b");
    project.does("-var on=false", "delete b, delete a").succeed("output -raw o").prints("true true");
}

#[test]
fn enabled_takes_over_the_objects_of_count() {
    let both = |argument| format!("object a {{ {argument} }}\nmodule \"m\" {{ source = \"./m\"; {argument} }}");
    let project = Project::of("object z {}");
    project.edit_with_module(&both("count = 1"), "object b {}").apply();
    project.edit(&both("lifecycle { enabled = true }")).does("", "");
    assert_eq!(project.addresses(), "test_object.a module.m.test_object.b");
}

#[test]
fn a_variable_picks_a_module_and_a_state() {
    let project = Project::empty();
    project.write("blue/main.tf", "resource \"terraform_data\" \"a\" {}");
    project.write("terraform.tfvars", "colour = \"blue\"");
    project.edit(
        r#"variable "colour" {}
           terraform { backend "local" { path = "${var.colour}.tfstate" } }
           module "m" { source = "./${var.colour}" }"#,
    );
    project.succeed("init");
    project.apply();
    assert!(project.read("blue.tfstate").contains("module.m"));
}

#[test]
fn flags_show_secrets_and_hide_progress() {
    let project = Project::applied("object a { secret = \"hush\" }");
    project.succeed("plan -destroy").says("Refreshing").omits("hush");
    project.succeed("plan -destroy -concise -show-sensitive").says("hush").omits("Refreshing");
}
