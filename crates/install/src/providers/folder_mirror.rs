//! A filesystem mirror, whose packages may be unpacked or packed.

use oxisol_context::UserPath;
use oxisol_model::{ProviderSource, Version};

use super::{Offer, Place, Platform, Release};
use crate::Result;
use crate::files::{self, failure};

pub(super) fn versions(root: &UserPath, source: &ProviderSource) -> Result<Vec<Version>> {
    Ok(packages(root, source)?.into_iter().map(|(version, _, _)| version).collect())
}

pub(super) fn offer(root: &UserPath, release: Release<'_>) -> Result<Option<Offer>> {
    let mut packages = packages(root, release.source)?.into_iter();
    let found = packages.find(|(version, platform, _)| version == release.version && platform == release.platform);
    Ok(found.map(|(_, _, path)| Offer::new(if path.is_dir() { Place::Folder(path) } else { Place::Archive(path) })))
}

pub(super) fn packages(root: &UserPath, source: &ProviderSource) -> Result<Vec<(Version, Platform, UserPath)>> {
    let names = |folder: &UserPath| files::names(folder).map_err(failure("Cannot read the provider mirror", folder));
    // The namespace may be spelt as its owner spells it, such as `DataDog`.
    let mut folder = root.clone();
    for step in [&source.host, &source.namespace, &source.name] {
        let mut name = step.to_string();
        if !folder.join(&name).exists() {
            name = names(&folder)?.into_iter().find(|other| other.to_lowercase() == name).unwrap_or(name);
        }
        folder = folder.join(name);
    }
    let prefix = format!("terraform-provider-{}_", source.name);
    let mut found = Vec::new();
    for name in names(&folder)? {
        let path = folder.join(&name);
        if let Ok(version) = Version::parse(&name) {
            for name in names(&path)? {
                let unpacked = path.join(&name);
                if let Ok(platform) = name.parse()
                    && unpacked.is_dir()
                {
                    found.push((version.clone(), platform, unpacked));
                }
            }
        } else if let Some(middle) = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(".zip"))
            && let Some((version, platform)) = middle.split_once('_')
            && let Ok(version) = version.parse()
            && let Ok(platform) = platform.parse()
        {
            found.push((version, platform, path));
        }
    }
    Ok(found)
}
