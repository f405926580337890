use std::process::ExitCode;

use oxisol_config::RootModule;
use oxisol_engine::Applied;

use crate::flags::{Editing, Input, StateFiles, parse_instance};
use crate::project::{DEFAULT_PARALLELISM, Project, disk};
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
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PARALLELISM)]
    parallelism: usize,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    state: StateFiles,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.report_as_text(false);
    let address = parse_instance(&arguments.address)?;
    let root = ui.require(RootModule::load(&disk(), ui.sources.clone(), &arguments.config))?;
    let mut project = Project::with_root(ui, root, &arguments.editing.variables)?;
    project.require_files()?;
    let backend = project.backend(arguments.state.flags())?;
    cloud::use_stored_variables(ui, &mut project, &backend, &arguments.editing.variables)?;
    if arguments.input.is_allowed() {
        project.ask_for_variables(ui)?;
    }
    let (loaded, mut opened) = project.load_with_state(ui, &backend, arguments.editing.lock.locking("import"))?;
    ui.check(loaded.project.check_variables())?;
    let engine = loaded.engine(ui, arguments.parallelism)?;
    let Applied { state, diagnostics } =
        engine.import(&opened.state, loaded.project.inputs.values.clone(), &address, &arguments.id);
    ui.check(diagnostics)?;
    opened.state = state;
    opened.save()?;
    ui.note(&format!("{} {address} is now in the state.", ui.bold("Import successful!")));
    Ok(ExitCode::SUCCESS)
}
