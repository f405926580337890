use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_syntax::Diagnostic;

use super::storage::StorageFlags;
use crate::Result;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What `server backup` wrote.
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    storage: StorageFlags,
}

pub(crate) fn run(Arguments { file, storage }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let restored = oxisol_server::restore(&ui.context, &file, &storage.resolve(&ui.context)?);
    let records = restored.map_err(|error| Diagnostic::error("Cannot restore the server", error.to_string()))?;
    ui.line(format!("Restored and verified {records} records. Start the server with the same flags and key."));
    Ok(ExitCode::SUCCESS)
}
