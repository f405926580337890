//! Reads and removes what a run wrote, which may be anything.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use oxisol_os::Access;

use serde::de::DeserializeOwned;

use crate::{Result, failure};

const MAX_SIZE: u64 = 1 << 30;
/// Removal recurses as deep as the run nested its folders. Only the pages in use cost memory.
const REMOVAL_STACK: usize = 256 << 20;

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}

/// `None` where there is no such file. The sandbox keeps a run from replacing the folders above it.
pub(super) async fn read(path: &Path) -> Result<Option<Bytes>> {
    let path = path.to_owned();
    blocking(move || match read_plain_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(failure(&path)),
    })
    .await
}

/// At most `limit` bytes from `offset` on, of a file that may still grow or not exist yet.
pub(crate) async fn read_part(path: &Path, offset: u64, limit: usize) -> Result<Vec<u8>> {
    let read = move |path: &Path| -> io::Result<Vec<u8>> {
        let (mut file, _) = open_plain_file(path)?;
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        file.take(limit as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let path = path.to_owned();
    blocking(move || match read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(failure(&path)),
    })
    .await
}

pub(crate) async fn write_all(files: Vec<(PathBuf, Bytes)>) -> Result<()> {
    blocking(move || {
        for (path, bytes) in &files {
            fs::write(path, bytes).map_err(failure(path))?;
        }
        Ok(())
    })
    .await
}

pub(crate) async fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&read(path).await.ok()??).ok()
}

/// Also gives its length.
fn open_plain_file(path: &Path) -> io::Result<(File, u64)> {
    // Opening a pipe would otherwise wait for a writer.
    let file = oxisol_os::open_untrusted(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_SIZE {
        return Err(io::Error::other(format!("it is not a plain file of at most {} GiB", MAX_SIZE >> 30)));
    }
    Ok((file, metadata.len()))
}

fn read_plain_file(path: &Path) -> io::Result<Bytes> {
    loop {
        let (file, length) = open_plain_file(path)?;
        let mut bytes = Vec::with_capacity(length as usize);
        (&file).take(length).read_to_end(&mut bytes)?;
        // The engine spoils a state file some time after replacing it.
        if is_at(&file, path) {
            return Ok(bytes.into());
        }
    }
}

pub(super) fn is_at(file: &File, path: &Path) -> bool {
    let identity = |metadata: fs::Metadata| oxisol_os::identity(&metadata);
    file.metadata().is_ok_and(|open| path.symlink_metadata().is_ok_and(|named| identity(open) == identity(named)))
}

pub(crate) async fn remove_tree(path: PathBuf) -> Result<()> {
    let remove = |path: &Path| match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(_) => unprotect(path).and_then(|()| fs::remove_dir_all(path)),
        done => done,
    };
    let (sender, removed) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().stack_size(REMOVAL_STACK);
    thread.spawn(move || sender.send(remove(&path).map_err(failure(&path)))).map_err(|error| error.to_string())?;
    removed.await.map_err(|error| error.to_string())?
}

/// Some tools, Go's among them, leave folders that cannot be written.
fn unprotect(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        fs::set_permissions(path, Access::PrivateFolder.permissions())?;
        for entry in fs::read_dir(path)? {
            unprotect(&entry?.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_plain_files_are_read_and_no_link_is_followed() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("outside");
        let inside = root.path().join("inside");
        fs::write(&outside, "kept").unwrap();
        fs::create_dir(&inside).unwrap();
        std::os::unix::fs::symlink(&outside, inside.join("link")).unwrap();
        std::os::unix::fs::symlink(root.path(), inside.join("up")).unwrap();
        nix::unistd::mkfifo(&inside.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert!(read(&inside.join("link")).await.is_err() && read(&inside.join("pipe")).await.is_err());
        assert_eq!(read(&inside.join("none")).await, Ok(None));

        fs::set_permissions(&inside, std::os::unix::fs::PermissionsExt::from_mode(0o500)).unwrap();
        remove_tree(inside.clone()).await.unwrap();
        assert!(!inside.exists());
        assert_eq!(read(&outside).await, Ok(Some("kept".into())));
    }
}
