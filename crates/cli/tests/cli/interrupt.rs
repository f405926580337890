use std::io::{Read, Write};
use std::process::Child;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{Project, Run, wait_until};

fn send(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
}

fn read_until(child: &mut Child, end: &str) {
    let mut seen = Vec::new();
    while !seen.ends_with(end.as_bytes()) {
        let mut byte = [0];
        child.stdout.as_mut().unwrap().read_exact(&mut byte).unwrap();
        seen.extend(byte);
    }
}

/// An apply that has made `a`, and is in the middle of `b`.
fn stuck() -> (Project, Child) {
    let project = Project::with_provider(
        r#"resource "test_object" "a" { name = "a" }
        resource "test_object" "b" { name = trimprefix("${test_object.a.id}b", "a-1") }
        resource "test_object" "c" { name = test_object.b.id }"#,
    );
    project.provider().set_faults("b create hang");
    let child = project.start("apply -auto-approve");
    wait_until(|| project.provider().log().contains(&"begin create b".into()));
    (project, child)
}

#[test]
fn one_signal_stops_the_apply_and_saves() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let (project, child) = stuck();
        project.fail("plan", "Error acquiring the state lock");
        project.succeed("plan -lock=false");
        send(&child, signal);
        Run::of(child).exits(1);
        assert!(project.read("terraform.tfstate").contains("a-1"));
        assert_eq!(project.addresses(), "test_object.a");
    }
}

#[test]
fn a_second_signal_exits_at_once_and_the_journal_keeps_the_work() {
    let (project, child) = stuck();
    // Both arrive while the process is stopped, so the run has no time to wind down in between.
    for signal in [Signal::SIGSTOP, Signal::SIGINT, Signal::SIGTERM, Signal::SIGCONT] {
        send(&child, signal);
    }
    Run::of(child).exits(1).complains("Interrupted again");
    assert_eq!(project.addresses(), "test_object.a");
}

#[test]
fn a_signal_ends_a_question() {
    let project = Project::new("resource \"terraform_data\" \"a\" {}");
    let mut child = project.start("apply");
    read_until(&mut child, "Enter a value: ");
    let _open_input = child.stdin.take();
    send(&child, Signal::SIGINT);
    Run::of(child).exits(1).complains("before it changed anything");
    project.fail("state list", "No state");
}

#[test]
fn a_signal_in_a_later_round_does_not_deny_the_earlier_ones() {
    let project = Project::new(
        r#"resource "terraform_data" "a" {}
        resource "terraform_data" "b" { for_each = toset([terraform_data.a.id]) }"#,
    );
    let mut child = project.start("apply -allow-deferral");
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"yes\n").unwrap();
    for _ in 0..2 {
        read_until(&mut child, "Enter a value: ");
    }
    send(&child, Signal::SIGINT);
    Run::of(child).exits(1).complains("is stored").omits("before it changed anything");
    assert_eq!(project.addresses(), "terraform_data.a");
}
