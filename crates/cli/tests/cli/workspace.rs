use crate::harness::Project;

const NAMED: &str = "resource \"terraform_data\" \"a\" {}\noutput \"name\" { value = terraform.workspace }";

#[test]
fn each_workspace_has_its_own_state() {
    let project = Project::new(NAMED);
    project.apply();
    project.succeed("workspace new blue");
    project.fail("workspace new blue", "already");
    project.apply().says("1 added").says("name = \"blue\"");
    project.succeed("workspace list").prints("  default\n* blue\n\n");
    project.fail("workspace select bleu", "Did you mean \"blue\"?");
    project.succeed("workspace select -or-create green");
    project.succeed("workspace show").prints("green\n");
    project.succeed("workspace new -state=terraform.tfstate copy");
    project.succeed("output -raw name").prints("default");
    project.fail("workspace new ../out", "Invalid workspace name");
}

#[test]
fn a_workspace_in_use_is_not_deleted() {
    let project = Project::new(NAMED);
    project.succeed("workspace new blue");
    project.apply();
    project.fail("workspace delete -force blue", "your active workspace");
    project.fail("workspace delete default", "always exists");
    project.succeed("workspace select default");
    project.fail("workspace delete blue", "terraform_data.a");
    project.succeed("workspace delete -force blue").complains("left behind");
    project.succeed("workspace list").prints("* default\n\n");
}

#[test]
fn the_environment_wins_over_the_selection() {
    let mut project = Project::new(NAMED);
    project.set("TF_DATA_DIR", "data");
    project.succeed("workspace new blue");
    assert_eq!(project.read("data/environment"), "blue");
    project.set("TF_WORKSPACE", "ci");
    project.apply().says("name = \"ci\"");
    project.fail("workspace select default", "TF_WORKSPACE");
}
