//! Carries out runs, and destroys what they made. Each configuration gets one engine, which all its runs share.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use oxisol_config::Config;
use oxisol_config::test_file::Command;
use oxisol_context::Interrupt;
use oxisol_model::{Plan, PlanMode, ProviderAddress, Silent, State, TestStatus};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use super::Tester;
use super::assertions::AssertionScope;
use super::expectations::Failures;
use super::hooks::RunHooks;
use super::job::Job;
use super::substitutes::Substitutes;
use super::undestroyed::MemoryJournal;
use crate::{Engine, Host, PlanOptions, Planned, Refresh, Values};

pub(super) struct Worker<'a> {
    pub tester: Tester<'a>,
    engines: HashMap<*const Config, Result<TestEngine<'a>, Diagnostics>>,
}

pub(super) struct TestEngine<'a> {
    engine: Engine<'a>,
    /// Those that the engine has now.
    hooks: Rc<RunHooks>,
    /// By the `provider` blocks that the test replaced, since validation leaves those out.
    validation_errors: HashMap<BTreeSet<ProviderAddress>, Diagnostics>,
}

pub(super) struct RunOutcome {
    pub status: TestStatus,
    pub outputs: Option<Value>,
    /// Of a run that only plans.
    pub plan: Option<Plan>,
    /// Once an apply has begun, whatever became of it.
    pub state: Option<State>,
}

impl From<TestStatus> for RunOutcome {
    fn from(status: TestStatus) -> Self {
        Self { status, outputs: None, plan: None, state: None }
    }
}

impl<'a> Worker<'a> {
    pub(super) fn new(tester: Tester<'a>) -> Self {
        Self { tester, engines: HashMap::default() }
    }

    /// The engine of a valid configuration, ready for a run. Its errors are given each time, its warnings only once.
    pub(super) fn validated_engine(
        &mut self,
        config: &'a Config,
        substitutes: Arc<Substitutes>,
        diagnostics: &mut Diagnostics,
    ) -> Option<&TestEngine<'a>> {
        let context = self.tester.context.clone();
        let replaced = substitutes.providers.keys().cloned().collect();
        let test_engine = self.engine(config, diagnostics)?;
        test_engine.set_hooks(RunHooks { substitutes, ..RunHooks::default() });
        test_engine.engine.host.context = context;
        let errors = test_engine.validation_errors.entry(replaced).or_insert_with(|| {
            let found = test_engine.engine.validate();
            let (errors, warnings): (Vec<_>, Vec<_>) = found.into_iter().partition(Diagnostic::is_error);
            diagnostics.extend(warnings);
            errors.into()
        });
        if errors.is_empty() {
            return Some(test_engine);
        }
        diagnostics.extend(errors.clone());
        None
    }

    fn engine(&mut self, config: &'a Config, diagnostics: &mut Diagnostics) -> Option<&mut TestEngine<'a>> {
        let built = self.engines.entry(config).or_insert_with(|| {
            let Tester { catalog, advisor, context, parallelism, workspace, original_directory, .. } =
                self.tester.clone();
            let host = Host {
                catalog,
                progress: &Silent,
                advisor,
                context,
                parallelism,
                workspace,
                original_directory,
                is_test: true,
            };
            let mut found = Diagnostics::new();
            let Some(engine) = Engine::new(config, host, &mut found) else { return Err(found) };
            diagnostics.extend(found);
            Ok(TestEngine { engine, hooks: Rc::default(), validation_errors: HashMap::default() })
        });
        diagnostics.take(built.as_mut().map_err(|errors| errors.clone()))
    }

    /// For when objects have changed, which the providers of any configuration may have read.
    fn drop_stale_providers(&self) {
        for test_engine in self.engines.values().flatten() {
            let cache = &test_engine.hooks.provider_cache;
            // A provider that was told to stop is of no more use.
            if self.tester.context.interrupt().is_raised() {
                cache.clear();
            } else {
                cache.drop_stale();
            }
        }
    }

    pub(super) fn run(
        &mut self,
        job: &Job<'a>,
        state: &State,
        journal: &MemoryJournal<'_>,
        diagnostics: &mut Diagnostics,
    ) -> RunOutcome {
        let Some(engine) = self.validated_engine(job.config, job.substitutes.clone(), diagnostics) else {
            return TestStatus::Error.into();
        };
        let mut found = Diagnostics::new();
        engine.hooks.knows_mocks_in_plan.set(job.is_in_tofutest_file);
        let mut outcome = engine.run(job, state, journal, &mut found);

        // A `.tftest` file in an OpenTofu project may be written for either tool, and only OpenTofu's plans know
        // mocked values. So a run that failed before it changed anything gets a second try in OpenTofu's way.
        let may_be_for_opentofu = job.substitutes.is_opentofu && !job.is_in_tofutest_file;
        if may_be_for_opentofu && outcome.status == TestStatus::Error && outcome.state.is_none() {
            found.clear();
            engine.hooks.knows_mocks_in_plan.set(true);
            outcome = engine.run(job, state, journal, &mut found);
        }
        diagnostics.extend(found);
        if outcome.state.is_some() {
            self.drop_stale_providers();
        }
        outcome
    }

    /// Gives what is left of `state`, which `job` applied to last.
    pub(super) fn destroy(
        &mut self,
        job: &Job<'a>,
        state: State,
        journal: &MemoryJournal<'_>,
        diagnostics: &mut Diagnostics,
    ) -> State {
        self.drop_stale_providers();
        // An interrupt stops the runs, and never the clean-up.
        let context = self.tester.context.clone().with_interrupt(Interrupt::default());
        let Some(test_engine) = self.engine(job.config, diagnostics) else { return state };
        test_engine.engine.host.context = context;
        test_engine.set_hooks(RunHooks {
            substitutes: job.substitutes.clone(),
            is_cleaning_up: true,
            knows_mocks_in_plan: test_engine.hooks.knows_mocks_in_plan.clone(),
            ..RunHooks::default()
        });
        let left = test_engine.destroy(job, state, journal, diagnostics);
        self.drop_stale_providers();
        left
    }
}

impl TestEngine<'_> {
    /// The providers that earlier runs configured are kept.
    fn set_hooks(&mut self, mut hooks: RunHooks) {
        hooks.provider_cache = self.hooks.provider_cache.clone();
        self.hooks = Rc::new(hooks);
        self.engine.hooks = self.hooks.clone();
    }

    fn run(
        &self,
        job: &Job<'_>,
        state: &State,
        journal: &MemoryJournal<'_>,
        diagnostics: &mut Diagnostics,
    ) -> RunOutcome {
        let options = &job.run.options;
        let options = PlanOptions {
            mode: if options.refresh_only { PlanMode::RefreshOnly } else { PlanMode::Normal },
            inputs: job.inputs.clone(),
            targets: options.targets.clone(),
            replace: options.replace.clone(),
            refresh: if options.refresh { Refresh::All } else { Refresh::Skip },
            ..PlanOptions::default()
        };
        let Planned { plan, diagnostics: mut found, values, .. } = self.engine.plan(state, &options);
        if job.run.command == Command::Plan {
            return RunOutcome { plan: Some(plan), ..self.judge(job, &values, found, diagnostics) };
        }
        // The plan's values keep its providers running.
        drop(values);

        // The apply evaluates the `check` blocks again, with more known.
        let failures = self.take_failures(job, &found);
        found.retain(|diagnostic| !failures.is_of_check(diagnostic));
        for diagnostic in found.iter_mut() {
            if failures.is_expected(diagnostic, &job.run.expect_failures) {
                diagnostic.hint = Some("this failure is expected, but it stops the apply: set command = plan".into());
            }
        }
        diagnostics.extend(found);
        if plan.errored {
            return TestStatus::Error.into();
        }
        let applied = self.apply(job, &plan, journal);
        // The apply has reported all that this could.
        let (values, _) = self.engine.evaluate(&applied.state, job.inputs.clone());
        RunOutcome { state: Some(applied.state), ..self.judge(job, &values, applied.diagnostics, diagnostics) }
    }

    /// Reports only errors.
    fn destroy(
        &self,
        job: &Job<'_>,
        state: State,
        journal: &MemoryJournal<'_>,
        diagnostics: &mut Diagnostics,
    ) -> State {
        let options = PlanOptions { mode: PlanMode::Destroy, inputs: job.inputs.clone(), ..PlanOptions::default() };
        let Planned { mut plan, diagnostics: mut found, .. } = self.engine.plan(&state, &options);
        // What failed in the run may well fail in the refresh too, and the objects can go without it.
        if plan.errored {
            let options = PlanOptions { refresh: Refresh::Skip, ..options };
            Planned { plan, diagnostics: found, .. } = self.engine.plan(&state, &options);
        }
        diagnostics.extend(found.into_iter().filter(Diagnostic::is_error));
        if plan.errored {
            return state;
        }
        let applied = self.apply(job, &plan, journal);
        diagnostics.extend(applied.diagnostics.into_iter().filter(Diagnostic::is_error));
        applied.state
    }

    fn apply(&self, job: &Job<'_>, plan: &Plan, journal: &MemoryJournal<'_>) -> crate::Applied {
        self.hooks.provider_cache.drop_stale();
        journal.reset(plan.prior_state.clone());
        self.engine.apply(plan, job.inputs.clone(), journal)
    }

    /// The conditions that have failed since the last call.
    fn take_failures(&self, job: &Job<'_>, diagnostics: &Diagnostics) -> Failures {
        Failures::new(self.hooks.failed_conditions.take(), diagnostics, job.config)
    }

    /// Judges a run by what its plan or its apply `found`, and by its assertions.
    fn judge(
        &self,
        job: &Job<'_>,
        values: &Values<'_>,
        found: Diagnostics,
        diagnostics: &mut Diagnostics,
    ) -> RunOutcome {
        let failures = self.take_failures(job, &found);
        let expected = &job.run.expect_failures;
        diagnostics.extend(failures.unexpected(found, expected));
        if diagnostics.has_errors() {
            return TestStatus::Error.into();
        }
        diagnostics.extend(failures.missing(expected, job.config));
        let mut status = TestStatus::Pass;
        if diagnostics.has_errors() {
            // An expected failure did not happen. Only Terraform goes on to the assertions, and only after an apply.
            if job.run.command != Command::Apply || job.substitutes.is_opentofu {
                return TestStatus::Error.into();
            }
            status = TestStatus::Fail;
        }
        let scope = AssertionScope { job, values };
        let outputs = scope.outputs();
        RunOutcome { outputs: Some(outputs), ..status.max(scope.check_assertions(diagnostics)).into() }
    }
}
