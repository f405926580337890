//! A terminal that closes sends SIGHUP to every process of the command, and then refuses all output.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::harness::{Project, Run, wait_until};

const CHAIN: &str = r#"resource "test_object" "a" { name = "a" }
resource "test_object" "b" { name = trimprefix("${test_object.a.id}b", "a-1") }
resource "test_object" "c" { name = test_object.b.id }"#;

/// Starts the command in a process group of its own, as a shell does. `env` sets what SIGHUP does at its start.
fn start_as_job(command: &Command, hang_up_setting: &str, stderr: Stdio) -> Child {
    let mut job = Command::new("/usr/bin/env");
    job.arg(hang_up_setting).arg(command.get_program()).args(command.get_args());
    job.current_dir(command.get_current_dir().unwrap()).env_clear();
    job.envs(command.get_envs().map(|(name, value)| (name, value.unwrap())));
    job.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr);
    job.process_group(0).spawn().unwrap()
}

fn start(project: &Project, line: &str) -> Child {
    start_as_job(&project.command(line), "--default-signal=HUP", Stdio::piped())
}

fn signal_job(job: &Child, signal: Signal) {
    killpg(Pid::from_raw(job.id().try_into().unwrap()), signal).unwrap();
}

fn wait_for_provider(project: &Project, line: &str) {
    wait_until(|| project.provider().log().iter().any(|logged| logged == line));
}

#[test]
fn a_hang_up_stops_the_apply_and_stores_the_state() {
    let project = Project::with_provider(CHAIN);
    project.provider().set_faults("b create hang");
    let job = start(&project, "apply -auto-approve");
    wait_for_provider(&project, "begin create b");
    // The kernel sends one, and the shell another.
    signal_job(&job, Signal::SIGHUP);
    signal_job(&job, Signal::SIGHUP);
    Run::of(job).exits(1).omits("Interrupted again").omits("Provider crashed");
    assert!(project.read("terraform.tfstate").contains("a-1"));
    project.succeed("plan").says("2 to add").omits("did not end cleanly");
}

#[test]
fn the_state_is_stored_with_no_lock_and_no_way_to_write() {
    let project = Project::with_provider(CHAIN);
    project.provider().set_faults("b create hang");
    let broken = File::options().write(true).open("/dev/full").unwrap();
    let command = project.command("apply -auto-approve -lock=false");
    let mut job = start_as_job(&command, "--default-signal=HUP", broken.into());
    wait_for_provider(&project, "begin create b");
    drop(job.stdout.take());
    signal_job(&job, Signal::SIGHUP);
    assert_eq!(job.wait().unwrap().code(), Some(1));
    assert!(project.read("terraform.tfstate").contains("a-1"));
    project.succeed("plan").omits("did not end cleanly");
}

#[test]
fn an_output_that_fails_does_not_stop_an_apply() {
    let project = Project::with_provider(CHAIN);
    project.succeed("plan -out=saved");
    let broken = || File::options().write(true).open("/dev/full").unwrap();
    let status = project.command("apply saved").stdout(broken()).stderr(broken()).status().unwrap();
    assert_eq!(status.code(), Some(1));
    project.succeed("plan -detailed-exitcode").omits("did not end cleanly");
}

#[test]
fn a_provisioner_that_the_hang_up_ends_leaves_its_object_tainted() {
    let project = Project::new(
        r#"resource "terraform_data" "a" {
          provisioner "local-exec" {
            command    = "touch started; exec sleep 600"
            on_failure = continue
          }
        }"#,
    );
    let job = start(&project, "apply -auto-approve");
    wait_until(|| project.path("started").exists());
    signal_job(&job, Signal::SIGHUP);
    Run::of(job).exits(1);
    assert_eq!(project.state()["resources"][0]["instances"][0]["status"], "tainted");
}

#[test]
fn under_nohup_the_apply_and_its_provisioner_go_on() {
    let project = Project::new(
        r#"resource "terraform_data" "a" {
          provisioner "local-exec" { command = "touch started; until [ -e go ]; do sleep 0.01; done" }
        }
        resource "terraform_data" "b" { input = terraform_data.a.id }"#,
    );
    let job = start_as_job(&project.command("apply -auto-approve"), "--ignore-signal=HUP", Stdio::piped());
    wait_until(|| project.path("started").exists());
    signal_job(&job, Signal::SIGHUP);
    project.write("go", "");
    Run::of(job).exits(0).says("2 added");
}

#[test]
fn a_hang_up_ends_tests_after_their_clean_up() {
    let project = Project::with_provider(CHAIN);
    project.write("main.tftest.hcl", "run \"stuck\" {}");
    project.provider().set_faults("b create hang");
    let job = start(&project, "test");
    wait_for_provider(&project, "begin create b");
    signal_job(&job, Signal::SIGHUP);
    Run::of(job).exits(1);
    assert!(project.provider().log().contains(&"begin delete a".into()));
    assert!(project.provider().objects().is_empty());
}

#[cfg(feature = "server")]
#[test]
fn a_hang_up_stops_the_server_in_good_order() {
    use std::io::{BufRead, BufReader};

    let project = Project::empty();
    let mut job = start(&project, "server -listen=127.0.0.1:0 -no-sandbox");
    let mut lines = BufReader::new(job.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("is serving")));
    // What it says about stopping goes nowhere.
    drop(lines);
    job.stderr = None;
    signal_job(&job, Signal::SIGHUP);
    assert_eq!(job.wait().unwrap().code(), Some(0));
}

#[cfg(feature = "remote")]
#[test]
fn a_hang_up_stops_an_agent_in_good_order() {
    let mut project = Project::empty();
    project.set("OXISOL_AGENT_TOKEN", "dummy");
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut job = start(&project, &format!("agent -no-sandbox -url=http://{}", server.local_addr().unwrap()));
    // Once it asks for a job, it has finished starting.
    let request = server.accept().unwrap();
    job.stderr = None;
    signal_job(&job, Signal::SIGHUP);
    drop(request);
    drop(server);
    assert_eq!(job.wait().unwrap().code(), Some(0));
}
