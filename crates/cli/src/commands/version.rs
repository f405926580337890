use std::process::ExitCode;

use oxisol_install::Platform;
use oxisol_model::{OPENTOFU_VERSION, TERRAFORM_VERSION};
use oxisol_render::Product;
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
    let version = env!("CARGO_PKG_VERSION");
    let platform = Platform::current().to_string();
    let product = ui.style.product;
    let is_tofu = product == Product::OPENTOFU;
    let peer = if is_tofu { "OpenTofu" } else { "Terraform" };
    let peer_version = if is_tofu { OPENTOFU_VERSION } else { TERRAFORM_VERSION };
    // Tools ask for the version first, so a damaged lock file is left for the next command to report.
    let lock = ui.context.lock_file().unwrap_or_default();
    if arguments.json {
        let selections: Map<_, _> =
            lock.iter().map(|it| (it.source.to_string(), it.version.to_string().into())).collect();
        let report = json!({
            "format_version": "1.0",
            "terraform_version": peer_version,
            "terraform_outdated": false,
            "oxisol_version": version,
            "platform": platform,
            "provider_selections": selections,
        });
        ui.line(format_args!("{report:#}"));
    } else {
        let providers: String = lock.iter().map(|it| format!("+ provider {} v{}\n", it.source, it.version)).collect();
        // Terragrunt takes the first two words for the program and its version. Scripts that call a link expect no more.
        let version_line = format!("{peer} v{peer_version}");
        let rest = format!("on {platform}\n{providers}");
        ui.print(if product == Product::OXISOL {
            format!("{version_line} compatible (Oxisol v{version})\n{rest}")
        } else {
            format!("{version_line}\n{rest}\nThis `{}` is Oxisol v{version}.\n", product.command)
        });
    }
    Ok(ExitCode::SUCCESS)
}
