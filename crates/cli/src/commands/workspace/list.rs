use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_project::Project;
use oxisol_render::json::{self, ListedWorkspace};
use oxisol_syntax::Diagnostics;

use crate::Result;
use crate::flags::{JsonInto, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Print JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonInto,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let document = arguments.json_into.document(ui, arguments.json)?;
    let mut errors = Diagnostics::new();
    let workspaces = errors.take(list(&arguments, ui)).unwrap_or_default();
    let diagnostics = ui.take_held(errors);
    document.write(ui, |out| json::write_workspaces(out, &workspaces, &diagnostics, &ui.sources))?;
    if document.replaces_text {
        return Ok(if diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }
    ui.check(diagnostics)?;
    let mut text = String::new();
    for ListedWorkspace { name, is_current } in workspaces {
        let marker = if is_current { '*' } else { ' ' };
        text += &format!("{marker} {name}\n");
    }
    ui.line(text);
    Ok(ExitCode::SUCCESS)
}

fn list(arguments: &Arguments, ui: &Ui) -> Result<Vec<ListedWorkspace>> {
    let project = Project::load_for_state(&ui.context, &arguments.variables)?;
    let names = project.backend(StateFlags::default())?.workspaces()?;
    Ok(names.into_iter().map(|name| ListedWorkspace { is_current: name == project.workspace, name }).collect())
}
