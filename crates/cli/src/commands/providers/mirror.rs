use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_install::{Cache, LockFile, ProviderInstaller, ProviderOrigin};
use oxisol_project::Project;

use super::Platforms;
use crate::Result;
use crate::flags::{Messages, TestDirectory, Variables};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The mirror's folder. What it already holds is kept.
    #[arg(value_name = "FOLDER")]
    folder: PathBuf,
    /// Take the newest allowed versions, not the locked ones.
    #[arg(long, default_value = "true")]
    lock_file: bool,
    #[command(flatten)]
    platforms: Platforms,
    #[command(flatten)]
    messages: Messages,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.messages.start(ui)?;
    let project = Project::load(&ui.context, &arguments.variables)?;
    let lock = if arguments.lock_file { ui.context.lock_file()? } else { LockFile::default() };
    let installer = ProviderInstaller {
        config: &ui.context.cli_config()?,
        cache: &Cache::default(),
        sources: &ui.sources,
        data_folder: project.data_folder.path(),
        origin: ProviderOrigin::Registry,
        requirements: &project.installed_requirements(&arguments.tests.test_directory)?,
        lock: &lock,
    };
    ui.check(installer.mirror(&arguments.folder, &arguments.platforms.or_current(), &|text| ui.log(text)))?;
    Ok(ExitCode::SUCCESS)
}
