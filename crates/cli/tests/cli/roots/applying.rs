use std::io::Write;

use oxisol_test_provider::Protocol;

use super::{APPLY, network, reading, repository, three_roots};
use crate::harness::{Project, Run, wait_until};

/// A resource whose create runs the command in the repository's folder.
fn running(name: &str, command: &str, more: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n{more}\nprovisioner \"local-exec\" {{ command = \"cd ..; {command}\" }}\n}}\n"
    )
}

fn with_provider(project: &Project) {
    let executable = oxisol_test_provider::executable("cli-test-provider");
    oxisol_test_provider::install(&executable, &project.path("../mirror"), Protocol::V6);
    project.succeed("init -recursive");
}

#[test]
fn one_confirmation_applies_every_root_with_the_real_values() {
    let project = three_roots();
    project.run_with_input("apply -recursive", "no\n").exits(1).complains("nothing was changed");
    assert_eq!(project.addresses_in("dns"), "");

    let applied = project.run_with_input("apply -recursive", "yes\n").exits(0);
    assert_eq!(applied.stdout.matches("Enter a value").count(), 1);
    applied
        .says("[app] terraform_data.server: Creating")
        .says("Applied: dns, network, app\n\nApply complete! Resources: 3 added");
    let id = project.succeed("-chdir=network output -raw id").stdout;
    project.succeed("-chdir=app state show terraform_data.server").says(&id);
    project.succeed("-chdir=app plan -detailed-exitcode");
    project.succeed("apply -recursive").omits("Enter a value");
}

#[test]
fn a_destroy_goes_in_reverse_and_a_failure_keeps_what_is_still_needed() {
    let project = three_roots();
    let guard = "provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"test -e ../allowed\"\n}";
    project.write("app/more.tf", &format!("resource \"terraform_data\" \"guard\" {{\n{guard}\n}}"));
    project.succeed(APPLY);
    let failed = project.fail("destroy -recursive -auto-approve", "[app] Error:");
    failed.says("Destroyed: dns\nFailed: app\nNot started: network (app failed)");
    assert_eq!(project.addresses_in("network"), "terraform_data.vpc");

    project.write("allowed", "");
    project.succeed("plan -recursive -destroy -out=saved");
    project.succeed("apply saved");
    assert_eq!(project.addresses_in("network") + &project.addresses_in("app"), "");
    project.succeed("destroy -recursive").says("No changes");
}

#[test]
fn a_failure_holds_back_only_its_dependents() {
    let project = three_roots();
    project.write("web/main.tf", &reading("app"));
    for broken in [running("bad", "false", ""), "not a configuration".into()] {
        project.write("network/more.tf", &broken);
        let run = project.fail(APPLY, "Not every root module succeeded");
        run.says("Applied: dns\nFailed: network\nNot started: app (network failed), web (network failed)");
        assert_eq!([project.addresses_in("app"), project.addresses_in("dns")], ["", "terraform_data.zone"]);
    }
    project.write("network/more.tf", "");
    project.succeed(APPLY);
}

#[test]
fn a_replacement_that_the_real_values_do_not_need_is_not_made() {
    let project = three_roots();
    let same_id = |generation| {
        network(generation).replace("terraform_data.vpc.id", "substr(\"x${terraform_data.vpc.id}\", 0, 1)")
    };
    project.write("network/main.tf", &same_id(1));
    project.succeed(APPLY);
    project.write("network/main.tf", &same_id(2));
    project.succeed("plan -recursive -out=saved").says("terraform_data.server must be replaced");
    project.succeed("apply saved").says("[app] Apply complete! Resources: 0 added, 0 changed, 0 destroyed");
}

#[test]
fn unknown_keys_are_deferred_and_only_their_creates_are_approved() {
    let records = reading("network") + r#"resource "terraform_data" "record" { for_each = toset([local.network.id]) }"#;
    let project =
        repository(&[("network/main.tf", &network(1)), ("app/main.tf", &records), ("web/main.tf", &reading("app"))]);
    project.succeed("plan -recursive -out=saved").says("? terraform_data.record[*]").says("app: 1 deferred");
    project.succeed("apply saved");
    let first = project.addresses_in("app");
    assert!(first.starts_with("terraform_data.record["));

    project.write("network/main.tf", &network(2));
    project.succeed("plan -recursive -out=saved");
    let stopped = project.fail("apply -auto-approve saved", "would be destroyed, which the review did not show");
    stopped.says("Applied: network\nFailed: app\nNot started: web (app failed)");
    assert_eq!(project.addresses_in("app"), first);

    project.write("network/main.tf", &network(3));
    project.succeed(APPLY).says("will be destroyed");
    assert_ne!(project.addresses_in("app"), first);
}

#[test]
fn a_value_that_changes_after_the_review_stops_its_root() {
    let project = three_roots();
    let outside = r#"
        data "terraform_remote_state" "outside" {
          backend = "local"
          config  = { path = "../outside.tfstate" }
        }
        resource "terraform_data" "size" { input = [data.terraform_remote_state.outside.outputs.size, plantimestamp()] }"#;
    project.write("app/more.tf", outside);
    let state = |size: u8| {
        format!(r#"{{"version": 4, "serial": 1, "outputs": {{"size": {{"type": "number", "value": {size}}}}}}}"#)
    };
    project.write("outside.tfstate", &state(1));
    project.succeed("plan -recursive -out=saved");
    project.write("outside.tfstate", &state(2));
    project.fail("apply saved", "terraform_data.size would be created with other values than the review showed");
    assert_eq!(project.addresses_in("app"), "");
}

#[test]
fn a_provider_with_unknown_settings_is_deferred() {
    let app = reading("network")
        + r#"
        provider "test" { label = local.network.id }
        resource "test_object" "it" { name = "it" }
        resource "terraform_data" "other" {}
        output "id" { value = test_object.it.id }"#;
    let web = reading("app") + r#"resource "terraform_data" "it" { input = local.app.id }"#;
    let project = repository(&[("network/main.tf", &network(1)), ("app/main.tf", &app), ("web/main.tf", &web)]);
    with_provider(&project);
    let plan = project.succeed("plan -recursive -out=saved").says("? test_object.it").says("its arguments at main.tf");
    plan.says("terraform_data.other will be created").says("web: 1 to add");
    assert!(!project.path("app/test-provider").exists());
    project.succeed("apply saved");
    project.succeed("-chdir=web state show terraform_data.it").says("it-1");

    project.write("network/main.tf", &network(2));
    project.run_with_input("apply -recursive", "yes\n").exits(0).says("? test_object.it");
    project.succeed("plan -recursive -detailed-exitcode");
}

#[test]
fn a_saved_plan_is_refused_whole_if_one_root_is_stale() {
    let project = three_roots();
    project.succeed("plan -recursive -out=saved");
    project.fail("-chdir=app apply ../saved", "in the folder in which the plan was made");
    project.fail("graph -plan=saved", "several root modules");
    project.succeed("-chdir=network apply -auto-approve");
    project.fail("apply saved", "In the root network:").complains("Saved plan is stale");
    assert_eq!(project.addresses_in("dns"), "");

    let bytes = std::fs::read(project.path("saved")).unwrap();
    std::fs::write(project.path("saved"), &bytes[..bytes.len() / 2]).unwrap();
    project.fail("apply saved", "damaged or cut short");
}

#[test]
fn a_saved_plan_keeps_each_roots_encryption_and_takes_ephemeral_variables() {
    let project = three_roots();
    let encrypted = r#"
        variable "phrase" { ephemeral = true }
        terraform {
          encryption {
            key_provider "pbkdf2" "it" {
              passphrase = var.phrase
              iterations = 200000
            }
            method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
            plan { method = method.aes_gcm.it }
          }
        }
        resource "terraform_data" "plain" { input = "only-in-this-root" }"#;
    project.write("app/more.tf", encrypted);
    project.succeed("plan -recursive -out=saved -var phrase=sixteen-characters-long");
    assert!(!String::from_utf8_lossy(&std::fs::read(project.path("saved")).unwrap()).contains("only-in-this-root"));
    project.run("apply saved").exits(1);
    project.succeed("apply -var phrase=sixteen-characters-long saved");
}

#[test]
fn independent_roots_run_side_by_side_up_to_the_limit() {
    let meeting = |own: &str, other: &str| {
        running("it", &format!("touch {own}.here; until test -e {other}.here; do sleep 0.02; done"), "")
    };
    repository(&[("a/main.tf", &meeting("a", "b")), ("b/main.tf", &meeting("b", "a"))]).succeed(APPLY);

    let alone = running("it", "mkdir busy && sleep 0.05 && rmdir busy", "");
    let project = repository(&[("a/main.tf", &alone), ("b/main.tf", &alone), ("c/main.tf", &alone)]);
    project.succeed(&format!("{APPLY} -parallel-roots=1"));
}

#[test]
fn two_commands_that_name_the_roots_in_opposite_orders_both_finish() {
    let once = |name: &str| running("it", &format!("echo {name} >> made"), "");
    let project = repository(&[
        ("a/main.tf", &once("a")),
        ("b/main.tf", &once("b")),
        ("other/oxisol.hcl", "root \"1\" { folder = \"../b\" }\nroot \"2\" { folder = \"../a\" }"),
    ]);
    let mut first = project.start("apply -recursive");
    wait_until(|| project.path("b/.terraform.tfstate.lock.info").exists());
    project.fail("-chdir=b plan", "Error acquiring the state lock");
    let second = project.start("-chdir=other apply -recursive -auto-approve -lock-timeout=60s");
    first.stdin.as_mut().unwrap().write_all(b"yes\n").unwrap();
    Run::of(first).exits(0);
    Run::of(second).exits(0).says("Resources: 0 added");
    assert_eq!(project.read("made").lines().count(), 2);
}

#[test]
fn a_kill_loses_nothing_that_any_root_had_finished() {
    let held = |name: &str| {
        running("first", &format!("echo {name} >> made"), "")
            + &running(
                "held",
                &format!("touch {name}.here; until test -e open; do sleep 0.02; done"),
                "depends_on = [terraform_data.first]",
            )
    };
    let project = repository(&[
        ("a/main.tf", &held("a")),
        ("b/main.tf", &held("b")),
        ("c/main.tf", &(reading("a") + &held("c"))),
    ]);
    let mut apply = project.start(APPLY);
    wait_until(|| project.path("a.here").exists() && project.path("b.here").exists());
    apply.kill().unwrap();
    apply.wait().unwrap();
    project.write("open", "");
    project.succeed(APPLY);
    let mut made: Vec<_> = project.read("made").lines().map(str::to_owned).collect();
    made.sort();
    assert_eq!(made, ["a", "b", "c"]);
}

#[test]
fn an_interrupt_stores_what_runs_and_starts_no_other_root() {
    let project = three_roots();
    project
        .write("network/more.tf", &running("held", "touch here; exec sleep 600", "depends_on = [terraform_data.vpc]"));
    project.write("other/main.tf", "");
    let apply = project.start(&format!("{APPLY} -parallel-roots=1"));
    wait_until(|| project.path("here").exists());
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(apply.id().cast_signed()), nix::sys::signal::SIGINT).unwrap();
    Run::of(apply).exits(1).says("Failed: network\nNot started: app (network failed), other (interrupted)");
    assert!(project.addresses_in("network").contains("terraform_data.vpc"));
    assert!(!project.path("other/terraform.tfstate").exists());
}
