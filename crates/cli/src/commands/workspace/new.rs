use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_backend::{StateFlags, workspace_override};
use oxisol_project::Project;
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::flags::{Lock, Messages, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The new workspace.
    #[arg(value_name = "NAME")]
    name: String,
    /// Start from a copy of this state file.
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    lock: Lock,
    #[command(flatten)]
    messages: Messages,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(Arguments { name, state, lock, messages, variables }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    messages.start(ui)?;
    if workspace_override(&ui.context).is_some_and(|current| current != name) {
        return Err(super::overridden(&ui.context, &name).into());
    }
    let project = Project::load_for_state(&ui.context, &variables)?;
    let backend = project.backend(StateFlags::default())?;
    if backend.workspaces()?.contains(&name) {
        let error =
            Diagnostic::error(format!("Workspace {name:?} already exists"), "A new workspace needs a new name.");
        return Err(error.hint(format!("run `oxisol workspace select {name}`")).into());
    }
    let first = state.map(|path| project.open_state_file(&path)).transpose()?;
    let lock = lock.request(ui, "workspace-new")?;
    ui.context.with_locking(lock, |locking| backend.create_workspace(&name, locking))?;
    if let Some(first) = first {
        let mut session = ui.context.with_locking(lock, |locking| backend.open(&name, locking))?;
        session.write(&first.state)?;
        session.close()?;
    }
    project.data_folder.select_workspace(&name)?;
    ui.log(&format!("Created and switched to workspace {name:?}!"));
    Ok(ExitCode::SUCCESS)
}
