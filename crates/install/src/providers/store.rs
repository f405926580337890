//! Unpacked providers in the user's cache. Each is a folder named after its archive's checksum, beside a note of its
//! `h1:` checksum. The time of modification of a release's lock file says when the release was last used.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use oxisol_context::UserPath;
use oxisol_syntax::Diagnostic;
use tempfile::TempDir;

use super::{Offer, Place, Release, installed};
use crate::files::{self, Staging, failure};
use crate::network::Network;
use crate::{Cache, Result, archive, cache, checksum};

const UNWRITABLE: &str = "Cannot write to the provider cache";

/// The packages of one release, held against other processes for as long as this lives.
pub(super) struct Store<'a> {
    release: Release<'a>,
    cache: &'a Cache,
    folder: UserPath,
    _lock: File,
    /// Stands in for a cache that is missing or read-only.
    _scratch: Option<TempDir>,
}

pub(super) struct Stored {
    pub(super) folder: UserPath,
    pub(super) hash: String,
    pub(super) archive_hash: String,
}

impl<'a> Store<'a> {
    pub(super) fn open(release: Release<'a>, cache: &'a Cache, data_folder: &UserPath) -> Result<Self> {
        let at = |root: &Path| {
            let folder = release.installed_in(&data_folder.with_written(root));
            let lock = files::lock(&folder)?;
            cache::note_use(&lock);
            io::Result::Ok(Self { release, cache, folder, _lock: lock, _scratch: None })
        };
        if let Some(store) = cache.folder().and_then(|root| at(root).ok()) {
            return Ok(store);
        }
        let unwritable = failure(UNWRITABLE, data_folder);
        fs::create_dir_all(data_folder).map_err(&unwritable)?;
        let scratch = tempfile::tempdir_in(data_folder).map_err(&unwritable)?;
        let store = at(scratch.path()).map_err(&unwritable)?;
        Ok(Self { _scratch: Some(scratch), ..store })
    }

    /// A package that has one of these checksums, and is still intact.
    pub(super) fn find(&self, hashes: &BTreeSet<String>) -> Option<Stored> {
        for note in files::names(&self.folder).ok()? {
            let Some(name) = note.strip_suffix(".h1") else { continue };
            let Ok(hash) = fs::read_to_string(self.folder.join(&note)) else { continue };
            let archive_hash = format!("zh:{name}");
            let folder = self.folder.join(name);
            let is_wanted = hashes.contains(&hash) || hashes.contains(&archive_hash);
            if is_wanted && checksum::of_folder(&folder, self.cache).is_ok_and(|actual| actual == hash) {
                return Some(Stored { folder, hash, archive_hash });
            }
        }
        None
    }

    /// The offered archive, unpacked and checked against what its origin says.
    pub(super) fn obtain(&self, offer: &Offer, network: &Network<'_>) -> Result<Stored> {
        if let Some(stored) = self.find(&offer.expected) {
            return Ok(stored);
        }
        let unwritable = failure(UNWRITABLE, &self.folder);
        let staging = self.stage().map_err(&unwritable)?;
        let path = match &offer.place {
            Place::Url(url) => {
                let path = staging.scratch.path().join("package.zip");
                network.download(url, &self.release.to_string(), &path)?;
                path
            }
            Place::Blob(blob) => {
                let path = staging.scratch.path().join("package.zip");
                network.download_blob(blob, &self.release.to_string(), &path)?;
                path
            }
            Place::Archive(path) | Place::Folder(path) => path.to_path_buf(),
        };
        let invalid =
            |error| Diagnostic::error("Cannot unpack the provider", format!("{}: {error}.", offer.location()));
        let archive_hash = checksum::of_archive(&path).map_err(invalid)?;
        if let Some(stored) = self.find(&[archive_hash.clone()].into()) {
            return self.check(offer, &stored, &path).map(|()| stored);
        }
        // Where the archive's own checksum is known, nothing else is ever unpacked.
        if !offer.expected.iter().any(|hash| hash.starts_with("h1:")) {
            offer.check(self.release, &[&archive_hash])?;
        }
        archive::unpack_provider(&path, &staging.path).map_err(invalid)?;
        let hash = checksum::of_folder(&staging.path, self.cache).map_err(invalid)?;
        let stored = Stored { folder: self.folder.join(archive_hash.trim_start_matches("zh:")), hash, archive_hash };
        self.check(offer, &stored, &path)?;
        installed::executable(&self.folder.with_written(&staging.path), self.release.source)
            .map_err(|_| invalid(io::Error::other("it holds no provider")))?;
        staging.publish(&stored.folder).map_err(&unwritable)?;
        files::write(&stored.folder.with_extension("h1"), stored.hash.as_bytes()).map_err(&unwritable)?;
        Ok(stored)
    }

    /// Also clears what a killed download left, which the lock shows to be no one's.
    fn stage(&self) -> io::Result<Staging> {
        for name in files::names(&self.folder)?.iter().filter(|name| name.starts_with('.')) {
            let _ = fs::remove_dir_all(self.folder.join(name));
        }
        Staging::beside(&self.folder.join("package"))
    }

    fn check(&self, offer: &Offer, stored: &Stored, archive: &Path) -> Result<()> {
        let Err(error) = offer.check(self.release, &[&stored.hash, &stored.archive_hash]) else { return Ok(()) };
        // A mirror's `h1:` checksum differs from the unpacked one where the archive has entries for folders.
        let of_entries = checksum::of_archive_entries(archive).map_err(|_| error)?;
        offer.check(self.release, &[&of_entries])
    }
}

impl Stored {
    /// By hard links where it can be, so that `target` takes no space, and yet outlives the cache.
    pub(super) fn copy_to(&self, target: &Path, cache: &Cache) -> io::Result<()> {
        let staging = Staging::beside(target)?;
        let duplicate = |from: &Path, to: &Path| fs::hard_link(from, to).or_else(|_| files::copy(from, to));
        files::copy_tree(&self.folder, &staging.path, |_| true, duplicate)?;
        checksum::remember(&staging.path, &self.hash, cache);
        staging.publish(target)
    }
}
