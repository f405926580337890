//! Runs the workspace server's jobs: each plan or apply as a child process, in a sandbox.
//!
//! Invariants:
//! - The worker never unpacks, parses or runs what a user wrote. The steps of `oxisol job` do, each under a supervisor
//!   that ends its whole process tree when the step, the job or the worker ends.
//! - Of what a run can write, the worker reads only plain files with fixed names, and follows no link.
//! - A run never sees its job's token, and nothing of a run reaches the shared cache but a list of providers.
//! - An apply's state is deleted only after the server has stored it, and is offered until then or until the server
//!   no longer waits for it.

mod client;
mod credentials;
mod environment;
mod finder;
mod job;
mod kubernetes;
mod log;
mod mask;
mod pool;
mod process;
pub mod protocol;
mod relay;
mod settings;
pub mod survey;
pub mod task;

pub use environment::FIXED_VARIABLES;
pub use finder::{HIDDEN, SecretFinder};
pub use kubernetes::Kubernetes;
pub use pool::{run_job, serve};
pub use process::sandbox::Sandbox;
pub use process::supervisor::supervise;
pub use settings::Settings;

/// The error is a sentence, for the run's log or the operator's.
type Result<T, E = String> = std::result::Result<T, E>;

fn failure(path: &std::path::Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("{}: {error}.", path.display())
}
