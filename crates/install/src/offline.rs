//! Takes the place of the network in a build without the `remote` feature.

use std::path::Path;

use oxisol_model::{ProviderSource, Version};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::cli_config::NetworkMirror;
use crate::modules::source::{HostedPackage, ModuleLocation, ModuleSource};
use crate::oci_repository::Blob;
use crate::providers::{Offer, Release};
use crate::{CliConfig, RepositoryTemplate, Result};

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

    pub(crate) fn mirror_versions(&self, _: &NetworkMirror, _: &ProviderSource) -> Result<Vec<Version>> {
        refuse()
    }

    pub(crate) fn mirror_offer(&self, _: &NetworkMirror, _: Release<'_>) -> Result<Option<Offer>> {
        refuse()
    }

    pub(crate) fn oci_versions(&self, _: &RepositoryTemplate, _: &ProviderSource) -> Result<Vec<Version>> {
        refuse()
    }

    pub(crate) fn oci_offer(&self, _: &RepositoryTemplate, _: Release<'_>) -> Result<Option<Offer>> {
        refuse()
    }

    pub(crate) fn download_blob(&self, _: &Blob, _: &str, _: &Path) -> Result<()> {
        refuse()
    }

    pub(crate) fn fetch_hosted_package(&self, _: &HostedPackage, _: &Path) -> Result<()> {
        refuse()
    }

    pub(crate) fn download(&self, _: &str, _: &str, _: &Path) -> Result<()> {
        refuse()
    }

    pub(crate) fn module_versions(&self, _: &str, _: &str) -> Result<Vec<(Version, String)>> {
        refuse()
    }

    pub(crate) fn module_location(&self, _: &str, _: &str, _: &str) -> Result<ModuleLocation> {
        refuse()
    }

    pub(crate) fn fetch_package(&self, _: &str, _: &Path) -> Result<Option<ModuleSource>> {
        refuse()
    }
}
