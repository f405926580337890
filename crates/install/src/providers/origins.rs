//! The places that providers come from, asked in order.

use std::path::PathBuf;

use oxisol_model::{OPENTOFU_REGISTRY, ProviderSource, TERRAFORM_REGISTRY, Version};
use oxisol_syntax::Diagnostic;
use oxisol_value::Str;

use super::{Release, folder_mirror};
use crate::cli_config::{Method, MethodKind};
use crate::{CliConfig, Result};

pub(super) struct Origins(Vec<Method>);

impl Origins {
    pub(super) fn new(config: &CliConfig, plugin_folders: &[PathBuf]) -> Self {
        let folders = |paths: &[PathBuf]| paths.iter().cloned().map(MethodKind::Folder).map(Method::for_all).collect();
        Self(match &config.methods {
            _ if !plugin_folders.is_empty() => folders(plugin_folders),
            Some(methods) => methods.clone(),
            None => folders(&config.plugin_folders),
        })
    }

    fn folders(&self, source: &ProviderSource) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(|method| method.serves(source)).filter_map(|method| match &method.kind {
            MethodKind::Folder(folder) => Some(folder),
            _ => None,
        })
    }

    /// For a source that nothing gives a host.
    pub(super) fn host(&self, source: &ProviderSource) -> Result<Str> {
        let source = ProviderSource { host: TERRAFORM_REGISTRY, ..source.clone() };
        Ok(if self.versions(&source)?.is_empty() { OPENTOFU_REGISTRY } else { TERRAFORM_REGISTRY })
    }

    pub(super) fn versions(&self, source: &ProviderSource) -> Result<Vec<Version>> {
        let lists = self.folders(source).map(|folder| folder_mirror::versions(folder, source));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }

    pub(super) fn package(&self, release: Release<'_>) -> Result<PathBuf> {
        let mut found = self.folders(release.source).filter_map(|it| folder_mirror::package(it, release).transpose());
        found.next().unwrap_or_else(|| {
            Err(Diagnostic::error("Provider not found", format!("No mirror has {release} for {}.", release.platform)))
        })
    }
}
