//! Lines of JSON on standard error. A thread writes them, so that a reader who stalls cannot stall the server.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const WAITING_LINES: usize = 16384;
/// Lines that come together are written together.
const PAUSE: Duration = Duration::from_millis(10);
const LAST_WRITE: Duration = Duration::from_secs(1);

/// Like standard error itself, this belongs to the process.
pub(super) static DROPPED_LINES: AtomicU64 = AtomicU64::new(0);

enum Entry {
    Line(Vec<u8>),
    /// Dropped once all before it is written.
    Flush(#[expect(dead_code)] mpsc::Sender<()>),
}

/// Dropping it writes what is left.
pub(crate) struct Log(SyncSender<Entry>);

struct Writer(SyncSender<Entry>);

impl Log {
    pub(crate) fn start(logs_requests: bool) -> Self {
        let (sender, entries) = mpsc::sync_channel(WAITING_LINES);
        thread::spawn(move || write_entries(&entries));
        // Libraries log statements and parts of URLs, which may be secret.
        let ours = Targets::new().with_target("oxisol", Level::INFO);
        let ours = ours.with_target("oxisol_server::monitor", if logs_requests { Level::INFO } else { Level::WARN });
        let writer = sender.clone();
        let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
        // It would print those, and printing panics once the terminal is gone.
        let lines = lines.log_internal_errors(false);
        let lines = lines.with_writer(move || Writer(writer.clone()));
        let _ = tracing_subscriber::registry().with(lines).with(ours).try_init();
        Self(sender)
    }
}

fn write_entries(entries: &Receiver<Entry>) {
    while let Ok(first) = entries.recv() {
        let mut batch = vec![first];
        batch.extend(entries.try_iter().take(WAITING_LINES));
        let mut text = Vec::new();
        for entry in &batch {
            if let Entry::Line(line) = entry {
                text.extend_from_slice(line);
            }
        }
        let _ = io::stderr().write_all(&text);
        thread::sleep(PAUSE);
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let (sender, written) = mpsc::channel();
        let _ = self.0.try_send(Entry::Flush(sender));
        let _ = written.recv_timeout(LAST_WRITE);
    }
}

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.try_send(Entry::Line(line.into())).is_err() {
            DROPPED_LINES.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
