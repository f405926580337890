//! The test files, and the modules that their runs name.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use oxisol_config::Config;
use oxisol_config::inputs::Assignments;
use oxisol_config::test_file::{RunModule, TestFile};
use oxisol_context::Context;
use oxisol_engine::{LoadedTest, Parallelism, Tester};
use oxisol_install::RunModules;
use oxisol_model::State;
use oxisol_value::Str;

use crate::{Loaded, Result};

/// A module's source and its version constraint. Runs that agree on both share one configuration.
type ModuleKey = (Str, Option<Str>);

fn module_key(module: &RunModule) -> ModuleKey {
    (module.source.clone(), module.version.as_ref().map(|version| version.text.clone()))
}

fn is_in_test_folder(file: &TestFile) -> bool {
    file.path.contains('/')
}

/// Test files, with everything that their runs need.
pub struct TestSuite<'a> {
    loaded: &'a Loaded,
    files: Vec<TestFile>,
    modules: HashMap<ModuleKey, Config>,
    /// The files in the test folder also get the variable files that lie beside them.
    test_folder_assignments: Assignments,
}

impl<'a> TestSuite<'a> {
    pub(crate) fn empty(loaded: &'a Loaded) -> Self {
        Self { loaded, files: Vec::new(), modules: HashMap::new(), test_folder_assignments: Assignments::default() }
    }

    /// The files in the form that a [`Tester`] takes.
    pub fn tests(&self) -> Vec<LoadedTest<'_>> {
        self.files.iter().map(|file| self.test(file)).collect()
    }

    fn test<'s>(&'s self, file: &'s TestFile) -> LoadedTest<'s> {
        let config = &self.loaded.config;
        let run_configs = file.runs.iter().map(|run| match &run.module {
            Some(module) => &self.modules[&module_key(module)],
            None => config,
        });
        let assignments =
            if is_in_test_folder(file) { &self.test_folder_assignments } else { &self.loaded.project.assignments };
        LoadedTest { file, config, run_configs: run_configs.collect(), assignments }
    }
}

impl Loaded {
    /// All files are decoded, but only those that `keep` accepts are kept and have their modules loaded.
    pub fn test_suite(&self, test_folder: &str, keep: impl Fn(&TestFile) -> bool) -> Result<TestSuite<'_>> {
        let context = &self.project.context;
        let mut files = self.project.test_files(test_folder)?;
        files.retain(keep);
        let modules = self.load_run_modules(&files)?;

        let mut assignments = Assignments::default();
        if files.iter().any(is_in_test_folder) {
            assignments = self.project.assignments.clone();
            let module = &self.config.root().module;
            context.check(assignments.add_automatic_files(context.files(), context.sources(), module, test_folder))?;
        }
        Ok(TestSuite { loaded: self, files, modules, test_folder_assignments: assignments })
    }

    fn load_run_modules(&self, files: &[TestFile]) -> Result<HashMap<ModuleKey, Config>> {
        let mut installed = self.project.installed_modules();
        let mut modules = HashMap::new();
        for file in files {
            for run in &file.runs {
                let Some(module) = &run.module else { continue };
                let Entry::Vacant(entry) = modules.entry(module_key(module)) else { continue };
                let mut finder = RunModules::new(&mut installed, file, run);
                let provider_host = |source: &_| self.providers.host(source);
                let mut config = self.project.load_run_module(&mut finder, module, &provider_host)?;
                self.providers.check(&config, &State::default())?;
                self.providers.catalog.adapt_to_config(&config);
                config.dialect = self.config.dialect;
                entry.insert(config);
            }
        }
        Ok(modules)
    }

    pub fn tester(&self, parallelism: Parallelism) -> Tester<'_> {
        Tester {
            catalog: &self.providers.catalog,
            advisor: Some(std::sync::Arc::new(oxisol_advice::Advice::default())),
            context: Context::clone(&self.project.context),
            parallelism,
            workspace: self.project.workspace.as_str().into(),
            original_directory: self.project.context.original_folder().clone(),
            undestroyed: Default::default(),
        }
    }
}
