//! Selects a version of each provider, and puts it in `.terraform/providers`.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use oxisol_context::UserPath;
use oxisol_model::ProviderSource;
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};

use super::origins::Origins;
use super::store::{Store, Stored};
use super::{Place, Platform, ProviderOrigin, Release, Requirements, installed};
use crate::files::{self, failure};
use crate::{Cache, CliConfig, LockFile, Locked, Result, checksum, parallel};

pub struct ProviderInstaller<'a> {
    pub config: &'a CliConfig,
    pub cache: &'a Cache,
    pub sources: &'a Sources,
    /// `.terraform`.
    pub data_folder: &'a Path,
    pub origin: ProviderOrigin,
    pub requirements: &'a Requirements,
    pub lock: &'a LockFile,
}

impl ProviderInstaller<'_> {
    /// Gives the new lock file, or `None` beside an error. `upgrade` selects the newest allowed versions, whatever is
    /// locked.
    pub fn install(&self, upgrade: bool, say: &dyn Fn(&str)) -> (Option<LockFile>, Diagnostics) {
        self.lock_required(upgrade, say, |origins, locked| {
            self.put(origins, locked).map_err(|error| error.during("Failed to install provider"))
        })
    }

    /// As [`Self::each_provider`], for all that is not overridden. What is no longer required leaves the lock file.
    pub(super) fn lock_required(
        &self,
        upgrade: bool,
        say: &dyn Fn(&str),
        work: impl Fn(&Origins<'_>, &mut Locked) -> Result<String> + Sync,
    ) -> (Option<LockFile>, Diagnostics) {
        let is_wanted = |source: &ProviderSource| !self.config.is_overridden(source);
        let (mut new, diagnostics) = self.each_provider(is_wanted, upgrade, say, work);
        if let Some(new) = &mut new {
            new.retain(|source| self.requirements.contains(source));
        }
        (new, diagnostics)
    }

    /// Selects each wanted provider's version, and does `work` on it, side by side. That may add checksums, and says
    /// what it did.
    pub(super) fn each_provider(
        &self,
        is_wanted: impl Fn(&ProviderSource) -> bool,
        upgrade: bool,
        say: &dyn Fn(&str),
        work: impl Fn(&Origins<'_>, &mut Locked) -> Result<String> + Sync,
    ) -> (Option<LockFile>, Diagnostics) {
        let origins = Origins::new(self.config, &self.origin, self.requirements.usual_registry(self.lock));
        let results = parallel::map(self.requirements.0.iter().filter(|(source, _)| is_wanted(source)), |needed| {
            let selected = origins.select(needed, self.lock.get(needed.0), upgrade, self.sources);
            let mut locked = selected.map_err(|error| error.during("Failed to query available provider packages"))?;
            work(&origins, &mut locked).map(|note| (locked, note))
        });
        let mut new = self.lock.clone();
        let mut diagnostics = origins.network.take_warnings();
        for result in results {
            match result {
                Ok((locked, note)) => {
                    say(&format!("- {} {}: {note}", locked.source.short(), locked.version));
                    new.insert(locked);
                }
                // A registry that cannot be reached is one fault, however many providers it has.
                Err(error) if diagnostics.contains(&error) => {}
                Err(error) => diagnostics.push(error),
            }
        }
        if diagnostics.has_errors() { (None, diagnostics) } else { (Some(new), diagnostics) }
    }

    pub(super) fn data_folder(&self) -> UserPath {
        self.config.context.path(self.data_folder)
    }

    /// Installs from the nearest place that has the package: the plugin cache, our own cache, or its origin. Adds the
    /// checksums that it learns to `locked`, and says where the package came from.
    pub(super) fn put(&self, origins: &Origins<'_>, locked: &mut Locked) -> Result<String> {
        let data_folder = &self.data_folder();
        if !locked.hashes.is_empty() && installed::verify(locked, data_folder, self.cache).is_ok() {
            return Ok("already installed".into());
        }
        let release = Release { source: &locked.source, version: &locked.version, platform: &Platform::current() };
        let hashes = &mut locked.hashes;
        let target = release.installed_in(data_folder);
        let unwritable = failure("Cannot install the provider", &target);

        let shared = self.config.plugin_cache.as_ref().map(|root| release.folder(&self.config.context.path(root)));
        if let Some(shared) = shared.as_ref().filter(|shared| installed::executable(shared, release.source).is_ok())
            && let Ok(hash) = checksum::of_folder(shared, self.cache)
            && (hashes.contains(&hash) || (self.config.trusts_plugin_cache && hashes.is_empty()))
        {
            hashes.insert(hash);
            files::link(shared, &target).map_err(unwritable)?;
            return Ok("from the plugin cache".into());
        }

        let open = || Store::open(release, self.cache, data_folder);
        if !hashes.is_empty()
            && let store = open()?
            && let Some(stored) = store.find(hashes)
        {
            self.place(&stored, shared.as_deref(), &target).map_err(unwritable)?;
            hashes.insert(stored.hash);
            return Ok("from the cache".into());
        }

        let offer = origins.offer(release)?;
        let hash = if let Place::Folder(folder) = &offer.place {
            installed::executable(folder, release.source)?;
            let hash = checksum::of_folder(folder, self.cache).map_err(failure("Cannot read the provider", folder))?;
            check_locked(release, &offer.location(), hashes, &[&hash])?;
            files::link(folder, &target).map_err(unwritable)?;
            hash
        } else {
            let store = open()?;
            let stored = store.obtain(&offer, &origins.network)?;
            check_locked(release, &offer.location(), hashes, &[&stored.hash, &stored.archive_hash])?;
            self.place(&stored, shared.as_deref(), &target).map_err(unwritable)?;
            stored.hash
        };
        hashes.extend(offer.all_platforms.into_iter().chain([hash]));
        Ok(offer.trust)
    }

    /// `shared` is the package's place in `TF_PLUGIN_CACHE_DIR`.
    fn place(&self, stored: &Stored, shared: Option<&Path>, target: &Path) -> io::Result<()> {
        let Some(shared) = shared else { return stored.copy_to(target, self.cache) };
        let _lock = files::lock(shared)?;
        // Other projects may be running what is there.
        if !checksum::of_folder(shared, self.cache).is_ok_and(|hash| hash == stored.hash) {
            stored.copy_to(shared, self.cache)?;
        }
        files::link(shared, target)
    }
}

pub(super) fn check_locked(
    release: Release<'_>,
    location: &str,
    locked: &BTreeSet<String>,
    hashes: &[&String],
) -> Result<()> {
    if locked.is_empty() || hashes.iter().any(|hash| locked.contains(*hash)) {
        return Ok(());
    }
    let detail = format!("{release}, from {location}, matches no checksum in the lock file.");
    let hint = format!(
        "if the lock file was made on another platform, run `oxisol providers lock -platform={}`;\notherwise the package has changed since it was locked",
        release.platform
    );
    Err(Diagnostic::error("The provider is not the locked one", detail).hint(hint))
}
