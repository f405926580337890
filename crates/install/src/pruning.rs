//! Removes from the cache what has not been used for a while.
//!
//! This is safe beside other runs. A provider is removed only under its lock, and projects have hard links or copies,
//! never symbolic links. Checksums and schemas are single files, which a reader keeps once it has opened them, and
//! which are made again when they are missing. Only files with names that Oxisol gives are touched.

use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::WalkDir;

use crate::cache::CHECKSUMS;
use crate::files::{self, failure, optional};
use crate::{Cache, Result};

const SUMMARY: &str = "Cannot prune the cache";
/// `HOST/NAMESPACE/NAME/VERSION/PLATFORM.lock`.
const LOCK_DEPTH: usize = 5;

#[derive(Clone, Copy)]
pub struct Pruning {
    /// `None` removes everything, also the providers that projects still have links to.
    pub unused_for: Option<Duration>,
    pub is_dry_run: bool,
}

#[derive(Default)]
pub struct Pruned {
    /// Each as `SOURCE VERSION PLATFORM`.
    pub providers: Vec<String>,
    /// The providers that were left because another run is installing them.
    pub busy_providers: Vec<String>,
    /// How many schemas and checksums were removed.
    pub other_entries: usize,
    pub freed_bytes: u64,
    /// The size of removed files that projects still have links to, and that so take their space as before.
    pub linked_bytes: u64,
}

impl Cache {
    pub fn prune(&self, pruning: Pruning) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        let Some(root) = self.folder() else { return Ok(pruned) };
        let providers = root.join("providers");
        // What vanishes during the walk was another run's temporary folder.
        let entries = WalkDir::new(&providers).min_depth(LOCK_DEPTH).max_depth(LOCK_DEPTH).sort_by_file_name();
        for entry in entries.into_iter().flatten() {
            let path = entry.path();
            if entry.file_type().is_file() && path.extension().is_some_and(|extension| extension == "lock") {
                let name = release_name(path.strip_prefix(&providers).unwrap_or(path));
                pruning.release(path, name, &mut pruned).map_err(failure(SUMMARY, path.display()))?;
            }
        }
        for folder in [root.join(CHECKSUMS), root.join(Self::SCHEMAS)] {
            pruning.single_files(&folder, &mut pruned).map_err(failure(SUMMARY, folder.display()))?;
        }
        Ok(pruned)
    }
}

impl Pruning {
    fn is_due(self, metadata: &Metadata) -> io::Result<bool> {
        let Some(limit) = self.unused_for else { return Ok(true) };
        Ok(metadata.modified()?.elapsed().is_ok_and(|age| age >= limit))
    }

    /// The lock file stays, since a run that waits for it would otherwise lock a file that no one else can find.
    fn release(self, lock_path: &Path, name: String, pruned: &mut Pruned) -> io::Result<()> {
        let lock = File::options().append(true).open(lock_path)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                pruned.busy_providers.push(name);
                return Ok(());
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let entries = own_entries(&lock_path.with_extension(""))?;
        if entries.is_empty() || !self.is_due(&lock.metadata()?)? {
            return Ok(());
        }
        let mut freed = 0;
        let mut linked = 0;
        for file in entries.iter().flat_map(WalkDir::new) {
            let metadata = file?.metadata()?;
            match oxisol_os::name_count(&metadata) {
                _ if metadata.is_dir() => {}
                1 => freed += metadata.len(),
                _ => linked += metadata.len(),
            }
        }
        // A project has this provider installed, so removing it would free nothing.
        if linked > 0 && self.unused_for.is_some() {
            return Ok(());
        }
        if !self.is_dry_run {
            for entry in &entries {
                if entry.is_dir() { fs::remove_dir_all(entry) } else { fs::remove_file(entry) }?;
            }
        }
        pruned.providers.push(name);
        pruned.freed_bytes += freed;
        pruned.linked_bytes += linked;
        Ok(())
    }

    /// Other runs may replace or remove any of the files meanwhile.
    fn single_files(self, folder: &Path, pruned: &mut Pruned) -> io::Result<()> {
        for path in own_entries(folder)? {
            let Some(metadata) = optional(fs::symlink_metadata(&path))? else { continue };
            if !metadata.is_file() || !self.is_due(&metadata)? {
                continue;
            }
            if self.is_dry_run || optional(fs::remove_file(&path))?.is_some() {
                pruned.other_entries += 1;
                pruned.freed_bytes += metadata.len();
            }
        }
        Ok(())
    }
}

/// What is named after a SHA-256 digest, and the temporary files that a killed run left.
fn own_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let is_own = |name: &&String| {
        let stem = name.strip_suffix(".h1").or(name.strip_suffix(".schema")).unwrap_or(name);
        name.starts_with(".tmp") || (stem.len() == 64 && stem.chars().all(|c| c.is_ascii_hexdigit()))
    };
    Ok(files::names(folder)?.iter().filter(is_own).map(|name| folder.join(name)).collect())
}

fn release_name(lock_path: &Path) -> String {
    let release = lock_path.with_extension("");
    let parts: Vec<_> = release.iter().map(|part| part.to_string_lossy()).collect();
    let (source, rest) = parts.split_at(parts.len().saturating_sub(2));
    format!("{} {}", source.join("/"), rest.join(" "))
}
