//! The `local-exec` provisioner.
//!
//! The command writes both its streams to one pipe, which whatever it starts in the background inherits. The end of the
//! pipe therefore does not tell when the command has finished. Once the command has exited, we write a marker of our
//! own to the pipe: everything that the command wrote comes before it.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::pin::pin;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures::future::{Either, select};
use futures_timer::Delay;
use itertools::Itertools;
use oxisol_context::Context;
use oxisol_value::Value;
use shared_child::SharedChild;
use tokio::sync::mpsc;

use super::text;
use super::transcript::{Failure, Transcript};

/// How long output is still shown after the command has exited. A script that sends its output through another
/// process, as with `exec > >(tee log)`, exits a moment before its last lines arrive.
const WAIT_FOR_LATE_OUTPUT: Duration = Duration::from_secs(1);

/// How long a command that a signal has ended waits for that signal to interrupt this process too.
const WAIT_FOR_INTERRUPT: Duration = Duration::from_secs(1);
/// SIGHUP, SIGINT and SIGTERM, whose numbers POSIX fixes.
const INTERRUPTING_SIGNALS: [i32; 3] = [1, 2, 15];

pub(super) async fn run(context: &Context, arguments: &Value, transcript: &mut Transcript<'_>) -> Result<(), Failure> {
    let script = text(arguments, "command").ok_or("The command is empty.")?;
    let mut words = interpreter(arguments);
    words.push(script);
    let directory = text(arguments, "working_dir").unwrap_or(".");

    let mut command = context.command(locate(context, words[0]));
    command.arg0(words[0]).args(&words[1..]);
    command.current_dir(context.resolve(directory));
    let environment = arguments.get("environment").and_then(Value::entries).unwrap_or_default();
    for (name, value) in environment.iter() {
        if let Some(value) = value.as_str() {
            command.env(name.as_str(), value);
        }
    }

    if arguments.get("quiet").and_then(Value::as_bool) == Some(true) {
        transcript.note("Executing: (hidden by quiet = true)");
    } else {
        let quoted = words.iter().map(|word| oxisol_value::go_quote(word)).join(" ");
        transcript.note(&format!("Executing: [{quoted}]"));
    }
    let running = RunningCommand::start(command).map_err(|error| Failure {
        summary: format!("The command could not be started: {error}."),
        particulars: format!("Interpreter: {}\nWorking directory: {directory}", words[0]),
    })?;
    let summary = match running.finish(context, transcript).await {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => {
            // Ctrl-C or a closed terminal signals the command too, which may die before our interrupt is raised. That
            // must not pass for an ordinary failure, which `on_failure = continue` would ignore. The caller drops this
            // future as soon as the interrupt comes.
            if status.signal().is_some_and(|signal| INTERRUPTING_SIGNALS.contains(&signal)) {
                Delay::new(WAIT_FOR_INTERRUPT).await;
            }
            format!("The command ended with {status}.")
        }
        Err(error) => format!("The command could not be waited for: {error}."),
    };
    Err(Failure { summary, particulars: format!("Command: {script}") })
}

/// The program that runs the command, and its first arguments.
fn interpreter(arguments: &Value) -> Vec<&str> {
    let given = arguments.get("interpreter").map(Value::children).unwrap_or_default();
    let words: Vec<&str> = given.iter().filter_map(Value::as_str).collect();
    if words.is_empty() { vec!["/bin/sh", "-c"] } else { words }
}

/// Terraform looks for the interpreter in its own `PATH`, not in the one that `environment` gives the command.
fn locate(context: &Context, program: &str) -> PathBuf {
    if program.contains('/') {
        return program.into();
    }
    which::which_in(program, absolute_search_path(context), context.folder()).unwrap_or_else(|_| program.into())
}

/// `PATH`, with its relative entries starting from the context's folder.
fn absolute_search_path(context: &Context) -> Option<OsString> {
    let folders = std::env::split_paths(context.variable_os("PATH")?);
    std::env::join_paths(folders.map(|folder| context.resolve(folder))).ok()
}

enum Output {
    Line(String),
    /// The command has exited, and every line that it wrote has been sent.
    Exited,
}

/// Dropping it kills the command.
struct RunningCommand {
    child: Arc<SharedChild>,
    /// Closes once no process can write to the pipe any more.
    output: mpsc::Receiver<Output>,
    pipe: PipeReader,
}

impl RunningCommand {
    fn start(mut command: Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let (sender, output) = mpsc::channel(64);
        let pipe = reader.try_clone()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer.try_clone()?);
        let running = Self { child: Arc::new(SharedChild::spawn(&mut command)?), output, pipe };

        // The marker is random, so that no command prints it.
        let marker = uuid::Uuid::new_v4().to_string();
        let marker_line = format!("{marker}\n");
        let child = running.child.clone();
        thread::Builder::new().name("local-exec".into()).spawn(move || read_lines(reader, &marker, &sender))?;
        thread::Builder::new().name("local-exec".into()).spawn(move || mark_exit(&child, writer, &marker_line))?;
        Ok(running)
    }

    /// Shows the command's output until it has exited.
    async fn finish(mut self, context: &Context, transcript: &mut Transcript<'_>) -> io::Result<ExitStatus> {
        loop {
            match self.output.recv().await {
                Some(Output::Line(line)) => transcript.output(line),
                Some(Output::Exited) => break,
                None => return Err(io::Error::other("its output could not be read")),
            }
        }
        if !self.show_late_output(transcript).await {
            transcript.note("The command has left a process in the background, whose output is no longer shown.");
            if let Err(error) = self.discard_further_output(context) {
                transcript.note(&format!("That process may be stopped when it next writes: {error}."));
            }
        }
        self.child.wait()
    }

    /// Returns whether the output has come to its end. Unless something is still running, it does so at once.
    async fn show_late_output(&mut self, transcript: &mut Transcript<'_>) -> bool {
        let mut deadline = Delay::new(WAIT_FOR_LATE_OUTPUT);
        loop {
            // The deadline is looked at first, since a process may write without a pause.
            match select(&mut deadline, pin!(self.output.recv())).await {
                Either::Left(_) => return false,
                Either::Right((None, _)) => return true,
                Either::Right((Some(Output::Line(line)), _)) => transcript.output(line),
                Either::Right((Some(Output::Exited), _)) => {}
            }
        }
    }

    /// A process that writes to a pipe with no reader is killed by SIGPIPE, and a background process may outlive this
    /// one. So `cat` takes over the reading. It exits by itself when the last writer has gone.
    fn discard_further_output(&self, context: &Context) -> io::Result<()> {
        let mut cat = context.command(locate(context, "cat"));
        cat.stdin(self.pipe.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
        // Outside our process group, it is spared by a Ctrl-C that the background process ignores.
        cat.current_dir("/").process_group(0);
        let mut cat = cat.spawn()?;
        thread::Builder::new().name("local-exec".into()).spawn(move || cat.wait())?;
        Ok(())
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        // It has usually ended by itself.
        drop(self.child.kill());
    }
}

fn mark_exit(child: &SharedChild, mut pipe: PipeWriter, marker_line: &str) -> io::Result<()> {
    child.wait()?;
    // A write this short is atomic, so no other process can split the marker.
    pipe.write_all(marker_line.as_bytes())
}

/// Returns at the end of the pipe, or when nobody listens any more.
fn read_lines(pipe: PipeReader, marker: &str, sender: &mpsc::Sender<Output>) -> Option<()> {
    let send_line = |line: &str| sender.blocking_send(Output::Line(line.trim_end().to_owned())).ok();
    for line in BufReader::new(pipe).split(b'\n') {
        let line = line.ok()?;
        let line = String::from_utf8_lossy(&line);
        let Some(last_line) = line.strip_suffix(marker) else {
            send_line(&line)?;
            continue;
        };
        // The command's last line may have had no line break.
        if !last_line.is_empty() {
            send_line(last_line)?;
        }
        sender.blocking_send(Output::Exited).ok()?;
    }
    Some(())
}
