mod backend;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_backend::DataFolder;
use oxisol_install::{Cache, CliConfig, LOCK_FILE, LockFile, ProviderInstaller, Requirements};
use oxisol_syntax::Diagnostic;

use super::get::{TestDirectory, install_modules};
use crate::Result;
use crate::flags::Variables;
use crate::project::Project;
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    backend: backend::Flags,
    /// Download no modules.
    #[arg(long, default_value = "true")]
    get: bool,
    /// Print JSON, one message a line.
    #[arg(long)]
    json: bool,
    /// With `readonly`, check providers against the lock file and never change it.
    #[arg(long, value_name = "MODE")]
    lockfile: Option<String>,
    /// Take providers only from this mirror folder. May be repeated.
    #[arg(long, value_name = "FOLDER")]
    plugin_dir: Vec<PathBuf>,
    /// Select the newest allowed versions of providers and modules.
    #[arg(long)]
    upgrade: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let is_readonly = arguments.lockfile.as_deref() == Some("readonly");
    if is_readonly && arguments.upgrade {
        return Err(Diagnostic::error("Invalid flag", "-upgrade cannot be used with -lockfile=readonly.").into());
    }
    let settings = ui.require(CliConfig::load())?;
    let project = Project::load(ui, &arguments.variables)?;
    let lock = LockFile::read(Path::new(LOCK_FILE), &ui.sources)?;
    let mut requirements = Requirements::default();
    install_modules(ui, &project, &arguments.tests, &mut requirements)?;
    if project.root.module.files.is_empty() && requirements.is_empty() {
        ui.line("This folder has no configuration files, so there is nothing to install.");
        return Ok(ExitCode::SUCCESS);
    }
    let state = backend::initialise(ui, &project, &arguments.backend, lock.dialect())?;
    requirements.add_state(&state);

    ui.check(settings.overrides_warning().into_iter().collect())?;
    let data_folder = DataFolder::from_environment();
    let installer = ProviderInstaller {
        config: &settings,
        cache: &Cache::from_environment(),
        sources: &ui.sources,
        data_folder: data_folder.path(),
        plugin_folders: &arguments.plugin_dir,
        upgrade: arguments.upgrade,
    };
    let new = installer.install(&requirements, &lock, &|text| ui.line(text))?;
    if !new.has_same_selections(&lock) {
        if is_readonly && !new.has_same_providers(&lock) {
            let error =
                Diagnostic::error("The lock file is out of date", "It does not list the providers that are needed.");
            return Err(error.hint("run `oxisol init` without -lockfile=readonly, and commit the file").into());
        }
        if !is_readonly {
            new.write(Path::new(LOCK_FILE))?;
        }
    }
    ui.line(ui.bold("Oxisol is initialised."));
    Ok(ExitCode::SUCCESS)
}
