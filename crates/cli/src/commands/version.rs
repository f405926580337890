use std::process::ExitCode;

use oxisol_model::TERRAFORM_VERSION;

use crate::Result;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let version = env!("CARGO_PKG_VERSION");
    if arguments.json {
        let report = serde_json::json!({ "oxisol_version": version, "terraform_version": TERRAFORM_VERSION });
        ui.line(format_args!("{report:#}"));
    } else {
        ui.line(format_args!("Oxisol v{version}, compatible with Terraform v{TERRAFORM_VERSION}"));
    }
    Ok(ExitCode::SUCCESS)
}
