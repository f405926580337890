use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_syntax::Diagnostic;

use super::storage::StorageFlags;
use crate::Result;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The file with the new key. It is made if it is missing.
    #[arg(value_name = "NEW_KEY_FILE")]
    new_key_file: PathBuf,
    #[command(flatten)]
    storage: StorageFlags,
}

pub(crate) fn run(Arguments { new_key_file, storage }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let rotated = oxisol_server::rotate_key(&ui.context, &storage.resolve(&ui.context)?, &new_key_file);
    rotated.map_err(|error| Diagnostic::error("Cannot rotate the key", error.to_string()))?;
    ui.line(format!(
        "Start the server with -key-file={}. Earlier backups still need the old key.",
        new_key_file.display()
    ));
    Ok(ExitCode::SUCCESS)
}
