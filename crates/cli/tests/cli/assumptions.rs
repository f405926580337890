//! The `assume` functions and comparisons with null, where a plan and an apply depend on them.

use crate::harness::Project;

/// `terraform_data.source.output` is unknown in the plan, and then has the value of `var.real`.
fn project(rest: &str) -> Project {
    let source = "variable \"real\" {}\nresource \"terraform_data\" \"source\" { input = var.real }\n";
    Project::new(&format!("{source}{rest}"))
}

#[test]
fn an_assumption_makes_a_count_known_and_the_apply_checks_it() {
    for (count, good, bad) in [
        ("assumenotnull(tostring(@)) != null ? 2 : 0", r#""a""#, "null"),
        (r#"startswith(assumestringprefix(@, "vpc"), "vpc") ? 2 : 0"#, r#""vpc-1""#, r#""sg-1""#),
        ("assumeequal(@, 2)", "2", "3"),
        ("length(assumelistlength(@, 2, 2))", "[1, 2]", "[1]"),
        ("length(assumemaplengthmin(@, 1)) > 0 ? 2 : 0", "{ a = 1 }", "{}"),
    ] {
        // Through JSON, the plan does not even know the value's type.
        let count = count.replace('@', "jsondecode(terraform_data.source.output)");
        let with_value = |real: &str| {
            let project = project(&format!("resource \"terraform_data\" \"counted\" {{ count = {count} }}"));
            project.write("terraform.tfvars", &format!("real = {real}"));
            project.write("override.tf", "resource \"terraform_data\" \"source\" { input = jsonencode(var.real) }");
            project
        };
        with_value(good).apply().says("3 added");

        let broken = with_value(bad);
        broken.succeed("plan -out=saved").says("3 to add");
        broken.fail("apply saved", "the assumption does not hold");
        assert_eq!(broken.addresses(), "terraform_data.source", "{count}");
    }
}

#[test]
fn an_assumption_passes_through_outputs_and_variables() {
    let project = project(
        r#"module "network" {
          source = "./network"
          id     = terraform_data.source.output
        }
        module "user" {
          source = "./user"
          id     = module.network.id
        }"#,
    );
    project.write(
        "network/main.tf",
        "variable \"id\" {}\noutput \"id\" { value = assumenotnull(assumestringprefix(var.id, \"vpc-\")) }",
    );
    project.write(
        "user/main.tf",
        "variable \"id\" { type = string }\nresource \"terraform_data\" \"a\" { count = var.id != null ? 1 : 0 }",
    );
    project.fail("apply -auto-approve -var real=sg-1", "does not start with that prefix");
    project.succeed("apply -auto-approve -var real=vpc-1").says("1 added, 1 changed");
}

#[test]
fn a_broken_assumption_fails_the_apply_even_if_its_result_was_known_in_the_plan() {
    for user in [
        "output \"o\" { value = @ }",
        "locals { l = @ }\noutput \"o\" { value = local.l }",
        "resource \"terraform_data\" \"a\" { input = @ }",
        "module \"m\" {\nsource = \"./m\"\ncount = length(@)\n}",
    ] {
        let project = project(&user.replace('@', "assumeequal(terraform_data.source.output, \"expected\")"));
        project.write("m/main.tf", "resource \"terraform_data\" \"a\" {}");
        project.fail("apply -auto-approve -var real=other", "differs from the expected value");
    }
}

#[test]
fn an_object_with_a_secret_can_be_compared_with_null_as_in_opentofu() {
    let project = Project::new(
        r#"locals { login = { password = sensitive("hunter2-hunter2") } }
        resource "terraform_data" "a" {
          lifecycle { enabled = local.login != null }
        }"#,
    );
    project.succeed("plan").says("1 to add");
    project.write("output.tf", "output \"has_login\" { value = local.login != null }");
    project.fail("plan", "sensitive");
    project.write("language.tf", "language {}");
    project.succeed("plan").says("has_login = true").omits("hunter2");
}
