use std::io::{self, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use insta::assert_snapshot;
use oxisol_model::{Event, Operation, Progress, Stage, Subject};
use oxisol_render::{JsonStream, PlainProgress, Style, Summary};
use oxisol_value::{Marks, Value};
use serde_json::Value as Json;

use crate::catalog;
use crate::documents::address;
use crate::recordings::recorded_plan;

struct Pipe(Sender<Vec<u8>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn pipe() -> (Pipe, Receiver<Vec<u8>>) {
    let (sender, receiver) = channel();
    (Pipe(sender), receiver)
}

fn received(receiver: &Receiver<Vec<u8>>) -> String {
    String::from_utf8(receiver.try_iter().flatten().collect()).unwrap()
}

/// Without the `version` message and the timestamps.
fn messages(stream: &str) -> Vec<Json> {
    let mut messages: Vec<Json> = stream.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    for message in messages.iter_mut() {
        message.as_object_mut().unwrap().remove("@timestamp").unwrap();
    }
    messages
}

fn run(progress: &dyn Progress) {
    let address = address("a_b.c[0]");
    let object = Value::object([("id", Value::from("i-1"))]);
    let secret = Value::object([("id", Value::from("key")), ("key", Value::from("key").with_marks(Marks::SENSITIVE))]);
    for (operation, before, after) in [
        (Operation::Refresh, &object, &object),
        (Operation::Import, &Value::from("i-1"), &Value::from("i-1")),
        (Operation::Create, &Value::NULL, &object),
        (Operation::Update, &secret, &secret),
        (Operation::Delete, &object, &object),
    ] {
        let subject = |object| Subject { address: &address, deposed: None, operation, object };
        progress.report(Event::Started(subject(before)));
        progress.report(Event::Finished(subject(after), Duration::from_millis(64_600)));
    }
    for step in [Stage::Started, Stage::Output("\x1b[32mhi\x1b[0m "), Stage::Output(""), Stage::Finished] {
        progress.report(Event::Provisioner { address: &address, name: "local-exec", step });
    }
}

#[test]
fn plain_lines_follow_terraforms() {
    let (out, receiver) = pipe();
    let progress = PlainProgress::new(out, Style::default(), false);
    run(&progress);
    let summary = Summary::Apply(progress.totals());
    drop(progress);
    assert_snapshot!(format!("{}{summary}", received(&receiver)), @r"
    a_b.c[0]: Refreshing state... [id=i-1]
    a_b.c[0]: Importing... [id=i-1]
    a_b.c[0]: Import complete [id=i-1]
    a_b.c[0]: Creating...
    a_b.c[0]: Creation complete after 1m5s [id=i-1]
    a_b.c[0]: Modifying...
    a_b.c[0]: Modifications complete after 1m5s
    a_b.c[0]: Destroying... [id=i-1]
    a_b.c[0]: Destruction complete after 1m5s
    a_b.c[0]: Provisioning with 'local-exec'...
    a_b.c[0] (local-exec): hi
    Apply complete! Resources: 1 imported, 1 added, 1 changed, 1 destroyed.
    ");
}

#[test]
fn concise_progress_still_counts() {
    let (out, receiver) = pipe();
    let progress = PlainProgress::new(out, Style::default(), true);
    run(&progress);
    progress.flush().unwrap();
    assert_eq!(received(&receiver).lines().count(), 2);
    assert_eq!(Summary::Destroy(progress.totals()).to_string(), "Destroy complete! Resources: 1 destroyed.");
}

#[test]
fn a_line_arrives_without_a_flush_and_a_closed_pipe_is_reported_by_one() {
    let (out, receiver) = pipe();
    let progress = PlainProgress::new(out, Style::default(), false);
    progress.report(Event::Stopping);
    assert!(receiver.recv().unwrap().starts_with(b"Interrupted."));
    drop(receiver);
    run(&progress);
    assert_eq!(progress.flush().unwrap_err().kind(), io::ErrorKind::BrokenPipe);
}

#[test]
fn events_become_terraforms_messages() {
    let (out, receiver) = pipe();
    run(&JsonStream::new(out));
    let messages = messages(&received(&receiver));
    let kinds: Vec<_> = messages.iter().map(|message| message["type"].as_str().unwrap()).collect();
    let apply = "apply_start apply_complete ".repeat(3);
    let expected =
        format!("refresh_start refresh_complete {apply}provision_start provision_progress provision_complete");
    assert_eq!(kinds.join(" "), expected);
    let resource = serde_json::json!({
        "addr": "a_b.c[0]", "module": "", "resource": "a_b.c[0]", "implied_provider": "a",
        "resource_type": "a_b", "resource_name": "c", "resource_key": 0,
    });
    let hook = serde_json::json!({
        "resource": resource, "action": "create", "id_key": "id", "id_value": "i-1", "elapsed_seconds": 65,
    });
    assert_eq!(messages[3]["hook"], hook);
    assert_eq!(messages[3]["@message"], "a_b.c[0]: Creation complete after 1m5s [id=i-1]");
}

#[test]
fn a_plan_streams_as_terraform_streams_it() {
    let (out, receiver) = pipe();
    JsonStream::new(out).plan(&recorded_plan("lifecycle", &catalog::recorded()));
    let sorted = |stream: &str| itertools::sorted(messages(stream).iter().map(Json::to_string)).collect::<Vec<_>>();
    let ours = sorted(&received(&receiver));
    let recorded = sorted(include_str!("recorded/lifecycle.stream.jsonl"));
    for (ours, recorded) in ours.iter().zip(&recorded) {
        assert_eq!(ours, recorded);
    }
    assert_eq!(ours.len(), recorded.len());
}

#[test]
fn deletes_of_one_instance_that_overlap_end_once_in_the_stream() {
    let (out, receiver) = pipe();
    let stream = JsonStream::new(out);
    let address = address("a_b.c");
    let deposed = "00000001".into();
    let object = Value::NULL;
    let subjects = [None, Some(&deposed)].map(|deposed| Subject {
        address: &address,
        deposed,
        operation: Operation::Delete,
        object: &object,
    });
    for subject in subjects.iter() {
        stream.report(Event::Started(*subject));
    }
    for subject in subjects.iter() {
        stream.report(Event::Finished(*subject, Duration::ZERO));
    }
    assert_eq!(stream.totals().destroyed, 2);
    drop(stream);
    let kinds: Vec<_> = messages(&received(&receiver)).iter().map(|message| message["type"].clone()).collect();
    assert_eq!(kinds, ["apply_start", "apply_start", "apply_complete"]);
}
