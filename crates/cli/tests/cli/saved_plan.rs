use crate::harness::Project;

const VALUE: &str = r#"
variable "v" { default = "default" }
variable "token" {
  default   = null
  ephemeral = true
}
module "m" {
  source = "./m"
  v      = var.v
}
output "v" { value = module.m.v }
"#;

fn planned(flags: &str) -> Project {
    let project = Project::new(VALUE);
    project.write("m/main.tf", "variable \"v\" {}\noutput \"v\" { value = var.v }");
    project.succeed(&format!("plan -out=saved {flags}")).says("oxisol apply \"saved\"");
    project
}

#[test]
fn a_plan_is_shown_and_applied_as_it_was_made_and_only_once() {
    let project = planned("-var v=planned");
    project.write("main.tf", "broken {");
    std::fs::remove_dir_all(project.path("m")).unwrap();
    project.succeed("show saved").says("+ v = \"planned\"");
    assert_eq!(project.succeed("show -json -plan=saved").json()["variables"]["v"]["value"], "planned");
    project.succeed("apply -destroy saved").says("have no effect").says("v = \"planned\"");
    project.fail("apply saved", "stale");
    project.fail("apply main.tf", "not a saved plan");
}

#[test]
fn variables_cannot_change_for_the_apply() {
    let mut project = planned("-var v=planned");
    project.write("other.tfvars", "v = \"other\"");
    for flags in ["-var v=other", "-var-file=other.tfvars", "-var token=new"] {
        project.fail(&format!("apply {flags} saved"), "Can't change variable");
    }
    project.set("TF_VAR_v", "other");
    project.succeed("apply saved").says("Ignoring variable").says("v = \"planned\"");
    planned("-var v=planned").succeed("apply -var v=planned saved");
}

#[test]
fn an_ephemeral_variable_is_needed_again_and_forgetting_it_spoils_nothing() {
    let project = planned("-var token=hunter2");
    assert!(!String::from_utf8_lossy(&std::fs::read(project.path("saved")).unwrap()).contains("hunter2"));
    project.fail("apply saved", "set it again");
    project.succeed("apply -var token=other saved");
}

#[test]
fn a_plan_keeps_to_its_workspace_and_its_providers() {
    let project = Project::with_provider("resource \"test_object\" \"a\" { name = \"a\" }");
    project.succeed("plan -out=saved");
    project.succeed("workspace new other");
    project.fail("apply saved", "another workspace");
    project.succeed("workspace select default");
    project.write(".terraform.lock.hcl", &project.read(".terraform.lock.hcl").replace("1.0.0", "1.0.1"));
    project.fail("apply saved", "Inconsistent dependency lock file");
    assert!(project.provider().objects().is_empty());
}

#[test]
fn a_plan_keeps_the_optional_attributes_of_an_output_type() {
    let project =
        Project::new("module \"m\" {\nsource = \"./m\"\ncount = 0\n}\noutput \"all\" { value = module.m[*].o }");
    project
        .write("m/main.tf", "output \"o\" {\ntype = object({ a = bool, b = optional(bool) })\nvalue = { a = true }\n}");
    project.succeed("plan -out=saved");
    let expected = serde_json::json!(["list", ["object", { "a": "bool", "b": "bool" }, ["b"]]]);
    assert_eq!(project.succeed("show -json saved").json()["planned_values"]["outputs"]["all"]["type"], expected);
    project.succeed("apply saved");
    assert_eq!(project.state()["outputs"]["all"]["type"], expected);
}

#[test]
fn a_failed_plan_is_saved_but_never_applied() {
    let project = Project::with_provider("resource \"test_object\" \"a\" { name = \"a\" }");
    project.provider().set_faults("a plan error");
    project.run("plan -out=saved").exits(1);
    assert_eq!(project.succeed("show -json saved").json()["errored"], true);
    project.fail("apply saved", "incomplete");
}

#[test]
fn show_takes_the_variables_of_a_module_source_from_the_plan() {
    let project = Project::new("variable \"from\" { const = true }\nmodule \"m\" { source = var.from }");
    project.write("m/main.tf", "resource \"terraform_data\" \"d\" {}");
    project.succeed("init -var from=./m");
    project.succeed("plan -var from=./m -out=saved");
    project.succeed("show saved").says("module.m.terraform_data.d");
    assert_eq!(project.succeed("show -json saved").json()["variables"]["from"]["value"], "./m");
}
