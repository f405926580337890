use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_model::Target;
use oxisol_syntax::Diagnostic;

use super::open_for_edit;
use crate::Result;
use crate::flags::Editing;
use crate::project::Project;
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
    let (from, to) = (Target::parse(&arguments.from)?, Target::parse(&arguments.to)?);
    let project = Project::load_for_state(ui, &arguments.editing.variables)?;
    let locking = arguments.editing.lock.locking("state-mv");
    let mut source = open_for_edit(ui, &project, arguments.state, arguments.backup, locking)?.existing()?;
    // One file, opened twice, would be written twice, and the second write would drop what was moved.
    let origin = Path::new(&source.session.location()).canonicalize().ok();
    let other = arguments.state_out.filter(|path| origin.is_none() || path.canonicalize().ok() != origin);
    let open = |path| open_for_edit(ui, &project, Some(path), arguments.backup_out, locking);
    let mut destination = other.map(open).transpose()?;
    if destination.is_none() && from == to {
        return Err(Diagnostic::error("Invalid move", format!("{from} is already there.")).into());
    }

    let moving;
    (source.state, moving) = source.state.take(&from, &to)?;
    destination.as_mut().unwrap_or(&mut source).state.put(moving)?;
    let (from, to) = (from.to_string(), to.to_string());
    if arguments.dry_run {
        ui.line(format_args!("Would move {from:?} to {to:?}"));
        return Ok(ExitCode::SUCCESS);
    }
    // In this order, a failure in between leaves the object in both states, and not in neither.
    destination.into_iter().chain([source]).try_for_each(|opened| opened.save())?;
    ui.line(format_args!("Move {from:?} to {to:?}\nSuccessfully moved 1 object(s)."));
    Ok(ExitCode::SUCCESS)
}
