use std::process::ExitCode;

use oxisol_syntax::Diagnostic;

use super::storage::StorageFlags;
use crate::Result;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    storage: StorageFlags,
}

pub(crate) fn run(Arguments { storage }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let failed = |why: String| Diagnostic::error("Cannot move the server", why);
    let storage = storage.resolve_with_own_key(&ui.context)?;
    if storage.database.is_none() {
        return Err(failed("It has nowhere to go.".into()).hint("give -database, or set OXISOL_DATABASE").into());
    }
    let records = oxisol_server::move_to_postgres(&ui.context, &storage).map_err(|error| failed(error.to_string()))?;
    ui.line(format!("Moved and verified {records} records."));
    ui.line("Start each replica with the same -database and -storage, and the key in -key-file or OXISOL_SERVER_KEY.");
    Ok(ExitCode::SUCCESS)
}
