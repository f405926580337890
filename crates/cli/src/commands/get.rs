use std::process::ExitCode;

use oxisol_config::test_file;
use oxisol_install::{ModuleInstaller, Requirements, RunModules};
use oxisol_model::ProviderSource;

use crate::Result;
use crate::flags::Variables;
use crate::project::{Project, disk};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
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

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let project = Project::load(ui, &arguments.variables)?;
    install_modules(ui, &project, &arguments.tests, &mut Requirements::default())?;
    Ok(ExitCode::SUCCESS)
}

/// Installs the modules of the configuration and of its tests, and notes the providers that they need.
pub(super) fn install_modules(
    ui: &Ui,
    project: &Project,
    tests: &TestDirectory,
    requirements: &mut Requirements,
) -> Result<()> {
    let mut installer = ModuleInstaller::new(project.data_folder.path());
    let provider_host = &|source: &ProviderSource| source.host.clone();
    let config = project.load_tree(ui, &disk(), &mut installer, provider_host)?;
    installer.add_tree("", "", &config);
    requirements.add_config(&config);
    let (files, diagnostics) = test_file::load(&disk(), &ui.sources, &tests.test_directory);
    ui.check(diagnostics)?;
    for file in &files {
        requirements.add_test_file(file, &config);
        for (run, module) in file.runs.iter().filter_map(|run| Some((run, run.module.as_ref()?))) {
            let mut finder = RunModules::new(&mut installer, file, run);
            let (key, tree) = (finder.key(), project.load_run_module(ui, &mut finder, module, provider_host)?);
            installer.add_tree(&key, &module.source, &tree);
            requirements.add_config(&tree);
        }
    }
    Ok(installer.finish()?)
}
