use std::path::Path;
use std::process::ExitCode;

use oxisol_install::{LOCK_FILE, LockFile, Platform};
use oxisol_model::TERRAFORM_VERSION;
use serde_json::{Map, json};

use crate::Result;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print JSON.
    #[arg(long)]
    json: bool,
    // Terraform ignores them too.
    #[arg(hide = true)]
    others: Vec<String>,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let (version, platform) = (env!("CARGO_PKG_VERSION"), Platform::current().to_string());
    // Tools ask for the version first, so a damaged lock file is left for the next command to report.
    let lock = LockFile::read(Path::new(LOCK_FILE), &ui.sources).unwrap_or_default();
    if arguments.json {
        let selections: Map<_, _> =
            lock.iter().map(|it| (it.source.to_string(), it.version.to_string().into())).collect();
        let report = json!({
            "terraform_version": TERRAFORM_VERSION,
            "terraform_outdated": false,
            "oxisol_version": version,
            "platform": platform,
            "provider_selections": selections,
        });
        ui.line(format_args!("{report:#}"));
    } else {
        let providers: String = lock.iter().map(|it| format!("+ provider {} v{}\n", it.source, it.version)).collect();
        ui.print(format!(
            "Oxisol v{version}, compatible with Terraform v{TERRAFORM_VERSION}\non {platform}\n{providers}"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
