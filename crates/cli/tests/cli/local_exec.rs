//! The `local-exec` provisioner: when it ends, and where it runs.

use crate::harness::{Project, wait_until};

/// Waits until the test lets it go on, or until the test has ended and removed its folder.
const WAIT_FOR_TEST: &str = "while [ -e main.tf ] && [ ! -e go ]; do sleep 0.05; done";

fn running(command: &str) -> Project {
    Project::new(&configuration(&format!("command = {command:?}")))
}

fn configuration(arguments: &str) -> String {
    format!("resource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{\n{arguments}\n}}\n}}\n")
}

#[test]
fn a_background_process_does_not_hold_the_apply_and_may_go_on_writing() {
    // The command writes more than a pipe holds, and its last line has no line break.
    let project = running(&format!("({WAIT_FOR_TEST}; seq 100000 && touch survived) & seq 20000; printf last"));
    let run = project.apply().says("(local-exec): last\n").says("left a process in the background");
    let shown = run.stdout.lines().filter_map(|line| line.strip_prefix("terraform_data.a (local-exec): "));
    assert!(shown.filter_map(|line| line.parse::<u32>().ok()).eq(1..=20000));

    project.write("go", "");
    wait_until(|| project.path("survived").exists());
}

#[test]
fn a_background_process_that_never_stops_writing_does_not_hide_a_failure() {
    let project = running("while [ -e main.tf ]; do echo busy; done & echo own; exit 3");
    project.fail("apply -auto-approve", "exit status: 3").says("(local-exec): own\n");
}

#[test]
fn a_command_that_closes_its_output_is_still_waited_for() {
    let project = running("exec >/dev/null 2>&1; sleep 0.2; exit 4");
    project.fail("apply -auto-approve", "exit status: 4").omits("in the background");
}

#[test]
fn the_working_directory_and_the_interpreter_are_found_from_the_root_module() {
    let mut project = Project::empty();
    let arguments = r#"
        command     = "echo $GREETING > made"
        interpreter = ["shell", "-c"]
        working_dir = "inner"
        environment = { PATH = "/nowhere" }"#;
    project.write("root/main.tf", &configuration(arguments));
    project.write("root/inner/made", "");
    std::fs::create_dir(project.path("root/tools")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", project.path("root/tools/shell")).unwrap();
    project.set("PATH", "tools");
    project.set("GREETING", "hello");
    project.succeed("-chdir=root apply -auto-approve");
    assert_eq!(project.read("root/inner/made"), "hello\n");
}

#[test]
fn a_command_that_dies_of_the_interrupt_first_is_not_a_failure_to_ignore() {
    // The signal reaches Oxisol only after the command has gone.
    let command = "(while kill -0 $$; do :; done; kill -INT $PPID) >/dev/null 2>&1 & kill -TERM $$";
    let project = Project::new(&configuration(&format!("command = {command:?}\non_failure = continue")));
    project.fail("apply -auto-approve", "It was interrupted.").omits("Going on");
    assert_eq!(project.state()["resources"][0]["instances"][0]["status"], "tainted");
}

#[test]
fn a_command_inherits_the_trace_context() {
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let mut project = running("printenv TRACEPARENT");
    project.set("TRACEPARENT", parent);
    project.apply().says(parent);
}
