use std::process::ExitCode;

use oxisol_syntax::Diagnostic;

use super::list::Selection;
use crate::Result;
use crate::flags::OnlyJson;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    format: OnlyJson,
    #[command(flatten)]
    selection: Selection,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.format.check()?;
    let (opened, addresses) = arguments.selection.read(ui)?;
    let state = &opened.state;
    let mut identities = serde_json::Map::new();
    for address in addresses {
        let Some(identity) = state.instance(&address).and_then(|it| it.current.as_ref()?.identity.as_ref()) else {
            continue;
        };
        let identity = identity.to_json().and_then(|text| serde_json::from_slice(&text).map_err(|it| it.to_string()));
        let unreadable = |why| Diagnostic::error("Unreadable identity", format!("{address}: {why}."));
        identities.insert(address.to_string(), identity.map_err(unreadable)?);
    }
    ui.line(format_args!("{:#}", serde_json::Value::Object(identities)));
    Ok(ExitCode::SUCCESS)
}
