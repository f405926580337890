//! Carries out runs, and destroys what they made. Each configuration gets one engine, which all its runs share.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use oxisol_config::Config;
use oxisol_config::test_file::Command;
use oxisol_context::Interrupt;
use oxisol_model::{Plan, PlanMode, ProviderAddress, Silent, State, TestStatus};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use super::assertions::Ending;
use super::expectations::Failures;
use super::job::Job;
use super::stand_ins::StandIns;
use super::undestroyed::Tracker;
use super::{Tester, Testing};
use crate::{Engine, Host, PlanOptions, Planned, Values};

pub(super) struct Worker<'a> {
    pub tester: Tester<'a>,
    prepared: HashMap<*const Config, Result<Prepared<'a>, Diagnostics>>,
}

struct Prepared<'a> {
    engine: Engine<'a>,
    /// The errors of validation, by the `provider` blocks that it left out.
    errors: HashMap<BTreeSet<ProviderAddress>, Diagnostics>,
}

/// What a run came to.
pub(super) struct Verdict {
    pub status: TestStatus,
    pub outputs: Option<Value>,
    /// Of a run that only plans.
    pub plan: Option<Plan>,
    /// Once an apply has begun, whatever became of it.
    pub state: Option<State>,
}

impl Verdict {
    pub(super) fn bare(status: TestStatus) -> Self {
        Self { status, outputs: None, plan: None, state: None }
    }
}

impl<'a> Worker<'a> {
    pub(super) fn new(tester: Tester<'a>) -> Self {
        Self { tester, prepared: HashMap::default() }
    }

    /// The engine of a valid configuration. Its errors are given each time, its warnings only once.
    pub(super) fn engine(
        &mut self,
        config: &'a Config,
        stand_ins: Arc<StandIns>,
        diagnostics: &mut Diagnostics,
    ) -> Option<&Engine<'a>> {
        let supplied = stand_ins.providers.keys().cloned().collect();
        let interrupt = self.tester.context.interrupt().clone();
        let Prepared { engine, errors } = self.prepare(config, stand_ins, interrupt, diagnostics)?;
        let errors = errors.entry(supplied).or_insert_with(|| {
            let (errors, warnings): (Vec<_>, _) = engine.validate().into_iter().partition(Diagnostic::is_error);
            diagnostics.extend(warnings);
            errors.into()
        });
        diagnostics.extend(errors.clone());
        errors.is_empty().then_some(engine)
    }

    fn prepare(
        &mut self,
        config: &'a Config,
        stand_ins: Arc<StandIns>,
        interrupt: Interrupt,
        diagnostics: &mut Diagnostics,
    ) -> Option<&mut Prepared<'a>> {
        let Tester { catalog, context, parallelism, workspace, original_directory, .. } = self.tester.clone();
        let prepared = self.prepared.entry(config).or_insert_with(|| {
            let context = context.clone();
            let host =
                Host { catalog, progress: &Silent, context, parallelism, workspace, original_directory, is_test: true };
            let mut found = Diagnostics::new();
            let Some(engine) = Engine::new(config, host, &mut found) else { return Err(found) };
            diagnostics.extend(found);
            Ok(Prepared { engine, errors: HashMap::default() })
        });
        let prepared = diagnostics.take(prepared.as_mut().map_err(|errors| errors.clone()))?;
        prepared.engine.host.context = context.with_interrupt(interrupt);
        let testing = prepared.engine.testing.get_or_insert_default();
        testing.stand_ins = stand_ins;
        testing.is_cleaning_up = false;
        testing.failures.take();
        Some(prepared)
    }

    /// See [`Testing::drop_configured`].
    pub(super) fn drop_configured(&self) {
        let all = self.prepared.values().flatten().filter_map(|prepared| prepared.engine.testing.as_ref());
        all.for_each(|testing: &Testing| testing.drop_configured(self.tester.context.interrupt().is_raised()));
    }

    pub(super) fn run(
        &mut self,
        job: &Job<'a>,
        state: &State,
        tracker: &Tracker<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Verdict {
        let Some(engine) = self.engine(job.config, job.stand_ins.clone(), diagnostics) else {
            return Verdict::bare(TestStatus::Error);
        };
        let mut found = Diagnostics::new();
        let mut verdict = attempt(engine, job, job.is_opentofu, state, tracker, &mut found);
        // A `.tftest` file in an OpenTofu project may be written for either tool. Only OpenTofu's plans know mocked values.
        if verdict.status == TestStatus::Error
            && verdict.state.is_none()
            && job.stand_ins.is_opentofu
            && !job.is_opentofu
        {
            found.clear();
            verdict = attempt(engine, job, true, state, tracker, &mut found);
        }
        diagnostics.extend(found);
        if verdict.state.is_some() {
            self.drop_configured();
        }
        verdict
    }

    /// Gives what is left of `state`, which `job` applied to last.
    pub(super) fn destroy(
        &mut self,
        job: &Job<'a>,
        state: State,
        tracker: &Tracker<'_>,
        diagnostics: &mut Diagnostics,
    ) -> State {
        self.drop_configured();
        let Some(Prepared { engine, .. }) =
            self.prepare(job.config, job.stand_ins.clone(), Interrupt::default(), diagnostics)
        else {
            return state;
        };
        engine.testing.get_or_insert_default().is_cleaning_up = true;
        let options = PlanOptions { mode: PlanMode::Destroy, inputs: job.inputs.clone(), ..PlanOptions::default() };
        let Planned { mut plan, diagnostics: mut found, .. } = engine.plan(&state, &options);
        // What failed in the run may well fail in the refresh too, and the objects can go without it.
        if plan.errored {
            Planned { plan, diagnostics: found, .. } =
                engine.plan(&state, &PlanOptions { skip_refresh: true, ..options });
        }
        let (left, applied) =
            if plan.errored { (state, Diagnostics::new()) } else { apply(engine, job, &plan, tracker) };
        diagnostics.extend(found.into_iter().chain(applied).filter(Diagnostic::is_error));
        self.drop_configured();
        left
    }
}

fn attempt(
    engine: &Engine<'_>,
    job: &Job<'_>,
    is_early: bool,
    state: &State,
    tracker: &Tracker<'_>,
    diagnostics: &mut Diagnostics,
) -> Verdict {
    engine.testing.iter().for_each(|testing| testing.is_early.set(is_early));
    let options = &job.run.options;
    let options = PlanOptions {
        mode: if options.refresh_only { PlanMode::RefreshOnly } else { PlanMode::Normal },
        inputs: job.inputs.clone(),
        targets: options.targets.clone(),
        replace: options.replace.clone(),
        skip_refresh: !options.refresh,
        ..PlanOptions::default()
    };
    let Planned { plan, diagnostics: mut found, values, .. } = engine.plan(state, &options);
    if job.run.command == Command::Plan {
        return Verdict { plan: Some(plan), ..conclude(job, engine, &values, found, diagnostics) };
    }
    drop(values);
    // The apply checks again, with more known.
    let failures = failures(job, engine, &found);
    found.retain(|diagnostic| !failures.is_of_check(diagnostic));
    for diagnostic in found.iter_mut().filter(|it| failures.is_expected(it, &job.run.expect_failures)) {
        diagnostic.hint = Some("this failure is expected, but it stops the apply: set command = plan".into());
    }
    diagnostics.extend(found);
    if plan.errored {
        return Verdict::bare(TestStatus::Error);
    }
    let (state, found) = apply(engine, job, &plan, tracker);
    // The apply has reported all that this could.
    let (values, _) = engine.evaluate(&state, job.inputs.clone());
    Verdict { state: Some(state), ..conclude(job, engine, &values, found, diagnostics) }
}

fn apply(engine: &Engine<'_>, job: &Job<'_>, plan: &Plan, tracker: &Tracker<'_>) -> (State, Diagnostics) {
    engine.testing.iter().for_each(|testing| testing.drop_configured(false));
    tracker.reset(plan.prior_state.clone());
    let applied = engine.apply(plan, job.inputs.clone(), tracker);
    (applied.state, applied.diagnostics)
}

/// Those since the last call.
fn failures(job: &Job<'_>, engine: &Engine<'_>, diagnostics: &Diagnostics) -> Failures {
    let noted = engine.testing.iter().flat_map(|testing| testing.failures.take());
    Failures::new(noted.collect(), diagnostics, job.config)
}

/// Judges a run by what its plan or its apply `found`, and by its assertions.
fn conclude(
    job: &Job<'_>,
    engine: &Engine<'_>,
    values: &Values<'_>,
    found: Diagnostics,
    diagnostics: &mut Diagnostics,
) -> Verdict {
    let (failures, expected) = (failures(job, engine, &found), &job.run.expect_failures);
    diagnostics.extend(failures.unexpected(found, expected));
    if diagnostics.has_errors() {
        return Verdict::bare(TestStatus::Error);
    }
    diagnostics.extend(failures.missing(expected, job.config));
    let floor = match job.run.command {
        _ if !diagnostics.has_errors() => TestStatus::Pass,
        Command::Apply if !job.stand_ins.is_opentofu => TestStatus::Fail,
        _ => return Verdict::bare(TestStatus::Error),
    };
    let ending = Ending { job, values };
    Verdict { outputs: Some(ending.outputs()), ..Verdict::bare(ending.assert(diagnostics).max(floor)) }
}
