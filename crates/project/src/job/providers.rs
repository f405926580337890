//! A run's providers: the two steps that fill the shared cache, and the run's own use of it.

use std::path::{Path, PathBuf};

use oxisol_install::{Cache, InstalledProviders, LOCK_FILE, LockFile, ProviderInstaller, ProviderOrigin, Requirements};
use oxisol_model::{ProviderCatalog, ProviderSource};
use oxisol_plugin::{Catalog, Package, schema_path};
use oxisol_syntax::Diagnostic;
use oxisol_worker::task::SharedProvider;

use super::{Job, job_folder, read_json, write_json};
use crate::{ProjectContext, Result};

/// Lends `work` an installer that follows the CLI configuration.
pub(super) fn with_installer<T>(
    context: &ProjectContext,
    requirements: &Requirements,
    lock: &LockFile,
    data_folder: &Path,
    work: impl FnOnce(&ProviderInstaller<'_>) -> T,
) -> Result<T> {
    Ok(work(&ProviderInstaller {
        config: &context.cli_config()?,
        cache: &context.cache(),
        sources: context.sources(),
        data_folder,
        origin: ProviderOrigin::Configured,
        requirements,
        lock,
    }))
}

/// Installs into the shared cache those of the job's providers that the worker's own settings can reach.
pub fn share_providers(context: &ProjectContext) -> Result<()> {
    let folder = job_folder(context);
    let shared = folder.shared();
    let wanted = LockFile::load(context, folder.wanted_providers(), context.sources())?;
    let (lock, providers) = with_installer(context, &Requirements::of_lock(&wanted), &wanted, &shared, |installer| {
        let lock = installer.install_available();
        let providers = list_shared(context, installer, &lock);
        (lock, providers)
    })?;
    lock.save(context, shared.join(LOCK_FILE))?;
    Ok(write_json(&folder.shared_providers(), &providers)?)
}

fn list_shared(context: &ProjectContext, installer: &ProviderInstaller<'_>, lock: &LockFile) -> Vec<SharedProvider> {
    let Some(cache_folder) = installer.cache.folder() else { return Vec::new() };
    let installed = InstalledProviders::find(lock, installer.data_folder, installer.config, installer.cache);
    let mut providers = Vec::new();
    for (source, package) in installed.packages() {
        let Some(hash) = package.hash.clone() else { continue };
        let schema = schema_path(context, &cache_folder.join(Cache::SCHEMAS), &hash);
        let executable = package.executable.clone();
        providers.push(SharedProvider { source: source.to_string(), executable, hash, schema });
    }
    providers
}

/// Asks the shared provider at `position` for its schema, and caches that in the folder `scratch`.
pub fn describe_provider(context: &ProjectContext, position: usize, scratch: PathBuf) -> Result<()> {
    let all: Vec<SharedProvider> = read_json(&job_folder(context).shared_providers())?;
    let unknown = || Diagnostic::error("Unknown provider", "The job lists no such provider.");
    let SharedProvider { source, executable, hash, .. } = all.into_iter().nth(position).ok_or_else(unknown)?;
    let source = ProviderSource::parse(&source).map_err(|_| unknown())?;
    let package = Package { executable, hash: Some(hash) };
    Catalog::new(context, [(source.clone(), package)], Some(scratch))?.schema(&source)?;
    Ok(())
}

impl Job {
    /// Links to what the shared cache has, and installs the rest with the run's own settings and credentials.
    pub fn install_providers(&self) -> Result<()> {
        let context = &self.context;
        let mut lock = context.lock_file()?;
        if lock.is_empty() {
            return Ok(());
        }
        let data_folder = context.data_folder();
        let shared = self.folder.shared();
        lock.link_providers(
            context,
            &LockFile::load(context, shared.join(LOCK_FILE), context.sources())?,
            &shared,
            data_folder.path(),
        )?;

        let requirements = Requirements::of_lock(&lock);
        let installed =
            with_installer(context, &requirements, &lock, data_folder.path(), |it| it.install(false, &|_| {}))?;
        Ok(context.save_lock_file(&context.require(installed)?)?)
    }
}
