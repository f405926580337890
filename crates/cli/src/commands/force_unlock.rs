use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_project::Project;
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::Result;
use crate::flags::{Messages, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The lock's ID, from the error that named its holder.
    #[arg(value_name = "LOCK_ID")]
    id: String,
    /// Do not ask first.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    messages: Messages,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.messages.start(ui)?;
    let project = Project::load_for_state(&ui.context, &arguments.variables)?;
    let backend = project.backend(StateFlags::default())?;
    let danger = "If its holder is still running, two runs may then write the state at once.";
    if !arguments.force && !backend.is_local() && !ui.confirm("Release the lock?", danger)? {
        return Err(Diagnostic::error("Not approved", "The lock is still held.").into());
    }
    let mut diagnostics = Diagnostics::new();
    let released = backend.force_unlock(&project.workspace, &arguments.id, &mut diagnostics);
    diagnostics.extend(released.err());
    ui.context.check(diagnostics)?;
    ui.log("The state is unlocked.");
    Ok(ExitCode::SUCCESS)
}
