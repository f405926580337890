//! `init`: installs modules and providers, and sets up the backend.

mod backend;
mod workspaces;

use std::path::{Path, PathBuf};

use oxisol_config::inputs::VariableFlag;
use oxisol_install::{CliConfig, LockFile, ModuleInstaller, ProviderInstaller, ProviderOrigin, Requirements};
use oxisol_syntax::Diagnostic;

use self::backend::BackendSetup;
use crate::root::read_root;
use crate::{LockRequest, Project, ProjectContext, Prompter, Result};

/// The default is what a plain `init` does, except that it takes no lock and asks nothing.
pub struct InitOptions<'a> {
    pub variables: &'a [VariableFlag],
    pub test_folder: &'a str,
    /// A module to copy into the folder first.
    pub from_module: Option<&'a str>,
    pub installs_modules: bool,
    /// Selects the newest allowed versions, whatever is locked or installed.
    pub upgrade: bool,
    pub is_lock_file_readonly: bool,
    /// If there are any, providers come only from these mirrors.
    pub plugin_folders: &'a [PathBuf],
    pub sets_up_backend: bool,
    /// Each is `NAME=VALUE`, or a file of arguments.
    pub backend_config: &'a [String],
    /// Uses a changed backend as it is, and copies no state to it.
    pub reconfigure: bool,
    /// Copies the states to a changed backend.
    pub migrate_state: bool,
    /// As `migrate_state`, with no questions.
    pub force_copy: bool,
    /// For the states that are copied.
    pub lock: Option<LockRequest<'a>>,
    /// Without one, whatever needs an answer fails.
    pub prompter: Option<&'a dyn Prompter>,
}

impl Default for InitOptions<'_> {
    fn default() -> Self {
        Self {
            variables: &[],
            test_folder: "tests",
            from_module: None,
            installs_modules: true,
            upgrade: false,
            is_lock_file_readonly: false,
            plugin_folders: &[],
            sets_up_backend: true,
            backend_config: &[],
            reconfigure: false,
            migrate_state: false,
            force_copy: false,
            lock: None,
            prompter: None,
        }
    }
}

#[derive(Clone, Copy)]
pub enum InitEvent<'a> {
    CopyingModule,
    InstallingModules,
    SettingUpBackend,
    /// From here on states are locked, so the caller should turn signals into an interrupt.
    MigratingStates,
    InstallingProviders,
    WroteLockFile {
        is_new: bool,
    },
    /// A line about one module, provider or migration.
    Detail(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitResult {
    Ready,
    /// The folder has no configuration, and its state needs no provider.
    Empty,
}

/// An error from it ends the command.
pub type InitObserver<'a> = &'a dyn Fn(InitEvent<'_>) -> Result<(), Diagnostic>;

pub fn run(context: &ProjectContext, options: &InitOptions<'_>, observer: InitObserver<'_>) -> Result<InitResult> {
    let settings = context.cli_config()?;
    let mut modules = ModuleInstaller::new(&settings, context.data_folder().path(), options.upgrade);
    if let Some(source) = options.from_module {
        require_empty_folder(context)?;
        observer(InitEvent::CopyingModule)?;
        modules.copy_module(source, Path::new("."))?;
    }

    let project = Project::load(context, options.variables)?;
    let old_lock = context.lock_file()?;
    if !project.root.module.calls.is_empty() {
        observer(InitEvent::InstallingModules)?;
    }
    let mut requirements = if options.installs_modules {
        project.install_modules(options.test_folder, &mut modules, &|text| log(observer, text))?
    } else {
        project.installed_requirements(options.test_folder)?
    };

    let backend = BackendSetup { project: &project, options, observer, dialect: old_lock.dialect() };
    if project.root.module.files.is_empty() {
        // A local state whose configuration is gone still needs its providers, to be destroyed.
        if project.data_folder.backend_record()?.is_none() {
            requirements.add_state(&backend.run()?);
        }
        if requirements.is_empty() {
            return Ok(InitResult::Empty);
        }
    }
    if project.backend_span().is_some() {
        observer(InitEvent::SettingUpBackend)?;
    }
    requirements.add_state(&backend.run()?);
    context.check_interrupt()?;

    let new_lock = install_providers(&project, options, observer, &settings, &requirements, &old_lock)?;
    update_lock_file(context, options, observer, &old_lock, &new_lock)?;
    Ok(InitResult::Ready)
}

/// A download is not given up for a line that could not be shown.
fn log(observer: InitObserver<'_>, text: &str) {
    observer(InitEvent::Detail(text)).ok();
}

fn require_empty_folder(context: &ProjectContext) -> Result<(), Diagnostic> {
    let (root, _) = read_root(context, ".");
    if root.is_some_and(|root| root.module.files.is_empty()) {
        return Ok(());
    }
    Err(Diagnostic::error("Cannot copy the module", "This folder already has configuration files.")
        .hint("use -from-module in an empty folder"))
}

fn install_providers(
    project: &Project,
    options: &InitOptions<'_>,
    observer: InitObserver<'_>,
    settings: &CliConfig,
    requirements: &Requirements,
    lock: &LockFile,
) -> Result<LockFile> {
    if requirements.is_empty() {
        return Ok(LockFile::default());
    }
    let context = &project.context;
    observer(InitEvent::InstallingProviders)?;
    if let Some(warning) = settings.overrides_warning() {
        context.warn(warning);
    }
    let installer = ProviderInstaller {
        config: settings,
        cache: &context.cache(),
        sources: context.sources(),
        data_folder: project.data_folder.path(),
        origin: match options.plugin_folders {
            [] => ProviderOrigin::Configured,
            folders => ProviderOrigin::Folders(folders.into()),
        },
        requirements,
        lock,
    };
    context.require(installer.install(options.upgrade, &|text| log(observer, text)))
}

fn update_lock_file(
    context: &ProjectContext,
    options: &InitOptions<'_>,
    observer: InitObserver<'_>,
    old: &LockFile,
    new: &LockFile,
) -> Result<(), Diagnostic> {
    const SUMMARY: &str = "Provider dependency changes detected";
    const HINT: &str = "run `oxisol init` without -lockfile=readonly, and commit the file";
    if new.has_same_selections(old) {
        return Ok(());
    }
    if !options.is_lock_file_readonly {
        context.save_lock_file(new)?;
        return observer(InitEvent::WroteLockFile { is_new: old.is_empty() });
    }
    if !new.has_same_providers(old) {
        return Err(Diagnostic::error(SUMMARY, "It does not list exactly the providers that are needed.").hint(HINT));
    }
    context.warn(Diagnostic::warning(SUMMARY, "It lacks checksums of the providers that are installed.").hint(HINT));
    Ok(())
}
