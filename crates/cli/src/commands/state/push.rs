use std::io::{self, Read};
use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_context::Context;
use oxisol_project::Project;
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::flags::Editing;
use crate::ui::Ui;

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
    editing.messages.start(ui)?;
    let text = read(&ui.context, &path)
        .map_err(|error| Diagnostic::error("Cannot read the state", format!("{path}: {error}.")))?;
    let project = Project::load_for_state(&ui.context, &editing.variables)?;
    let backend = project.backend(StateFlags::default())?;
    let lock = editing.lock.request(ui, "state-push")?;
    // The stored state is not read here: with -force, one that is damaged can be overwritten.
    let mut session = ui.context.with_locking(lock, |locking| backend.open(&project.workspace, locking))?;
    let state = session.decode(text.into(), &path)?;
    session.push(state, force)?;
    session.close()?;
    Ok(ExitCode::SUCCESS)
}

fn read(context: &Context, path: &str) -> io::Result<Vec<u8>> {
    if path != "-" {
        return std::fs::read(context.resolve(path));
    }
    let mut text = Vec::new();
    io::stdin().read_to_end(&mut text)?;
    Ok(text)
}
