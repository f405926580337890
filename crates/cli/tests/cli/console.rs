use crate::harness::Project;

#[test]
fn piped_input_gives_its_last_result() {
    let project = Project::empty();
    for (input, output) in [
        ("1 + 1", "2\n"),
        ("1\r\nupper(\"(\") # [\r\n", "\"(\"\n"),
        ("max(\n1,\n2)\n", "2\n"),
        ("type(1)\n", "number\n"),
        ("1\nexit\n2\n", ""),
    ] {
        project.run_with_input("console", input).exits(0).prints(output);
    }
    project.run_with_input("console", "var.absent\n1\n").exits(1).prints("").complains("absent");
    project.run_with_input("console", "[1,\n").exits(1);
}

#[test]
fn resources_come_from_the_state_or_from_a_plan() {
    let project = Project::new("variable \"v\" {}\nresource \"terraform_data\" \"a\" { input = var.v }");
    project.run_with_input("console", "var.v").prints("(known after apply)\n");
    project.succeed("apply -auto-approve -var v=stored");
    project.run_with_input("console -var v=new", "terraform_data.a.input").prints("\"stored\"\n");
    project.run_with_input("console -plan -var v=new", "terraform_data.a.input").prints("\"new\"\n");
}

#[test]
fn an_invalid_variable_fails_the_console_and_another_mistake_does_not() {
    let mut project = Project::new(
        r#"variable "port" {
          type    = number
          default = 80
          validation {
            condition     = var.port > 0
            error_message = "A port is positive."
          }
        }
        variable "unset" {}
        locals { broken = [][0] }"#,
    );
    project.run_with_input("console", "var.port").exits(0).complains("Invalid index").prints("80\n");
    project.write("bad.tfvars", "port = \"http\"");
    for flags in ["-var port=http", "-var port=-1", "-var-file=bad.tfvars", "-plan -var unset=1 -var port=-1"] {
        project.run_with_input(&format!("console {flags}"), "var.port").exits(1).complains("Invalid value");
    }
    project.set("TF_VAR_port", "http");
    project.run_with_input("console", "var.port").exits(1);
}

#[test]
fn a_scope_selects_one_instance_of_a_module() {
    let project = Project::new(
        r#"variable "size" {}
        module "a" {
          source   = "./a"
          for_each = toset(["x", "y"])
          name     = each.key
        }
        module "sized" {
          source = "./a/b"
          count  = var.size
        }"#,
    );
    project.write(
        "a/main.tf",
        r#"variable "name" {}
        resource "terraform_data" "r" { input = upper(var.name) }
        module "b" { source = "./b" }"#,
    );
    project.write("a/b/main.tf", "resource \"terraform_data\" \"s\" { input = sensitive(\"correct-horse-battery\") }");
    let ask = |flags: &str, input| project.run_with_input(&format!("console {flags}"), input);
    ask("-scope='module.a[\"y\"]'", "var.name").exits(0).prints("\"y\"\n");
    ask("-plan -var size=0 -scope='module.a[\"y\"]'", "terraform_data.r.input").exits(0).prints("\"Y\"\n");
    project.succeed("apply -auto-approve -var size=0");
    ask("-scope='module.a[\"x\"]'", "terraform_data.r.output").exits(0).prints("\"X\"\n");
    ask("-scope='module.a[\"x\"].module.b'", "path.module").exits(0).prints("\"a/b\"\n");
    ask("-scope='module.a[\"x\"].module.b'", "terraform_data.s").exits(0).says("sensitive").omits("horse");
    ask("-scope='module.a[\"x\"]'", "var.size").exits(1).complains("size");
    for (scope, reason) in [
        ("module.a", "such as module.a[\"x\"]"),
        ("module.absent", "has no module.absent"),
        ("module.sized[0]", "not known whether"),
        ("terraform_data.r", "an instance of a module"),
    ] {
        ask(&format!("-scope={scope}"), "1").exits(1).prints("").complains(reason);
    }
}

#[test]
fn opentofus_lock_flags_are_accepted() {
    let project = Project::empty();
    project.run_with_input("console -lock=false -lock-timeout=5s", "1").exits(0).prints("1\n");
    project.fail("console -lock-timeout=soon", "duration");
}
