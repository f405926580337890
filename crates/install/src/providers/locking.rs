//! Adds other platforms' checksums to the lock file.

use oxisol_syntax::Diagnostics;

use super::origins::Origins;
use super::store::Store;
use super::{Place, Platform, ProviderInstaller, Release};
use crate::files::failure;
use crate::{LockFile, Result, checksum, parallel};

impl ProviderInstaller<'_> {
    /// Gives the new lock file, or `None` beside an error. Installs nothing.
    pub fn lock_platforms(&self, platforms: &[Platform], say: &dyn Fn(&str)) -> (Option<LockFile>, Diagnostics) {
        self.for_each(
            |_| true,
            false,
            say,
            |origins, locked| {
                let found = parallel::map(platforms, |platform| {
                    self.checksums(origins, Release { source: &locked.source, version: &locked.version, platform })
                });
                let (known, mut trust) = (locked.hashes.len(), String::new());
                for result in found {
                    let hashes;
                    (hashes, trust) = result?;
                    locked.hashes.extend(hashes);
                }
                Ok(format!("{trust}; checksums added: {}", locked.hashes.len() - known))
            },
        )
    }

    fn checksums(&self, origins: &Origins<'_>, release: Release<'_>) -> Result<(Vec<String>, String)> {
        let offer = origins.offer(release)?;
        let hash = match &offer.place {
            Place::Folder(folder) => {
                checksum::of_folder(folder, self.cache).map_err(failure("Cannot read the provider", folder))?
            }
            _ => Store::open(release, self.cache, self.data_folder)?.obtain(&offer, &origins.network)?.hash,
        };
        Ok((offer.vouched.into_iter().chain([hash]).collect(), offer.trust))
    }
}
