//! The `oxisol` command: flags and wiring over the libraries, one file a command.
//!
//! Invariants:
//! - Start-up does nothing that the invoked command does not need. Only that command's parser is built.
//! - A command returns its errors; they are shown once, here, after its providers and locks are released.
//! - A closed standard output never stops a run: an apply must go on to store its state.

mod approval;
#[cfg_attr(not(feature = "remote"), path = "cloud/offline.rs")]
mod cloud;
mod commands;
mod completion;
mod dispatch;
mod flags;
mod generated;
mod help;
mod logging;
mod project;
mod rounds;
mod signals;
mod stages;
mod ui;

use std::process::ExitCode;

use oxisol_syntax::Diagnostics;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Parsers and the evaluator recurse up to their limits of nesting. Only the pages in use cost memory.
const STACK_SIZE: usize = 256 << 20;

type Result<T, E = Diagnostics> = std::result::Result<T, E>;

fn main() -> ExitCode {
    match std::thread::Builder::new().stack_size(STACK_SIZE).spawn(dispatch::run) {
        Ok(worker) => worker.join().unwrap_or(ExitCode::FAILURE),
        Err(error) => {
            eprintln!("Error: cannot start a thread: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Keeps a large value until the process ends, which frees it far sooner than its destructor. Never for what holds a
/// lock, nor for [`project::Providers`], whose end is that of every provider.
fn leak<'a, T>(value: T) -> &'a mut T {
    Box::leak(Box::new(value))
}
