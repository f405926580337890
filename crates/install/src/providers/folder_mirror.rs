//! A filesystem mirror.

use std::path::{Path, PathBuf};

use oxisol_model::{ProviderSource, Version};

use super::Release;
use crate::Result;
use crate::files::{self, failure};

pub(super) fn versions(root: &Path, source: &ProviderSource) -> Result<Vec<Version>> {
    Ok(entries(root, source)?.into_iter().map(|(version, _)| version).collect())
}

pub(super) fn package(root: &Path, release: Release<'_>) -> Result<Option<PathBuf>> {
    let entries = entries(root, release.source)?.into_iter().filter(|(version, _)| version == release.version);
    Ok(entries.map(|(_, path)| path.join(release.platform.to_string())).find(|path| path.is_dir()))
}

fn entries(root: &Path, source: &ProviderSource) -> Result<Vec<(Version, PathBuf)>> {
    let folder = root.join(source.to_string());
    let names = files::names(&folder).map_err(failure("Cannot read the provider mirror", &folder))?;
    Ok(names.iter().filter_map(|name| Some((Version::parse(name).ok()?, folder.join(name)))).collect())
}
