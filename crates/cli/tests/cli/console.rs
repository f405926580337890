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
