use std::process::ExitCode;

use oxisol_model::{InstanceAddress, Target};
use oxisol_project::{OpenState, Project, Providers};
use oxisol_render::{json, write_instance};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::flags::{JsonInto, StateFile, Variables, parse_instance};
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// One instance, such as aws_instance.web[0].
    #[arg(value_name = "ADDRESS")]
    address: String,
    /// Print JSON, in which sensitive values are not hidden.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonInto,
    /// Show sensitive values.
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    state: StateFile,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.style.show_sensitive = arguments.show_sensitive;
    let document = arguments.json_into.document(ui, arguments.json)?;
    let mut errors = Diagnostics::new();
    let found = errors.take(find(&arguments, ui));
    let mut instance = None;
    if let Some(Found { address, opened, providers }) = &found
        && document.is_wanted()
    {
        instance =
            errors.take(json::Instance::new(&opened.state, address, &providers.catalog).map_err(Diagnostic::from));
    }
    let diagnostics = ui.take_held(errors);
    document.write(ui, |out| json::write_instance(out, instance, &diagnostics, &ui.sources))?;
    if document.replaces_text {
        return Ok(if diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }
    ui.check(diagnostics)?;
    let Some(Found { address, opened, providers }) = &found else { return Ok(ExitCode::FAILURE) };
    ui.write(|out| write_instance(out, &opened.state, address, &providers.catalog, ui.style))?;
    exit::without_freeing(ui, Some(providers), exit::SUCCESS)
}

/// An instance that is in the state, with what is needed to show it.
struct Found {
    address: InstanceAddress,
    opened: OpenState,
    providers: Providers,
}

fn find(arguments: &Arguments, ui: &Ui) -> Result<Found> {
    let address = parse_instance(&arguments.address)?;
    let project = Project::load_for_state(&ui.context, &arguments.variables)?;
    let opened = project.open_state(arguments.state.flags(), None)?.existing()?;
    if opened.state.instance(&address).is_none() {
        return Err(opened
            .state
            .not_found(&Target::Instance(address))
            .titled("No instance found for the given address!")
            .into());
    }
    let providers = project.providers_for(&opened.state)?;
    Ok(Found { address, opened, providers })
}
