use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::harness::Project;

/// The secret goes through a module, and comes back from `terraform_data` with no mark.
fn carrying(secret: &str, rest: &str) -> Project {
    let mut project = Project::with_provider("");
    project.write("m/main.tf", MODULE);
    project.write(
        "main.tf",
        &format!(
            r#"variable "secret" {{ sensitive = true }}
        module "m" {{
          source = "./m"
          given  = {{ password = var.secret }}
        }}
        locals {{ copy = module.m.back.password }}
        {rest}"#
        ),
    );
    project.succeed("init");
    project.set("TF_VAR_secret", secret);
    project.set("TF_LOG_CORE", "trace");
    project
}

const MODULE: &str = r#"
    variable "given" {}
    resource "terraform_data" "carrier" { input = var.given }
    output "back" { value = terraform_data.carrier.output }"#;

/// The body of an `encryption` block that enforces it for `target`.
#[cfg(feature = "remote")]
pub(crate) fn encrypting(target: &str) -> String {
    format!(
        r#"key_provider "pbkdf2" "k" {{
          passphrase = "sixteen characters"
          iterations = 200000
        }}
        method "aes_gcm" "m" {{ keys = key_provider.pbkdf2.k }}
        {target} {{
          method   = method.aes_gcm.m
          enforced = true
        }}"#
    )
}

#[test]
fn a_copy_is_hidden_from_progress_provisioners_errors_and_the_console() {
    let long = format!("x7Qz{}", "-long".repeat(40));
    for secret in ["x7Qz", "x7Qz-\"quoted\"\\", &long] {
        let project = carrying(
            secret,
            r#"resource "test_object" "named" {
              name = "user ${local.copy}"
              provisioner "local-exec" { command = "echo '${local.copy}'" }
            }
            output "url" { value = "db://me:${local.copy}@host" }"#,
        );
        project.apply().says("output is hidden").omits("x7Qz");
        for line in ["plan -out=saved -replace=test_object.named", "show saved", "apply saved", "show", "output"] {
            project.succeed(line).omits("x7Qz");
        }
        project.run_with_input("console", "[local.copy, module.m]").exits(0).says("(sensitive value)").omits("x7Qz");
        project.run_with_input("console", "tonumber(local.copy)").exits(1).omits("x7Qz");
        project.write("wrong.tf", "output \"wrong\" { value = { a = 1 }[local.copy] }");
        for line in ["plan", "plan -refresh=false"] {
            project.fail(line, "local.copy").omits("x7Qz");
        }
        project.write("wrong.tf", "");
        project.succeed("output -raw url").says(secret);
        project.succeed("destroy -auto-approve").omits("x7Qz");
    }
}

#[test]
fn a_copy_of_a_plain_word_is_hidden() {
    let project = carrying("swordfish", r#"output "copy" { value = local.copy }"#);
    project.apply().omits("swordfish");
    project.succeed("plan -destroy -out=saved").omits("swordfish");
    project.succeed("show -json saved").says(r#""secret":{"value":"swordfish"}"#);
    for line in ["show", "output", "show saved", "apply -var=secret=swordfish saved"] {
        project.succeed(line).omits("swordfish");
    }
}

#[test]
fn a_computed_attribute_that_embeds_a_secret_is_hidden() {
    let project = carrying("", "resource \"test_object\" \"a\" { name = sensitive(lower(\"HORSE-BATTERY\")) }");
    project.apply().omits("horse-battery");
    project.succeed("plan -destroy").omits("horse-battery");
}

#[test]
fn a_providers_error_does_not_quote_a_sensitive_argument() {
    let project = carrying("horse-battery", "resource \"test_object\" \"a\" { name = var.secret }");
    project.provider().set_faults("* validate error");
    project.fail("plan", "(sensitive value)").omits("horse-battery");
}

#[test]
fn a_providers_error_does_not_quote_its_own_secret_configuration() {
    for mark in ["sensitive", "ephemeral"] {
        let mut project = Project::with_provider(&format!(
            r#"variable "secret" {{ {mark} = true }}
            provider "test" {{
              token  = var.secret
              faults = ["configure ${{var.secret}}"]
            }}
            resource "test_object" "a" {{ name = "a" }}"#
        ));
        project.set("TF_VAR_secret", "horse-battery");
        project.fail("plan", "(sensitive value)").omits("horse-battery");
    }
}

#[test]
fn a_providers_error_does_not_quote_a_stored_secret() {
    let project = carrying("", r#"resource "test_object" "a" { name = sensitive(lower("X7-QZ")) }"#);
    project.apply();
    project.write("main.tf", "");
    for operation in ["read", "delete"] {
        project.provider().set_faults(&format!("* {operation} error"));
        project.fail("apply -auto-approve", &format!("During {operation} (sensitive value)."));
    }
}

#[test]
fn a_failed_read_leaves_no_secret_in_the_result_of_its_check() {
    let mut project = Project::with_provider(
        r#"variable "secret" { sensitive = true }
        check "c" {
          data "test_lookup" "a" {
            name   = var.secret
            faults = ["lookup error"]
          }
          assert {
            condition     = data.test_lookup.a.id != null
            error_message = "None."
          }
        }"#,
    );
    project.set("TF_VAR_secret", "horse-battery");
    project.apply();
    assert!(project.read("terraform.tfstate").contains("During lookup (sensitive value)."));
}

#[cfg(feature = "remote")]
#[test]
fn an_open_plan_is_refused_where_plans_are_encrypted() {
    let project = Project::new("resource \"terraform_data\" \"a\" {}");
    project.succeed("plan -out=open");
    project.write("keys.tf", &format!("terraform {{\n encryption {{\n{}\n}}\n}}", encrypting("plan")));
    for line in ["show open", "apply open"] {
        project.fail(line, "open is not encrypted");
    }
    project.succeed("plan -out=sealed");
    project.succeed("apply sealed");
}

const PLANTED: &str = "x7Qz-planted-9f";

const GUARDED: &str = r#"
    variable "port" {
      type    = number
      default = 1
    }
    variable "secret" {
      type      = map(number)
      sensitive = true
      validation {
        condition     = length(var.secret) > 1
        error_message = "Too few."
      }
    }"#;

#[test]
fn an_error_in_a_variables_file_gives_the_line_of_a_secret_but_not_its_text() {
    for (name, text) in [
        ("a.tfvars", r#"secret = { @ = 1 }"#),
        ("a.tfvars", "secret = {\n  a = \"@\"\n}"),
        ("a.tfvars", r#"secret = "@"#),
        ("a.tfvars", r#"secret = { a = @ }"#),
        ("a.tfvars", "secret = {\n  a = \"@\\q\"\n}"),
        ("a.tfvars", "secret = \"@\"\nsecret = \"@\""),
        ("a.tfvars", r#"secret { a = "@" }"#),
        ("a.json", r#"{"secret": {"@": 1, "b": 2}, "port": "x"}"#),
        ("a.json", r#"{"secret": "@",}"#),
    ] {
        let project = Project::new(GUARDED);
        project.write(name, &text.replace('@', PLANTED));
        for command in ["plan", "plan -json", "preview", "apply -auto-approve"] {
            project.run(&format!("{command} -var-file={name}")).exits(1).omits(PLANTED);
        }
        project.run(&format!("explain var.secret -var-file={name}")).omits(PLANTED);
        project.fail(&format!("plan -var-file={name}"), name);
    }
    let project = Project::new(GUARDED);
    project.write("terraform.tfvars", "secret = { a = 1, b = 2 }\nport = \"eighty\"\n");
    project.fail("plan", "2: port = \"eighty\"");
}

/// The files under `folder` that hold `text`.
fn holding(folder: &Path, text: &str) -> Vec<String> {
    let files = WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let holds = |path: &Path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text);
    let found = files.filter(|file| file.file_type().is_file() && holds(file.path()));
    found.map(|file| file.file_name().to_string_lossy().into_owned()).collect()
}

#[test]
fn a_planted_secret_reaches_no_output_log_or_cache() {
    const PASSING: &str = "x7Qz-passing-3c";
    let mut project = carrying(
        PLANTED,
        r#"variable "passing" { ephemeral = true }
        resource "terraform_data" "a" {
          triggers_replace = [var.secret, { key = "is ${var.secret}" }]
          provisioner "local-exec" { command = "echo ${var.secret} ${var.passing}" }
        }
        check "c" {
          assert {
            condition     = var.secret == var.passing
            error_message = "${var.secret} is not ${var.passing}"
          }
        }
        output "o" {
          value     = var.secret
          sensitive = true
        }"#,
    );
    project.write(
        "a.tftest.hcl",
        "run \"r\" {\n assert {\n condition = output.o == \"\"\n error_message = output.o\n}\n}",
    );
    project.set("TF_VAR_passing", PASSING);
    project.set("TF_LOG", "trace");
    project.set("TF_LOG_PATH", "../log");
    for line in [
        "validate -json",
        "preview",
        "preview -json",
        "plan -json",
        "plan -summary -out=saved",
        "show -markdown saved",
        "explain -json terraform_data.a",
        "apply -json saved",
        "explain var.secret",
        "explain -json var.passing",
        "explain local.copy",
        "explain output.o",
        "state show module.m.terraform_data.carrier",
        "graph",
        "output",
        "refresh",
        "apply -auto-approve -replace=terraform_data.a",
        "destroy -auto-approve -json",
    ] {
        project.succeed(line).omits("x7Qz");
    }
    for line in ["test -verbose -junit-xml=report.xml", "test -json"] {
        project.run(line).exits(1).omits("x7Qz");
    }
    assert_eq!(holding(&project.path(".."), PLANTED), ["saved", "terraform.tfstate.backup"]);
    assert_eq!(holding(&project.path(".."), PASSING), [""; 0]);
}
