//! The flags with which `server` and `agent` say how runs are executed.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use oxisol_net::DenyList;
use oxisol_worker::{Kubernetes, Settings};

const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Executor {
    Process,
    Kubernetes,
}

#[derive(Args)]
pub(crate) struct WorkerFlags {
    /// How many plans and applies run at once.
    #[arg(long, value_name = "N", default_value = "10")]
    runs: usize,
    /// The most memory that one run's processes may use together, such as 512MiB.
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = parse_size)]
    run_memory: u64,
    /// Let runs read this file or folder too. May be repeated.
    #[arg(long, value_name = "PATH")]
    run_readable: Vec<PathBuf>,
    /// Let runs write to this file or folder, which they then share. May be repeated.
    #[arg(long, value_name = "PATH")]
    run_writable: Vec<PathBuf>,
    /// Pass this environment variable on to runs. May be repeated.
    #[arg(long, value_name = "NAME")]
    run_env: Vec<String>,
    /// Run without a sandbox. Whoever may start a plan can then do all that this process can.
    #[arg(long)]
    no_sandbox: bool,
    /// `process` runs each plan and apply as a child process, and `kubernetes` as a Job.
    #[arg(long, value_name = "KIND", default_value = "process")]
    executor: Executor,
    /// The image of the runs' pods.
    #[arg(long, value_name = "IMAGE")]
    kubernetes_image: Option<String>,
    /// The namespace of the runs' Jobs; by default this pod's.
    #[arg(long, value_name = "NAME")]
    kubernetes_namespace: Option<String>,
    /// A pod template in JSON, which is merged into the built-in one.
    #[arg(long, value_name = "FILE")]
    kubernetes_pod_template: Option<PathBuf>,
    /// The server as the runs' pods reach it; by default -url.
    #[arg(long, value_name = "URL")]
    kubernetes_server_url: Option<String>,
    /// The folder with the service account's token, ca.crt and namespace.
    #[arg(long, value_name = "FOLDER", default_value = ACCOUNT_FOLDER)]
    kubernetes_account: PathBuf,
}

impl WorkerFlags {
    /// Runs and their cache go under `base`, the rest of which they cannot read.
    pub(crate) fn settings(&self, base: &Path, server_url: Option<&str>) -> Settings {
        Settings {
            name: oxisol_os::host_name(),
            work_folder: base.join("runs"),
            provider_cache: base.join("cache"),
            parallel_runs: self.runs,
            memory_limit: self.run_memory,
            sandbox: !self.no_sandbox,
            deny_list: DenyList::default(),
            hidden: vec![base.into()],
            readable: self.run_readable.clone(),
            writable: self.run_writable.clone(),
            passed_variables: self.run_env.clone(),
            kubernetes: self.kubernetes(server_url),
        }
    }

    fn kubernetes(&self, server_url: Option<&str>) -> Option<Kubernetes> {
        if self.executor != Executor::Kubernetes {
            return None;
        }
        Some(Kubernetes {
            server_url: self.kubernetes_server_url.as_deref().or(server_url).map(String::from),
            image: self.kubernetes_image.clone(),
            namespace: self.kubernetes_namespace.clone(),
            pod_template: self.kubernetes_pod_template.clone(),
            account_folder: self.kubernetes_account.clone(),
        })
    }
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "a size is a whole number and a unit, such as 512MiB or 4GiB";
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit {
        "M" | "MB" | "Mi" | "MiB" => 1 << 20,
        "G" | "GB" | "Gi" | "GiB" => 1 << 30,
        _ => return Err(EXPECTED),
    };
    let number: u64 = digits.parse().map_err(|_| EXPECTED)?;
    number.checked_mul(scale).filter(|size| *size > 0).ok_or(EXPECTED)
}
