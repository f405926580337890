use std::process::ExitCode;

use oxisol_config::{Config, ModuleNode};
use oxisol_project::Project;
use oxisol_render::Tree;
use serde_json::json;

use crate::Result;
use crate::flags::Variables;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let project = Project::load(&ui.context, &arguments.variables)?;
    let config = project.configuration(&project.providers()?)?;
    if arguments.json {
        let describe = |node: &ModuleNode| json!({ "key": node.call_name, "source": node.source, "version": node.version.as_deref().unwrap_or_default() });
        let modules: Vec<_> = config.modules.iter().skip(1).map(describe).collect();
        ui.line(json!({ "format_version": "1.0", "modules": Some(modules).filter(|all| !all.is_empty()) }));
    } else if config.root().children.is_empty() {
        ui.line("No modules found in configuration.");
    } else {
        ui.line(format_args!("\nModules declared by configuration:\n{}", tree(&config, config.root())));
    }
    Ok(ExitCode::SUCCESS)
}

fn tree(config: &Config, node: &ModuleNode) -> Tree {
    let mut label = if node.path.is_root() { ".".into() } else { format!("\"{}\"[{}]", node.call_name, node.source) };
    label.extend(node.version.iter().map(|version| format!(" {version}")));
    label.extend(node.version_constraint.iter().map(|constraint| format!(" ({constraint})")));
    Tree { label, children: node.children.values().map(|child| tree(config, &config.modules[*child])).collect() }
}
