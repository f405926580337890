//! A filesystem mirror, whose packages may be unpacked or packed.

use std::path::{Path, PathBuf};

use oxisol_model::{ProviderSource, Version};

use super::{Offer, Place, Platform, Release};
use crate::Result;
use crate::files::{self, failure};

pub(super) fn versions(root: &Path, source: &ProviderSource) -> Result<Vec<Version>> {
    Ok(packages(root, source)?.into_iter().map(|(version, _, _)| version).collect())
}

pub(super) fn offer(root: &Path, release: Release<'_>) -> Result<Option<Offer>> {
    let mut packages = packages(root, release.source)?.into_iter();
    let found = packages.find(|(version, platform, _)| version == release.version && platform == release.platform);
    Ok(found.map(|(_, _, path)| Offer::new(if path.is_dir() { Place::Folder(path) } else { Place::Archive(path) })))
}

pub(super) fn packages(root: &Path, source: &ProviderSource) -> Result<Vec<(Version, Platform, PathBuf)>> {
    let names = |folder: &Path| files::names(folder).map_err(failure("Cannot read the provider mirror", folder));
    // The namespace may be spelt as its owner spells it, such as `DataDog`.
    let mut folder = root.to_owned();
    for step in [&source.host, &source.namespace, &source.name] {
        let exact = folder.join(step.as_str());
        let other =
            if exact.exists() { None } else { names(&folder)?.into_iter().find(|name| name.to_lowercase() == **step) };
        folder = other.map_or(exact, |name| folder.join(name));
    }
    let prefix = format!("terraform-provider-{}_", source.name);
    let mut found = Vec::new();
    for name in names(&folder)? {
        let path = folder.join(&name);
        if let Ok(version) = Version::parse(&name) {
            let platforms = names(&path)?.into_iter().filter_map(|name| Some((name.parse().ok()?, path.join(name))));
            found.extend(
                platforms.filter(|(_, path)| path.is_dir()).map(|(platform, path)| (version.clone(), platform, path)),
            );
        } else if let Some(middle) = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(".zip"))
            && let Some((version, platform)) = middle.split_once('_')
            && let (Ok(version), Ok(platform)) = (version.parse(), platform.parse())
        {
            found.push((version, platform, path));
        }
    }
    Ok(found)
}
