use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_backend::{DataFolder, StateFlags};
use oxisol_syntax::Diagnostic;

use crate::flags::{Lock, Variables};
use crate::project::Project;
use crate::ui::Ui;
use crate::{Result, signals};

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
    variables: Variables,
}

pub(crate) fn run(Arguments { name, state, lock, variables }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    if DataFolder::workspace_override().is_some_and(|current| current != name) {
        return Err(super::overridden(&name).into());
    }
    let project = Project::load_for_state(ui, &variables)?;
    let backend = project.backend(StateFlags::default())?;
    if backend.workspaces()?.contains(&name) {
        let error = Diagnostic::error("The workspace exists", format!("There is already a workspace {name:?}."));
        return Err(error.hint(format!("run `oxisol workspace select {name}`")).into());
    }
    let first = state.map(|path| project.read_state_file(&path)).transpose()?;
    let locking = lock.locking("workspace-new");
    signals::watch()?;
    backend.create_workspace(&name, locking)?;
    if let Some(first) = first {
        let mut session = backend.open(&name, locking)?;
        session.write(&first)?;
        session.close()?;
    }
    project.data_folder.select_workspace(&name)?;
    ui.line(format_args!("Created and switched to workspace {name:?}!"));
    Ok(ExitCode::SUCCESS)
}
