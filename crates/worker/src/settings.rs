//! What a worker's operator chooses.

use std::path::PathBuf;

use crate::Kubernetes;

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
}
