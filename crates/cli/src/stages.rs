//! The stages of a plan and an apply on this machine, in order. `plan`, `apply`, `refresh` and `job` share them.

use std::process::ExitCode;

use oxisol_backend::{Backend, Session};
use oxisol_engine::{Applied, Engine, Inputs, PlanOptions};
use oxisol_model::{Plan, PlanMode, State};
use oxisol_render::{Summary, Totals, Work};
use oxisol_syntax::Diagnostics;

use crate::flags::Operation;
use crate::project::{Loaded, OpenState, Project};
use crate::rounds::what_remains;
use crate::ui::Ui;
use crate::{Result, leak, signals};

/// The root module, and its backend, which says whether the plan is made here.
/// `needs_files` refuses an empty folder, whose plan would destroy everything.
pub(crate) fn locate(ui: &Ui, operation: &Operation, needs_files: bool) -> Result<(Project, Backend)> {
    let project = Project::load(ui, &operation.variables)?;
    if needs_files {
        project.require_files()?;
    }
    let backend = project.backend(operation.state.flags())?;
    Ok((project, backend))
}

/// Loads all that a new plan needs, and gives `options` their inputs. `purpose` goes into the lock.
pub(crate) fn prepare(
    ui: &Ui,
    mut project: Project,
    backend: &Backend,
    operation: &Operation,
    options: &mut PlanOptions,
    purpose: &str,
) -> Result<(Loaded, OpenState)> {
    if operation.may_ask() {
        project.ask_for_variables(ui)?;
    }
    let (loaded, opened) = project.load_with_state(ui, backend, operation.lock.locking(purpose))?;
    ui.check(loaded.project.check_variables())?;
    options.inputs = loaded.project.inputs.values.clone();
    ui.watch_refresh(&opened.state, options);
    Ok((loaded, opened))
}

pub(crate) fn validated_engine<'a>(ui: &'a Ui, loaded: &'a Loaded, operation: &Operation) -> Result<Engine<'a>> {
    let engine = loaded.engine(ui, operation.parallelism)?;
    ui.check(engine.validate())?;
    Ok(engine)
}

/// Applies, stores the result whatever happened, and releases the lock.
pub(crate) fn execute(
    ui: &Ui,
    engine: &Engine<'_>,
    plan: &Plan,
    inputs: Inputs,
    mut session: Session,
) -> Result<&'static State> {
    let (state, mut diagnostics) = apply_and_store(ui, engine, plan, inputs, &mut session)?;
    diagnostics.extend(session.close().err());
    ui.check(diagnostics)?;
    Ok(leak(state))
}

/// As [`execute`], but keeps the lock for another round.
pub(crate) fn apply_and_store(
    ui: &Ui,
    engine: &Engine<'_>,
    plan: &Plan,
    inputs: Inputs,
    session: &mut Session,
) -> Result<(State, Diagnostics)> {
    signals::check()?;
    let journal = session.journal(&plan.prior_state)?;
    ui.watch(|| Work::of_plan(plan));
    let Applied { state, mut diagnostics } = engine.apply(plan, inputs, &*journal);
    diagnostics.extend(session.write(&state).err());
    Ok((state, diagnostics))
}

/// What an apply ends with: its warnings, its totals and the outputs.
pub(crate) fn conclude(
    ui: &Ui,
    loaded: &Loaded,
    plan: &Plan,
    state: &State,
    summary: fn(Totals) -> Summary,
) -> Result<ExitCode> {
    what_remains(plan).into_iter().for_each(|warning| ui.warn(warning));
    ui.show_warnings();
    ui.show_summary(summary);
    if plan.mode != PlanMode::Destroy || !state.outputs.is_empty() {
        ui.show_outputs(state, &loaded.providers.catalog)?;
    }
    Ok(ExitCode::SUCCESS)
}
