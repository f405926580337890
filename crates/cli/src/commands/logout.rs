use std::process::ExitCode;

use oxisol_install::{Forgotten, forget_token};
use oxisol_syntax::Diagnostic;
use oxisol_tfe::check_host_name;

use super::login::Arguments;
use crate::Result;
use crate::ui::Ui;

pub(crate) fn run(Arguments { host }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let host = check_host_name(&host)?;
    let Forgotten { was_stored, remains } = forget_token(&ui.context, &host)?;
    ui.line(match was_stored {
        true => format!("Success! The token for {host} is removed here. It stays valid until you revoke it there."),
        false => format!("No token for {host} was stored."),
    });
    if remains {
        let detail = format!("A TF_TOKEN_ variable or a `credentials` block still gives one for {host}.");
        return Err(Diagnostic::error("A token remains", detail).hint("remove it there").into());
    }
    Ok(ExitCode::SUCCESS)
}
