use std::process::ExitCode;

use crate::Result;
use crate::flags::Messages;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    messages: Messages,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.messages.start(ui)?;
    ui.log(&ui.context.data_folder().workspace()?);
    Ok(ExitCode::SUCCESS)
}
