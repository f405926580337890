use std::process::ExitCode;

use oxisol_backend::DataFolder;

use crate::Result;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {}

pub(crate) fn run(_: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.line(DataFolder::from_environment().workspace()?);
    Ok(ExitCode::SUCCESS)
}
