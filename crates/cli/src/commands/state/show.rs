use std::process::ExitCode;

use oxisol_model::Target;

use crate::flags::{StateFile, Variables, parse_instance};
use crate::project::Project;
use crate::ui::Ui;
use crate::{Result, leak};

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
    let project = Project::load_for_state(ui, &arguments.variables)?;
    let state = &leak(project.open_state(ui, arguments.state.flags(), None)?.existing()?).state;
    if state.instance(&address).is_none() {
        return Err(state.not_found(&Target::Instance(address)).into());
    }
    let providers = project.providers(ui)?;
    ui.write(|out| oxisol_render::write_instance(out, state, &address, &providers.catalog, ui.style))?;
    Ok(ExitCode::SUCCESS)
}
