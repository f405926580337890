//! Turns signals into the context's interrupt.
//!
//! The first Ctrl-C or SIGTERM asks the run to stop and save. The second ends the process at once, which loses nothing
//! that is in the journal.
//!
//! A hang-up asks the run to stop too, but never counts towards those two. A terminal that closes sends SIGHUP twice,
//! from the kernel and from the shell, and a service manager may send it just after SIGTERM.

use std::ffi::c_int;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, PoisonError};
use std::{ptr, thread};

use oxisol_context::Interrupt;
use oxisol_syntax::Diagnostic;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// The signals by which a person or a service manager asks a command to stop.
const STOP_REQUESTS: [c_int; 2] = [SIGINT, SIGTERM];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnHangUp {
    Interrupt,
    /// The process just ends. That is right while it follows a run on a server, which outlasts a lost terminal.
    #[cfg(feature = "remote")]
    Exit,
}

type LastAct = Box<dyn FnOnce() -> String + Send>;

/// Each runs on a second signal, and says what that leaves behind. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct LastActs(Arc<Mutex<Vec<LastAct>>>);

impl LastActs {
    pub(crate) fn add(&self, act: impl FnOnce() -> String + Send + 'static) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(act));
    }

    fn run(&self) -> String {
        let acts = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let mut texts: Vec<_> = acts.into_iter().map(|act| act()).collect();
        texts.dedup();
        texts.join("\n")
    }
}

pub(crate) fn watch(interrupt: &Interrupt, on_hang_up: OnHangUp, last_acts: LastActs) -> Result<(), Diagnostic> {
    start_thread(&STOP_REQUESTS, on_hang_up, interrupt.clone(), last_acts)
}

/// For the server, which handles Ctrl-C and SIGTERM by itself.
#[cfg(feature = "server")]
pub(crate) fn watch_hang_up(interrupt: &Interrupt) -> Result<(), Diagnostic> {
    start_thread(&[], OnHangUp::Interrupt, interrupt.clone(), LastActs::default())
}

fn start_thread(
    stop_requests: &[c_int],
    on_hang_up: OnHangUp,
    interrupt: Interrupt,
    last_acts: LastActs,
) -> Result<(), Diagnostic> {
    let mut wanted = stop_requests.to_vec();
    // `nohup` works by starting us with SIGHUP ignored. A handler would undo that, for our child processes too.
    if on_hang_up == OnHangUp::Interrupt && !is_ignored(SIGHUP) {
        wanted.push(SIGHUP);
    }
    let failed = |error: io::Error| Diagnostic::error("Cannot watch for interrupts", format!("{error}."));
    let mut signals = Signals::new(wanted).map_err(failed)?;
    let handle = move || {
        let mut requests = 0;
        for signal in signals.forever() {
            interrupt.raise();
            if signal != SIGHUP {
                requests += 1;
            }
            if requests == 2 {
                let _ = writeln!(io::stderr(), "\nInterrupted again. {}", last_acts.run());
                signal_hook::low_level::exit(1);
            }
        }
    };
    thread::Builder::new().name("signals".into()).spawn(handle).map_err(failed)?;
    Ok(())
}

#[expect(unsafe_code, reason = "no safe interface reads a signal's disposition")]
fn is_ignored(signal: c_int) -> bool {
    let mut current = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action, `sigaction` only writes to `current`, for which all zeros are a valid value too.
    let current = unsafe {
        libc::sigaction(signal, ptr::null(), current.as_mut_ptr());
        current.assume_init()
    };
    current.sa_sigaction == libc::SIG_IGN
}
