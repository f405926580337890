//! Permissions, identities, links and syncs of files.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

/// Who may use a file or a folder.
#[derive(Clone, Copy)]
pub enum Access {
    /// Only its owner.
    PrivateFile,
    PrivateFolder,
    /// Anyone may read it.
    PublicFile,
    /// Anyone may run it.
    PublicProgram,
}

impl Access {
    fn mode(self) -> u32 {
        match self {
            Access::PrivateFile => 0o600,
            Access::PrivateFolder => 0o700,
            Access::PublicFile => 0o644,
            Access::PublicProgram => 0o755,
        }
    }

    pub fn permissions(self) -> Permissions {
        Permissions::from_mode(self.mode())
    }

    /// Options with which a new file gets this access.
    pub fn options(self) -> OpenOptions {
        let mut options = File::options();
        options.mode(self.mode());
        options
    }
}

/// Also creates the folders above it, and accepts one that exists.
pub fn create_private_folder(path: impl AsRef<Path>) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(Access::PrivateFolder.mode()).create(path)
}

/// Whether the file is the current user's, and nobody else may write to it.
pub fn is_ours_alone(metadata: &Metadata) -> bool {
    metadata.uid() == nix::unistd::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// Gives `file` the owner and the group of `model`, as far as the current user may.
pub fn copy_owner(model: &Metadata, file: &File) {
    // Only root may give a file away, while any member may keep its group.
    let _ = fchown(file, Some(model.uid()), Some(model.gid())).or_else(|_| fchown(file, None, Some(model.gid())));
}

/// What tells a file from every other that exists, whatever its names.
pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// How many hard links lead to the file.
pub fn name_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// Whether an open file has no name left.
pub fn is_deleted(metadata: &Metadata) -> bool {
    name_count(metadata) == 0
}

/// When the file or its metadata last changed. Unlike the time of modification, no program can set it.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Opens a file to read. It fails for a link, and does not wait for a pipe to get a writer.
pub fn open_untrusted(path: impl AsRef<Path>) -> io::Result<File> {
    File::options().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path)
}

/// Fills `buffer`, and leaves the file's position as it is.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Waits until a file, or the names in a folder, are on the disk.
pub fn sync(file: &File) -> io::Result<()> {
    or_plain_sync(file.sync_all(), file)
}

/// As [`sync`], without the metadata that reading the file does not need.
pub fn sync_contents(file: &File) -> io::Result<()> {
    or_plain_sync(file.sync_data(), file)
}

/// On macOS the standard library syncs with `F_FULLFSYNC`, which network shares refuse although they have `fsync`.
fn or_plain_sync(first_try: io::Result<()>, file: &File) -> io::Result<()> {
    match first_try.as_ref().err().and_then(io::Error::raw_os_error).map(Errno::from_raw) {
        Some(Errno::ENOTSUP | Errno::ENOTTY | Errno::EINVAL) => Ok(nix::unistd::fsync(file)?),
        _ => first_try,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_is_tried_again_only_where_its_kind_is_not_supported() {
        let file = tempfile::tempfile().unwrap();
        assert!(or_plain_sync(Err(Errno::ENOTSUP.into()), &file).is_ok());
        // A second sync would succeed although the data is lost.
        assert!(or_plain_sync(Err(Errno::EIO.into()), &file).is_err());
    }
}
