use std::process::ExitCode;
use std::time::Duration;

use oxisol_backend::{Locking, StateFlags, workspace_override};
use oxisol_project::Project;

use crate::Result;
use crate::flags::{Messages, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The workspace for later commands in this folder.
    #[arg(value_name = "NAME")]
    name: String,
    /// Create the workspace if it does not exist.
    #[arg(long)]
    or_create: bool,
    #[command(flatten)]
    messages: Messages,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(Arguments { name, or_create, messages, variables }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    messages.start(ui)?;
    if workspace_override(&ui.context).is_some() {
        return Err(super::overridden(&ui.context, &name).into());
    }
    let project = Project::load_for_state(&ui.context, &variables)?;
    let backend = project.backend(StateFlags::default())?;
    let workspaces = backend.workspaces()?;
    let is_new = !workspaces.contains(&name);
    if is_new && !or_create {
        return Err(super::not_found(&name, &workspaces).hint("add -or-create to create it").into());
    }
    if is_new {
        ui.watch_signals()?;
        backend.create_workspace(&name, Some(Locking::new("workspace-new", Duration::ZERO)))?;
    }
    project.data_folder.select_workspace(&name)?;
    if is_new {
        ui.log(&format!("Created and switched to workspace {name:?}!"));
    } else if name != project.workspace {
        ui.log(&format!("Switched to workspace {name:?}."));
    }
    Ok(ExitCode::SUCCESS)
}
