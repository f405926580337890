//! Crossing between blocking and asynchronous code.

use std::io;
use std::process::{Command, Output};
use std::sync::OnceLock;

use oxisol_syntax::Diagnostic;
use tokio::runtime::{Builder, Runtime};

/// Waits for `work`, whether or not the calling thread is in a runtime itself.
///
/// The work is polled on the calling thread, so it may borrow. Its sockets and timers are driven by one thread that
/// the whole process shares, which starts at the first call and holds no data of a run. A [`crate::Client`] keeps its
/// connections on the runtime that opened them, so use a client either always through this function or never.
pub fn block_on<T, E: From<Diagnostic>>(work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let start = || Builder::new_multi_thread().worker_threads(1).thread_name("network").enable_all().build();
    let runtime = match RUNTIME.get_or_init(start) {
        Ok(runtime) => runtime,
        Err(error) => return Err(Diagnostic::error("Cannot use the network", format!("{error}.")).into()),
    };
    let _entered = runtime.enter();
    // If the caller is a task of another runtime, it has a budget of operations that only yielding renews. It cannot
    // yield here, so with that budget the work would never finish.
    pollster::block_on(tokio::task::unconstrained(work))
}

/// Waits for a program that gives credentials, without holding up the runtime's other tasks.
pub(crate) async fn run_program(mut command: Command) -> io::Result<Output> {
    tokio::task::spawn_blocking(move || command.output()).await?
}
