//! The `local-exec` provisioner.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::pin::pin;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use futures::future::{Either, select};
use itertools::Itertools;
use oxisol_model::{BlockSchema, Member};
use oxisol_value::{Type, Value};
use shared_child::SharedChild;
use tokio::sync::mpsc;

use super::Failure;
use crate::Interrupt;

/// How much of a failed command's output its error repeats.
const LINES_KEPT: usize = 40;

pub(super) fn schema() -> BlockSchema {
    BlockSchema::new(vec![
        Member::attribute("command", Type::String).required(),
        Member::attribute("environment", Type::map(Type::String)).optional(),
        Member::attribute("interpreter", Type::list(Type::String)).optional(),
        Member::attribute("quiet", Type::Bool).optional(),
        Member::attribute("working_dir", Type::String).optional(),
    ])
}

enum Update {
    Line(String),
    Exited(io::Result<ExitStatus>),
}

pub(super) async fn run(arguments: &Value, show: &dyn Fn(&str), interrupt: &Interrupt) -> Result<(), Failure> {
    let text = |name: &str| arguments.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
    let script = text("command").ok_or_else(|| "The command is empty.".to_owned())?;
    let mut words: Vec<&str> =
        arguments.get("interpreter").into_iter().flat_map(Value::children).filter_map(Value::as_str).collect();
    if words.is_empty() {
        words = vec!["/bin/sh", "-c"];
    }
    words.push(script);
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).stdin(Stdio::null());
    let environment = arguments.get("environment").and_then(Value::entries).unwrap_or_default();
    command.envs(environment.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))));
    if let Some(directory) = text("working_dir") {
        command.current_dir(directory);
    }
    match arguments.get("quiet").and_then(Value::as_bool) {
        Some(true) => show("Executing: (hidden by quiet = true)"),
        _ => show(&format!("Executing: [{}]", words.iter().map(|word| oxisol_value::go_quote(word)).join(" "))),
    }

    let (child, mut updates) = spawn(command).map_err(|error| format!("The command could not be started: {error}."))?;
    let mut tail = VecDeque::new();
    loop {
        let update = match select(pin!(interrupt.raised()), pin!(updates.recv())).await {
            Either::Left(_) => {
                // It may have ended by itself meanwhile.
                let _ = child.kill();
                return Err("The command was interrupted.".to_owned().into());
            }
            Either::Right((update, _)) => update,
        };
        let summary = match update {
            Some(Update::Line(line)) => {
                show(&line);
                tail.drain(..tail.len().saturating_sub(LINES_KEPT - 1));
                tail.push_back(line);
                continue;
            }
            Some(Update::Exited(Ok(status))) if status.success() => return Ok(()),
            Some(Update::Exited(Ok(status))) => format!("The command ended with {status}."),
            Some(Update::Exited(Err(error))) => format!("The command could not be waited for: {error}."),
            None => "The command's output could not be read.".to_owned(),
        };
        return Err(Failure {
            summary,
            particulars: format!("Command: {script}\nOutput:\n{}", tail.iter().join("\n")),
        });
    }
}

fn spawn(mut command: Command) -> io::Result<(Arc<SharedChild>, mpsc::Receiver<Update>)> {
    let (reader, writer) = io::pipe()?;
    let child = Arc::new(SharedChild::spawn(command.stdout(writer.try_clone()?).stderr(writer))?);
    let (sender, receiver) = mpsc::channel(64);
    let waited = child.clone();
    std::thread::Builder::new().name("local-exec".into()).spawn(move || {
        let lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
        let lines = lines.map(|line| Update::Line(String::from_utf8_lossy(&line).trim_end().to_owned()));
        let mut updates = lines.chain(std::iter::once_with(|| Update::Exited(waited.wait())));
        updates.try_for_each(|update| sender.blocking_send(update))
    })?;
    Ok((child, receiver))
}
