//! Files that release 0.1.0 wrote must go on working. Each folder here holds some, beside the configuration that they
//! were made from, as it was at the time. Never make them again: add a folder for each new version of a format.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::Project;

/// A project with the files of one folder. Its journal gets the hidden name that an apply gives it.
fn released(folder: &str) -> Project {
    let project = Project::empty();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/released").join(folder);
    for entry in walkdir::WalkDir::new(&folder).min_depth(1) {
        let path = entry.unwrap().into_path();
        let target = match path.strip_prefix(&folder).unwrap().to_str().unwrap() {
            "crashed.journal" => project.path(".terraform.tfstate.1-1.journal"),
            name => project.path(name),
        };
        if path.is_dir() {
            fs::create_dir(target).unwrap();
        } else {
            fs::copy(path, target).unwrap();
        }
    }
    project
}

fn plan_starts_with(project: &Project, header: &str) -> bool {
    fs::read(project.path("saved.plan")).unwrap().starts_with(header.as_bytes())
}

fn attributes<'a>(state: &'a Value, name: &str, position: usize) -> &'a Value {
    let resource = state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == name);
    &resource.unwrap()["instances"][position]["attributes"]
}

#[test]
fn a_released_state_is_read_with_nothing_lost() {
    let project = released("plan-1");
    let stored: Value = serde_json::from_str(&project.read("terraform.tfstate")).unwrap();
    let pulled = project.state();
    for part in ["lineage", "serial", "outputs", "resources"] {
        assert_eq!(pulled[part], stored[part], "{part}");
    }
}

#[test]
fn a_released_plan_of_version_1_is_shown_and_applied() {
    let project = released("plan-1");
    assert!(plan_starts_with(&project, "oxisol plan 1\n"));
    project.succeed("show saved.plan").says("1 to import, 2 to add, 1 to change, 2 to destroy").omits("hush-hush");
    let plan = project.succeed("show -json saved.plan").json();
    let describe = |change: &Value| json!([change["name"], change["change"]["actions"]]);
    assert_eq!(
        plan["resource_changes"].as_array().unwrap().iter().map(describe).collect::<Value>(),
        json!([
            ["deleted", ["delete"]],
            ["forgotten", ["forget"]],
            ["imported", ["no-op"]],
            ["kept", ["no-op"]],
            ["new_name", ["no-op"]],
            ["new_name", ["no-op"]],
            ["replaced", ["create", "delete"]],
            ["updated", ["update"]],
            ["inner", ["create"]],
        ])
    );

    let before = project.state();
    project.succeed("apply saved.plan").omits("hush-hush");
    let after = project.state();
    assert_eq!(attributes(&after, "new_name", 1)["id"], attributes(&before, "old_name", 1)["id"]);
    assert_ne!(attributes(&after, "replaced", 0)["id"], attributes(&before, "replaced", 0)["id"]);
    project.succeed("output -raw secret").prints("hush-hush");
    project.succeed("output -raw name").prints("2.5 found");
    project.succeed("init");
    project.succeed("plan -detailed-exitcode -var secret=hush-hush");
}

#[test]
fn a_released_plan_of_version_2_is_shown_and_applied() {
    let project = released("plan-2");
    assert!(plan_starts_with(&project, "oxisol plan 2\n"));
    project.succeed("show saved.plan").says("2 to add").says("? terraform_data.member[*]");
    project.succeed("apply saved.plan");
    assert_eq!(project.addresses(), r#"terraform_data.group["a"] terraform_data.group["b"]"#);
    let state = project.state();
    assert_eq!(attributes(&state, "group", 0)["input"]["value"], attributes(&state, "group", 1)["id"]);
    project.succeed("plan").says("1 to add, 0 to change, 0 to destroy");
}

/// The apply was killed in the provisioner of `under_way`, before any snapshot was stored.
fn check_recovery(project: &Project) {
    let run = project.succeed("plan").says("terraform_data.under_way (create)");
    run.says("1 to add, 0 to change, 1 to destroy");
    assert!(!project.path(".terraform.tfstate.1-1.journal").exists());
    assert_eq!(project.addresses(), "terraform_data.finished terraform_data.stored terraform_data.under_way");
}

#[test]
fn a_released_journal_is_replayed() {
    let project = released("journal");
    assert!(!project.read("terraform.tfstate").contains("finished"));
    check_recovery(&project);
}

#[test]
#[cfg(feature = "remote")]
fn a_released_encrypted_journal_is_replayed() {
    let project = released("encrypted");
    check_recovery(&project);
    assert!(!project.read("terraform.tfstate").contains("hush-hush"));
}

#[test]
#[cfg(feature = "remote")]
fn a_released_encrypted_plan_is_applied() {
    let project = released("encrypted");
    // The plan was made before the apply that crashed.
    fs::remove_file(project.path(".terraform.tfstate.1-1.journal")).unwrap();
    project.succeed("apply saved.plan").says("2 added");
}
