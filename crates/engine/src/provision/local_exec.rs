//! The `local-exec` provisioner.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use itertools::Itertools;
use oxisol_value::Value;
use shared_child::SharedChild;
use tokio::sync::mpsc;

use super::text;
use super::transcript::{Failure, Transcript};

enum Update {
    Line(String),
    Exited(io::Result<ExitStatus>),
}

struct KillOnDrop(Arc<SharedChild>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        // It has usually ended by itself.
        drop(self.0.kill());
    }
}

pub(super) async fn run(arguments: &Value, transcript: &mut Transcript<'_>) -> Result<(), Failure> {
    let script = text(arguments, "command").ok_or("The command is empty.")?;
    let mut words: Vec<&str> =
        arguments.get("interpreter").into_iter().flat_map(Value::children).filter_map(Value::as_str).collect();
    if words.is_empty() {
        words = vec!["/bin/sh", "-c"];
    }
    words.push(script);
    let mut command = Command::new(locate(words[0]));
    command.arg0(words[0]).args(&words[1..]).stdin(Stdio::null());
    let environment = arguments.get("environment").and_then(Value::entries).unwrap_or_default();
    command.envs(environment.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_str()?))));
    let directory = text(arguments, "working_dir").unwrap_or(".");
    command.current_dir(directory);
    match arguments.get("quiet").and_then(Value::as_bool) {
        Some(true) => transcript.note("Executing: (hidden by quiet = true)"),
        _ => transcript
            .note(&format!("Executing: [{}]", words.iter().map(|word| oxisol_value::go_quote(word)).join(" "))),
    }

    let (_child, mut updates) = spawn(command).map_err(|error| Failure {
        summary: format!("The command could not be started: {error}."),
        particulars: format!("Interpreter: {}\nWorking directory: {directory}", words[0]),
    })?;
    let summary = loop {
        match updates.recv().await {
            Some(Update::Line(line)) => transcript.output(line),
            Some(Update::Exited(Ok(status))) if status.success() => return Ok(()),
            Some(Update::Exited(Ok(status))) => break format!("The command ended with {status}."),
            Some(Update::Exited(Err(error))) => break format!("The command could not be waited for: {error}."),
            None => break "The command's output could not be read.".to_owned(),
        }
    };
    Err(Failure { summary, particulars: format!("Command: {script}") })
}

/// Terraform looks for the interpreter in its own `PATH`, not in the one that `environment` gives the command.
fn locate(program: &str) -> PathBuf {
    let found = (!program.contains('/')).then(|| which::which(program).ok());
    found.flatten().unwrap_or_else(|| program.into())
}

fn spawn(mut command: Command) -> io::Result<(KillOnDrop, mpsc::Receiver<Update>)> {
    let (reader, writer) = io::pipe()?;
    let child = KillOnDrop(Arc::new(SharedChild::spawn(command.stdout(writer.try_clone()?).stderr(writer))?));
    let (sender, receiver) = mpsc::channel(64);
    let waited = child.0.clone();
    std::thread::Builder::new().name("local-exec".into()).spawn(move || {
        let lines = BufReader::new(reader).split(b'\n').map_while(Result::ok);
        let lines = lines.map(|line| Update::Line(String::from_utf8_lossy(&line).trim_end().to_owned()));
        let mut updates = lines.chain(std::iter::once_with(|| Update::Exited(waited.wait())));
        updates.try_for_each(|update| sender.blocking_send(update))
    })?;
    Ok((child, receiver))
}
