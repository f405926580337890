use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{Project, Run, wait_until};

const OBJECT: &str = r#"
    variable "name" { default = "default" }
    resource "test_object" "a" { name = var.name }
    output "id" { value = test_object.a.id }"#;

/// Writes `main.tftest.hcl`. In `text`, `;` ends a line, and a line `? CONDITION` is an assertion.
pub(crate) fn write_test(project: &Project, text: &str) {
    project.write("main.tftest.hcl", &expanded(text));
}

pub(crate) fn expanded(text: &str) -> String {
    let line = |line: &str| match line.trim().strip_prefix("? ") {
        Some(condition) => format!("assert {{\ncondition = {condition}\nerror_message = \"It is not so.\"\n}}\n"),
        None => format!("{line}\n"),
    };
    text.split(['\n', ';']).map(line).collect()
}

/// Each run's status, with spaces between them.
pub(crate) fn statuses(project: &Project, flags: &str) -> String {
    let messages = project.run(&format!("test -json {flags}")).messages();
    messages.iter().filter_map(|it| it["test_run"]["status"].as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn runs_share_a_state_that_is_destroyed_and_is_not_the_real_one() {
    let project = Project::with_provider(OBJECT);
    project.succeed("apply -auto-approve -var name=real");
    let real = project.read("terraform.tfstate");
    write_test(
        &project,
        r#"run "create" {; ? output.id == "default-1"; }
        run "plan" {; command = plan; variables { name = "never" }; ? test_object.a.name == "never"; }
        run "same" {; ? output.id == run.create.id; }
        run "replace" {; plan_options { replace = [test_object.a] }; ? test_object.a.revision == 1; }"#,
    );
    project.succeed("test").says("  run \"create\"... pass\n").says("Success! 4 passed, 0 failed.");
    let creates = project.provider().log().into_iter().filter(|line| line.starts_with("end create"));
    assert_eq!(creates.collect::<Vec<_>>(), ["end create real", "end create default", "end create default"]);
    assert_eq!(project.provider().objects(), ["real-1"]);
    assert_eq!(project.read("terraform.tfstate"), real);
}

#[test]
fn a_failure_goes_on_and_an_error_skips_the_rest() {
    let project = Project::with_provider(OBJECT);
    write_test(
        &project,
        r#"run "wrong" {; ? keys({ a = output.id }) == ["b"]; ? tolist([var.name]) == ["default"]; }
        run "unknown" {; command = plan; variables { name = "new" }; ? output.id != ""; }
        run "skipped" {}"#,
    );
    assert_eq!(statuses(&project, ""), "fail error skip");
    let run = project.fail("test -junit-xml=report.xml", "It is not so.").says("0 passed, 2 failed, 1 skipped.");
    run.complains("output.id is \"default-").complains("only the types differ").complains("use command = apply");
    assert!(project.provider().objects().is_empty());
    let report = project.read("report.xml");
    assert!(report.contains(r#"name="main.tftest.hcl" tests="3" skipped="1" failures="1" errors="1""#), "{report}");
    assert!(report.contains("[&quot;b&quot;]"), "{report}");
}

#[test]
fn failed_assertions_hide_secrets() {
    let project = Project::new(&expanded(r#"variable "secret" {; default = "hunter2"; sensitive = true; }"#));
    write_test(
        &project,
        r#"run "a" {; ? [var.secret] == ["x"]; assert {; condition = var.secret == ""; error_message = var.secret; }; }"#,
    );
    for flags in ["", "-json", "-verbose"] {
        project.run(&format!("test {flags}")).exits(1).omits("hunter2");
    }
}

#[test]
fn an_ephemeral_variable_of_a_test_file_stays_ephemeral() {
    let project = Project::new(r#"variable "plain" { default = "" }"#);
    let declared = r#"variable "secret" {; default = "hunter2"; ephemeral = true; }; "#;
    write_test(&project, &format!(r#"{declared}run "a" {{; ? var.secret == ""; }}"#));
    project.run("test -verbose").exits(1).omits("hunter2");
    write_test(&project, &format!(r#"{declared}run "a" {{; variables {{ plain = var.secret }}; }}"#));
    project.run("test").exits(1).complains("The value is ephemeral, and var.plain is not.");
}

#[test]
fn variables_take_the_nearest_value() {
    let declared: String =
        "abcde".chars().map(|name| format!("variable \"{name}\" {{ default = \"default\" }}\n")).collect();
    let project = Project::new(&format!("{declared}output \"all\" {{ value = [var.a, var.b, var.c, var.d, var.e] }}"));
    project.write("tests/terraform.tfvars", "c = \"folder\"");
    let text = r#"variable "own" { type = list(number) }
        variables {; d = "file"; e = "file"; later = run.first.all[0]; }
        run "first" {; variables { e = "${var.e}-run" }; ? output.all == ["default", "flag", "folder", "file", "file-run"]; }
        run "second" {; ? var.later == "default" && var.own[0] == 1; }"#;
    project.write("tests/main.tftest.hcl", &expanded(text));
    assert_eq!(statuses(&project, "-var b=flag -var c=flag -var d=flag -var own=[1]"), "pass pass");
    project.fail("test -var b=flag", "var.own has no default");
}

#[test]
fn mistakes_in_references_are_named() {
    let project = Project::new("variable \"a\" { default = 1 }\noutput \"a\" { value = var.a }");
    for (text, error) in [
        (r#"run "a" {; variables { a = run.b.a }; }; run "b" {}"#, "Reference to a later run"),
        (r#"run "setup" {}; run "b" {; ? run.setpu.a == 1; }"#, "Did you mean \"setup\"?"),
        (r#"variables {; a = var.b; b = var.a; }; run "a" {}"#, "needed for its own value"),
        (r#"run "a" {; variables { a = local.x }; }"#, "Only var.NAME and run.NAME"),
    ] {
        write_test(&project, text);
        project.fail("test", error);
    }
}

#[test]
fn expected_failures_must_happen_and_others_must_not() {
    let project = Project::new(&expanded(
        r#"variable "n" {; validation {; condition = var.n != 1; error_message = "One."; }; }
        resource "terraform_data" "a" {; count = 2; input = var.n
          lifecycle {; postcondition {; condition = self.output != 2 || count.index == 0; error_message = "Two."; }; }
        }
        check "c" {; ? var.n != 3; }"#,
    ));
    for (n, command, expected, status) in [
        (1, "plan", "var.n", "pass"),
        (1, "apply", "var.n", "error"),
        (2, "apply", "terraform_data.a", "pass"),
        (2, "apply", "terraform_data.a[1]", "pass"),
        (2, "apply", "terraform_data.a[0]", "error"),
        (3, "plan", "check.c", "pass"),
        (3, "apply", "check.c", "pass"),
        (3, "apply", "", "error"),
        (4, "plan", "var.n", "error"),
        (4, "apply", "var.n", "fail"),
    ] {
        let run =
            format!("command = {command}; expect_failures = [{expected}]; variables {{ n = {n} }}; ? var.n == {n}");
        write_test(&project, &format!("run \"a\" {{; {run}; }}"));
        assert_eq!(statuses(&project, ""), status, "{run}");
    }
}

#[test]
fn assertions_see_what_the_apply_evaluated() {
    let project = Project::new(&expanded(
        r#"locals { id = uuid() }
        resource "terraform_data" "none" { count = 0 }
        resource "terraform_data" "a" { input = local.id }"#,
    ));
    write_test(&project, r#"run "a" {; ? terraform_data.a.output == local.id && length(terraform_data.none) == 0; }"#);
    project.succeed("test");
}

#[test]
fn states_are_destroyed_in_reverse_even_against_prevent_destroy() {
    let project = Project::with_provider(OBJECT);
    let setup = r#"resource "test_object" "a" {; name = "setup"; lifecycle { prevent_destroy = true }; }
        output "name" { value = test_object.a.name }"#;
    project.write("setup/main.tf", &expanded(setup));
    write_test(
        &project,
        r#"run "setup" {; module { source = "./setup" }; }
        run "main" {; variables { name = "on-${run.setup.name}" }; }
        run "copy" { state_key = "copy" }"#,
    );
    project.succeed("test");
    let log = project.provider().log();
    let deleted: Vec<_> = log.iter().filter_map(|line| line.strip_prefix("end delete ")).collect();
    assert_eq!(deleted, ["default", "on-setup", "setup"]);
}

#[test]
fn what_cannot_be_destroyed_is_named_and_its_state_kept() {
    let project = Project::with_provider(OBJECT);
    write_test(&project, r#"run "a" {}"#);
    project.provider().set_faults("default delete error");
    let run = project.fail("test", "  - test_object.a\n").says("Failure! 1 passed");
    let kept = run.stdout.split_once("-state=").unwrap().1.lines().next().unwrap();
    project.provider().set_faults("");
    project.succeed(&format!("destroy -auto-approve -state={kept}"));
    assert!(project.provider().objects().is_empty());
}

#[cfg(feature = "remote")]
#[test]
fn leftovers_are_encrypted_as_states_are() {
    let mut project = Project::with_provider(OBJECT);
    project.set("TF_ENCRYPTION", &crate::secrets::encrypting("state"));
    write_test(&project, r#"run "a" {}"#);
    project.provider().set_faults("default delete error");
    let run = project.fail("test", "  - test_object.a\n");
    let kept = run.stdout.split_once("-state=").unwrap().1.lines().next().unwrap();
    assert!(!project.read(kept).contains("test_object"));
    project.succeed(&format!("state list -state={kept}")).prints("test_object.a\n");
}

#[test]
fn a_second_interrupt_keeps_the_state_of_what_was_made() {
    let project = Project::with_provider(OBJECT);
    project.write("b.tf", "resource \"test_object\" \"b\" { name = test_object.a.id }");
    write_test(&project, r#"run "a" {}"#);
    // A clean-up does not stop for the first interrupt.
    project.provider().set_faults("default delete hang");
    let child = project.start("test");
    wait_until(|| project.provider().log().contains(&"begin delete default".into()));
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
    }
    let run = Run::of(child).exits(1).complains("Interrupted again");
    let kept = run.stderr.split_once("-state=").unwrap().1.lines().next().unwrap();
    project.succeed(&format!("state list -state={kept}")).prints("test_object.a\n");
}

#[test]
fn a_failing_refresh_does_not_stop_the_clean_up() {
    let project = Project::with_provider(OBJECT);
    write_test(&project, r#"run "a" {}"#);
    project.provider().set_faults("default read error");
    project.succeed("test");
    assert!(project.provider().objects().is_empty());
}

#[test]
fn an_interrupt_skips_the_rest_and_cleans_up() {
    let project =
        Project::with_provider(&format!("{OBJECT}\nresource \"test_object\" \"b\" {{ name = test_object.a.id }}"));
    write_test(&project, r#"run "stuck" {}; run "next" {}"#);
    project.provider().set_faults("default-1 create hang");
    let child = project.start("test");
    wait_until(|| project.provider().log().contains(&"begin create default-1".into()));
    kill(Pid::from_raw(child.id().try_into().unwrap()), Signal::SIGINT).unwrap();
    Run::of(child).exits(1).says("run \"next\"... skip");
    assert!(project.provider().objects().is_empty());
}

#[test]
fn parallel_runs_overlap_and_only_dependents_are_skipped() {
    let project = Project::with_provider(OBJECT);
    write_test(
        &project,
        r#"test { parallel = true }
        run "a" {; state_key = "a"; variables { name = "a" }; }
        run "b" {; state_key = "b"; variables { name = "b" }; }
        run "c" {; state_key = "c"; variables { name = run.a.id }; }
        run "d" {; state_key = "d"; variables { name = run.b.id }; }"#,
    );
    project.provider().set_faults("a create await go\na-1 create error");
    let child = project.start("test");
    wait_until(|| project.provider().log().contains(&"end create b".into()));
    project.write("test-provider/go", "");
    Run::of(child).exits(1).says("\"c\"... fail").says("\"d\"... pass");
    project.provider().set_faults("a create error");
    assert_eq!(statuses(&project, ""), "error pass skip pass");
    assert!(project.provider().objects().is_empty());
}

#[test]
fn providers_come_from_the_file_and_plans_share_them() {
    let project = Project::with_provider(&expanded(
        r#"provider "test" { label = "module" }; data "test_lookup" "a" { name = "a" }"#,
    ));
    let plan = |name: &str, more: &str, label: &str| {
        format!("run \"{name}\" {{; command = plan; {more}; ? data.test_lookup.a.label == \"{label}\"; }};")
    };
    let head = r#"variables { label = "file" }
        provider "test" { label = var.label }
        provider "test" {; alias = "other"; label = "other"; };"#;
    let runs = [plan("a", "", "file"), plan("b", "providers = { test = test.other }", "other"), plan("c", "", "file")];
    write_test(&project, &format!("{head}{}", runs.concat()));
    project.succeed("test");
    assert_eq!(project.provider().log().iter().filter(|line| line.starts_with("end configure")).count(), 2);
}

#[test]
fn flags_choose_files_and_add_detail() {
    let project = Project::new("resource \"terraform_data\" \"a\" { input = \"x\" }");
    project.write("checks/good.tftest.hcl", "run \"plan\" { command = plan }\nrun \"apply\" {}");
    project.write("checks/bad.tftest.hcl", &expanded(r#"run "a" {; ? terraform_data.a.output == "y"; }"#));
    project.succeed("test").says("0 passed");
    assert_eq!(statuses(&project, "-test-directory=checks"), "fail pass pass");
    let good = "test -test-directory=checks -filter=checks/good.tftest.hcl -verbose";
    project.succeed(good).says("terraform_data.a will be created").says("output = \"x\"");
    let messages = project.succeed(&format!("{good} -json")).messages();
    let body = |kind: &str| &messages.iter().find(|message| message["type"] == kind).unwrap()[kind];
    assert_eq!(body("test_abstract")["checks/good.tftest.hcl"][1], "apply");
    assert_eq!(body("test_plan")["resource_changes"][0]["address"], "terraform_data.a");
    assert_eq!(body("test_state")["root_module"]["resources"][0]["values"]["output"], "x");
    assert_eq!(body("test_summary")["passed"], 2);
    project.succeed("test -filter=good").says("Unknown test file");
}

#[test]
fn validate_checks_the_modules_and_overrides_of_tests() {
    let project = Project::new("resource \"terraform_data\" \"server\" {}");
    write_test(&project, r#"override_resource { target = terraform_data.sever }; run "a" {}"#);
    project.succeed("validate").says("Did you mean \"terraform_data.server\"?");
    project.write("setup/main.tf", "resource \"terraform_data\" \"a\" { nope = 1 }");
    write_test(&project, r#"run "a" {; module { source = "./setup" }; }"#);
    project.fail("validate", "setup/main.tf");
    project.succeed("validate -no-tests");
}

#[test]
fn a_failure_counts_although_a_secret_is_hidden_in_it() {
    let mut project = Project::new(
        r#"variable "secret" { sensitive = true }
        resource "terraform_data" "carrier" { input = var.secret }
        check "c" {
          assert {
            condition     = terraform_data.carrier.output == ""
            error_message = "Not empty."
          }
        }"#,
    );
    project.set("TF_VAR_secret", "horse-battery");
    project.write("a.tftest.hcl", "run \"expected\" { expect_failures = [check.c] }\nrun \"unexpected\" {}");
    project.run("test").exits(1).says("1 passed, 1 failed").omits("horse-battery");
}
