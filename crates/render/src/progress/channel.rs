//! Buffers progress, counts it, and keeps time.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use oxisol_model::{DeposedKey, Event, InstanceAddress, Operation, Subject};
use oxisol_value::Value;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::board::Board;
use crate::redactor::Redactor;
use crate::{CHUNK_SIZE, Totals};

const LONGEST_DELAY: Duration = Duration::from_millis(40);
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);

/// Turns events into bytes, and holds those until they are written.
pub(super) trait Format: Send + 'static {
    /// Terraform's JSON stream knows an operation only by its address, so of two objects of one instance that are
    /// deleted at the same time it reports one end.
    const MERGES_DELETES: bool = false;

    fn event(&mut self, event: Event<'_>);
    /// Says that an operation is still running.
    fn reminder(&mut self, subject: Subject<'_>, elapsed: Duration);
    /// How many bytes wait to be written.
    fn pending(&self) -> usize;
    /// Moves those bytes to the end of `out`.
    fn drain(&mut self, out: &mut Vec<u8>);
}

pub(super) struct Channel<F: Format> {
    shared: Arc<Shared<F>>,
    /// The timer starts with the first thing that is left in the buffer, if the system has a thread to give.
    has_timer: OnceLock<bool>,
}

struct Shared<F> {
    state: Mutex<State<F>>,
    closing: Condvar,
}

struct State<F> {
    format: F,
    out: Box<dyn Write + Send>,
    /// A closed pipe must not stop an apply, so the first error waits for a flush.
    error: Option<io::Error>,
    running: HashMap<(InstanceAddress, Option<DeposedKey>, Operation), Running>,
    deleting: HashSet<InstanceAddress>,
    totals: Totals,
    board: Option<Board>,
    is_closed: bool,
}

struct Running {
    object: Value,
    started: Instant,
    next_reminder: Duration,
}

impl<F: Format> Channel<F> {
    pub(super) fn new(format: F, out: Box<dyn Write + Send>) -> Self {
        let state = Mutex::new(State {
            format,
            out,
            error: None,
            running: HashMap::default(),
            deleting: HashSet::default(),
            totals: Totals::default(),
            board: None,
            is_closed: false,
        });
        Self { shared: Arc::new(Shared { state, closing: Condvar::new() }), has_timer: OnceLock::new() }
    }

    pub(super) fn report(&self, event: Event<'_>) {
        let mut state = self.shared.state.lock();
        state.track(event);
        if let Some(board) = &mut state.board {
            board.track(event);
        }
        if !F::MERGES_DELETES || !state.is_merged(event) {
            state.format.event(event);
        }
        self.release(state);
    }

    /// For an event that has its line already.
    pub(super) fn count_on_board(&self, event: Event<'_>) {
        if let Some(board) = &mut self.shared.state.lock().board {
            board.track(event);
        }
    }

    pub(super) fn watch(&self, board: Board) {
        let mut state = self.shared.state.lock();
        state.finish();
        // Only the timer redraws the board.
        if *self.has_timer.get_or_init(|| self.start_timer()) {
            state.board = Some(board);
        }
    }

    pub(super) fn set_board_redactor(&self, redactor: Redactor) {
        if let Some(board) = &mut self.shared.state.lock().board {
            board.redactor = redactor;
        }
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&F) -> T) -> T {
        read(&self.shared.state.lock().format)
    }

    pub(super) fn write(&self, write: impl FnOnce(&mut F)) {
        let mut state = self.shared.state.lock();
        write(&mut state.format);
        self.release(state);
    }

    /// Sees to it that what is buffered gets written soon.
    fn release(&self, mut state: MutexGuard<'_, State<F>>) {
        let length = state.format.pending();
        if length > 0 && (length >= CHUNK_SIZE || !self.has_timer.get_or_init(|| self.start_timer())) {
            state.flush();
        }
    }

    fn start_timer(&self) -> bool {
        let shared = self.shared.clone();
        let tick = move || {
            let mut state = shared.state.lock();
            while !state.is_closed {
                shared.closing.wait_for(&mut state, LONGEST_DELAY);
                state.remind(Instant::now());
                state.flush();
            }
        };
        thread::Builder::new().name("progress".into()).spawn(tick).is_ok()
    }

    pub(super) fn flush(&self) -> io::Result<()> {
        let mut state = self.shared.state.lock();
        state.finish();
        state.error.take().map_or(Ok(()), Err)
    }

    pub(super) fn totals(&self) -> Totals {
        self.shared.state.lock().totals
    }

    #[cfg(test)]
    pub(super) fn pretend_waited(&self, duration: Duration) {
        self.shared.state.lock().remind(Instant::now() + duration);
    }
}

impl<F: Format> Drop for Channel<F> {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.running.clear();
        state.finish();
        state.is_closed = true;
        self.shared.closing.notify_one();
    }
}

impl<F: Format> State<F> {
    fn track(&mut self, event: Event<'_>) {
        use Operation::{Forget, Import, PrepareImport, Refresh};
        let is_timed = |subject: &Subject<'_>| !matches!(subject.operation, Refresh | PrepareImport | Import | Forget);
        let key = |subject: Subject<'_>| (subject.address.clone(), subject.deposed.cloned(), subject.operation);
        match event {
            Event::Started(subject) if is_timed(&subject) => {
                let object = subject.object.clone();
                let started = Instant::now();
                self.running.insert(key(subject), Running { object, started, next_reminder: REMINDER_INTERVAL });
            }
            Event::Finished(subject, _) | Event::Failed(subject, _) if is_timed(&subject) => {
                self.running.remove(&key(subject));
            }
            _ => {}
        }
        self.totals.count(event);
    }

    fn is_merged(&mut self, event: Event<'_>) -> bool {
        match event {
            Event::Started(Subject { address, operation: Operation::Delete, .. }) => {
                self.deleting.insert(address.clone());
                false
            }
            Event::Finished(Subject { address, operation: Operation::Delete, .. }, _) => !self.deleting.remove(address),
            _ => false,
        }
    }

    fn remind(&mut self, now: Instant) {
        for ((address, deposed, operation), running) in &mut self.running {
            let elapsed = now.saturating_duration_since(running.started);
            if elapsed >= running.next_reminder {
                running.next_reminder = Duration::from_secs(elapsed.as_secs()) + REMINDER_INTERVAL;
                let subject =
                    Subject { address, deposed: deposed.as_ref(), operation: *operation, object: &running.object };
                self.format.reminder(subject, elapsed);
            }
        }
    }

    fn flush(&mut self) {
        if self.format.pending() > 0 || self.board.as_ref().is_some_and(Board::is_due) {
            let (erasure, drawing) = self.board.as_mut().map(|it| (it.erase(), it.draw())).unwrap_or_default();
            self.write_between(&erasure, &drawing);
        }
    }

    /// Leaves the screen to whoever writes next.
    fn finish(&mut self) {
        let erasure = self.board.take().map(|mut board| board.erase()).unwrap_or_default();
        if self.format.pending() > 0 || !erasure.is_empty() {
            self.write_between(&erasure, "");
        }
    }

    /// In one write, so that the board does not flicker.
    fn write_between(&mut self, before: &str, after: &str) {
        let mut bytes = before.as_bytes().to_vec();
        self.format.drain(&mut bytes);
        bytes.extend_from_slice(after.as_bytes());
        if let Err(error) = self.out.write_all(&bytes).and_then(|()| self.out.flush()) {
            self.error.get_or_insert(error);
        }
    }
}
