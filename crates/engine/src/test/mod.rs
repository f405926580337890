//! Runs test files.
//!
//! A run is a plan, and perhaps an apply, on a state that exists only in memory. [`file`] decides what runs when and
//! with which values, [`worker`] carries one run out, and [`hooks`] puts its mocks and overrides into the engine.

mod assertions;
mod expectations;
mod file;
mod fill;
mod hooks;
mod job;
mod mock;
mod scope;
mod substitutes;
mod undestroyed;
mod worker;

use itertools::Itertools;
use oxisol_config::Config;
use oxisol_config::inputs::Assignments;
use oxisol_config::test_file::{Override, TestFile};
use oxisol_context::Context;
use oxisol_model::{FileResult, ProviderCatalog, Target, TestEvent};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Str;

pub use self::undestroyed::Undestroyed;
use self::worker::Worker;
use crate::Parallelism;

/// A test file with all that it runs.
pub struct LoadedTest<'a> {
    pub file: &'a TestFile,
    /// The configuration under test.
    pub config: &'a Config,
    /// By run. Runs that name the same module should share one, which is then validated once.
    pub run_configs: Vec<&'a Config>,
    /// The values from the environment, variable files and flags.
    pub assignments: &'a Assignments,
}

/// What tests need from the program around them. The fields mean what those of [`crate::Host`] do.
#[derive(Clone)]
pub struct Tester<'a> {
    pub catalog: &'a dyn ProviderCatalog,
    pub advisor: Option<std::sync::Arc<dyn crate::inspect::Advisor>>,
    /// Its interrupt stops the runs, and never the clean-up.
    pub context: Context,
    pub parallelism: Parallelism,
    pub workspace: Str,
    pub original_directory: Str,
    pub undestroyed: Undestroyed,
}

impl<'a> Tester<'a> {
    pub fn run(&self, tests: &[LoadedTest<'a>], report: &mut dyn FnMut(TestEvent<'_>)) -> Vec<FileResult> {
        let mut worker = Worker::new(self.clone());
        let mut results = Vec::new();
        for test in tests {
            results.push(file::run(test, &mut worker, report));
        }
        results
    }

    /// Checks the overrides, and the modules that runs name. The configuration under test is left to the caller.
    pub fn validate(&self, tests: &[LoadedTest<'a>]) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        for test in tests {
            diagnostics.extend(test.check_file_overrides());
            for (run, config) in test.file.runs.iter().zip(&test.run_configs) {
                diagnostics.extend(check_overrides(&run.overrides, &[config]));
            }
        }
        let modules =
            tests.iter().flat_map(|test| test.run_configs.iter().filter(|config| !std::ptr::eq(**config, test.config)));
        let mut worker = Worker::new(self.clone());
        for config in modules.unique_by(|config| std::ptr::from_ref(**config)) {
            worker.validated_engine(config, Default::default(), &mut diagnostics);
        }
        diagnostics
    }
}

impl LoadedTest<'_> {
    fn check_file_overrides(&self) -> Diagnostics {
        let configs: Vec<_> = self.run_configs.iter().copied().chain([self.config]).collect();
        let of_mocks = self.file.mock_providers.values().flat_map(|mock| &mock.overrides);
        // A folder of mock files may serve many modules, so only the overrides in the test file itself are checked.
        let own = of_mocks.filter(|it| self.file.runs.first().is_some_and(|run| run.span.file == it.span.file));
        check_overrides(self.file.overrides.iter().chain(own), &configs)
    }
}

/// Warns of the overrides whose target none of the configurations declares.
fn check_overrides<'o>(overrides: impl IntoIterator<Item = &'o Override>, configs: &[&Config]) -> Diagnostics {
    let mut warnings = Diagnostics::new();
    for Override { target, target_span, .. } in overrides {
        if configs.iter().any(|config| is_declared(target, config)) {
            continue;
        }
        let modules = configs.iter().filter_map(|config| config.node(&target.module().path()));
        let known: Vec<_> = modules.flat_map(|node| node.module.resources.keys()).map(ToString::to_string).collect();
        let name = target.resource().map(|resource| resource.name.to_string()).unwrap_or_default();
        let warning =
            Diagnostic::warning("Invalid override target", format!("The configuration does not declare {target}."));
        warnings.push(warning.at(*target_span).suggest(&name, known.iter().map(String::as_str)));
    }
    warnings
}

fn is_declared(target: &Target, config: &Config) -> bool {
    match target.resource() {
        Some(resource) => config.resource(&resource.block()).is_some(),
        None => config.find(&target.module().path()).is_some(),
    }
}
