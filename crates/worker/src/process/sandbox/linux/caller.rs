//! What the broker copies out of a thread of the run.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::libc;
use nix::unistd::{Pid, getpid};

/// By its thread id.
pub(super) struct Caller(pub(super) Pid);

impl Caller {
    /// The copy shares its socket or open file with the original.
    pub(super) fn descriptor(&self, number: RawFd) -> nix::Result<OwnedFd> {
        let process = open_process(self.process().ok_or(Errno::ESRCH)?)?;
        copy_descriptor(&process, number)
    }

    /// The bytes of a `sockaddr`.
    pub(super) fn socket_address(&self, pointer: u64, length: u32) -> nix::Result<Vec<u8>> {
        if length as usize > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::EINVAL);
        }
        let memory = File::open(format!("/proc/{}/mem", self.0)).map_err(|_| Errno::EPERM)?;
        let mut address = vec![0; length as usize];
        memory.read_exact_at(&mut address, pointer).map_err(|_| Errno::EFAULT)?;
        Ok(address)
    }

    pub(super) fn working_folder(&self) -> nix::Result<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.0)).map_err(|_| Errno::ENOENT)
    }

    fn process(&self) -> Option<Pid> {
        let status = fs::read(format!("/proc/{}/status", self.0)).ok()?;
        let status = String::from_utf8_lossy(&status);
        let number = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
        number.trim().parse().ok().map(Pid::from_raw)
    }
}

/// Fails where a container's own seccomp filter forbids copying descriptors.
pub(super) fn check_copying() -> nix::Result<()> {
    let process = open_process(getpid())?;
    copy_descriptor(&process, process.as_raw_fd()).map(drop)
}

fn open_process(process: Pid) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes only numbers.
    let opened = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0) })?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(opened as RawFd) })
}

fn copy_descriptor(process: &OwnedFd, number: RawFd) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes only numbers.
    let copy = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0) })?;
    // SAFETY: the descriptor is new.
    Ok(unsafe { OwnedFd::from_raw_fd(copy as RawFd) })
}
