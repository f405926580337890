//! What `init` installed: providers and modules.

use std::path::Path;
use std::sync::Arc;

use oxisol_backend::{Encryption, LockedProvider, RemoteStateReader};
use oxisol_config::Config;
use oxisol_engine::WithBuiltIn;
use oxisol_install::{Cache, CliConfig, InstalledModules, InstalledProviders, LOCK_FILE, LockFile, Requirements};
use oxisol_model::{ProviderSource, State, TERRAFORM_REGISTRY};
use oxisol_plugin::{Catalog, Package};
use oxisol_value::Str;

use super::{Project, disk};
use crate::ui::Ui;
use crate::{Result, leak};

/// Dropping it ends the providers' processes.
pub(crate) struct Providers {
    pub(crate) catalog: WithBuiltIn,
    pub(crate) lock: &'static LockFile,
    installed: InstalledProviders<'static>,
    plugins: Arc<Catalog>,
}

impl Project {
    /// Starts no process yet.
    pub(crate) fn providers(&self, ui: &Ui) -> Result<Providers> {
        self.providers_with(ui, &self.encryption()?)
    }

    /// `encryption` is for the states that `terraform_remote_state` reads.
    pub(super) fn providers_with(&self, ui: &Ui, encryption: &Encryption) -> Result<Providers> {
        let lock = leak(LockFile::read(Path::new(LOCK_FILE), &ui.sources)?);
        let settings = leak(ui.require(CliConfig::load())?);
        ui.check(settings.overrides_warning().into_iter().collect())?;
        let cache = if lock.is_empty() { Cache::default() } else { Cache::from_environment() };
        let installed = InstalledProviders::find(lock, self.data_folder.path(), settings, &cache);
        let packages = installed.packages().map(|(source, package)| {
            (source.clone(), Package { executable: package.executable.clone(), hash: package.hash.clone() })
        });
        let plugins = Arc::new(Catalog::new(packages, cache.folder().map(|folder| folder.join("schemas")))?);
        let remote_states = Arc::new(RemoteStateReader::new(&self.data_folder, encryption, crate::cloud::find_host));
        Ok(Providers { catalog: WithBuiltIn::new(plugins.clone(), remote_states), lock, installed, plugins })
    }

    /// As much of [`Providers::check`] as needs no variables.
    pub(super) fn check_root_providers(&self, ui: &Ui) -> Result<()> {
        let mut requirements = Requirements::default();
        requirements.add_module(&self.root.module);
        ui.check(self.providers_with(ui, &Encryption::default())?.installed.check(&requirements))
    }

    /// The whole configuration, with the modules that are installed.
    pub(crate) fn configuration(&self, ui: &Ui, providers: &Providers) -> Result<Config> {
        let mut modules = InstalledModules::new(self.data_folder.path());
        self.load_tree(ui, &disk(), &mut modules, &|source| providers.host(source))
    }
}

impl Providers {
    pub(super) fn host(&self, source: &ProviderSource) -> Str {
        self.lock.get(source).map_or(TERRAFORM_REGISTRY, |locked| locked.source.host.clone())
    }

    /// The lock file's selections, as a saved plan records them.
    pub(super) fn selections(&self) -> impl Iterator<Item = LockedProvider> {
        self.lock.iter().map(|locked| LockedProvider {
            source: locked.source.clone(),
            version: locked.version.to_string(),
            hashes: locked.hashes.iter().cloned().collect(),
        })
    }

    /// Has the processes start while other work goes on.
    pub(super) fn prestart<'a>(&self, sources: impl IntoIterator<Item = &'a ProviderSource>) {
        sources.into_iter().for_each(|source| self.plugins.prestart(source));
    }

    /// Refuses a configuration or a state that needs what `init` has not installed.
    pub(crate) fn check(&self, config: &Config, state: &State) -> Result<()> {
        let mut requirements = Requirements::default();
        requirements.add_config(config);
        requirements.add_state(state);
        let diagnostics = self.installed.check(&requirements);
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(()) }
    }
}

impl Drop for Providers {
    fn drop(&mut self) {
        self.plugins.shut_down();
    }
}
