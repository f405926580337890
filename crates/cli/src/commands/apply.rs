use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_backend::PlanFile;
use oxisol_engine::{PlanOptions, check_nothing_forgotten};
use oxisol_model::{Plan, PlanMode, Target};
use oxisol_project::{ApplyResult, Approval, Loaded, LockRequest, OpenState, Run};
use oxisol_render::Summary;
use oxisol_syntax::Diagnostic;

use crate::cloud::{self, Remote};
use crate::flags::{Goal, Operation, Recursion, Scope, plan_options};
use crate::recursive::apply::Request;
use crate::ui::Ui;
use crate::{Result, approval, exit};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A plan from `oxisol plan -out=FILE`, to carry out without asking. By default a new plan is made and shown.
    #[arg(value_name = "PLAN")]
    plan: Option<PathBuf>,
    /// Do not ask first.
    #[arg(long)]
    auto_approve: bool,
    /// Succeed even if a destroy leaves objects that have `destroy = false`.
    #[arg(long)]
    suppress_forget_errors: bool,
    #[command(flatten)]
    goal: Goal,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    operation: Operation,
    #[command(flatten)]
    recursion: Recursion,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let Arguments { plan, auto_approve, suppress_forget_errors, goal, scope, operation, recursion } = arguments;
    operation.start_report(ui)?;
    let options = plan_options(&ui.context, &goal, &scope)?;
    let request = Request {
        recursion: &recursion,
        operation: &operation,
        is_approved: auto_approve,
        may_forget: suppress_forget_errors,
        summary: Summary::Apply,
    };
    let Some(path) = plan else { return plan_and_apply(ui, &request, options) };
    if let Some(saved) = PlanFile::new(&ui.context, &path).read_if_set()? {
        let changed = ("-changed", recursion.changed.is_some());
        if let Some((name, _)) = operation.flags_for_one_root(&options).iter().chain([&changed]).find(|flag| flag.1) {
            let detail = format!("{name} cannot be used with a saved plan of several root modules.");
            return Err(Diagnostic::error("Conflicting flags", detail).into());
        }
        return request.apply_saved_set(ui, &path, &saved);
    }
    recursion.is_asked(&[("The saved plan of one root module", true)])?;
    apply_saved(ui, &path, &operation, &options, suppress_forget_errors)
}

pub(super) fn plan_and_apply(ui: &Ui, request: &Request<'_>, options: PlanOptions) -> Result<ExitCode> {
    let &Request { recursion, operation, is_approved, may_forget, summary } = request;
    if operation.json && !is_approved {
        let error = Diagnostic::error("Plan file or auto-approve required", "With -json, Oxisol cannot ask for it.");
        return Err(error.hint("add -auto-approve, or apply a saved plan").into());
    }
    if operation.is_recursive(recursion, &options)? {
        return request.plan_and_apply_all(ui, options);
    }
    let (project, backend) = operation.locate(ui, options.mode != PlanMode::Destroy)?;
    if let Some(remote) = Remote::find(ui, &project, &backend)? {
        return remote.apply(operation, &options, is_approved);
    }
    let (loaded, opened) = operation.load(ui, project, &backend, LockRequest::APPLY)?;
    let ask = |plan: &Plan, round| ask_for_approval(ui, plan, &loaded.project.workspace, round);
    let approval = if is_approved { Approval::Given } else { Approval::Ask(&ask) };
    let mut run = Run::new(&loaded, opened, options, ui, operation.parallelism)?;
    let ApplyResult { plan, state } = run.apply(approval)?;
    if !may_forget {
        check_nothing_forgotten(&loaded.config, &plan)?;
    }
    ui.show_applied(&plan, &state, &loaded.providers.catalog, summary)?;
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}

fn ask_for_approval(ui: &Ui, plan: &Plan, workspace: &str, round: usize) -> Result<(), Diagnostic> {
    ui.show_warnings();
    // `-invoke` makes a refresh-only plan, which does more than record.
    let invokes = plan.mode == PlanMode::RefreshOnly && !plan.action_invocations.is_empty();
    let mode = if invokes { PlanMode::Normal } else { plan.mode };
    if ui.confirm(&approval::question(mode, workspace), "")? {
        return Ok(());
    }
    Err(approval::refusal(match round {
        1 => "nothing was changed",
        _ => "this round changed nothing. What earlier rounds did is stored",
    }))
}

fn apply_saved(
    ui: &Ui,
    path: &Path,
    operation: &Operation,
    options: &PlanOptions,
    may_forget: bool,
) -> Result<ExitCode> {
    if let Some(status) = cloud::apply_saved(ui, path, operation, options)? {
        return Ok(status);
    }
    let saved = ui.context.read_plan(path, &operation.variables)?;
    let loaded = Loaded::from_saved(&ui.context, &saved, &operation.variables)?;
    loaded.check_applicable(&saved, path)?;
    if would_reshape(options, &saved.plan) {
        let detail = "Flags such as -target, -replace and -destroy shape a new plan. A saved one is applied as it is.";
        ui.warn(Diagnostic::warning("Planning flags have no effect here", detail));
        ui.show_warnings();
    }
    if saved.plan.applyable {
        loaded.start_providers();
    }
    let inputs = loaded.apply_time_inputs(&saved.plan, &operation.variables)?;
    let backend = loaded.saved_backend(&saved, operation.state.flags())?;
    let lock = operation.lock.request(ui, LockRequest::APPLY)?;
    let opened = OpenState::open(&ui.context, &backend, &saved.workspace, lock)?;

    let mut run = Run::for_saved(&loaded, opened, &saved, inputs, ui, operation.parallelism)?;
    if let Some(stream) = ui.stream() {
        stream.planned_changes(&saved.plan);
    }
    let state = run.apply_saved(&saved)?;
    if !may_forget {
        check_nothing_forgotten(&loaded.config, &saved.plan)?;
    }
    ui.show_applied(&saved.plan, &state, &loaded.providers.catalog, Summary::Apply)?;
    exit::without_freeing(ui, Some(&loaded.providers), exit::SUCCESS)
}

/// Whether the flags ask for another plan than the saved one. Scripts often repeat the plan's own flags.
fn would_reshape(options: &PlanOptions, plan: &Plan) -> bool {
    let differs = |given: &[Target], planned: &[Target]| !given.is_empty() && given != planned;
    (options.mode != PlanMode::Normal && options.mode != plan.mode)
        || differs(&options.targets, &plan.targets)
        || differs(&options.excludes, &plan.excludes)
        || !options.replace.is_empty()
}
