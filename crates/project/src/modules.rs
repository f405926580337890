//! The modules of the configuration and of its tests, and the providers that they need.

use oxisol_config::test_file::{self, RunModule, TestFile};
use oxisol_config::{Config, Files, ModuleFinder, TreeOptions};
use oxisol_install::{InstalledModules, ModuleInstaller, Requirements, RunModules};
use oxisol_model::ProviderSource;
use oxisol_syntax::Diagnostics;
use oxisol_value::Str;

use crate::root::read_root;
use crate::{Project, Providers, Result};

/// Gives the registry of a provider whose source was written without one.
type ProviderHost<'a> = &'a dyn Fn(&ProviderSource) -> Str;

/// For loading before an installation: the installer chooses the registries, once it knows the state.
pub(crate) fn host_as_written(source: &ProviderSource) -> Str {
    source.host.clone()
}

/// A configuration: the project's own, or one that a test runs.
struct Tree {
    key: Str,
    source: Str,
    config: Config,
}

impl Project {
    /// The whole configuration, with the modules that are installed.
    pub fn configuration(&self, providers: &Providers) -> Result<Config> {
        self.load_tree(self.context.files(), &mut self.installed_modules(), &|source| providers.host(source))
    }

    /// The test files in the root module's folder and in `test_folder`.
    pub fn test_files(&self, test_folder: &str) -> Result<Vec<TestFile>> {
        let (files, diagnostics) = test_file::load(self.context.files(), self.context.sources(), test_folder);
        self.context.check(diagnostics)?;
        Ok(files)
    }

    /// Installs the modules, and gives the providers that they need. `log` hears of each download.
    pub fn install_modules(
        &self,
        test_folder: &str,
        installer: &mut ModuleInstaller<'_>,
        log: &dyn Fn(&str),
    ) -> Result<Requirements> {
        let files = self.test_files(test_folder)?;
        if let Some(host) = self.server_host() {
            installer.use_server(&host);
        }
        let trees = installer.complete(log, |finder| self.load_trees(&files, finder))?;
        for tree in &trees {
            installer.add_tree(&tree.key, &tree.source, &tree.config)?;
        }
        Ok(requirements(&trees, &files))
    }

    /// As [`Self::install_modules`], where they are all installed.
    pub fn installed_requirements(&self, test_folder: &str) -> Result<Requirements> {
        let files = self.test_files(test_folder)?;
        let trees = self.load_trees(&files, &mut self.installed_modules())?;
        Ok(requirements(&trees, &files))
    }

    pub(crate) fn installed_modules(&self) -> InstalledModules {
        InstalledModules::of(&self.context, self.data_folder.path())
    }

    /// Follows the root module's calls.
    pub(crate) fn load_tree(
        &self,
        files: &dyn Files,
        finder: &mut dyn ModuleFinder,
        provider_host: ProviderHost<'_>,
    ) -> Result<Config> {
        let options = TreeOptions { files, finder, context: self.static_context(), provider_host };
        self.context.require(self.root.clone().load_tree(options))
    }

    /// The tree of the module that a `run` block names.
    pub(crate) fn load_run_module(
        &self,
        finder: &mut RunModules<'_>,
        module: &RunModule,
        provider_host: ProviderHost<'_>,
    ) -> Result<Config> {
        let folder = finder.root(module)?.directory;
        // An error about the folder as a whole points at the block that names it.
        let root = self
            .context
            .require(read_root(&self.context, &folder))
            .map_err(|errors| errors.into_iter().map(|error| error.or_at(module.span)).collect::<Diagnostics>())?;
        let options =
            TreeOptions { files: self.context.files(), finder, context: self.static_context(), provider_host };
        self.context.require(root.load_tree(options))
    }

    /// The project's own tree comes first.
    fn load_trees(&self, files: &[TestFile], finder: &mut dyn ModuleFinder) -> Result<Vec<Tree>> {
        let config = self.load_tree(self.context.files(), finder, &host_as_written)?;
        let mut trees = vec![Tree { key: Str::new(), source: Str::new(), config }];
        for file in files {
            for run in &file.runs {
                let Some(module) = &run.module else { continue };
                let mut finder = RunModules::new(finder, file, run);
                let config = self.load_run_module(&mut finder, module, &host_as_written)?;
                trees.push(Tree { key: finder.key(), source: module.source.clone(), config });
            }
        }
        Ok(trees)
    }
}

/// `trees` begins with the project's own.
fn requirements(trees: &[Tree], files: &[TestFile]) -> Requirements {
    let mut requirements = Requirements::default();
    for tree in trees {
        requirements.add_config(&tree.config);
    }
    for file in files {
        requirements.add_test_file(file, &trees[0].config);
    }
    requirements
}
