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
