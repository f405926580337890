use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_model::ProviderSource;
use oxisol_project::Project;
use oxisol_render::Level;
use oxisol_syntax::Diagnostic;

use super::open_for_edit;
use crate::Result;
use crate::flags::Editing;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The source that the state names, such as hashicorp/aws.
    #[arg(value_name = "FROM", value_parser = ProviderSource::parse)]
    from: ProviderSource,
    /// The source to name instead.
    #[arg(value_name = "TO", value_parser = ProviderSource::parse)]
    to: ProviderSource,
    /// Do not ask first.
    #[arg(long)]
    auto_approve: bool,
    /// Edit this file instead of the workspace's state.
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Keep the previous state in this file.
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.editing.messages.start(ui)?;
    let Arguments { from, to, auto_approve, state, backup, editing } = arguments;
    let project = Project::load_for_state(&ui.context, &editing.variables)?;
    let mut opened = open_for_edit(&project, state, backup, editing.lock.request(ui, "state-replace-provider")?)?;
    let changed = opened.state.replace_provider(&from, &to);
    if changed.is_empty() {
        ui.log(&format!("No resource in the state has the provider {from}."));
        return Ok(ExitCode::SUCCESS);
    }
    let addresses: Vec<_> = changed.iter().map(ToString::to_string).collect();
    announce(ui, &from, &to, addresses);
    if !auto_approve && !ui.confirm("Replace the provider?", "")? {
        return Err(Diagnostic::error("Not approved", "The state is as it was.").into());
    }
    opened.save()?;
    let result = format!("Replaced the provider of {} resource(s).", changed.len());
    ui.log_as(&result, &format!("\n{result}"));
    Ok(ExitCode::SUCCESS)
}

fn announce(ui: &Ui, from: &ProviderSource, to: &ProviderSource, addresses: Vec<String>) {
    let heading = format!("These resources pass from {from} to {to}");
    if ui.shows_text() {
        let list: String = addresses.iter().map(|address| format!("  {address}\n")).collect();
        ui.print(format!("{heading}:\n\n{list}"));
    }
    if let Some(stream) = ui.stream() {
        let fields =
            [("from", from.to_string().into()), ("resources", addresses.into()), ("to", to.to_string().into())];
        stream.message(Level::Info, "replace_provider", &heading, &fields);
    }
}
