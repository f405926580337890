//! The `oxisol` command: flags, prompts and printing over the libraries, one file a command.
//!
//! Invariants:
//! - Start-up does nothing that the invoked command does not need. Only that command's parser is built.
//! - The folder and the environment are read once, here. Everything else takes them from the context.
//! - A command returns its errors; they are shown once, here, after its providers and locks are released.
//! - An output that cannot be written never stops an apply, which must go on to store its state.

mod approval;
#[cfg_attr(not(feature = "remote"), path = "cloud/offline.rs")]
mod cloud;
mod commands;
mod completion;
mod dispatch;
mod exit;
mod flags;
mod help;
mod logging;
mod policies;
mod recursive;
mod signals;
mod ui;

use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;

use oxisol_context::Context;
use oxisol_project::{Result, STACK_SIZE, catch_panic};

use crate::ui::Ui;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let context = match Context::of_process() {
        Ok(context) => context,
        Err(error) => return cannot_start("find the current folder", &error),
    };
    // The main thread's stack is too small for deeply nested expressions.
    match thread::Builder::new().stack_size(STACK_SIZE).spawn(|| run(context)) {
        Ok(worker) => worker.join().unwrap_or(ExitCode::FAILURE),
        Err(error) => cannot_start("start a thread", &error),
    }
}

fn run(context: Context) -> ExitCode {
    let mut ui = Ui::new(context);
    // A panic unwinds the command, which releases its locks and ends its providers. It is then one more error.
    let outcome = catch_panic(|| dispatch::run(&mut ui)).unwrap_or_else(|crash| Err(crash.into()));
    ui.finish(outcome).unwrap_or(ExitCode::FAILURE)
}

fn cannot_start(action: &str, error: &io::Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "Error: cannot {action}: {error}");
    ExitCode::FAILURE
}
