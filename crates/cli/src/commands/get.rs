use std::process::ExitCode;

use oxisol_config::test_file::{self, TestFile};
use oxisol_config::{Config, ModuleFinder};
use oxisol_install::{CliConfig, InstalledModules, ModuleInstaller, Requirements, RunModules};
use oxisol_model::ProviderSource;
use oxisol_value::Str;

use crate::Result;
use crate::flags::Variables;
use crate::project::{Project, disk};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Select the newest allowed versions, and download again what has no version.
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: Variables,
}

#[derive(clap::Args)]
pub(super) struct TestDirectory {
    /// Where the test files are, besides the working folder.
    #[arg(long, value_name = "FOLDER", default_value = "tests")]
    test_directory: String,
}

/// A configuration: the project's own, or one that a test runs.
struct Tree {
    key: Str,
    source: Str,
    config: Config,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let settings = ui.require(CliConfig::load())?;
    let project = Project::load(ui, &arguments.variables)?;
    let mut installer = ModuleInstaller::new(&settings, project.data_folder.path(), arguments.update);
    install_modules(ui, &project, &arguments.tests, &mut installer)?;
    Ok(ExitCode::SUCCESS)
}

/// A line of an installer's report.
pub(super) fn log(ui: &Ui, text: &str) {
    match ui.stream() {
        Some(stream) => stream.log(text),
        None => ui.line(text),
    }
}

/// Installs the modules of the configuration and of its tests, and gives the providers that they need.
pub(super) fn install_modules(
    ui: &Ui,
    project: &Project,
    tests: &TestDirectory,
    installer: &mut ModuleInstaller<'_>,
) -> Result<Requirements> {
    let files = tests.load(ui)?;
    let trees = installer.complete(&|text| log(ui, text), |finder| load_trees(ui, project, &files, finder))?;
    trees.iter().try_for_each(|tree| installer.add_tree(&tree.key, &tree.source, &tree.config))?;
    Ok(requirements(&trees, &files))
}

/// As [`install_modules`], where they are all installed.
pub(super) fn installed_requirements(ui: &Ui, project: &Project, tests: &TestDirectory) -> Result<Requirements> {
    let files = tests.load(ui)?;
    let trees = load_trees(ui, project, &files, &mut InstalledModules::new(project.data_folder.path()))?;
    Ok(requirements(&trees, &files))
}

impl TestDirectory {
    fn load(&self, ui: &Ui) -> Result<Vec<TestFile>> {
        let (files, diagnostics) = test_file::load(&disk(), &ui.sources, &self.test_directory);
        ui.check(diagnostics).map(|()| files)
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

/// The project's own comes first.
fn load_trees(ui: &Ui, project: &Project, files: &[TestFile], finder: &mut dyn ModuleFinder) -> Result<Vec<Tree>> {
    // The installer settles the hosts, once it knows the state.
    let provider_host = &|source: &ProviderSource| source.host.clone();
    let config = project.load_tree(ui, &disk(), finder, provider_host)?;
    let mut trees = vec![Tree { key: Str::new(), source: Str::new(), config }];
    for (file, run) in files.iter().flat_map(|file| file.runs.iter().map(move |run| (file, run))) {
        let Some(module) = &run.module else { continue };
        let mut finder = RunModules::new(finder, file, run);
        let config = project.load_run_module(ui, &mut finder, module, provider_host)?;
        trees.push(Tree { key: finder.key(), source: module.source.clone(), config });
    }
    Ok(trees)
}
