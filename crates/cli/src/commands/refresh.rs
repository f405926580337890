use std::process::ExitCode;

use oxisol_project::{LockRequest, Run};

use crate::cloud::Remote;
use crate::flags::{Goal, Operation, Scope, plan_options};
use crate::ui::Ui;
use crate::{Result, exit};

#[derive(clap::Args)]
#[command(after_help = "This does not ask first. `oxisol apply -refresh-only` shows what it would record, and asks.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    operation: Operation,
}

pub(crate) fn run(Arguments { scope, operation }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    operation.start_report(ui)?;
    let options = plan_options(&ui.context, &Goal { refresh_only: true, ..Goal::default() }, &scope)?;
    let (project, backend) = operation.locate(ui, false)?;
    if let Some(remote) = Remote::find(ui, &project, &backend)? {
        return remote.apply(&operation, &options, true);
    }
    let (loaded, opened) = operation.load(ui, project, &backend, LockRequest::REFRESH)?;
    let mut run = Run::new(&loaded, opened, options, ui, operation.parallelism)?;
    let applied = run.refresh()?;
    ui.show_warnings();
    ui.show_outputs(&applied.state, &loaded.providers.catalog)?;
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}
