use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_backend::StateFlags;

use crate::Result;
use crate::flags::Variables;
use crate::project::{DEFAULT_PARALLELISM, Loaded, Project};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "To draw it: oxisol graph | dot -Tsvg > graph.svg")]
pub(crate) struct Arguments {
    /// Also show variables, local values, outputs and providers. Every operation walks the same graph, so plan,
    /// plan-refresh-only, plan-destroy and apply are alike.
    #[arg(long = "type", value_name = "TYPE", value_parser = ["plan", "plan-refresh-only", "plan-destroy", "apply"])]
    kind: Option<String>,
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
    let (loaded, state) = match &arguments.plan {
        Some(path) => (Loaded::from_saved(ui, &Project::read_plan(ui, path, &arguments.variables)?)?, None),
        None => {
            let (loaded, state) =
                Project::load(ui, &arguments.variables)?.load_to_inspect(ui, StateFlags::default())?;
            (loaded, arguments.kind.is_none().then_some(state))
        }
    };
    let engine = loaded.engine(ui, DEFAULT_PARALLELISM)?;
    ui.print(state.map_or_else(|| engine.full_graph(), |state| engine.resource_graph(state)));
    Ok(ExitCode::SUCCESS)
}
