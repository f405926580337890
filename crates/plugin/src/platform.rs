//! What a provider's process and socket need of the operating system.

use std::os::unix::fs::FileTypeExt;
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
                    return Err(std::io::Error::last_os_error());
                }
                // The parent may have died before the line above took effect.
                if std::os::unix::process::parent_id() != parent {
                    return Err(std::io::Error::from_raw_os_error(libc::ESRCH));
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
