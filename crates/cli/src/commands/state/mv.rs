use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_model::Target;
use oxisol_project::Project;
use oxisol_syntax::Diagnostic;

use super::open_for_edit;
use crate::Result;
use crate::flags::Editing;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "A `moved` block does the same in a plan, where it can be reviewed.")]
pub(crate) struct Arguments {
    /// The address now.
    #[arg(value_name = "FROM")]
    from: String,
    /// The new address.
    #[arg(value_name = "TO")]
    to: String,
    /// Check the move, and change nothing.
    #[arg(long)]
    dry_run: bool,
    /// Move within, or out of, this file instead of the workspace's state.
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Move into this file, which is created if need be.
    #[arg(long, value_name = "FILE")]
    state_out: Option<PathBuf>,
    /// Keep the previous state in this file.
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// Keep the previous content of -state-out in this file.
    #[arg(long, value_name = "FILE")]
    backup_out: Option<PathBuf>,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.editing.messages.start(ui)?;
    let from = Target::parse(&arguments.from)?;
    let to = Target::parse(&arguments.to)?;
    let project = Project::load_for_state(&ui.context, &arguments.editing.variables)?;
    let locking = arguments.editing.lock.request(ui, "state-mv")?;
    let mut source = open_for_edit(&project, arguments.state, arguments.backup, locking)?.existing()?;
    // One file, opened twice, would be written twice, and the second write would drop what was moved.
    let origin = ui.context.resolve(source.session.location()).canonicalize().ok();
    let other =
        arguments.state_out.filter(|path| origin.is_none() || ui.context.resolve(path).canonicalize().ok() != origin);
    let open = |path| open_for_edit(&project, Some(path), arguments.backup_out, locking);
    let mut destination = other.map(open).transpose()?;
    if destination.is_none() && from == to {
        return Err(Diagnostic::error("Invalid target address", format!("{from} is already there.")).into());
    }

    let (rest, moving) = source.state.take(&from, &to)?;
    source.state = rest;
    destination.as_mut().unwrap_or(&mut source).state.put(moving)?;
    let from = from.to_string();
    let to = to.to_string();
    if arguments.dry_run {
        ui.log(&format!("Would move {from:?} to {to:?}"));
        return Ok(ExitCode::SUCCESS);
    }
    // In this order, a failure in between leaves the object in both states, and not in neither.
    if let Some(destination) = destination {
        destination.save()?;
    }
    source.save()?;
    ui.log(&format!("Move {from:?} to {to:?}"));
    ui.log("Successfully moved 1 object(s).");
    Ok(ExitCode::SUCCESS)
}
