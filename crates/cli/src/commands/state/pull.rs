use std::process::ExitCode;

use oxisol_backend::StateFlags;
use oxisol_formats::state_file;
use oxisol_model::TERRAFORM_VERSION;
use oxisol_project::Project;

use crate::flags::Variables;
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
#[command(after_help = "The output holds sensitive values in the clear.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let project = Project::load_for_state(&ui.context, &arguments.variables)?;
    let mut opened = project.open_state(StateFlags::default(), None)?;
    if opened.session.has_state() {
        opened.state.terraform_version = TERRAFORM_VERSION.into();
        ui.print(state_file::encode(&opened.state)?);
    }
    exit::without_freeing(ui, None, exit::SUCCESS)
}
