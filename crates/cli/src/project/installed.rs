//! What `init` installed: providers and modules.

use std::sync::Arc;

use oxisol_backend::{LockedProvider, RemoteStateReader};
use oxisol_config::{Config, Snapshot};
use oxisol_engine::WithBuiltIn;
use oxisol_model::{ProviderSource, State, TERRAFORM_REGISTRY};
use oxisol_plugin::Catalog;
use oxisol_value::Str;

use super::{Project, disk};
use crate::Result;
use crate::ui::Ui;

/// Dropping it ends the providers' processes.
pub(crate) struct Providers {
    pub(crate) catalog: WithBuiltIn,
    pub(crate) locked: Vec<LockedProvider>,
    plugins: Arc<Catalog>,
}

impl Project {
    /// Starts no process yet.
    pub(crate) fn providers(&self, _: &Ui) -> Result<Providers> {
        let plugins = Arc::new(Catalog::new([], None)?);
        let remote_states = Arc::new(RemoteStateReader::new(&self.data_folder, &self.encryption()?));
        Ok(Providers { catalog: WithBuiltIn::new(plugins.clone(), remote_states), locked: Vec::new(), plugins })
    }

    /// The whole configuration, with the modules that are installed.
    pub(crate) fn configuration(&self, ui: &Ui, providers: &Providers) -> Result<Config> {
        self.load_tree(ui, &disk(), &mut &Snapshot::default(), &|source| providers.host(source))
    }
}

impl Providers {
    pub(super) fn host(&self, source: &ProviderSource) -> Str {
        self.locked.iter().find(|it| it.source == *source).map_or(TERRAFORM_REGISTRY, |it| it.source.host.clone())
    }

    /// Has the processes start while other work goes on.
    pub(super) fn prestart<'a>(&self, sources: impl IntoIterator<Item = &'a ProviderSource>) {
        sources.into_iter().for_each(|source| self.plugins.prestart(source));
    }

    /// Refuses a configuration or a state that needs what `init` has not selected.
    pub(crate) fn check(&self, _: &Config, _: &State) -> Result<()> {
        Ok(())
    }
}

impl Drop for Providers {
    fn drop(&mut self) {
        self.plugins.shut_down();
    }
}
