use std::io::{self, Read};
use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_syntax::Diagnostic;

use crate::flags::Editing;
use crate::project::Project;
use crate::ui::Ui;
use crate::{Result, signals};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A state file, or `-` for the standard input.
    #[arg(value_name = "FILE")]
    path: String,
    /// Overwrite a state that is newer, or of another lineage.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn run(Arguments { path, force, editing }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let mut text = Vec::new();
    let read = if path == "-" { io::stdin().read_to_end(&mut text).map(|_| text) } else { std::fs::read(&path) };
    let text = read.map_err(|error| Diagnostic::error("Cannot read the state", format!("{path}: {error}.")))?;
    let project = Project::load_for_state(ui, &editing.variables)?;
    signals::watch()?;
    let mut session =
        project.backend(StateFlags::default())?.open(&project.workspace, editing.lock.locking("state-push"))?;
    session.push(session.decode(text.into(), &path)?, force)?;
    session.close()?;
    Ok(ExitCode::SUCCESS)
}
