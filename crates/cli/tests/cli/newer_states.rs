//! States that Terraform 1.16 and OpenTofu 1.12 wrote.

use serde_json::{Value, json};

use crate::harness::Project;

impl Project {
    fn edit_stored_objects(&self, edit: impl Fn(&mut Value)) {
        let mut state = self.state();
        for resource in state["resources"].as_array_mut().unwrap() {
            for object in resource["instances"].as_array_mut().unwrap() {
                edit(object);
            }
        }
        self.write("terraform.tfstate", &state.to_string());
    }

    /// As if OpenTofu had applied it with `lifecycle { destroy = false }` in each block.
    fn protected(short: &str) -> Self {
        let project = Self::applied(short);
        project.edit_stored_objects(|object| object["skip_destroy"] = json!(true));
        project
    }
}

#[test]
fn every_command_reads_a_terraform_data_with_a_store() {
    let project = Project::new("resource \"terraform_data\" \"a\" { input = \"kept\" }");
    project.apply();
    project.edit_stored_objects(|object| object["attributes"]["store"] = json!(null));
    for command in ["show", "show -json", "state show terraform_data.a", "plan -destroy"] {
        project.succeed(command).says("kept");
    }
    project.run_with_input("console", "terraform_data.a.output").prints("\"kept\"\n");
    project.is_settled();
}

#[test]
fn a_protected_object_is_forgotten_when_its_block_or_its_key_goes() {
    let project = Project::protected("object a {}");
    project.edit("").succeed("plan").says("destroy = false");
    assert_eq!(project.does("", "").addresses(), "");
    assert_eq!(project.provider().objects().len(), 1);

    let project = Project::protected(r#"named a { count = 2; name = "a${count.index}" }"#);
    project.edit(r#"named a { count = 1; name = "a${count.index}" }"#).plans("", "remove a[1]");
}

#[test]
fn the_protection_lasts_through_a_move_a_refresh_a_saved_plan_and_a_destroy() {
    let project = Project::protected("object a {}");
    project.edit("moved { from = @a; to = @b }").does("-refresh-only", "");
    assert_eq!(project.stored("b")["skip_destroy"], json!(true));
    project.succeed("plan -destroy -out=saved");
    project.succeed("apply saved");
    assert_eq!(project.provider().objects().len(), 1);
}

#[test]
fn the_configuration_can_lift_the_protection() {
    let project = Project::protected("object a {}");
    project.edit("removed { from = @a }").plans("", "remove a");
    project.edit("removed { from = @a; lifecycle { destroy = true } }").does("", "delete a");

    let project = Project::protected("object a {}");
    project.does("", "").edit("").does("", "delete a");
}
