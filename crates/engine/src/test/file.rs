//! One test file: its runs in order, then the destruction of what they made.

use std::thread;
use std::time::{Instant, SystemTime};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_config::Subject;
use oxisol_config::test_file::{Command, Run};
use oxisol_model::{FileResult, RunProduct, RunResult, State, TestEvent, TestStatus};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Str;

use super::LoadedTest;
use super::job::{Job, Preparer, asserted, read_by_providers, references};
use super::scope::FileScope;
use super::undestroyed::Tracker;
use super::worker::{Verdict, Worker};

/// Of a thread for a parallel run. The evaluator recurses, and only the pages in use cost memory.
const STACK_SIZE: usize = 256 << 20;

struct Runner<'r, 'a> {
    test: &'r LoadedTest<'a>,
    worker: &'r mut Worker<'a>,
    report: &'r mut dyn FnMut(TestEvent<'_>),
    scope: FileScope<'r>,
    /// By run.
    state_keys: Vec<Str>,
    /// By key, each with the last run that applied to it.
    states: HashMap<Str, (State, Job<'a>)>,
    result: FileResult,
    /// The runs that ended in an error or were skipped.
    halted: Vec<usize>,
}

/// A run that is about to start, or to be skipped.
struct Pending<'a> {
    position: usize,
    job: Result<Job<'a>, TestStatus>,
    diagnostics: Diagnostics,
}

pub(super) fn run<'a>(
    test: &LoadedTest<'a>,
    worker: &mut Worker<'a>,
    report: &mut dyn FnMut(TestEvent<'_>),
) -> FileResult {
    let file = test.file;
    report(TestEvent::FileStarted { file: &file.path });
    let diagnostics = test.check_file_overrides();
    let result = FileResult { path: file.path.clone(), status: TestStatus::Pass, runs: Vec::new(), diagnostics };
    let state_keys = file.runs.iter().zip(&test.run_configs).map(|(run, config)| match (&run.state_key, &run.module) {
        (Some(key), _) => key.clone(),
        (None, Some(module)) if module.source.starts_with('.') => format!("./{}", config.root().directory).into(),
        (None, Some(module)) => module.source.clone(),
        (None, None) => Str::new(),
    });
    let (scope, state_keys) = (FileScope::new(test), state_keys.collect());
    let mut runner =
        Runner { test, worker, report, scope, state_keys, states: HashMap::default(), result, halted: Vec::new() };
    while runner.result.runs.len() < file.runs.len() {
        runner.run_next();
    }
    runner.check_unused_variables();
    runner.clean_up();

    let mut result = runner.result;
    let own = result.diagnostics.has_errors().then_some(TestStatus::Error);
    let cleanup = Some(result.status).filter(|status| *status == TestStatus::Error);
    result.status = result.runs.iter().map(|run| run.status).chain(own).chain(cleanup).max().unwrap_or(result.status);
    report(TestEvent::FileFinished(&result));
    result
}

impl<'a> Runner<'_, 'a> {
    /// Starts the next run, and with it the parallel ones after it that wait for nothing.
    fn run_next(&mut self) {
        let (file, first) = (self.test.file, self.result.runs.len());
        // A thread has providers of its own, which pays only where real objects are made.
        let is_slow = |at: usize| file.runs[at].command == Command::Apply && file.mock_providers.is_empty();
        let is_free = |at: &usize| is_slow(first) && is_slow(*at) && !(first..*at).any(|it| self.waits_for(*at, it));
        let others = (first + 1..file.runs.len()).take(self.worker.tester.parallelism.saturating_sub(1));
        let last = others.take_while(is_free).last().unwrap_or(first);
        let mut batch: Vec<_> = (first..=last).map(|position| self.prepare(position)).collect();

        let (states, state_keys) = (&self.states, &self.state_keys);
        let tester = self.worker.tester.clone();
        let carry_out = |worker: &mut Worker<'a>, pending: &mut Pending<'a>| {
            let (started, clock) = (SystemTime::now(), Instant::now());
            let tracker = Tracker { all: &tester.undestroyed, key: &state_keys[pending.position] };
            let (empty, stored) = (State::default(), states.get(tracker.key));
            let verdict = match &pending.job {
                Ok(job) => {
                    worker.run(job, stored.map_or(&empty, |(state, _)| state), &tracker, &mut pending.diagnostics)
                }
                Err(status) => Verdict::bare(*status),
            };
            (verdict, started, clock.elapsed())
        };
        let verdicts: Vec<_> = thread::scope(|threads| {
            let (own, others) = batch.split_at_mut(1);
            let spawn = |pending| {
                let work = || carry_out(&mut Worker::new(tester.clone()), pending);
                thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(threads, work)
            };
            let spawned: Vec<_> = others.iter_mut().map(spawn).collect();
            let own = carry_out(self.worker, &mut own[0]);
            std::iter::once(Some(own)).chain(spawned.into_iter().map(|thread| thread.ok()?.join().ok())).collect()
        });
        for (mut pending, verdict) in batch.into_iter().zip(verdicts) {
            let (verdict, started, elapsed) = verdict.unwrap_or_else(|| {
                pending.diagnostics.push(Diagnostic::error("The run was lost", "Its thread failed."));
                (Verdict::bare(TestStatus::Error), SystemTime::now(), Default::default())
            });
            let name = file.runs[pending.position].name.clone();
            let result = RunResult { name, status: verdict.status, diagnostics: pending.diagnostics, started, elapsed };
            self.finish(pending.job.ok(), verdict, result);
        }
    }

    fn prepare(&mut self, position: usize) -> Pending<'a> {
        let (file, mut diagnostics) = (self.test.file, Diagnostics::new());
        if self.worker.tester.context.interrupt().is_raised()
            || self.halted.iter().any(|it| self.waits_for(position, *it))
        {
            return Pending { position, job: Err(TestStatus::Skip), diagnostics };
        }
        (self.report)(TestEvent::RunStarted { file: &file.path, run: &file.runs[position].name });
        let (test, scope, catalog) = (self.test, &self.scope, self.worker.tester.catalog);
        let job = Preparer { test, scope, catalog, diagnostics: &mut diagnostics }.job(position);
        let unset = || job.iter().flat_map(|job| job.file_values.values()).filter_map(|value| value.clone().err());
        if self.scope.is_broken.take() && (job.is_none() || unset().next().is_some()) {
            self.result.diagnostics.extend(diagnostics.into_iter().chain(unset()));
            return Pending { position, job: Err(TestStatus::Skip), diagnostics: Diagnostics::new() };
        }
        Pending { position, job: job.ok_or(TestStatus::Error), diagnostics }
    }

    fn finish(&mut self, job: Option<Job<'a>>, verdict: Verdict, result: RunResult) {
        let position = self.result.runs.len();
        let product = verdict.plan.as_ref().map(RunProduct::Plan).or(verdict.state.as_ref().map(RunProduct::State));
        let product = product.filter(|_| verdict.status != TestStatus::Error);
        (self.report)(TestEvent::RunFinished { file: &self.test.file.path, result: &result, product });
        if matches!(verdict.status, TestStatus::Error | TestStatus::Skip) {
            self.halted.push(position);
        }
        self.scope.outputs.extend(verdict.outputs.map(|outputs| (result.name.clone(), outputs)));
        self.states.extend(verdict.state.zip(job).map(|applied| (self.state_keys[position].clone(), applied)));
        self.result.runs.push(result);
    }

    fn waits_for(&self, later: usize, earlier: usize) -> bool {
        let runs = &self.test.file.runs;
        runs[earlier..=later].iter().any(|run| !run.parallel)
            || self.state_keys[later] == self.state_keys[earlier]
            || self.may_read(later, &runs[earlier])
    }

    fn may_read(&self, position: usize, other: &Run) -> bool {
        let file = self.test.file;
        let run = &file.runs[position];
        let given = run.variables.values().map(|attribute| &attribute.expr);
        let overrides = file.overrides.iter().chain(&run.overrides).filter_map(|it| it.values.as_ref());
        let mut pending: Vec<_> =
            given.chain(overrides).flat_map(references).chain(asserted(run)).map(|it| it.subject).collect();
        let declared = self.test.run_configs[position].root().module.variables.keys();
        pending.extend(declared.filter(|name| !run.variables.contains_key(*name)).cloned().map(Subject::Variable));
        pending.extend(read_by_providers(file));
        let mut seen = HashSet::default();
        while let Some(subject) = pending.pop() {
            match subject {
                Subject::Run(name) if name == other.name => return true,
                Subject::Variable(name) if seen.insert(name.clone()) => {
                    let attribute = file.variables.get(&name).into_iter();
                    pending.extend(attribute.flat_map(|it| references(&it.expr)).map(|it| it.subject));
                }
                _ => {}
            }
        }
        false
    }

    fn check_unused_variables(&mut self) {
        let file = self.test.file;
        let names = file.variables.keys().chain(file.declared_variables.keys()).filter(|_| self.halted.is_empty());
        self.result.diagnostics.extend(names.filter_map(|name| self.scope.variable(name, None).err()).unique());
    }

    /// The state that a later run used goes first, since its objects may rest on those of an earlier one.
    fn clean_up(&mut self) {
        let file = &*self.test.file.path;
        if !self.state_keys.is_empty() {
            (self.report)(TestEvent::CleanupStarted { file });
        }
        for key in self.state_keys.iter().rev() {
            let stored = self.states.remove(key).filter(|(state, _)| state.managed_instances().next().is_some());
            let Some((state, job)) = stored else { continue };
            let (run, mut diagnostics) = (&*job.run.name, Diagnostics::new());
            (self.report)(TestEvent::DestroyStarted { file, run });
            let tracker = Tracker { all: &self.worker.tester.undestroyed.clone(), key };
            let left = self.worker.destroy(&job, state, &tracker, &mut diagnostics);
            if diagnostics.has_errors() || left.managed_instances().next().is_some() {
                self.result.status = TestStatus::Error;
            }
            (self.report)(TestEvent::DestroyFinished { file, run, diagnostics: &diagnostics, left: &left });
            tracker.reset(State::default());
        }
    }
}
