use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_syntax::Diagnostic;

use super::storage::StorageFlags;
use crate::Result;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The file to write. It must not exist.
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    storage: StorageFlags,
}

pub(crate) fn run(Arguments { file, storage }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let written = oxisol_server::back_up(&ui.context, &storage.resolve(&ui.context)?, &file);
    let records = written.map_err(|error| Diagnostic::error("Cannot back up the server", error.to_string()))?;
    ui.line(format!("Wrote and verified {records} records in {}.", file.display()));
    ui.line("The key is not among them, and a restore needs it.");
    Ok(ExitCode::SUCCESS)
}
