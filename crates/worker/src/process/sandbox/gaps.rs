//! Closes two ways in which a process can change what belongs to its user, and that Landlock does not see.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null;

use nix::errno::Errno;
use nix::libc::{self, sock_filter};
use nix::sched::{CloneFlags, unshare};

/// The kernel's `AUDIT_ARCH_` number.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};
/// System calls from here up are those of x86-64's second numbering.
const X32_CALLS: u32 = 0x4000_0000;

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

/// A process could otherwise end the server by lowering its limits. Makes only a system call, and needs `no_new_privs`.
pub(super) fn deny_limits_of_others() -> io::Result<()> {
    let Some(architecture) = ARCHITECTURE else { return Ok(()) };
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip = |test, value, if_true, if_false| instruction(libc::BPF_JMP | test, value, if_true, if_false);
    let answer = |action| instruction(libc::BPF_RET, action, 0, 0);
    // These are offsets in the kernel's `seccomp_data`. The filter refuses `prlimit64` on another process, and every
    // call of another architecture or numbering, under which it would not know that call.
    let [call, caller_architecture, first_argument] = [0, 4, 16];
    let mut filter = [
        load(caller_architecture),
        skip(libc::BPF_JEQ, architecture, 0, 5),
        load(call),
        skip(libc::BPF_JGE, X32_CALLS, 3, 0),
        skip(libc::BPF_JEQ, libc::SYS_prlimit64 as u32, 0, 3),
        load(first_argument),
        // Process 0 is the caller.
        skip(libc::BPF_JEQ, 0, 1, 0),
        answer(libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        answer(libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the program points to `filter`, which the kernel copies.
    Ok(Errno::result(unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) }).map(drop)?)
}
