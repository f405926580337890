//! An `init` in parts, for a project that may read a cache but not write to it: the project selects its providers,
//! someone whom the cache trusts installs them, and the project links to them.

use std::path::Path;

use oxisol_context::Context;
use oxisol_syntax::Diagnostics;

use super::origins::Origins;
use super::requirements::Requirement;
use super::{Platform, ProviderInstaller, Release, Requirements};
use crate::files::{self, failure};
use crate::{LockFile, Locked, Result};

impl ProviderInstaller<'_> {
    /// The lock file that `install` would give, without the checksums that it would add.
    pub fn select(&self) -> (Option<LockFile>, Diagnostics) {
        self.lock_required(false, &|_| {}, |_, _| Ok(String::new()))
    }

    /// As `install`, but passes over a provider that fails.
    pub fn install_available(&self) -> LockFile {
        let put = |origins: &Origins<'_>, locked: &mut Locked| Ok(self.put(origins, locked).unwrap_or_default());
        self.each_provider(|source| !self.config.is_overridden(source), false, &|_| {}, put).0.unwrap_or_default()
    }
}

impl Requirements {
    /// Exactly what `lock` names.
    pub fn of_lock(lock: &LockFile) -> Self {
        Self(lock.iter().map(|locked| (locked.source.clone(), Requirement::default())).collect())
    }
}

impl LockFile {
    /// Links `data_folder` to the providers that were installed in `other_folder` from this selection, with the lock
    /// file `installed`, and takes their checksums.
    pub fn link_providers(
        &mut self,
        context: &Context,
        installed: &Self,
        other_folder: &Path,
        data_folder: &Path,
    ) -> Result<()> {
        for other in installed.iter() {
            let Some(own) = self.get(&other.source).filter(|own| own.version == other.version) else { continue };
            let release = Release { source: &own.source, version: &own.version, platform: &Platform::current() };
            let target = release.installed_in(&context.path(data_folder));
            if let Ok(package) = release.installed_in(&context.path(other_folder)).canonicalize() {
                files::link(&package, &target).map_err(failure("Cannot install the provider", &target))?;
                self.insert(Locked { hashes: other.hashes.clone(), ..own.clone() });
            }
        }
        Ok(())
    }
}
