use std::process::ExitCode;

use oxisol_model::{Mode, Target};
use oxisol_project::Project;
use oxisol_syntax::{Diagnostic, Severity};

use crate::Result;
use crate::flags::{Editing, StateFiles, parse_instance};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "The next apply replaces a tainted instance. `apply -replace=ADDRESS` does that in one step.")]
pub(crate) struct Arguments {
    /// One instance, such as aws_instance.web[0].
    #[arg(value_name = "ADDRESS")]
    address: String,
    /// Succeed even if the state has no such instance.
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    state: StateFiles,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn taint(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    set_tainted(&arguments, ui, true)
}

pub(crate) fn untaint(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    set_tainted(&arguments, ui, false)
}

fn set_tainted(arguments: &Arguments, ui: &mut Ui, is_tainted: bool) -> Result<ExitCode> {
    arguments.editing.messages.start(ui)?;
    let address = parse_instance(&arguments.address)?;
    if address.mode() != Mode::Managed {
        return Err(Diagnostic::error(
            format!("Resource instance {address} cannot be tainted"),
            format!("{address} is never replaced."),
        )
        .into());
    }
    let project = Project::load_for_state(&ui.context, &arguments.editing.variables)?;
    let lock = arguments.editing.lock.request(ui, if is_tainted { "taint" } else { "untaint" })?;
    let mut opened = project.open_state(arguments.state.flags(), lock)?;
    match opened.state.set_tainted(&address, is_tainted) {
        None => {
            let mut missing = opened.state.not_found(&Target::Instance(address)).titled("No such resource instance");
            if arguments.allow_missing {
                missing.severity = Severity::Warning;
            }
            ui.check(missing.into())?;
        }
        Some(false) if !is_tainted => {
            return Err(Diagnostic::error(
                "Resource instance is not tainted",
                format!("{address} has no mark to clear."),
            )
            .into());
        }
        Some(_) => {
            opened.save()?;
            let result = if is_tainted { "tainted: the next apply replaces it" } else { "no longer tainted" };
            ui.log(&format!("{address} is {result}."));
        }
    }
    Ok(ExitCode::SUCCESS)
}
