use crate::harness::Project;

const RESOURCE: &str = "resource \"terraform_data\" \"a\" {}";

fn backend(project: &Project, arguments: &str) {
    project.write("backend.tf", &format!("terraform {{\n  backend \"local\" {{ {arguments} }}\n}}"));
}

#[test]
fn a_state_follows_its_backend_only_with_consent() {
    let project = Project::new(RESOURCE);
    project.apply();
    backend(&project, "path = \"one.tfstate\"");
    project.succeed("init -backend=false");
    project.fail("plan", "oxisol init");
    project.fail("init -input=false", "-force-copy");
    project.run_with_input("init", "perhaps\n").exits(1);
    project.run_with_input("init", "yes\n").exits(0);
    assert_eq!((project.addresses().as_str(), project.read("terraform.tfstate").as_str()), ("terraform_data.a", ""));

    backend(&project, "path = \"two.tfstate\"");
    project.fail("init", "-migrate-state");
    project.fail("init -migrate-state -reconfigure", "cannot be used with");
    project.run_with_input("init -migrate-state", "no\n").exits(0);
    project.succeed("plan").says("1 to add");

    backend(&project, "path = \"one.tfstate\"");
    project.succeed("init -reconfigure");
    project.write("backend.tf", "");
    project.fail("init", "-migrate-state");
    project.succeed("init -force-copy");
    project.succeed("plan -detailed-exitcode");
}

#[test]
fn no_workspace_leaves_a_stale_copy_behind() {
    let project = Project::new(RESOURCE);
    project.succeed("workspace new blue");
    project.apply();
    backend(&project, "workspace_dir = \"moved\"");
    project.succeed("init -force-copy");
    assert_eq!(project.addresses(), "terraform_data.a");
    assert_eq!(project.read("terraform.tfstate.d/blue/terraform.tfstate"), "");
    assert!(project.read("terraform.tfstate.d/blue/terraform.tfstate.backup").contains("terraform_data"));
}

#[test]
fn backend_settings_come_from_flags_and_files_and_are_remembered() {
    let project = Project::new(RESOURCE);
    backend(&project, "");
    project.write("two.tfbackend", "path = \"two.tfstate\"");
    project.succeed("init -backend-config=two.tfbackend -backend-config=path=a=1.tfstate");
    project.succeed("init");
    project.apply();
    assert!(project.path("a=1.tfstate").exists());
    project.fail("init -backend-config=two.tfbackend", "Backend configuration changed");
    project.succeed("init -force-copy -backend-config=two.tfbackend");
    assert!(project.read("two.tfstate").contains("terraform_data"));
    project.fail("init -reconfigure -backend-config=paht=x", "Did you mean \"path\"?");
    project.fail("init -reconfigure -backend-config=missing", "Failed to read file");
}

#[test]
fn a_workspace_that_the_backend_lacks_is_refused_if_it_has_others() {
    let mut project = Project::new(RESOURCE);
    backend(&project, "");
    project.set("TF_WORKSPACE", "green");
    project.succeed("init");
    project.succeed("workspace new green");
    project.set("TF_WORKSPACE", "blue");
    project.fail("init", "oxisol workspace new blue");
    project.succeed("workspace new blue");
    project.succeed("init");
}
