use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_model::ProviderSource;
use oxisol_project::Project;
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
    let Arguments { from, to, auto_approve, state, backup, editing } = arguments;
    let project = Project::load_for_state(&ui.context, &editing.variables)?;
    let mut opened = open_for_edit(&project, state, backup, editing.lock.request(ui, "state-replace-provider")?)?;
    let changed = opened.state.replace_provider(&from, &to);
    if changed.is_empty() {
        ui.line(format_args!("No resource in the state has the provider {from}."));
        return Ok(ExitCode::SUCCESS);
    }
    let list: String = changed.iter().map(|address| format!("  {address}\n")).collect();
    ui.print(format!("These resources pass from {from} to {to}:\n\n{list}"));
    if !auto_approve && !ui.confirm("Replace the provider?", "")? {
        return Err(Diagnostic::error("Not approved", "The state is as it was.").into());
    }
    opened.save()?;
    ui.line(format_args!("\nReplaced the provider of {} resource(s).", changed.len()));
    Ok(ExitCode::SUCCESS)
}
