//! Takes the place of the network in a build without the `remote` feature.

use std::path::Path;

use oxisol_model::{ProviderSource, Version};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::modules::source::ModuleSource;
use crate::providers::{Offer, Release};
use crate::{CliConfig, Result};

pub(crate) struct Network<'a>(&'a CliConfig);

fn refuse<T>() -> Result<T> {
    Err(Diagnostic::error("Cannot download", "This build of Oxisol lacks the `remote` feature."))
}

impl<'a> Network<'a> {
    pub(crate) fn new(config: &'a CliConfig) -> Self {
        Self(config)
    }

    pub(crate) fn take_warnings(&self) -> Diagnostics {
        Diagnostics::new()
    }

    pub(crate) fn registry_versions(&self, _: &ProviderSource) -> Result<Vec<Version>> {
        refuse()
    }

    pub(crate) fn registry_offer(&self, _: Release<'_>) -> Result<Option<Offer>> {
        refuse()
    }

    pub(crate) fn mirror_versions(&self, _: &str, _: &ProviderSource) -> Result<Vec<Version>> {
        refuse()
    }

    pub(crate) fn mirror_offer(&self, _: &str, _: Release<'_>) -> Result<Option<Offer>> {
        refuse()
    }

    pub(crate) fn download(&self, _: &str, _: &str, _: &Path) -> Result<()> {
        refuse()
    }

    pub(crate) fn module_versions(&self, _: &str, _: &str) -> Result<Vec<(Version, String)>> {
        refuse()
    }

    pub(crate) fn module_location(&self, _: &str, _: &str, _: &str) -> Result<ModuleSource> {
        refuse()
    }

    pub(crate) fn fetch_package(&self, _: &str, _: &Path) -> Result<Option<ModuleSource>> {
        refuse()
    }
}
