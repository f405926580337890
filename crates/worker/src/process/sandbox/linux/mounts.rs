//! Read-only mounts, since Landlock does not see a change to a file's mode, owner or times.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null;

use nix::errno::Errno;
use nix::libc;
use nix::sched::{CloneFlags, unshare};

/// Root owns the whole system's files, and so could change their modes. Where this thread may have mounts of its own,
/// as root's may, all but `writable` become read-only for it and for what it starts.
pub(super) fn freeze_all_but(writable: &[PathBuf]) -> io::Result<()> {
    let mount = |path: &CStr, flags| {
        // SAFETY: the path is a C string, and neither kind of mount reads a type or data.
        Errno::result(unsafe { libc::mount(path.as_ptr(), path.as_ptr(), null(), flags | libc::MS_REC, null()) })
    };
    if unshare(CloneFlags::CLONE_NEWNS).and_then(|()| mount(c"/", libc::MS_SLAVE)).is_err() {
        return Ok(());
    }
    let change = |path: &CStr, flags: libc::c_int, attr_set, attr_clr| {
        let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
        let call = libc::SYS_mount_setattr;
        let size = size_of_val(&change);
        // SAFETY: the path is a C string, and the size is that of the structure.
        Errno::result(unsafe { libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), flags, &raw const change, size) })
    };
    change(c"/", libc::AT_RECURSIVE, libc::MOUNT_ATTR_RDONLY, 0)?;
    for path in writable.iter().filter(|path| path.exists()) {
        let path = CString::new(path.as_os_str().as_bytes())?;
        mount(&path, libc::MS_BIND)?;
        change(&path, libc::AT_RECURSIVE, 0, libc::MOUNT_ATTR_RDONLY)?;
    }
    Ok(())
}
