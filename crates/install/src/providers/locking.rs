//! Adds other platforms' checksums to the lock file.

use oxisol_syntax::Diagnostics;

use super::origins::Origins;
use super::store::Store;
use super::{Place, Platform, ProviderInstaller, Release};
use crate::files::failure;
use crate::{LockFile, Locked, Result, checksum, parallel};

impl ProviderInstaller<'_> {
    /// Gives the new lock file, or `None` beside an error. Installs nothing.
    pub fn lock_platforms(&self, platforms: &[Platform], say: &dyn Fn(&str)) -> (Option<LockFile>, Diagnostics) {
        let add = |origins: &Origins<'_>, locked: &mut Locked| self.add_checksums(origins, locked, platforms);
        let (lock, mut diagnostics) = self.each_provider(|_| true, false, say, add);
        for error in diagnostics.iter_mut().filter(|diagnostic| diagnostic.is_error()) {
            *error = error.clone().during("Could not retrieve providers for locking");
        }
        (lock, diagnostics)
    }

    /// Says what it did.
    fn add_checksums(&self, origins: &Origins<'_>, locked: &mut Locked, platforms: &[Platform]) -> Result<String> {
        let found = parallel::map(platforms, |platform| {
            self.checksums(origins, Release { source: &locked.source, version: &locked.version, platform })
        });
        let known = locked.hashes.len();
        let mut last_trust = String::new();
        for result in found {
            let (hashes, trust) = result?;
            locked.hashes.extend(hashes);
            last_trust = trust;
        }
        Ok(format!("{last_trust}; checksums added: {}", locked.hashes.len() - known))
    }

    /// The checksums for the lock file, and for people why they are trusted.
    fn checksums(&self, origins: &Origins<'_>, release: Release<'_>) -> Result<(Vec<String>, String)> {
        let offer = origins.offer(release)?;
        let hash = match &offer.place {
            Place::Folder(folder) => {
                checksum::of_folder(folder, self.cache).map_err(failure("Cannot read the provider", folder))?
            }
            _ => Store::open(release, self.cache, &self.data_folder())?.obtain(&offer, &origins.network)?.hash,
        };
        Ok((offer.all_platforms.into_iter().chain([hash]).collect(), offer.trust))
    }
}
