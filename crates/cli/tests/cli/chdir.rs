//! `-chdir` does not change the process's folder, so each command must find its relative paths through the context.

use std::fs;

use crate::harness::{Project, Run};

/// Runs the command from the empty folder `start`, with `-chdir` to the project.
#[track_caller]
fn from_elsewhere(project: &Project, line: &str) -> Run {
    let mut command = project.command(&format!("-chdir=../work {line}"));
    let run = Run::of(command.current_dir(project.path("../start")).spawn().unwrap()).exits(0);
    assert_eq!(fs::read_dir(project.path("../start")).unwrap().count(), 0, "`{line}` wrote where it was started");
    run
}

fn project() -> Project {
    let project = Project::with_provider(
        r#"terraform {
          backend "local" {}
        }
        variable "name" {}
        resource "test_object" "a" {
          name  = var.name
          value = file("value.txt")
          provisioner "local-exec" { command = "touch provisioned" }
        }
        output "started_in" { value = basename(path.cwd) }"#,
    );
    project.write("module.tf", "module \"m\" { source = \"./m\" }");
    project.write("m/main.tf", "resource \"terraform_data\" \"x\" {}");
    project.write("value.txt", "from a file");
    project.write("given.tfvars", "name=\"a\"\n");
    fs::remove_dir_all(project.path(".terraform")).unwrap();
    fs::remove_file(project.path(".terraform.lock.hcl")).unwrap();
    fs::create_dir(project.path("../start")).unwrap();
    project
}

#[test]
fn every_relative_path_starts_from_the_new_folder() {
    let project = project();
    let run = |line: &str| from_elsewhere(&project, line);
    project.write("backend.hcl", "path = \"own.tfstate\"");
    run("init -backend-config=backend.hcl -plugin-dir=../mirror");
    run("version").says("hashicorp/test");
    run("providers lock -fs-mirror=../mirror");
    run("fmt given.tfvars").prints("given.tfvars\n");
    run("validate");

    project.write("targets", "test_object.a\n");
    run("plan -var-file=given.tfvars -target-file=targets").says("1 to add");
    run("plan -var-file=given.tfvars -out=saved").says("from a file");
    run("show saved").says("2 to add");
    run("apply saved").says("started_in = \"start\"");
    assert!(project.path("provisioned").exists());
    assert_eq!(project.provider().objects(), ["a-1"]);

    run("state mv -state=own.tfstate -state-out=./own.tfstate module.m module.n");
    run("state mv -state-out=split.tfstate -backup=before module.n module.n");
    run("show split.tfstate").says("module.n");
    run("state push -force before");
    run("workspace new -state=split.tfstate other");
    run("state list").prints("module.n.terraform_data.x\n");

    project.write("checks/a.tftest.hcl", "run \"a\" { command = plan }");
    run("test -test-directory=checks -junit-xml=report.xml -var name=t").omits("Test directory does not exist");
    assert!(project.read("report.xml").contains("a.tftest.hcl"));
    project.write("import.tf", "import {\n  to = test_object.found\n  id = \"a-1\"\n}");
    run("plan -var name=a -generate-config-out=found.tf");
    assert!(project.read("found.tf").contains("\"found\""));
}

#[test]
fn only_a_folder_that_exists_can_be_entered() {
    let project = Project::new("");
    project.fail("-chdir=absent validate", "Error handling -chdir option");
    project.fail("-chdir=main.tf validate", "Error handling -chdir option");
}
