use std::process::ExitCode;

use oxisol_render::Summary;

use super::apply::plan_and_apply;
use crate::Result;
use crate::flags::{Goal, Operation, Recursion, Scope, plan_options};
use crate::recursive::apply::Request;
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
    #[command(flatten)]
    recursion: Recursion,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let Arguments { auto_approve, suppress_forget_errors, scope, operation, recursion } = arguments;
    operation.start_report(ui)?;
    let options = plan_options(&ui.context, &Goal { destroy: true, ..Goal::default() }, &scope)?;
    let request = Request {
        recursion: &recursion,
        operation: &operation,
        is_approved: auto_approve,
        may_forget: suppress_forget_errors,
        summary: Summary::Destroy,
    };
    plan_and_apply(ui, &request, options)
}
