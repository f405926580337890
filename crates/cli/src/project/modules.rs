//! The modules of the configuration and of its tests, and the providers that they need.

use oxisol_config::test_file::TestFile;
use oxisol_config::{Config, ModuleFinder};
use oxisol_install::{InstalledModules, ModuleInstaller, Requirements, RunModules};
use oxisol_model::ProviderSource;
use oxisol_value::Str;

use super::{Project, disk};
use crate::Result;
use crate::flags::TestDirectory;
use crate::ui::Ui;

/// A configuration: the project's own, or one that a test runs.
struct Tree {
    key: Str,
    source: Str,
    config: Config,
}

impl Project {
    /// Installs the modules, and gives the providers that they need.
    pub(crate) fn install_modules(
        &self,
        ui: &Ui,
        tests: &TestDirectory,
        installer: &mut ModuleInstaller<'_>,
    ) -> Result<Requirements> {
        let files = tests.load(ui)?;
        let trees = installer.complete(&|text| ui.log(text), |finder| self.load_trees(ui, &files, finder))?;
        trees.iter().try_for_each(|tree| installer.add_tree(&tree.key, &tree.source, &tree.config))?;
        Ok(requirements(&trees, &files))
    }

    /// As [`Self::install_modules`], where they are all installed.
    pub(crate) fn installed_requirements(&self, ui: &Ui, tests: &TestDirectory) -> Result<Requirements> {
        let files = tests.load(ui)?;
        let trees = self.load_trees(ui, &files, &mut InstalledModules::new(self.data_folder.path()))?;
        Ok(requirements(&trees, &files))
    }

    /// The project's own comes first.
    fn load_trees(&self, ui: &Ui, files: &[TestFile], finder: &mut dyn ModuleFinder) -> Result<Vec<Tree>> {
        // The installer settles the hosts, once it knows the state.
        let provider_host = &|source: &ProviderSource| source.host.clone();
        let config = self.load_tree(ui, &disk(), finder, provider_host)?;
        let mut trees = vec![Tree { key: Str::new(), source: Str::new(), config }];
        for (file, run) in files.iter().flat_map(|file| file.runs.iter().map(move |run| (file, run))) {
            let Some(module) = &run.module else { continue };
            let mut finder = RunModules::new(finder, file, run);
            let config = self.load_run_module(ui, &mut finder, module, provider_host)?;
            trees.push(Tree { key: finder.key(), source: module.source.clone(), config });
        }
        Ok(trees)
    }
}

fn requirements(trees: &[Tree], files: &[TestFile]) -> Requirements {
    let mut requirements = Requirements::default();
    trees.iter().for_each(|tree| requirements.add_config(&tree.config));
    for (root, file) in trees.first().into_iter().cycle().zip(files) {
        requirements.add_test_file(file, &root.config);
    }
    requirements
}
