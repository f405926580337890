//! The providers that `init` installed, and their processes.

use std::sync::Arc;

use oxisol_backend::{Encryption, RemoteStateReader};
use oxisol_config::Config;
use oxisol_engine::WithBuiltIn;
use oxisol_formats::LockedProvider;
use oxisol_install::{Cache, InstalledProviders, LockFile, Requirements};
use oxisol_model::{Dialect, OPENTOFU_REGISTRY, ProviderSource, RemoteStates, State, TERRAFORM_REGISTRY};
use oxisol_plugin::{Catalog, Package};
use oxisol_value::Str;

use crate::backend::find_host;
use crate::other_roots::OtherRootsFirst;
use crate::{Project, Result};

/// Dropping it ends the providers' processes.
pub struct Providers {
    pub catalog: WithBuiltIn,
    pub(crate) lock: LockFile,
    installed: InstalledProviders,
    plugins: Arc<Catalog>,
}

impl Project {
    /// Starts no process yet.
    pub fn providers(&self) -> Result<Providers> {
        self.providers_with(&self.encryption()?)
    }

    /// For showing the objects of a state, with no configuration.
    pub fn providers_for(&self, state: &State) -> Result<Providers> {
        let providers = self.providers()?;
        providers.catalog.adapt_to_state(state);
        Ok(providers)
    }

    /// `encryption` is for the states that `terraform_remote_state` reads.
    pub(crate) fn providers_with(&self, encryption: &Encryption) -> Result<Providers> {
        let context = &self.context;
        let lock = context.lock_file()?;
        let settings = context.cli_config()?;
        if let Some(warning) = settings.overrides_warning() {
            context.warn(warning);
        }
        let cache = if lock.is_empty() { Cache::default() } else { context.cache() };
        let installed = InstalledProviders::find(&lock, self.data_folder.path(), &settings, &cache);
        let packages = installed.packages().map(|(source, package)| {
            (source.clone(), Package { executable: package.executable.clone(), hash: package.hash.clone() })
        });
        let schema_folder = cache.folder().map(|folder| folder.join(Cache::SCHEMAS));
        let plugins = Arc::new(Catalog::new(context, packages, schema_folder)?);
        let stored = RemoteStateReader::new(&self.data_folder, encryption, find_host);
        let remote_states: Arc<dyn RemoteStates> = match context.other_roots() {
            Some(other_roots) => Arc::new(OtherRootsFirst { other_roots: other_roots.clone(), stored }),
            None => Arc::new(stored),
        };
        Ok(Providers { catalog: WithBuiltIn::new(plugins.clone(), remote_states), lock, installed, plugins })
    }

    /// As much of [`Providers::check`] as needs no variables.
    pub(crate) fn check_root_providers(&self) -> Result<()> {
        let mut requirements = Requirements::default();
        requirements.add_module(&self.root.module);
        let providers = self.providers_with(&Encryption::default())?;
        self.context.check(providers.installed.check(&requirements))
    }
}

impl Providers {
    /// Ends every provider's process, and waits until none runs.
    pub fn shut_down(&self) {
        self.plugins.shut_down();
    }

    /// The providers in the lock file.
    pub fn locked(&self) -> impl Iterator<Item = &ProviderSource> {
        self.lock.iter().map(|locked| &locked.source)
    }

    /// Whether each provider in the lock file was found.
    pub fn are_installed(&self) -> bool {
        self.locked().all(|locked| self.installed.packages().any(|(source, _)| source == locked))
    }

    /// Settles the configuration's dialect, and the schemas of the built-in provider.
    pub(crate) fn adapt(&self, config: &mut Config, state: &State) {
        // A provider from OpenTofu's registry shows which engine the project was used with.
        let stored = state.resources.values().map(|resource| &resource.provider.source);
        if self.locked().chain(stored).any(|source| source.host == OPENTOFU_REGISTRY) {
            config.dialect = Dialect::OpenTofu;
        }
        self.catalog.adapt_to_config(config);
        self.catalog.adapt_to_state(state);
    }

    /// The registry of a provider whose source was written without one.
    pub(crate) fn host(&self, source: &ProviderSource) -> Str {
        self.lock.get(source).map_or(TERRAFORM_REGISTRY, |locked| locked.source.host.clone())
    }

    /// The lock file's selections, as a saved plan records them.
    pub(crate) fn selections(&self) -> impl Iterator<Item = LockedProvider> {
        self.lock.iter().map(|locked| LockedProvider {
            source: locked.source.clone(),
            version: locked.version.to_string(),
            hashes: locked.hashes.iter().cloned().collect(),
        })
    }

    /// Has the processes start while other work goes on.
    pub(crate) fn prestart<'a>(&self, sources: impl IntoIterator<Item = &'a ProviderSource>) {
        for source in sources {
            self.plugins.prestart(source);
        }
    }

    /// Refuses a configuration or a state that needs what `init` has not installed.
    pub(crate) fn check(&self, config: &Config, state: &State) -> Result<()> {
        let mut requirements = Requirements::default();
        requirements.add_config(config);
        requirements.add_state(state);
        let diagnostics = self.installed.check(&requirements);
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        Ok(())
    }
}

impl Drop for Providers {
    fn drop(&mut self) {
        self.shut_down();
    }
}
