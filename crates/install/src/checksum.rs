//! The checksums in a lock file: `h1:` of a package's files, and `zh:` of its archive.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::cache::{self, CHECKSUMS};
use crate::{Cache, archive, files};

/// Small enough to stay in the processor's cache between being read and being hashed.
const BUFFER_SIZE: usize = 128 << 10;

/// A file that is written twice within one tick of its file system's clock keeps its times.
const FINE_TICK: Duration = Duration::from_millis(25);
const COARSE_TICK: Duration = Duration::from_secs(2);

/// Part of each stamp, so that versions of Oxisol with different layouts can share the cache.
const MEMO_LAYOUT: &str = "checksum 2";

fn sha256(reader: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut BufReader::with_capacity(BUFFER_SIZE, reader), &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}

/// The `h1:` checksum of files, from each one's name and SHA-256, in the order of their names.
fn of_listing<'a>(files: impl Iterator<Item = (&'a [u8], io::Result<String>)>) -> io::Result<String> {
    let mut hasher = Sha256::new();
    for (name, digest) in files {
        hasher.update([digest?.as_bytes(), b"  ", name, b"\n"].concat());
    }
    Ok(format!("h1:{}", BASE64_STANDARD.encode(hasher.finalize())))
}

/// The `zh:` checksum.
pub(crate) fn of_archive(path: &Path) -> io::Result<String> {
    Ok(format!("zh:{}", sha256(File::open(path)?)?))
}

/// The `h1:` checksum that a mirror lists. It counts an entry for a folder as an empty file, and is otherwise that of
/// the unpacked files.
pub(crate) fn of_archive_entries(path: &Path) -> io::Result<String> {
    let mut digests = BTreeMap::new();
    archive::each_zip_entry(path, |entry| {
        digests.insert(entry.name.into_os_string(), sha256(entry.content)?);
        Ok(())
    })?;
    of_listing(digests.iter().map(|(name, digest)| (name.as_encoded_bytes(), Ok(digest.clone()))))
}

/// For a folder that was just made from files with this checksum, and that no one else has yet seen.
pub(crate) fn remember(folder: &Path, checksum: &str, cache: &Cache) {
    if let Some(memo) = Stamp::of(folder).ok().and_then(|stamp| stamp.memo(cache)) {
        memo.write(checksum);
    }
}

/// The `h1:` checksum. The files are read only if one has changed since they were last read.
pub(crate) fn of_folder(folder: &Path, cache: &Cache) -> io::Result<String> {
    let before = Stamp::of(folder)?;
    let mut memo = before.memo(cache);
    if let Some(known) = memo.as_ref().and_then(Memo::read) {
        return Ok(known);
    }
    // Files that were only just written could change again without changing the stamp. A short wait rules that out.
    // Where the wait would be long, the checksum is not remembered this time.
    let wait = before.settled.duration_since(SystemTime::now()).unwrap_or_default();
    if wait > FINE_TICK {
        memo = None;
    } else if memo.is_some() {
        thread::sleep(wait);
    }
    let digest = |name| File::open(folder.join(name)).and_then(sha256);
    let checksum = of_listing(before.names.iter().map(|name| (name.as_os_str().as_encoded_bytes(), digest(name))))?;
    if let Some(memo) = memo
        && Stamp::of(folder)?.digest == before.digest
    {
        memo.write(&checksum);
    }
    Ok(checksum)
}

/// What changes whenever a folder's files do. The folder's own path is left out, so that links to it share a stamp.
struct Stamp {
    names: Vec<PathBuf>,
    digest: String,
    /// From this moment on, any write gives another stamp.
    settled: SystemTime,
}

impl Stamp {
    fn of(folder: &Path) -> io::Result<Self> {
        let names = files::walk(folder)?;
        let mut hasher = Sha256::new().chain_update(MEMO_LAYOUT);
        let mut settled = SystemTime::UNIX_EPOCH;
        for name in &names {
            let file = fs::metadata(folder.join(name))?;
            if !file.is_file() || name.as_os_str().as_encoded_bytes().contains(&b'\n') {
                return Err(io::Error::other(format!("{name:?} cannot be part of a package")));
            }
            let since_epoch = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            let changed = since_epoch(oxisol_os::changed_at(&file));
            let modified = since_epoch(file.modified()?);
            hasher.update(format!(
                "{name:?} {:?} {} {modified:?} {changed:?}\n",
                oxisol_os::identity(&file),
                file.len()
            ));
            let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
            settled = settled.max(SystemTime::UNIX_EPOCH + changed + tick);
        }
        Ok(Self { names, digest: hex::encode(hasher.finalize()), settled })
    }

    fn memo(&self, cache: &Cache) -> Option<Memo> {
        Some(Memo(cache.folder()?.join(CHECKSUMS).join(&self.digest)))
    }
}

/// The file that holds the checksum of the files with one stamp. The checksum is written twice, so that damage shows.
struct Memo(PathBuf);

impl Memo {
    fn read(&self) -> Option<String> {
        let file = File::open(&self.0).ok()?;
        let text = io::read_to_string(&file).ok()?;
        let (checksum, copy) = text.split_once('\n')?;
        if checksum != copy || !checksum.starts_with("h1:") {
            return None;
        }
        cache::note_use(&file);
        Some(checksum.to_owned())
    }

    /// Failing to remember costs only time.
    fn write(&self, checksum: &str) {
        let _ = files::write(&self.0, format!("{checksum}\n{checksum}").as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package(root: &Path) -> PathBuf {
        // Whole names are sorted, so `a.txt` comes before `a/b`.
        for (name, text) in [("package/a/b", "one"), ("package/a.txt", "two")] {
            files::write(&root.join(name), text.as_bytes()).unwrap();
        }
        root.join("package")
    }

    #[test]
    fn the_checksum_is_that_of_the_sorted_listing() {
        let root = tempfile::tempdir().unwrap();
        assert_eq!(
            of_folder(&package(root.path()), &Cache::default()).unwrap(),
            "h1:1m+szREq4iRpOmmErTgMy0cilYnlMEMsxCIZw6EPvuo="
        );
    }

    #[test]
    fn a_checksum_is_remembered_through_links_until_a_file_changes() {
        let root = tempfile::tempdir().unwrap();
        let folder = package(root.path());
        let cache = Cache::new(root.path().join("cache"));
        let real = of_folder(&folder, &cache).unwrap();
        let memo = Stamp::of(&folder).unwrap().memo(&cache).unwrap();
        assert_eq!(memo.read().unwrap(), real);
        memo.write("h1:remembered");
        files::link(&folder, &root.path().join("link")).unwrap();
        assert_eq!(of_folder(&root.path().join("link"), &cache).unwrap(), "h1:remembered");

        // The same size and the same time of modification.
        let path = folder.join("a.txt");
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        fs::write(&path, "TWO").unwrap();
        File::open(&path).unwrap().set_modified(modified).unwrap();
        assert!(![real, "h1:remembered".into()].contains(&of_folder(&folder, &cache).unwrap()));
    }

    #[test]
    fn a_cache_that_others_can_write_is_not_used() {
        let root = tempfile::tempdir().unwrap();
        fs::set_permissions(root.path(), std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
        assert_eq!(Cache::new(root.path().into()).folder(), None);
    }
}
