//! Terraform's lock on a local state: an `fcntl` lock on the file itself.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use oxisol_os::Access;

use crate::files::optional;

/// What a replaced file is left holding. Terraform refuses it, and prints the "version".
pub(super) const REPLACED: &[u8] =
    br#"{"version": 4, "terraform_version": "this state was replaced while the command waited for it: run it again"}"#;

/// Fails with `WouldBlock` where someone else holds the lock.
pub(super) fn lock(file: &File) -> io::Result<()> {
    set_lock(file, libc::F_WRLCK as _)
}

fn set_lock(file: &File, l_type: libc::c_short) -> io::Result<()> {
    let whole = libc::flock { l_type, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // This kind excludes Terraform's, but is not dropped when `file()` opens the state and closes it again.
    #[cfg(target_os = "linux")]
    let command = FcntlArg::F_OFD_SETLK(&whole);
    #[cfg(not(target_os = "linux"))]
    let command = FcntlArg::F_SETLK(&whole);
    match fcntl(file, command) {
        Err(Errno::EACCES | Errno::EAGAIN) => Err(ErrorKind::WouldBlock.into()),
        result => Ok(result.map(drop)?),
    }
}

/// Opens and locks the file that is at `path`, making an empty one where there is none.
pub(super) fn open_locked(path: &Path) -> io::Result<File> {
    loop {
        let file = Access::PrivateFile.options().read(true).write(true).create(true).truncate(false).open(path)?;
        lock(&file)?;
        if is_at(&file, path)? {
            return Ok(file);
        }
    }
}

pub(super) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let open = oxisol_os::identity(&file.metadata()?);
    Ok(optional(fs::metadata(path))?.is_some_and(|named| oxisol_os::identity(&named) == open))
}

/// Releases a file, and spoils it if it is no longer the state. With `-lock-timeout`, Terraform keeps trying the file
/// that it first opened: it would plan from that old state, and write its result where nobody can find it.
pub(super) fn retire(mut file: File) {
    if file.metadata().is_ok_and(|metadata| oxisol_os::is_deleted(&metadata)) {
        let _ =
            file.rewind().and_then(|()| file.write_all(REPLACED)).and_then(|()| file.set_len(REPLACED.len() as u64));
    }
    // Closing is not enough. While another thread starts a process, that process shares this file and so its lock.
    let _ = set_lock(&file, libc::F_UNLCK as _);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_still_shares_the_file_does_not_keep_its_lock() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("terraform.tfstate");
        let file = open_locked(&path).unwrap();
        let _inherited = file.try_clone().unwrap();
        retire(file);
        assert!(open_locked(&path).is_ok());
    }
}
