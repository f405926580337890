use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_model::Target;
use oxisol_project::Project;

use super::open_for_edit;
use crate::Result;
use crate::flags::Editing;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "A `removed` block does the same in a plan, where it can be reviewed.")]
pub(crate) struct Arguments {
    /// Instances, resources or modules.
    #[arg(value_name = "ADDRESS", required = true)]
    addresses: Vec<String>,
    /// List what would be forgotten, and change nothing.
    #[arg(long)]
    dry_run: bool,
    /// Edit this file instead of the workspace's state.
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Keep the previous state in this file.
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.editing.messages.start(ui)?;
    let targets = arguments.addresses.iter().map(|text| Target::parse(text)).collect::<Result<Vec<_>, _>>()?;
    let project = Project::load_for_state(&ui.context, &arguments.editing.variables)?;
    let locking = arguments.editing.lock.request(ui, "state-rm")?;
    let mut opened = open_for_edit(&project, arguments.state, arguments.backup, locking)?.existing()?;
    let verb = if arguments.dry_run { "Would remove" } else { "Removed" };
    let mut lines = Vec::new();
    for target in &targets {
        for address in opened.state.find(target) {
            opened.state.remove_instance(&address);
            lines.push(format!("{verb} {address}"));
        }
    }
    if arguments.dry_run {
        if lines.is_empty() {
            lines.push("Would have removed nothing.".into());
        }
    } else if lines.is_empty() {
        let errors = opened.state.none_found(&targets).into_iter();
        return Err(errors.map(|error| error.titled("Invalid target address")).collect());
    } else {
        opened.save()?;
        lines.push(format!("Successfully removed {} resource instance(s).", lines.len()));
    }
    for line in &lines {
        ui.log(line);
    }
    Ok(ExitCode::SUCCESS)
}
