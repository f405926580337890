use std::process::ExitCode;

use oxisol_model::Target;
use oxisol_project::Project;

use crate::flags::{StateFile, Variables, parse_instance};
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// One instance, such as aws_instance.web[0].
    #[arg(value_name = "ADDRESS")]
    address: String,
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
    let address = parse_instance(&arguments.address)?;
    let project = Project::load_for_state(&ui.context, &arguments.variables)?;
    let opened = project.open_state(arguments.state.flags(), None)?.existing()?;
    let state = &opened.state;
    if state.instance(&address).is_none() {
        return Err(state.not_found(&Target::Instance(address)).into());
    }
    let providers = project.providers()?;
    ui.write(|out| oxisol_render::write_instance(out, state, &address, &providers.catalog, ui.style))?;
    exit::without_freeing(ui, Some(&providers), exit::SUCCESS)
}
