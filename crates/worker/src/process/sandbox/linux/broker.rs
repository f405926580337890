//! A thread of the supervisor that decides the system calls which the filter hands over. Each caller waits meanwhile.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::{io, mem, thread};

use nix::errno::Errno;
use nix::libc::{self, c_long, seccomp_notif};
use nix::sys::signal::kill;
use nix::unistd::{Pid, getpgid};

use super::caller::Caller;
use super::connect::Policy;
use crate::process::tree;

/// The broker waits for the filter's listener, and ends if none comes.
pub(super) fn start(policy: Policy) -> io::Result<Sender<OwnedFd>> {
    let (sender, listeners) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        if let Ok(listener) = listeners.recv() {
            Arc::new(Broker { listener, policy }).serve();
        }
    })?;
    Ok(sender)
}

struct Broker {
    /// Once it is closed, the calls that would be handed over fail.
    listener: OwnedFd,
    policy: Policy,
}

enum Answer {
    /// The kernel makes the call, and reads its memory and descriptors anew. So only numbers may have been judged.
    LetThrough,
    Result(nix::Result<()>),
}

impl Broker {
    fn serve(self: Arc<Self>) {
        loop {
            match self.receive() {
                Ok(call) if c_long::from(call.data.nr) == libc::SYS_connect => self.connect_on_a_thread(call),
                Ok(call) => self.answer(&call, judge_signal(&call)),
                // A signal interrupted this thread or the caller.
                Err(Errno::EINTR | Errno::ENOENT) => {}
                Err(_) => return,
            }
        }
    }

    /// Connecting can block, and must not hold up the run's other calls.
    fn connect_on_a_thread(self: &Arc<Self>, call: seccomp_notif) {
        let broker = self.clone();
        let connect = move || broker.answer(&call, Answer::Result(broker.connect(&call)));
        if thread::Builder::new().spawn(connect).is_err() {
            self.answer(&call, Answer::Result(Err(Errno::EAGAIN)));
        }
    }

    /// The caller could change the address or the descriptor after they were judged, so the broker connects for it,
    /// with copies of both.
    fn connect(&self, call: &seccomp_notif) -> nix::Result<()> {
        let [descriptor, pointer, length, ..] = call.data.args;
        let caller = Caller(Pid::from_raw(call.pid.cast_signed()));
        let socket = caller.descriptor(descriptor as i32)?;
        let address = caller.socket_address(pointer, length as u32)?;
        // If the caller has died, its process id may have been another's by the time that those were read.
        self.check_still_waiting(call)?;
        self.policy.connect(&socket, &address, &caller)
    }

    fn receive(&self) -> nix::Result<seccomp_notif> {
        // SAFETY: the structure holds only numbers, and the kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { mem::zeroed() };
        // SAFETY: the request fills a structure of this type.
        Errno::result(unsafe {
            libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call)
        })?;
        Ok(call)
    }

    fn check_still_waiting(&self, call: &seccomp_notif) -> nix::Result<()> {
        let request = libc::SECCOMP_IOCTL_NOTIF_ID_VALID;
        // SAFETY: the request reads one id.
        Errno::result(unsafe { libc::ioctl(self.listener.as_raw_fd(), request, &raw const call.id) }).map(drop)
    }

    /// It fails only if the caller no longer waits.
    fn answer(&self, call: &seccomp_notif, answer: Answer) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match answer {
            Answer::LetThrough => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Result(Err(error)) => response.error = -(error as i32),
            Answer::Result(Ok(())) => {}
        }
        // SAFETY: the request reads a structure of this type.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
    }
}

/// A run may signal only its own processes.
fn judge_signal(call: &seccomp_notif) -> Answer {
    // A process group lies within one session, and the supervisor is the only outsider in any of the run's sessions. The
    // filter keeps the run out of the supervisor's group. So a group is the run's if one of its members is.
    let is_own_group = |group: Pid| tree::descendants().into_iter().any(|process| getpgid(Some(process)) == Ok(group));
    let target = call.data.args[0] as i32;
    let is_own = match target {
        1.. => tree::is_descendant(Pid::from_raw(target)),
        // The caller's group.
        0 => true,
        // Every process of the user.
        -1 => false,
        ..-1 => is_own_group(Pid::from_raw(target.saturating_neg())),
    };
    if is_own {
        return Answer::LetThrough;
    }
    // Programs send signal 0 to learn whether a process has ended.
    let exists = kill(Pid::from_raw(target), None) != Err(Errno::ESRCH);
    Answer::Result(Err(if exists { Errno::EPERM } else { Errno::ESRCH }))
}
