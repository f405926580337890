use std::process::ExitCode;

use oxisol_engine::Planned;
use oxisol_syntax::Diagnostic;

use crate::cloud::Remote;
use crate::flags::{Goal, Operation, Scope, plan_options};
use crate::stages::{execute, locate, prepare, validated_engine};
use crate::ui::Ui;
use crate::{Result, leak};

const PURPOSE: &str = "OperationTypeRefresh";

#[derive(clap::Args)]
#[command(after_help = "This does not ask first. `oxisol apply -refresh-only` shows what it would record, and asks.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    operation: Operation,
}

pub(crate) fn run(Arguments { scope, operation }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    operation.start_report(ui);
    let mut options = plan_options(&Goal { refresh_only: true, ..Goal::default() }, &scope)?;
    let (project, backend) = locate(ui, &operation, false)?;
    if let Some(remote) = Remote::find(ui, &project, &backend)? {
        return remote.apply(&operation, &options, true);
    }
    let (loaded, opened) = prepare(ui, project, &backend, &operation, &mut options, PURPOSE)?;
    if opened.state.managed_instances().next().is_none() {
        ui.warn(Diagnostic::warning("Nothing to refresh", "The state has no managed object."));
    }
    let engine = leak(validated_engine(ui, &loaded, &operation)?);
    let Planned { mut plan, diagnostics, values } = engine.plan(leak(opened.state), &options);
    drop(values);
    ui.check(diagnostics)?;
    // Unlike `apply -refresh-only`, this leaves an output as it is where its value cannot be known.
    plan.outputs.retain(|_, output| output.after.is_wholly_known());
    let state = execute(ui, engine, leak(plan), options.inputs, opened.session)?;
    ui.show_warnings();
    ui.show_outputs(state, &loaded.providers.catalog)?;
    Ok(ExitCode::SUCCESS)
}
