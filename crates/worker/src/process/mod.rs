//! Runs one step of a job as a child process: `oxisol job supervise`, which starts the step itself.

pub(crate) mod sandbox;
pub(crate) mod supervisor;
mod tree;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, Command};
use tokio::sync::watch;
use tokio::time::sleep;

use self::sandbox::Access;
use crate::Result;
use crate::environment::Environment;
use crate::protocol::Order;

const BUFFER_SIZE: usize = 64 << 10;
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// The first line of the supervisor's input. Another line interrupts the step, and the input's end kills it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Step {
    /// After `oxisol job`.
    pub(crate) words: Vec<String>,
    pub(crate) folder: PathBuf,
    pub(crate) environment: Environment,
    /// `None` for no sandbox.
    pub(crate) access: Option<Access>,
    pub(crate) memory_limit: u64,
}

impl Step {
    pub(crate) fn let_read(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        if let Some(access) = &mut self.access {
            access.readable.extend(paths);
        }
    }

    /// Says whether the step succeeded. None of its processes is left by then.
    pub(crate) async fn run(&self, mut orders: watch::Receiver<Order>, mut output: impl FnMut(&[u8])) -> Result<bool> {
        let broken = |error: io::Error| format!("The run's process cannot be managed: {error}.");
        let mut order = Order::Continue;
        if *orders.borrow() != order {
            return Ok(false);
        }
        // The run's environment must not reach a process outside the sandbox.
        let mut command = Command::new(executable());
        command.args(["job", "supervise"]).current_dir(&self.folder).env_clear();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(broken)?;
        let mut input = child.stdin.take();
        let mut printed = child.stdout.take().expect("the output is piped");
        let mut line = serde_json::to_vec(self).map_err(|error| broken(error.into()))?;
        line.push(b'\n');
        input.as_mut().expect("the input is piped").write_all(&line).await.map_err(broken)?;

        let mut buffer = vec![0; BUFFER_SIZE];
        let status = loop {
            let stricter = async { orders.wait_for(|new| *new > order).await.map(|new| *new) };
            // A process that outlived the supervisor may hold the output open, so its end may never come.
            let ended_a_while_ago = async {
                let status = child.wait().await;
                sleep(LAST_OUTPUT).await;
                status
            };
            tokio::select! {
                biased;
                Ok(new) = stricter => {
                    order = new;
                    pass_on(order, &mut input).await;
                }
                read = printed.read(&mut buffer) => match read.map_err(broken)? {
                    0 => break child.wait().await,
                    length => output(&buffer[..length]),
                },
                status = ended_a_while_ago => break status,
            }
        };
        Ok(status.map_err(broken)?.success())
    }
}

async fn pass_on(order: Order, supervisor: &mut Option<ChildStdin>) {
    match supervisor {
        Some(input) if order == Order::Cancel => drop(input.write_all(b"interrupt\n").await),
        // Closing its input tells it to kill the step.
        _ => *supervisor = None,
    }
}

/// This very program, also after an upgrade has replaced its file.
fn executable() -> PathBuf {
    std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(|| "/proc/self/exe".into())
}
