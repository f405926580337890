//! What a worker's operator chooses.

use std::path::PathBuf;

use oxisol_context::Context;
use oxisol_net::DenyList;

use crate::{Kubernetes, Result, Sandbox};

/// How a worker runs its jobs.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Shown with each run.
    pub name: String,
    /// Holds a folder for each job, and what a crash left of them.
    pub work_folder: PathBuf,
    pub provider_cache: PathBuf,
    pub parallel_runs: usize,
    /// In bytes, for all of a run's processes together.
    pub memory_limit: u64,
    pub sandbox: bool,
    /// The addresses that runs in the sandbox cannot connect to.
    pub deny_list: DenyList,
    /// Never readable by a run, even under a folder that is, such as `/etc`.
    pub hidden: Vec<PathBuf>,
    /// What runs may use beside the system's folders and their own.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// More of the worker's environment variables that runs get.
    pub passed_variables: Vec<String>,
    /// Runs each job in a pod, and not as a child process.
    pub kubernetes: Option<Kubernetes>,
}

impl Settings {
    /// Whether runs are to be confined on this machine.
    pub fn needs_sandbox(&self) -> bool {
        self.sandbox && self.kubernetes.is_none()
    }

    /// Tells the operator what keeps runs in. The error says why they cannot be confined as the settings ask.
    pub fn confinement(&self, context: &Context) -> Result<String> {
        if self.kubernetes.is_some() {
            return Ok("Each run has a pod of its own.".into());
        }
        if !self.sandbox {
            return Ok("Runs have no sandbox. They can do all that this process can, and use its cloud role.".into());
        }
        Ok(Sandbox::detect(context, &self.deny_list)?.to_string())
    }
}
