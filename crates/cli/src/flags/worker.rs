//! The flags with which `server` and `agent` say how runs are executed.

use std::path::{Path, PathBuf};

use clap::Args;
use oxisol_worker::Settings;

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
}

impl WorkerFlags {
    /// Runs and their cache go under `base`, the rest of which they cannot read.
    pub(crate) fn settings(&self, base: &Path) -> Settings {
        Settings {
            name: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into(),
            work_folder: base.join("runs"),
            provider_cache: base.join("cache"),
            parallel_runs: self.runs,
            memory_limit: self.run_memory,
            sandbox: !self.no_sandbox,
            hidden: vec![base.into()],
            readable: self.run_readable.clone(),
            writable: self.run_writable.clone(),
            passed_variables: self.run_env.clone(),
        }
    }
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit {
        "M" | "MB" | "Mi" | "MiB" => Some(1 << 20),
        "G" | "GB" | "Gi" | "GiB" => Some(1 << 30),
        _ => None,
    };
    let size = scale.and_then(|scale| digits.parse::<u64>().ok()?.checked_mul(scale)).filter(|size| *size > 0);
    size.ok_or("a size is a whole number and a unit, such as 512MiB or 4GiB")
}
