use std::process::ExitCode;

use oxisol_backend::{StateFlags, state_file};
use oxisol_model::TERRAFORM_VERSION;

use crate::flags::Variables;
use crate::project::Project;
use crate::ui::Ui;
use crate::{Result, leak};

#[derive(clap::Args)]
#[command(after_help = "The output holds sensitive values in the clear.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let opened =
        leak(Project::load_for_state(ui, &arguments.variables)?.open_state(ui, StateFlags::default(), None)?);
    if opened.session.has_state() {
        opened.state.terraform_version = TERRAFORM_VERSION.into();
        ui.print(state_file::encode(&opened.state)?);
    }
    Ok(ExitCode::SUCCESS)
}
