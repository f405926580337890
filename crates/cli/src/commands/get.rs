use std::process::ExitCode;

use oxisol_install::ModuleInstaller;
use oxisol_project::Project;

use crate::Result;
use crate::flags::{Messages, TestDirectory, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Select the newest allowed versions, and download again what has no version.
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    messages: Messages,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.messages.start(ui)?;
    let settings = ui.context.cli_config()?;
    let project = Project::load(&ui.context, &arguments.variables)?;
    let mut installer = ModuleInstaller::new(&settings, project.data_folder.path(), arguments.update);
    project.install_modules(&arguments.tests.test_directory, &mut installer, &|text| ui.log(text))?;
    Ok(ExitCode::SUCCESS)
}
