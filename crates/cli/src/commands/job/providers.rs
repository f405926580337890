//! A run's providers: the two steps that fill the shared cache, and the run's own use of it.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_backend::DataFolder;
use oxisol_install::{
    Cache, CliConfig, InstalledProviders, LOCK_FILE, LockFile, ProviderInstaller, ProviderOrigin, Requirements,
};
use oxisol_model::{ProviderCatalog, ProviderSource};
use oxisol_plugin::{Catalog, Package, schema_path};
use oxisol_syntax::Diagnostic;
use oxisol_worker::task::{Folder, SharedProvider};

use super::{NoArguments, folder, read_json, write_json};
use crate::Result;
use crate::ui::Ui;

pub(super) fn with_installer<T>(
    ui: &Ui,
    requirements: &Requirements,
    lock: &LockFile,
    data_folder: &Path,
    work: impl FnOnce(&ProviderInstaller<'_>) -> T,
) -> Result<T> {
    let (config, cache) = (&ui.require(CliConfig::load())?, &Cache::from_environment());
    let (sources, origin) = (&*ui.sources, ProviderOrigin::Configured);
    Ok(work(&ProviderInstaller { config, cache, sources, data_folder, origin, requirements, lock }))
}

pub(super) fn share(_: NoArguments, ui: &mut Ui) -> Result<ExitCode> {
    let folder = folder()?;
    let (wanted, shared) = (LockFile::read(&folder.wanted_providers(), &ui.sources)?, folder.shared());
    let (lock, providers) = with_installer(ui, &Requirements::of_lock(&wanted), &wanted, &shared, |installer| {
        let lock = installer.install_available();
        let installed = InstalledProviders::find(&lock, &shared, installer.config, installer.cache);
        let providers = installed.packages().filter_map(|(source, package)| {
            let (executable, hash) = (package.executable.clone(), package.hash.clone()?);
            let schema = schema_path(installer.cache.folder()?.join("schemas"), hash.clone());
            Some(SharedProvider { source: source.to_string(), executable, hash, schema })
        });
        let providers: Vec<_> = providers.collect();
        (lock, providers)
    })?;
    lock.write(&shared.join(LOCK_FILE))?;
    write_json(&folder.shared_providers(), &providers)?;
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub(super) struct Describe {
    /// In the list of the job's shared providers.
    position: usize,
    /// Where the schema goes.
    scratch: PathBuf,
}

pub(super) fn describe(Describe { position, scratch }: Describe, _: &mut Ui) -> Result<ExitCode> {
    let all: Vec<SharedProvider> = read_json(&folder()?.shared_providers())?;
    let unknown = || Diagnostic::error("Unknown provider", "The job lists no such provider.");
    let SharedProvider { source, executable, hash, .. } = all.into_iter().nth(position).ok_or_else(unknown)?;
    let source = ProviderSource::parse(&source).map_err(|_| unknown())?;
    Catalog::new([(source.clone(), Package { executable, hash: Some(hash) })], Some(scratch))?.schema(&source)?;
    Ok(ExitCode::SUCCESS)
}

/// Links to what the shared cache has, and installs the rest with the run's own settings and credentials.
pub(super) fn install(ui: &Ui, folder: &Folder) -> Result<()> {
    let (data_folder, shared) = (DataFolder::from_environment(), folder.shared());
    let mut lock = LockFile::read(Path::new(LOCK_FILE), &ui.sources)?;
    if lock.is_empty() {
        return Ok(());
    }
    lock.adopt(&LockFile::read(&shared.join(LOCK_FILE), &ui.sources)?, &shared, data_folder.path())?;
    let install = |installer: &ProviderInstaller<'_>| installer.install(false, &|_| {});
    let installed = with_installer(ui, &Requirements::of_lock(&lock), &lock, data_folder.path(), install)?;
    Ok(ui.require(installed)?.write(Path::new(LOCK_FILE))?)
}
