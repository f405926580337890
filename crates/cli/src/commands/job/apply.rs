use std::process::ExitCode;
use std::time::Duration;

use oxisol_backend::{DEFAULT_WORKSPACE, Locking};
use oxisol_render::Summary;

use super::plan::Arguments;
use super::{Job, NoArguments, backend, bundle, folder, providers, variables};
use crate::flags::Operation;
use crate::project::{Loaded, OpenState};
use crate::stages::{conclude, execute};
use crate::ui::Ui;
use crate::{Result, leak};

/// The wait is for a killed apply to be gone.
const LOCKING: Locking<'_> =
    Locking { operation: "OperationTypeApply", timeout: Duration::from_secs(30), keep_waiting: &|| true };

pub(super) fn run(Arguments { operation, .. }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    operation.start_report(ui);
    let job = Job::open()?;
    job.enter()?;
    let result = apply(ui, &job, &operation);
    let summarised = job.summarise(result.is_ok(), true, ui.totals());
    result.and_then(|status| Ok(summarised.map(|()| status)?))
}

fn apply(ui: &Ui, job: &Job, operation: &Operation) -> Result<ExitCode> {
    providers::install(ui, &job.folder)?;
    let saved = leak(bundle::saved_plan()?);
    let (loaded, plan) = (Loaded::from_saved(ui, saved)?, &saved.plan);
    loaded.start_providers();
    let is_ephemeral = |name: &str| plan.apply_time_variables.iter().any(|variable| variable == name);
    let inputs =
        loaded.apply_time_inputs(ui, plan, &variables::after(&operation.variables, &job.task, is_ephemeral))?;
    // They say that a `TF_VAR_` differs from the plan, as it does wherever a `terraform` variable beat it.
    ui.discard_held();
    let opened = OpenState::open(ui, &backend(&job.folder), DEFAULT_WORKSPACE, Some(LOCKING))?;
    saved.check_fresh(leak(opened.state)).map_err(|error| error.hint("start a new run"))?;
    let engine = leak(loaded.engine(ui, operation.parallelism)?);
    let state = execute(ui, engine, plan, inputs, opened.session)?;
    conclude(ui, &loaded, plan, state, Summary::Apply)
}

/// Reading a locked state replays its journal, stores the result and warns of what was under way.
pub(super) fn recover(_: NoArguments, ui: &mut Ui) -> Result<ExitCode> {
    OpenState::open(ui, &backend(&folder()?), DEFAULT_WORKSPACE, Some(LOCKING))?.session.close()?;
    Ok(ExitCode::SUCCESS)
}
