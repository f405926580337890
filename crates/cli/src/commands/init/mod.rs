mod backend;
mod workspaces;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_backend::DataFolder;
use oxisol_config::RootModule;
use oxisol_install::{
    Cache, CliConfig, LOCK_FILE, LockFile, ModuleInstaller, ProviderInstaller, ProviderOrigin, Requirements,
};
use oxisol_render::Level;
use oxisol_syntax::Diagnostic;

use crate::flags::{TestDirectory, Variables};
use crate::project::{Project, disk};
use crate::ui::Ui;
use crate::{Result, signals};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    backend: backend::Flags,
    /// First copy this module into the working folder, which must have no configuration.
    #[arg(long, value_name = "SOURCE")]
    from_module: Option<String>,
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
    ui.warns_in_output = true;
    if arguments.json {
        ui.report_as_json();
    }
    arguments.backend.check()?;
    let is_readonly = is_readonly(ui, &arguments)?;
    let settings = ui.require(CliConfig::load())?;
    let mut modules = ModuleInstaller::new(&settings, DataFolder::from_environment().path(), arguments.upgrade);
    if let Some(source) = arguments.from_module.as_deref().filter(|source| !source.is_empty()) {
        copy_module(ui, &modules, source)?;
    }

    let project = Project::load(ui, &arguments.variables)?;
    let lock = LockFile::read(Path::new(LOCK_FILE), &ui.sources)?;
    if !project.root.module.calls.is_empty() {
        announce(ui, "initializing_modules_message", "Installing modules...");
    }
    let mut requirements = match arguments.get {
        true => project.install_modules(ui, &arguments.tests, &mut modules)?,
        false => project.installed_requirements(ui, &arguments.tests)?,
    };
    let is_empty = project.root.module.files.is_empty();
    // A local state whose configuration is gone still needs its providers, to be destroyed.
    if is_empty && project.data_folder.backend_record()?.is_none() {
        requirements.add_state(&backend::initialise(ui, &project, &arguments.backend, lock.dialect())?);
    }
    if is_empty && requirements.is_empty() {
        announce(ui, "output_init_empty_message", "This folder has no configuration files yet.");
        return Ok(ExitCode::SUCCESS);
    }

    if project.backend_span().is_some() {
        announce(ui, "initializing_backend_message", "Setting up the backend...");
    }
    requirements.add_state(&backend::initialise(ui, &project, &arguments.backend, lock.dialect())?);
    signals::check()?;

    let new = install_providers(ui, &project, &arguments, &settings, &requirements, &lock)?;
    update_lock_file(ui, &lock, &new, is_readonly)?;
    ui.show_warnings();
    // Scripts and wrappers look for the last three words.
    announce(ui, "output_init_success_message", "Oxisol has been successfully initialized!");
    Ok(ExitCode::SUCCESS)
}

fn is_readonly(ui: &Ui, arguments: &Arguments) -> Result<bool, Diagnostic> {
    let mode = arguments.lockfile.as_deref().unwrap_or_default();
    if mode == "readonly" && arguments.upgrade {
        return Err(Diagnostic::error("Invalid flag", "-upgrade cannot be used with -lockfile=readonly."));
    }
    if !matches!(mode, "" | "readonly") {
        ui.warn(Diagnostic::warning("-lockfile is ignored", format!("Its only mode is readonly, not {mode:?}.")));
    }
    Ok(mode == "readonly")
}

/// `code` is Terraform's name for the message.
fn announce(ui: &Ui, code: &str, text: &str) {
    match ui.stream() {
        Some(stream) => stream.message(Level::Info, "init_output", text, &[("message_code", code.into())]),
        None => ui.line(ui.bold(text)),
    }
}

fn copy_module(ui: &Ui, modules: &ModuleInstaller<'_>, source: &str) -> Result<()> {
    let (root, _) = RootModule::load(&disk(), ui.sources.clone(), ".");
    if root.is_none_or(|root| !root.module.files.is_empty()) {
        let error = Diagnostic::error("Cannot copy the module", "This folder already has configuration files.");
        return Err(error.hint("use -from-module in an empty folder").into());
    }
    announce(ui, "copying_configuration_message", "Copying the module...");
    Ok(modules.copy_module(source, Path::new("."))?)
}

fn install_providers(
    ui: &Ui,
    project: &Project,
    arguments: &Arguments,
    config: &CliConfig,
    requirements: &Requirements,
    lock: &LockFile,
) -> Result<LockFile> {
    if requirements.is_empty() {
        return Ok(LockFile::default());
    }
    announce(ui, "initializing_provider_plugin_from_config_message", "Installing providers...");
    ui.check(config.overrides_warning().into_iter().collect())?;
    let origin = match &arguments.plugin_dir[..] {
        [] => ProviderOrigin::Configured,
        folders => ProviderOrigin::Folders(folders.into()),
    };
    let (cache, data_folder) = (&Cache::from_environment(), project.data_folder.path());
    let installer = ProviderInstaller { config, cache, sources: &ui.sources, data_folder, origin, requirements, lock };
    ui.require(installer.install(arguments.upgrade, &|text| ui.log(text)))
}

fn update_lock_file(ui: &Ui, old: &LockFile, new: &LockFile, is_readonly: bool) -> Result<(), Diagnostic> {
    const SUMMARY: &str = "The lock file is out of date";
    const HINT: &str = "run `oxisol init` without -lockfile=readonly, and commit the file";
    if new.has_same_selections(old) {
        return Ok(());
    }
    if !is_readonly {
        new.write(Path::new(LOCK_FILE))?;
        let code = if old.is_empty() { "lock_info" } else { "dependencies_lock_changes_info" };
        announce(ui, code, &format!("Wrote {LOCK_FILE}; keep it in version control."));
    } else if new.has_same_providers(old) {
        ui.warn(Diagnostic::warning(SUMMARY, "It lacks checksums of the providers that are installed.").hint(HINT));
    } else {
        return Err(Diagnostic::error(SUMMARY, "It does not list exactly the providers that are needed.").hint(HINT));
    }
    Ok(())
}
