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
    let mut text = String::new();
    for name in project.backend(StateFlags::default())?.workspaces()? {
        let marker = if name == project.workspace { '*' } else { ' ' };
        text += &format!("{marker} {name}\n");
    }
    ui.line(text);
    Ok(ExitCode::SUCCESS)
}
