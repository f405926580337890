use std::process::ExitCode;

use oxisol_engine::Parallelism;
use oxisol_project::{Observer, Project};

use crate::flags::{Editing, Input, StateFiles, parse_instance};
use crate::ui::Ui;
use crate::{Result, cloud};

#[derive(clap::Args)]
#[command(after_help = "An `import` block does the same in a plan, where it can be reviewed.")]
pub(crate) struct Arguments {
    /// An instance that the configuration declares.
    #[arg(value_name = "ADDRESS")]
    address: String,
    /// The object's ID, as its provider's documentation gives it.
    #[arg(value_name = "ID")]
    id: String,
    /// The folder of the configuration.
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    config: String,
    /// How many instances providers may work on at once.
    #[arg(long, value_name = "N", default_value = "0", hide_default_value = true)]
    parallelism: Parallelism,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    state: StateFiles,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.editing.messages.start(ui)?;
    ui.report_as_text(false);
    let address = parse_instance(&arguments.address)?;
    let mut project = Project::load_folder(&ui.context, &arguments.config, &arguments.editing.variables)?;
    project.require_files()?;
    let backend = project.backend(arguments.state.flags())?;
    cloud::use_stored_variables(ui, &mut project, &backend, &arguments.editing.variables)?;
    if arguments.input.is_allowed(&ui.context) && ui.shows_text() {
        project.ask_for_variables(ui)?;
    }
    let (loaded, opened) = project.load_with_state(&backend, arguments.editing.lock.request(ui, "import")?)?;
    loaded.import(opened, &address, &arguments.id, ui.progress(), arguments.parallelism)?;
    let success = "Import successful!";
    let result = format!("{address} is now in the state.");
    ui.log_as(&format!("{success} {result}"), &format!("\n{} {result}", ui.bold(success)));
    Ok(ExitCode::SUCCESS)
}
