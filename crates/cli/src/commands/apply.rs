use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_engine::{PlanOptions, Planned};
use oxisol_model::{Plan, PlanMode};
use oxisol_render::{Summary, Totals};
use oxisol_syntax::Diagnostic;

use crate::cloud::{self, Remote};
use crate::flags::{Goal, Operation, Scope, plan_options};
use crate::project::{Loaded, OpenState, Project};
use crate::rounds::Rounds;
use crate::stages::{apply_and_store, conclude, execute, locate, prepare, validated_engine};
use crate::ui::Ui;
use crate::{Result, approval, leak, signals};

const PURPOSE: &str = "OperationTypeApply";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A plan from `oxisol plan -out=FILE`, to carry out without asking. By default a new plan is made and shown.
    #[arg(value_name = "PLAN")]
    plan: Option<PathBuf>,
    /// Do not ask first.
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    goal: Goal,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    operation: Operation,
}

pub(crate) fn run(
    Arguments { plan, auto_approve, goal, scope, operation }: Arguments,
    ui: &mut Ui,
) -> Result<ExitCode> {
    operation.start_report(ui);
    let options = plan_options(&goal, &scope)?;
    match plan {
        Some(path) => apply_saved(ui, &path, &operation, &options),
        None => plan_and_apply(ui, &operation, options, auto_approve, Summary::Apply),
    }
}

pub(super) fn plan_and_apply(
    ui: &Ui,
    operation: &Operation,
    mut options: PlanOptions,
    is_approved: bool,
    summary: fn(Totals) -> Summary,
) -> Result<ExitCode> {
    if operation.json && !is_approved {
        let error = Diagnostic::error("Approval is needed", "With -json, Oxisol cannot ask for it.");
        return Err(error.hint("add -auto-approve, or apply a saved plan").into());
    }
    let (project, backend) = locate(ui, operation, options.mode != PlanMode::Destroy)?;
    if let Some(remote) = Remote::find(ui, &project, &backend)? {
        return remote.apply(operation, &options, is_approved);
    }
    let (loaded, opened) = prepare(ui, project, &backend, operation, &mut options, PURPOSE)?;
    let engine = leak(validated_engine(ui, &loaded, operation)?);
    let OpenState { mut state, mut session } = opened;
    let mut rounds = Rounds::default();
    loop {
        let Planned { plan, mut diagnostics, values } = engine.plan(leak(state), &options);
        // They hold the plan's providers, which must end before the apply starts its own.
        drop(values);
        let plan = leak(plan);
        let goes_on = rounds.goes_on_after(plan)?;
        if plan.applyable && is_approved {
            loaded.start_providers();
        }
        diagnostics.extend(ui.show_plan(plan, &loaded.providers.catalog).err());
        ui.check(diagnostics)?;
        if plan.applyable && !is_approved {
            ui.show_warnings();
            ask_for_approval(ui, plan, &loaded.project.workspace, rounds.current())?;
        }
        if !goes_on {
            let state = execute(ui, engine, plan, options.inputs, session)?;
            return conclude(ui, &loaded, plan, state, summary);
        }
        let (_, mut diagnostics) = apply_and_store(ui, engine, plan, options.inputs.clone(), &mut session)?;
        ui.check(std::mem::take(&mut diagnostics))?;
        signals::note_stored_state();
        state = session.read(&mut diagnostics)?;
        ui.check(diagnostics)?;
        ui.show_warnings();
        rounds.begin_next(ui, plan, &mut options);
        ui.watch_refresh(&state, &options);
    }
}

fn ask_for_approval(ui: &Ui, plan: &Plan, workspace: &str, round: usize) -> Result<(), Diagnostic> {
    // `-invoke` makes a refresh-only plan, which does more than record.
    let invokes = plan.mode == PlanMode::RefreshOnly && !plan.action_invocations.is_empty();
    if ui.confirm(&approval::question(if invokes { PlanMode::Normal } else { plan.mode }, workspace), "")? {
        return Ok(());
    }
    Err(approval::refusal(match round {
        1 => "nothing was changed",
        _ => "this round changed nothing. What earlier rounds did is stored",
    }))
}

fn apply_saved(ui: &Ui, path: &Path, operation: &Operation, ignored: &PlanOptions) -> Result<ExitCode> {
    if let Some(status) = cloud::apply_saved(ui, path, operation, ignored)? {
        return Ok(status);
    }
    let saved = leak(Project::read_plan(ui, path, &operation.variables)?);
    let loaded = Loaded::from_saved(ui, saved)?;
    let (plan, project) = (&saved.plan, loaded.project);
    if plan.errored {
        let detail = format!("{} is of a plan that failed. It can be shown, but not applied.", path.display());
        return Err(Diagnostic::error("The saved plan is incomplete", detail).into());
    }
    let current = project.data_folder.workspace()?;
    if current != saved.workspace {
        let detail = format!("It was made in {:?}, and the current workspace is {current:?}.", saved.workspace);
        let error = Diagnostic::error("The saved plan is for another workspace", detail);
        return Err(error.hint(format!("run `oxisol workspace select {}`", saved.workspace)).into());
    }
    let PlanOptions { mode, targets, excludes, replace, .. } = ignored;
    let differs = |given: &[_], planned| !given.is_empty() && given != planned;
    if ![PlanMode::Normal, plan.mode].contains(mode)
        || differs(targets, &plan.targets[..])
        || differs(excludes, &plan.excludes[..])
        || !replace.is_empty()
    {
        let detail = "Flags such as -target, -replace and -destroy shape a new plan. A saved one is applied as it is.";
        ui.warn(Diagnostic::warning("Planning flags have no effect here", detail));
        ui.show_warnings();
    }
    if plan.applyable {
        loaded.start_providers();
    }
    let inputs = loaded.apply_time_inputs(ui, plan, &operation.variables)?;
    if !plan.apply_time_variables.is_empty() {
        project.take_encryption_from_folder(ui, &operation.variables)?;
    }
    let backend = project.open_backend(saved.backend.clone())?.with_state_flags(operation.state.flags());
    let opened = OpenState::open(ui, &backend, &saved.workspace, operation.lock.locking(PURPOSE))?;
    saved.check_fresh(leak(opened.state))?;
    let engine = leak(loaded.engine(ui, operation.parallelism)?);
    if let Some(stream) = ui.stream() {
        stream.planned_changes(plan);
    }
    let state = execute(ui, engine, plan, inputs, opened.session)?;
    conclude(ui, &loaded, plan, state, Summary::Apply)
}
