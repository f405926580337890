//! What a provider prints: logs for the `log` facade, and the last lines for a crash report.

use std::collections::VecDeque;

use log::Level;
use oxisol_context::Context;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

const KEPT_LINES: usize = 40;
const KEPT_LINE_CHARACTERS: usize = 500;
/// Longer lines are logged in pieces.
const LINE_BYTES: u64 = 16 << 20;

/// Whether the user asked for providers' logs.
pub(crate) fn logs_are_wanted(context: &Context) -> bool {
    let level = context.non_empty_variable("TF_LOG_PROVIDER").or(context.non_empty_variable("TF_LOG"));
    level.is_some_and(|level| !level.eq_ignore_ascii_case("off"))
}

pub(crate) struct Output {
    name: String,
    is_logged: bool,
    tail: Mutex<Tail>,
}

#[derive(Default)]
struct Tail {
    lines: VecDeque<String>,
    /// Go prints the cause of a crash first, and then perhaps thousands of lines about other goroutines.
    is_crashing: bool,
}

impl Output {
    pub(crate) fn new(name: String, is_logged: bool) -> Self {
        Self { name, is_logged, tail: Mutex::default() }
    }

    /// Reads to the end, since a provider blocks once a pipe is full.
    pub(crate) async fn drain(&self, pipe: impl AsyncRead + Unpin) {
        let mut reader = BufReader::with_capacity(64 << 10, pipe);
        let mut line = Vec::new();
        while (&mut reader).take(LINE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
            self.record(String::from_utf8_lossy(&line).trim_end());
            line.clear();
        }
    }

    pub(crate) fn log(&self, level: Level, text: &str) {
        if self.is_logged {
            log::log!(target: "provider", level, "{}: {text}", self.name);
        }
    }

    /// Log lines stay out of the tail: they may hold secrets, such as the bodies of requests.
    fn record(&self, line: &str) {
        let is_structured = line.starts_with("{\"@");
        if is_structured && !self.is_logged {
            return;
        }
        let level = level_of(line);
        self.log(level.unwrap_or(Level::Debug), line);
        if !is_structured && level.is_none_or(|level| level == Level::Error) {
            self.tail.lock().push(line);
        }
    }

    pub(crate) fn tail(&self) -> String {
        let mut tail = self.tail.lock();
        tail.lines.make_contiguous().join("\n").trim_matches('\n').to_owned()
    }
}

impl Tail {
    fn push(&mut self, line: &str) {
        if !self.is_crashing && (line.starts_with("panic: ") || line.starts_with("fatal error: ")) {
            self.is_crashing = true;
            self.lines.drain(..self.lines.len().saturating_sub(KEPT_LINES / 8));
        }
        if self.lines.len() == KEPT_LINES {
            if self.is_crashing {
                return;
            }
            self.lines.pop_front();
        }
        self.lines.push_back(line.chars().take(KEPT_LINE_CHARACTERS).collect());
    }
}

/// SDKs write either JSON with a `@level`, or text with a `[LEVEL]` after the time.
fn level_of(line: &str) -> Option<Level> {
    let between = |before, after| line.split_once::<&str>(before)?.1.split_once::<char>(after)?.0.parse().ok();
    if line.starts_with('{') { between("\"@level\":\"", '"') } else { between("[", ']') }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_cause_of_a_crash_and_no_logs() {
        let output = Output::new("test".into(), false);
        for number in 0..100 {
            output.record(&format!("before {number}"));
        }
        output.record(r#"{"@level":"error","@message":"secret"}"#);
        output.record("2026/01/01 00:00:00 [DEBUG] secret");
        output.record("panic: the cause");
        for number in 0..100 {
            output.record(&format!("goroutine {number} [running]:"));
        }
        let tail = output.tail();
        assert!(tail.contains("before 99\npanic: the cause\ngoroutine 0 [running]:"), "{tail}");
        assert_eq!(tail.lines().count(), KEPT_LINES);
    }

    #[test]
    fn finds_levels() {
        assert_eq!(level_of(r#"{"@caller":"a[0]","@level":"warn"}"#), Some(Level::Warn));
        assert_eq!(level_of("2026/01/01 00:00:00 [TRACE] text"), Some(Level::Trace));
        assert_eq!(level_of("goroutine 1 [running]:"), None);
    }
}
