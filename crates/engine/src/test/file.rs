//! One test file: its runs in order, then the destruction of what they made.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_config::test_file::{Command, Run};
use oxisol_config::{Config, Subject};
use oxisol_model::{FileResult, RunProduct, RunResult, State, TestEvent, TestStatus};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Str;

use super::LoadedTest;
use super::job::{Job, JobBuilder, read_by_assertions, read_by_providers, references};
use super::scope::FileScope;
use super::undestroyed::MemoryJournal;
use super::worker::{RunOutcome, Worker};

/// Of a thread for a parallel run. The evaluator recurses, and only the pages in use cost memory.
const STACK_SIZE: usize = 256 << 20;

struct FileRunner<'r, 'a> {
    test: &'r LoadedTest<'a>,
    worker: &'r mut Worker<'a>,
    report: &'r mut dyn FnMut(TestEvent<'_>),
    scope: FileScope<'r>,
    /// By run.
    state_keys: Vec<Str>,
    /// By key.
    states: HashMap<Str, AppliedState<'a>>,
    /// Its status stays `Pass` until the end.
    result: FileResult,
    /// The positions of the runs that ended in an error or were skipped.
    halted: Vec<usize>,
}

struct AppliedState<'a> {
    state: State,
    /// The last run that applied to it, whose configuration and values will destroy it.
    job: Job<'a>,
}

/// A run that is about to start.
struct PendingRun<'a> {
    position: usize,
    /// Or the status of a run that cannot start.
    job: Result<Job<'a>, TestStatus>,
    diagnostics: Diagnostics,
}

struct TimedOutcome {
    outcome: RunOutcome,
    started: SystemTime,
    elapsed: Duration,
}

pub(super) fn run<'a>(
    test: &LoadedTest<'a>,
    worker: &mut Worker<'a>,
    report: &mut dyn FnMut(TestEvent<'_>),
) -> FileResult {
    let file = test.file;
    report(TestEvent::FileStarted { file: &file.path });
    let diagnostics = test.check_file_overrides();
    let mut runner = FileRunner {
        test,
        scope: FileScope::new(&worker.tester.context, test),
        worker,
        report,
        state_keys: file.runs.iter().zip(&test.run_configs).map(|(run, config)| state_key(run, config)).collect(),
        states: HashMap::default(),
        result: FileResult { path: file.path.clone(), status: TestStatus::Pass, runs: Vec::new(), diagnostics },
        halted: Vec::new(),
    };
    while runner.result.runs.len() < file.runs.len() {
        runner.run_next_batch();
    }
    runner.check_unused_variables();
    let is_clean = runner.clean_up();

    let mut result = runner.result;
    if !is_clean || result.diagnostics.has_errors() {
        result.status = TestStatus::Error;
    } else if let Some(worst) = result.runs.iter().map(|run| run.status).max() {
        result.status = worst;
    }
    report(TestEvent::FileFinished(&result));
    result
}

/// Runs with the same key share a state. By default, those are the runs of one module.
fn state_key(run: &Run, config: &Config) -> Str {
    match (&run.state_key, &run.module) {
        (Some(key), _) => key.clone(),
        (None, Some(module)) if module.source.starts_with('.') => format!("./{}", config.root().directory).into(),
        (None, Some(module)) => module.source.clone(),
        (None, None) => Str::new(),
    }
}

impl<'a> FileRunner<'_, 'a> {
    fn run_next_batch(&mut self) {
        let mut batch = Vec::new();
        for position in self.next_batch() {
            batch.push(self.prepare(position));
        }
        let outcomes = self.carry_out(&mut batch);
        for (mut pending, outcome) in batch.into_iter().zip(outcomes) {
            let outcome = outcome.unwrap_or_else(|| {
                pending.diagnostics.push(Diagnostic::error("The run was lost", "Its thread failed."));
                TimedOutcome { outcome: TestStatus::Error.into(), started: SystemTime::now(), elapsed: Duration::ZERO }
            });
            self.finish(pending, outcome);
        }
    }

    /// The positions of the next run, and of the parallel runs after it that wait for none of the batch.
    fn next_batch(&self) -> std::ops::Range<usize> {
        let file = self.test.file;
        // A thread has providers of its own, which pays only where real objects are made.
        let is_slow = |position: usize| file.runs[position].command == Command::Apply && file.mock_providers.is_empty();
        let first = self.result.runs.len();
        let mut end = first + 1;
        while end < file.runs.len()
            && end - first < self.worker.tester.parallelism.limit()
            && is_slow(first)
            && is_slow(end)
            && !(first..end).any(|earlier| self.waits_for(end, earlier))
        {
            end += 1;
        }
        first..end
    }

    /// The first run is carried out on this thread, and each other on its own. A thread that fails gives `None`.
    fn carry_out(&mut self, batch: &mut [PendingRun<'a>]) -> Vec<Option<TimedOutcome>> {
        let Some((first, others)) = batch.split_first_mut() else { return Vec::new() };
        let Self { worker, states, state_keys, .. } = self;
        let tester = worker.tester.clone();
        let no_state = State::default();
        let run_one = |worker: &mut Worker<'a>, pending: &mut PendingRun<'a>| {
            let started = SystemTime::now();
            let clock = Instant::now();
            let key = &state_keys[pending.position];
            let journal = MemoryJournal { all: &tester.undestroyed, key };
            let state = states.get(key).map_or(&no_state, |applied| &applied.state);
            let outcome = match &pending.job {
                Ok(job) => worker.run(job, state, &journal, &mut pending.diagnostics),
                Err(status) => (*status).into(),
            };
            TimedOutcome { outcome, started, elapsed: clock.elapsed() }
        };
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for pending in others {
                let work = || run_one(&mut Worker::new(tester.clone()), pending);
                threads.push(thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work));
            }
            let mut outcomes = vec![Some(run_one(worker, first))];
            for thread in threads {
                outcomes.push(thread.ok().and_then(|thread| thread.join().ok()));
            }
            outcomes
        })
    }

    fn prepare(&mut self, position: usize) -> PendingRun<'a> {
        let file = self.test.file;
        let skipped = PendingRun { position, job: Err(TestStatus::Skip), diagnostics: Diagnostics::new() };
        let is_interrupted = self.worker.tester.context.interrupt().is_raised();
        if is_interrupted || self.halted.iter().any(|halted| self.waits_for(position, *halted)) {
            return skipped;
        }
        (self.report)(TestEvent::RunStarted { file: &file.path, run: &file.runs[position].name });
        let mut diagnostics = Diagnostics::new();
        let mut builder = JobBuilder {
            test: self.test,
            scope: &self.scope,
            catalog: self.worker.tester.catalog,
            diagnostics: &mut diagnostics,
        };
        let job = builder.build(position);

        // A mistake in one of the file's own variables is the file's error, and a run that needs it is skipped.
        if self.scope.has_failed_variable.take() {
            let mut errors = Vec::new();
            if let Some(job) = &job {
                errors.extend(job.file_values.values().filter_map(|value| value.clone().err()));
            }
            if job.is_none() || !errors.is_empty() {
                self.result.diagnostics.extend(diagnostics);
                self.result.diagnostics.extend(errors);
                return skipped;
            }
        }
        PendingRun { position, job: job.ok_or(TestStatus::Error), diagnostics }
    }

    fn finish(&mut self, pending: PendingRun<'a>, TimedOutcome { outcome, started, elapsed }: TimedOutcome) {
        let PendingRun { position, job, diagnostics } = pending;
        let file = self.test.file;
        let status = outcome.status;
        let result = RunResult { name: file.runs[position].name.clone(), status, diagnostics, started, elapsed };
        let product = match (&outcome.plan, &outcome.state) {
            _ if status == TestStatus::Error => None,
            (Some(plan), _) => Some(RunProduct::Plan(plan)),
            (None, state) => state.as_ref().map(RunProduct::State),
        };
        (self.report)(TestEvent::RunFinished { file: &file.path, result: &result, product });

        if matches!(status, TestStatus::Error | TestStatus::Skip) {
            self.halted.push(position);
        }
        if let Some(outputs) = outcome.outputs {
            self.scope.outputs.insert(result.name.clone(), outputs);
        }
        if let Some(state) = outcome.state
            && let Ok(job) = job
        {
            self.states.insert(self.state_keys[position].clone(), AppliedState { state, job });
        }
        self.result.runs.push(result);
    }

    fn waits_for(&self, later: usize, earlier: usize) -> bool {
        let runs = &self.test.file.runs;
        runs[earlier..=later].iter().any(|run| !run.parallel)
            || self.state_keys[later] == self.state_keys[earlier]
            || self.may_read(later, &runs[earlier])
    }

    /// Whether a run refers to the outputs of `other`, directly or through the file's variables.
    fn may_read(&self, position: usize, other: &Run) -> bool {
        let mut pending = self.read_directly(position);
        let mut seen = HashSet::default();
        while let Some(subject) = pending.pop() {
            match subject {
                Subject::Run(name) if name == other.name => return true,
                Subject::Variable(name) => {
                    if let Some(attribute) = self.test.file.variables.get(&name)
                        && seen.insert(name)
                    {
                        pending.extend(references(&attribute.expr).map(|reference| reference.subject));
                    }
                }
                _ => {}
            }
        }
        false
    }

    fn read_directly(&self, position: usize) -> Vec<Subject> {
        let file = self.test.file;
        let run = &file.runs[position];
        let variables = run.variables.values().map(|attribute| &attribute.expr);
        let overrides = file.overrides.iter().chain(&run.overrides).filter_map(|block| block.values.as_ref());
        let written = variables.chain(overrides).flat_map(references).chain(read_by_assertions(run));
        let mut subjects: Vec<_> = written.map(|reference| reference.subject).collect();
        subjects.extend(read_by_providers(file));
        // The module's variables that the run does not set come from the file.
        for name in self.test.run_configs[position].root().module.variables.keys() {
            if !run.variables.contains_key(name) {
                subjects.push(Subject::Variable(name.clone()));
            }
        }
        subjects
    }

    /// Variables are evaluated at their first use, so a mistake in one that no run used has not shown yet.
    fn check_unused_variables(&mut self) {
        // A variable may read the outputs of a run that did not finish.
        if !self.halted.is_empty() {
            return;
        }
        let file = self.test.file;
        let names = file.variables.keys().chain(file.declared_variables.keys());
        self.result.diagnostics.extend(names.filter_map(|name| self.scope.variable(name, None).err()).unique());
    }

    /// Returns whether everything was destroyed with no error.
    fn clean_up(&mut self) -> bool {
        let file = &*self.test.file.path;
        if !self.state_keys.is_empty() {
            (self.report)(TestEvent::CleanupStarted { file });
        }
        let undestroyed = self.worker.tester.undestroyed.clone();
        let mut is_clean = true;
        // The state that a later run used goes first, since its objects may depend on those of an earlier one.
        for key in self.state_keys.iter().rev() {
            let Some(AppliedState { state, job }) = self.states.remove(key) else { continue };
            if state.managed_instances().next().is_none() {
                continue;
            }
            let run = &*job.run.name;
            (self.report)(TestEvent::DestroyStarted { file, run });
            let journal = MemoryJournal { all: &undestroyed, key };
            let mut diagnostics = Diagnostics::new();
            let left = self.worker.destroy(&job, state, &journal, &mut diagnostics);
            if diagnostics.has_errors() || left.managed_instances().next().is_some() {
                is_clean = false;
            }
            (self.report)(TestEvent::DestroyFinished { file, run, diagnostics: &diagnostics, left: &left });
            journal.reset(State::default());
        }
        is_clean
    }
}
