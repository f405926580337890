use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_project::Project;

use crate::Result;
use crate::flags::Variables;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let project = Project::load_for_state(&ui.context, &arguments.variables)?;
    let line = |name: String| format!("{} {name}\n", if name == project.workspace { '*' } else { ' ' });
    ui.line(project.backend(StateFlags::default())?.workspaces()?.into_iter().map(line).collect::<String>());
    Ok(ExitCode::SUCCESS)
}
