use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_engine::Parallelism;
use oxisol_model::Silent;
use oxisol_project::{Loaded, Project};

use crate::flags::Variables;
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
#[command(after_help = "To draw it: oxisol graph | dot -Tsvg > graph.svg")]
pub(crate) struct Arguments {
    /// Also show variables, local values, outputs and providers. Every operation walks the same graph, so plan,
    /// plan-refresh-only, plan-destroy and apply are alike.
    #[arg(long = "type", value_name = "TYPE", value_parser = ["plan", "plan-refresh-only", "plan-destroy", "apply"])]
    kind: Option<String>,
    /// The language of the graph: dot, for Graphviz, or mermaid.
    #[arg(long, value_name = "FORMAT", default_value = "dot", value_parser = ["dot", "mermaid"])]
    format: String,
    /// As -type=apply, for the configuration in this saved plan.
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    // A cycle is an error that names its members, so no graph has one to draw.
    #[arg(long, hide = true)]
    draw_cycles: bool,
    // Terraform ignores it too.
    #[arg(long, hide = true)]
    module_depth: Option<i64>,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let (loaded, opened) = match &arguments.plan {
        Some(path) => {
            let saved = ui.context.read_plan(path, &arguments.variables)?;
            (Loaded::from_saved(&ui.context, &saved, &arguments.variables)?, None)
        }
        None => {
            let (loaded, opened) = Project::load(&ui.context, &arguments.variables)?.load_to_inspect()?;
            (loaded, Some(opened))
        }
    };
    let engine = loaded.engine(&Silent, Parallelism::default())?;
    let drawing = match &opened {
        Some(opened) if arguments.kind.is_none() => engine.resource_graph(&opened.state),
        _ => engine.full_graph(),
    };
    ui.print(if arguments.format == "mermaid" { drawing.mermaid() } else { drawing.dot() });
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}
