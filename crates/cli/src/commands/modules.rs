use std::process::ExitCode;

use oxisol_config::{Config, ModuleNode};
use oxisol_project::Project;
use oxisol_render::Tree;
use serde_json::{Value, json};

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
        let modules: Vec<_> = config.modules.iter().skip(1).map(describe).collect();
        // As in Terraform, no modules are null and not an empty list.
        let modules = if modules.is_empty() { Value::Null } else { modules.into() };
        ui.line(json!({ "format_version": "1.0", "modules": modules }));
    } else if config.root().children.is_empty() {
        ui.line("No modules found in configuration.");
    } else {
        ui.line(format_args!("\nModules declared by configuration:\n{}", tree(&config, config.root())));
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(node: &ModuleNode) -> Value {
    json!({ "key": node.call_name, "source": node.source, "version": node.version.as_deref().unwrap_or_default() })
}

fn tree(config: &Config, node: &ModuleNode) -> Tree {
    let mut label = if node.path.is_root() { ".".into() } else { format!("\"{}\"[{}]", node.call_name, node.source) };
    if let Some(version) = &node.version {
        label += &format!(" {version}");
    }
    if let Some(constraint) = &node.version_constraint {
        label += &format!(" ({constraint})");
    }
    Tree { label, children: node.children.values().map(|child| tree(config, &config.modules[*child])).collect() }
}
