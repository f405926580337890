//! The checksums in a lock file: `h1:` of a package's files, and `zh:` of its archive.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::{Cache, files};

/// Small enough to stay in the processor's cache between being read and being hashed.
const BUFFER_SIZE: usize = 128 << 10;

/// A file that is written twice within one tick of its file system's clock keeps its times.
const FINE_TICK: Duration = Duration::from_millis(25);
const COARSE_TICK: Duration = Duration::from_secs(2);

pub(crate) fn sha256(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut BufReader::with_capacity(BUFFER_SIZE, File::open(path)?), &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}

/// The `h1:` checksum. The files are read only if one has changed since they were last read.
pub(crate) fn of_folder(folder: &Path, cache: &Cache) -> io::Result<String> {
    let before = Stamp::of(folder)?;
    let memo = before.memo(cache);
    if let Some(known) = memo.as_ref().and_then(|memo| fs::read_to_string(memo).ok()).filter(|it| it.starts_with("h1:"))
    {
        return Ok(known);
    }
    let wait = before.settled.duration_since(SystemTime::now()).unwrap_or_default();
    let memo = memo.filter(|_| wait <= FINE_TICK).inspect(|_| thread::sleep(wait));
    let mut hasher = Sha256::new();
    for name in &before.names {
        hasher.update(sha256(&folder.join(name))?);
        hasher.update([b"  ", name.as_os_str().as_encoded_bytes(), b"\n"].concat());
    }
    let checksum = format!("h1:{}", BASE64_STANDARD.encode(hasher.finalize()));
    if let Some(memo) = memo
        && Stamp::of(folder)?.digest == before.digest
    {
        // Failing to remember costs only time.
        let _ = files::write(&memo, checksum.as_bytes());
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
        let (mut hasher, mut settled) = (Sha256::new(), SystemTime::UNIX_EPOCH);
        for name in &names {
            let file = fs::metadata(folder.join(name))?;
            if !file.is_file() || name.as_os_str().as_encoded_bytes().contains(&b'\n') {
                return Err(io::Error::other(format!("{name:?} cannot be part of a package")));
            }
            let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
            hasher.update(format!("{name:?} {} {} {} {times:?}\n", file.dev(), file.ino(), file.size()));
            let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
            let tick = if file.ctime_nsec() == 0 { COARSE_TICK } else { FINE_TICK };
            settled = settled.max(SystemTime::UNIX_EPOCH + changed + tick);
        }
        Ok(Self { names, digest: hex::encode(hasher.finalize()), settled })
    }

    fn memo(&self, cache: &Cache) -> Option<PathBuf> {
        Some(cache.folder()?.join("checksums").join(&self.digest))
    }
}
