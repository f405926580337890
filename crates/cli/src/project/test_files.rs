//! The test files, and the modules that their runs name.

use std::collections::HashMap;

use oxisol_config::inputs::Assignments;
use oxisol_config::test_file::{self, RunModule, TestFile};
use oxisol_config::{Config, RootModule, TreeOptions};
use oxisol_engine::{LoadedTest, Tester};
use oxisol_install::{InstalledModules, RunModules};
use oxisol_model::{ProviderSource, State};
use oxisol_syntax::Diagnostics;
use oxisol_value::Str;

use super::{DEFAULT_PARALLELISM, Loaded, Project, disk};
use crate::ui::Ui;
use crate::{Result, leak};

impl Project {
    /// The tree of the module that a `run` block names.
    pub(crate) fn load_run_module(
        &self,
        ui: &Ui,
        finder: &mut RunModules<'_>,
        module: &RunModule,
        provider_host: &dyn Fn(&ProviderSource) -> Str,
    ) -> Result<Config> {
        let root = ui.require(RootModule::load(&disk(), ui.sources.clone(), &finder.root(module)?.directory));
        let root =
            root.map_err(|errors| errors.into_iter().map(|it| it.or_at(module.span)).collect::<Diagnostics>())?;
        ui.require(root.load_tree(TreeOptions { files: &disk(), finder, context: self.context(), provider_host }))
    }
}

impl Loaded {
    /// All files are decoded, but only the modules of those that `keep` accepts are loaded.
    pub(crate) fn tests(
        &self,
        ui: &Ui,
        directory: &str,
        keep: impl Fn(&TestFile) -> bool,
    ) -> Result<Vec<LoadedTest<'static>>> {
        let (mut files, diagnostics) = test_file::load(&disk(), &ui.sources, directory);
        ui.check(diagnostics)?;
        files.retain(keep);
        let mut installed = InstalledModules::new(self.project.data_folder.path());
        let mut modules: HashMap<(Str, Option<Str>), &'static Config> = HashMap::new();
        let mut in_directory: Option<&'static Assignments> = None;
        let mut tests = Vec::new();
        for file in &*leak(files) {
            let mut run_configs = Vec::new();
            for run in &file.runs {
                let Some(module) = &run.module else {
                    run_configs.push(self.config);
                    continue;
                };
                let name = (module.source.clone(), module.version.as_ref().map(|version| version.text.clone()));
                if !modules.contains_key(&name) {
                    let finder = &mut RunModules::new(&mut installed, file, run);
                    let config = self.project.load_run_module(ui, finder, module, &|it| self.providers.host(it))?;
                    self.providers.check(&config, &State::default())?;
                    modules.insert(name.clone(), leak(Config { dialect: self.config.dialect, ..config }));
                }
                run_configs.push(modules[&name]);
            }
            let assignments = match in_directory {
                _ if !file.path.contains('/') => &self.project.assignments,
                Some(assignments) => assignments,
                None => {
                    let mut assignments = self.project.assignments.clone();
                    ui.check(assignments.add_automatic_files(
                        &disk(),
                        &ui.sources,
                        &self.config.root().module,
                        directory,
                    ))?;
                    *in_directory.insert(leak(assignments))
                }
            };
            tests.push(LoadedTest { file, config: self.config, run_configs, assignments });
        }
        Ok(tests)
    }

    pub(crate) fn tester(&self, parallelism: usize) -> Tester<'_> {
        Tester {
            catalog: &self.providers.catalog,
            context: self.project.process.clone(),
            parallelism: if parallelism == 0 { DEFAULT_PARALLELISM } else { parallelism },
            workspace: self.project.workspace.as_str().into(),
            original_directory: self.project.original_folder.clone(),
            undestroyed: Default::default(),
        }
    }
}
