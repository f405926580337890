//! Ctrl-C and SIGTERM. The first asks the run to stop and save; the second ends the process at once, which loses nothing
//! that is in the journal.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use oxisol_syntax::Diagnostic;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// Call it before taking a lock. Until then a signal simply ends the process.
pub(crate) fn watch() -> Result<(), Diagnostic> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let watching = Signals::new([SIGINT, SIGTERM]).and_then(|mut signals| {
        thread::Builder::new().spawn(move || {
            signals.forever().next();
            IS_INTERRUPTED.store(true, Ordering::Relaxed);
            let _ = writeln!(io::stderr(), "\nInterrupted: stopping safely. Interrupt again to exit at once.");
            signals.forever().next();
            let _ = writeln!(io::stderr(), "\nInterrupted again. The next command here recovers what was finished.");
            signal_hook::low_level::exit(1);
        })
    });
    watching.map(drop).map_err(|error| Diagnostic::error("Cannot watch for interrupts", format!("{error}.")))
}

pub(crate) fn interrupted() -> Diagnostic {
    Diagnostic::error("Interrupted", "The command was stopped before it changed anything.")
}
