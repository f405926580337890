//! Everything that depends on the operating system.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, FileTypeExt, MetadataExt};
use std::path::Path;

use tokio::process::Command;

pub(crate) use tokio::net::UnixStream as LocalStream;

/// Makes the child deaf to Ctrl-C and to a hang-up, which reach the whole process group while a call may still be
/// under way. On Linux it also has the kernel kill it when the spawning thread ends.
///
/// The child stays in our process group, where its credential helpers can still prompt on the terminal.
#[allow(unsafe_code)]
pub(crate) fn tie_to_this_process(command: &mut Command) {
    #[cfg(target_os = "linux")]
    let parent = std::process::id();
    // SAFETY: between fork and exec the closure makes only async-signal-safe calls, and does not allocate.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            libc::signal(libc::SIGHUP, libc::SIG_IGN);
            #[cfg(target_os = "linux")]
            {
                if libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) != 0 {
                    return Err(io::Error::last_os_error());
                }
                // The parent may have died before the line above took effect.
                if std::os::unix::process::parent_id() != parent {
                    return Err(io::Error::from_raw_os_error(libc::ESRCH));
                }
            }
            Ok(())
        });
    }
}

/// Removes `path` only if it is a socket: the name comes from the provider.
pub(crate) fn remove_socket(path: &Path) {
    if path.symlink_metadata().is_ok_and(|metadata| metadata.file_type().is_socket()) {
        std::fs::remove_file(path).ok();
    }
}

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether the file is the current user's, and nobody else may write to it.
pub(crate) fn is_private(metadata: &std::fs::Metadata) -> bool {
    metadata.uid() == nix::unistd::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

pub(crate) fn read_at(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset)?;
    Ok(bytes)
}
