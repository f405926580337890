//! Ctrl-C and SIGTERM. The first asks the run to stop and save; the second ends the process at once, which loses nothing
//! that is in the journal.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use oxisol_context::Interrupt;
use oxisol_syntax::Diagnostic;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

pub(crate) static INTERRUPT: LazyLock<Interrupt> = LazyLock::new(Interrupt::default);
static HAS_CHANGED_STATE: AtomicBool = AtomicBool::new(false);

/// Call it before taking a lock. Until then a signal simply ends the process.
pub(crate) fn watch() -> Result<(), Diagnostic> {
    watch_with(|| "The next command here recovers what was finished.".into())
}

/// `last_act` runs on a second signal, and says what that leaves behind.
pub(crate) fn watch_with(last_act: impl FnOnce() -> String + Send + 'static) -> Result<(), Diagnostic> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let watching = Signals::new([SIGINT, SIGTERM]).and_then(|mut signals| {
        thread::Builder::new().spawn(move || {
            signals.forever().next();
            INTERRUPT.raise();
            signals.forever().next();
            let _ = writeln!(io::stderr(), "\nInterrupted again. {}", last_act());
            signal_hook::low_level::exit(1);
        })
    });
    watching.map(drop).map_err(|error| Diagnostic::error("Cannot watch for interrupts", format!("{error}.")))
}

/// For a command that stores a state and goes on, so that [`check`] does not deny it.
pub(crate) fn note_stored_state() {
    HAS_CHANGED_STATE.store(true, Ordering::Relaxed);
}

/// For the last moment before a change.
pub(crate) fn check() -> Result<(), Diagnostic> {
    if INTERRUPT.is_raised() {
        let detail = match HAS_CHANGED_STATE.load(Ordering::Relaxed) {
            true => "The command was stopped. What it had done by then is stored.",
            false => "The command was stopped before it changed anything.",
        };
        return Err(Diagnostic::error("Interrupted", detail));
    }
    Ok(())
}
