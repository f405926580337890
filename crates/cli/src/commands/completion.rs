use std::process::ExitCode;

use crate::Result;
use crate::completion::shells::Shell;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "`oxisol -install-autocomplete` has each of your shells load its script.")]
pub(crate) struct Arguments {
    /// bash, fish or zsh.
    #[arg(value_name = "SHELL")]
    shell: Shell,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.print(arguments.shell.script());
    Ok(ExitCode::SUCCESS)
}
