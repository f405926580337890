//! Connects a run's socket, if the run may reach the address.

use std::ffi::OsStr;
use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::libc;
use nix::sys::socket::{SockaddrLike, SockaddrStorage, UnixAddr, connect};
use nix::sys::stat::Mode;
use oxisol_net::DenyList;

use super::super::Denials;
use super::caller::Caller;

pub(super) struct Policy {
    pub(super) deny_list: DenyList,
    /// The broker is outside Landlock, so it keeps Landlock's rule itself: a run uses the sockets where it may write.
    pub(super) socket_trees: Vec<PathBuf>,
    pub(super) denials: Denials,
}

impl Policy {
    /// `address` holds a `sockaddr`. The calling thread loses its capabilities.
    pub(super) fn connect(&self, socket: &OwnedFd, address: &[u8], caller: &Caller) -> nix::Result<()> {
        super::drop_capabilities()?;
        let (family, rest) = address.split_first_chunk().ok_or(Errno::EINVAL)?;
        let connected = match libc::c_int::from(libc::sa_family_t::from_ne_bytes(*family)) {
            libc::AF_UNIX => self.connect_to_path(socket, rest, caller),
            libc::AF_INET | libc::AF_INET6 => self.connect_to_host(socket, internet_address(address)?),
            // The first ends a connection, and the second reaches only the kernel.
            libc::AF_UNSPEC | libc::AF_NETLINK => connect_as_given(socket, address),
            _ => Err(Errno::EAFNOSUPPORT),
        };
        // A signal makes the caller repeat its call, after the broker may have acted on the first.
        match connected {
            Err(Errno::EISCONN) => Ok(()),
            Err(Errno::EALREADY) => Err(Errno::EINPROGRESS),
            other => other,
        }
    }

    fn connect_to_host(&self, socket: &OwnedFd, mut address: SocketAddr) -> nix::Result<()> {
        // The kernel would take the address that the socket is bound to, which could be a denied one of this machine.
        if address.ip().to_canonical().is_unspecified() {
            address.set_ip(match address.ip() {
                IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
                IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
                IpAddr::V6(_) => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
            });
        }
        if self.deny_list.denies(address) {
            self.denials.get_or_init(|| address.ip().to_canonical());
            return Err(Errno::EACCES);
        }
        connect(socket.as_raw_fd(), &SockaddrStorage::from(address))
    }

    fn connect_to_path(&self, socket: &OwnedFd, name: &[u8], caller: &Caller) -> nix::Result<()> {
        let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
        // An abstract socket's name starts with a zero, and does not show whose socket it is.
        if name.is_empty() {
            return Err(Errno::EPERM);
        }
        // The file is held open, so that the run cannot put a link in its place after it was judged.
        let path = caller.working_folder()?.join(OsStr::from_bytes(name));
        let file = open(&path, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
        let held = format!("/proc/self/fd/{}", file.as_raw_fd());
        let real_path = fs::read_link(&held).map_err(|_| Errno::EACCES)?;
        if !self.socket_trees.iter().any(|tree| real_path.starts_with(tree)) {
            return Err(Errno::EACCES);
        }
        connect(socket.as_raw_fd(), &UnixAddr::new(held.as_str())?)
    }
}

/// Reads a `sockaddr_in` or a `sockaddr_in6`.
fn internet_address(bytes: &[u8]) -> nix::Result<SocketAddr> {
    // SAFETY: the length is that of the bytes, which are copied.
    let storage = unsafe { SockaddrStorage::from_raw(bytes.as_ptr().cast(), Some(bytes.len() as libc::socklen_t)) };
    let storage = storage.ok_or(Errno::EINVAL)?;
    let ipv4 = storage.as_sockaddr_in().map(|address| SocketAddr::from(*address));
    let ipv6 = storage.as_sockaddr_in6().map(|address| SocketAddr::from(*address));
    ipv4.or(ipv6).ok_or(Errno::EINVAL)
}

fn connect_as_given(socket: &OwnedFd, address: &[u8]) -> nix::Result<()> {
    let length = address.len() as libc::socklen_t;
    // SAFETY: the length is that of the bytes, which the kernel copies.
    Errno::result(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), length) }).map(drop)
}
