use std::process::ExitCode;

use crate::Result;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {}

pub(crate) fn run(_: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.line(ui.context.data_folder().workspace()?);
    Ok(ExitCode::SUCCESS)
}
