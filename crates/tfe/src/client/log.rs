//! The log of a plan or an apply, read on a thread of its own, since a server may hold a read until there is more.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use bytes::Bytes;
use oxisol_syntax::Diagnostic;

use super::Pace;
use super::api::Api;
use crate::Result;
use crate::wire::{LOG_END, LOG_START};

const CHUNK_SIZE: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_millis(20);

pub struct Log {
    /// Whether the server keeps the phase's `-json` stream beside it. That is complete once the log is.
    pub has_messages: bool,
    lines: Receiver<Result<Vec<String>>>,
    is_complete: Arc<AtomicBool>,
}

impl Log {
    pub(super) fn follow(api: Api, url: &str, is_complete: bool, has_messages: bool) -> Result<Self> {
        let (sender, lines) = mpsc::channel();
        let log = Self { has_messages, lines, is_complete: Arc::new(AtomicBool::new(is_complete)) };
        let is_complete = log.is_complete.clone();
        // Each read has a query of its own.
        let url = url.split('?').next().unwrap_or_default().to_owned();
        let reader = move || {
            if let Err(error) = read(&api, &url, &is_complete, &sender) {
                let _ = sender.send(Err(error));
            }
        };
        let started = std::thread::Builder::new().name("log".into()).spawn(reader);
        started.map_err(|error| Diagnostic::error("Cannot start a thread", format!("{error}.")))?;
        Ok(log)
    }

    /// The lines that arrive within a moment, which may be none. `None` at the end.
    pub fn next_lines(&self) -> Result<Option<Vec<String>>> {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(lines) => lines.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(Some(Vec::new())),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
        }
    }

    /// Says that nothing more will be written, for a log that lacks its closing byte.
    pub fn expect_no_more(&self) {
        self.is_complete.store(true, Ordering::Relaxed);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.expect_no_more();
    }
}

fn read(api: &Api, url: &str, is_complete: &AtomicBool, sender: &Sender<Result<Vec<String>>>) -> Result<()> {
    let is_complete = || is_complete.load(Ordering::Relaxed);
    let mut offset = 0;
    let mut unsent = Vec::new();
    let mut pace = Pace::default();
    loop {
        // An empty answer is the end only if the log was complete before the request.
        let was_complete = is_complete();
        let wait = if was_complete { "" } else { "&wait=1" };
        let chunk = api.transfer("GET", &format!("{url}?limit={CHUNK_SIZE}&offset={offset}{wait}"), Bytes::new())?;
        let is_last = chunk.last() == Some(&LOG_END) || (chunk.is_empty() && was_complete);
        offset += chunk.len();
        unsent.extend(chunk.iter().filter(|byte| ![LOG_START, LOG_END].contains(byte)));

        // A chunk may end in the middle of a line, or of a character.
        let whole = if is_last { unsent.len() } else { memchr::memrchr(b'\n', &unsent).map_or(0, |end| end + 1) };
        let _ = sender.send(Ok(String::from_utf8_lossy(&unsent[..whole]).lines().map(str::to_owned).collect()));
        unsent.drain(..whole);
        if is_last {
            return Ok(());
        }
        if !chunk.is_empty() {
            pace = Pace::default();
        }
        pace.wait(|| is_complete() || chunk.len() == CHUNK_SIZE);
    }
}
