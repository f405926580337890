use std::process::ExitCode;

use oxisol_render::Summary;

use super::apply::plan_and_apply;
use crate::Result;
use crate::flags::{Goal, Operation, Scope, plan_options};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "To review or save the plan first, run `oxisol plan -destroy`.")]
pub(crate) struct Arguments {
    /// Do not ask first.
    #[arg(long)]
    auto_approve: bool,
    /// Succeed even if a destroy leaves objects that have `destroy = false`.
    #[arg(long)]
    suppress_forget_errors: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    operation: Operation,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let Arguments { auto_approve, suppress_forget_errors, scope, operation } = arguments;
    operation.start_report(ui)?;
    let options = plan_options(&ui.context, &Goal { destroy: true, ..Goal::default() }, &scope)?;
    plan_and_apply(ui, &operation, options, auto_approve, suppress_forget_errors, Summary::Destroy)
}
