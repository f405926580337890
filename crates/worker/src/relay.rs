//! A job's messages: the `-json` stream that its steps append to a file, masked and sent on while it grows.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value as Json, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::Result;
use crate::client::Client;
use crate::finder::SecretFinder;
use crate::job::read_part;

/// A message that is longer than this is dropped.
const PART_SIZE: usize = 4 << 20;
/// Past this only diagnostics are sent, and past [`MAX_SIZE`] nothing.
const MAX_PROGRESS_SIZE: usize = 120 << 20;
const MAX_SIZE: usize = 128 << 20;
const PAUSE: Duration = Duration::from_millis(100);
/// The kinds of message that repeat what other programs printed.
const OUTPUT_KINDS: [&str; 3] = ["provision_progress", "action_progress", "outputs"];

pub(crate) struct Relay {
    /// Takes the worker's own errors, which end the stream.
    closing: oneshot::Sender<Vec<String>>,
    task: JoinHandle<()>,
}

struct Sender {
    path: PathBuf,
    client: Client,
    finder: SecretFinder,
    knows_all_secrets: bool,
    bytes_read: u64,
    bytes_sent: usize,
    messages_sent: usize,
}

impl Relay {
    /// A worker that takes over the job of a dead one does not know the job's tokens, and so not all of its secrets.
    pub(crate) fn start(path: PathBuf, client: Client, finder: SecretFinder, knows_all_secrets: bool) -> Self {
        let (closing, closed) = oneshot::channel();
        let sender = Sender { path, client, finder, knows_all_secrets, bytes_read: 0, bytes_sent: 0, messages_sent: 0 };
        let task = tokio::spawn(async {
            if let Err(why) = sender.follow(closed).await {
                tracing::warn!(why, "a job's messages are cut short");
            }
        });
        Self { closing, task }
    }

    /// Returns once the server has all of them.
    pub(crate) async fn close(self, errors: Vec<String>) {
        let _ = self.closing.send(errors);
        let _ = self.task.await;
    }
}

impl Sender {
    async fn follow(mut self, mut closed: oneshot::Receiver<Vec<String>>) -> Result<()> {
        loop {
            let ending = tokio::time::timeout(PAUSE, &mut closed).await;
            self.catch_up().await?;
            if let Ok(errors) = ending {
                return self.send(errors.unwrap_or_default().iter().map(|text| error_message(text)).collect()).await;
            }
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        while self.bytes_sent < MAX_SIZE {
            let part = read_part(&self.path, self.bytes_read, PART_SIZE).await?;
            let is_full = part.len() == PART_SIZE;
            let length = match part.iter().rposition(|byte| *byte == b'\n') {
                Some(end) => end + 1,
                None if is_full => part.len(),
                None => 0,
            };
            self.bytes_read += length as u64;
            let lines = part[..length].split(|byte| *byte == b'\n');
            self.send(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()).await?;
            if !is_full {
                break;
            }
        }
        Ok(())
    }

    async fn send(&mut self, messages: Vec<Json>) -> Result<()> {
        let first = self.messages_sent;
        let mut lines = String::new();
        for mut message in messages {
            let kind = message["type"].as_str().unwrap_or_default();
            if self.bytes_sent + lines.len() > MAX_PROGRESS_SIZE && kind != "diagnostic" {
                continue;
            }
            // It keeps its place, since the server knows by their numbers which messages it has already.
            if !self.knows_all_secrets && OUTPUT_KINDS.contains(&kind) {
                message = Json::Null;
            }
            self.finder.hide_in_document(&mut message);
            lines += &format!("{message}\n");
            self.messages_sent += 1;
        }
        self.bytes_sent += lines.len();
        if !lines.is_empty() {
            self.client.append_messages(first, lines.into()).await?;
        }
        Ok(())
    }
}

fn error_message(text: &str) -> Json {
    let diagnostic = json!({ "severity": "error", "summary": text, "detail": "" });
    json!({ "@level": "error", "@message": format!("Error: {text}"), "type": "diagnostic", "diagnostic": diagnostic })
}
