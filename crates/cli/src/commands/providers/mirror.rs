use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_install::{Cache, CliConfig, LOCK_FILE, LockFile, ProviderInstaller, ProviderOrigin};

use super::Platforms;
use crate::Result;
use crate::flags::{TestDirectory, Variables};
use crate::project::Project;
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
    tests: TestDirectory,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let project = Project::load(ui, &arguments.variables)?;
    let lock = arguments.lock_file.then(|| LockFile::read(Path::new(LOCK_FILE), &ui.sources)).transpose()?;
    let installer = ProviderInstaller {
        config: &ui.require(CliConfig::load())?,
        cache: &Cache::default(),
        sources: &ui.sources,
        data_folder: project.data_folder.path(),
        origin: ProviderOrigin::Registry,
        requirements: &project.installed_requirements(ui, &arguments.tests)?,
        lock: &lock.unwrap_or_default(),
    };
    ui.check(installer.mirror(&arguments.folder, &arguments.platforms.or_current(), &|text| ui.line(text)))?;
    Ok(ExitCode::SUCCESS)
}
