//! The seccomp filter of a run. It refuses a system call, or hands it to the broker, by its number and arguments.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use nix::errno::Errno;
use nix::libc::{self, c_int, c_long, sock_filter};
use nix::sys::prctl;
use nix::unistd::getpgrp;

use super::super::Sandbox;

/// The kernel's `AUDIT_ARCH_` number. Both are little-endian.
pub(super) const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(target_arch = "aarch64") {
    Some(0xc000_00b7)
} else {
    None
};
/// System calls from here up are those of x86-64's second numbering.
const X32_CALLS: u32 = 0x4000_0000;

// Offsets in the kernel's `seccomp_data`.
const CALL_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

const F_SETOWN_EX: c_int = 15;
const FIOSETOWN: c_int = 0x8901;
const SIOCSPGRP: c_int = 0x8902;
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: c_int = 0xf;

/// The first argument of each of these is the process or thread that gets the signal.
const SIGNAL_CALLS: [c_long; 5] =
    [libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];

/// Applies to a call if all of its conditions hold. The first rule that applies decides.
struct Rule {
    call: c_long,
    conditions: Vec<Condition>,
    action: u32,
}

/// Compares some of the low 32 bits of an argument, which is all that the kernel reads of an `int`.
struct Condition {
    argument: u32,
    mask: c_int,
    value: c_int,
    must_equal: bool,
}

impl Rule {
    fn refuse(call: c_long, error: Errno) -> Self {
        Self { call, conditions: Vec::new(), action: libc::SECCOMP_RET_ERRNO | error as u32 }
    }

    fn ask_broker(call: c_long) -> Self {
        Self { call, conditions: Vec::new(), action: libc::SECCOMP_RET_USER_NOTIF }
    }

    fn when(self, argument: u32, value: c_int) -> Self {
        self.when_masked(argument, !0, value)
    }

    fn when_masked(mut self, argument: u32, mask: c_int, value: c_int) -> Self {
        self.conditions.push(Condition { argument, mask, value, must_equal: true });
        self
    }

    fn unless(self, argument: u32, values: &[c_int]) -> Self {
        self.unless_masked(argument, !0, values)
    }

    fn unless_masked(mut self, argument: u32, mask: c_int, values: &[c_int]) -> Self {
        self.conditions.extend(values.iter().map(|&value| Condition { argument, mask, value, must_equal: false }));
        self
    }
}

fn rules(sandbox: &Sandbox) -> Vec<Rule> {
    // A run could end the server by lowering its limits. Process 0 is the caller.
    let mut rules = vec![Rule::refuse(libc::SYS_prlimit64, Errno::EPERM).unless(0, &[0])];
    if !sandbox.landlock_sees_truncation() {
        rules.extend(against_truncation());
    }
    if !sandbox.landlock_has_scopes() {
        rules.extend(in_place_of_scopes());
    }
    if sandbox.needs_broker() {
        rules.extend(for_connections());
    }
    rules
}

/// Leaves only the ways that need the file to be open for writing, which Landlock does see.
fn against_truncation() -> Vec<Rule> {
    let opening = |call, flags| {
        let truncating = Rule::refuse(call, Errno::EACCES).when_masked(flags, libc::O_TRUNC, libc::O_TRUNC);
        truncating.unless_masked(flags, libc::O_ACCMODE, &[libc::O_WRONLY, libc::O_RDWR])
    };
    vec![
        Rule::refuse(libc::SYS_truncate, Errno::EACCES),
        #[cfg(target_arch = "x86_64")]
        opening(libc::SYS_open, 1),
        opening(libc::SYS_openat, 2),
        // A filter cannot read its flags, and programs fall back on `openat`.
        Rule::refuse(libc::SYS_openat2, Errno::ENOSYS),
    ]
}

/// Keeps signals, and messages to Unix sockets, inside the run.
fn in_place_of_scopes() -> Vec<Rule> {
    let mut rules = Vec::from(SIGNAL_CALLS.map(Rule::ask_broker));
    // In the supervisor's process group, a run could signal the supervisor by signalling its own group.
    rules.push(Rule::refuse(libc::SYS_setpgid, Errno::EPERM).when(1, getpgrp().as_raw()));
    // The descriptor could be swapped after the broker has looked at it, and programs fall back on `kill`.
    rules.push(Rule::refuse(libc::SYS_pidfd_send_signal, Errno::ENOSYS));
    // The process that is named as a descriptor's owner gets a signal whenever the descriptor is ready.
    for command in [libc::F_SETOWN, F_SETOWN_EX] {
        rules.push(Rule::refuse(libc::SYS_fcntl, Errno::EPERM).when(1, command));
    }
    for request in [FIOSETOWN, SIOCSPGRP] {
        rules.push(Rule::refuse(libc::SYS_ioctl, Errno::EPERM).when(1, request));
    }
    // A datagram socket sends to any address without connecting.
    for call in [libc::SYS_socket, libc::SYS_socketpair] {
        let unix = Rule::refuse(call, Errno::EAFNOSUPPORT).when(0, libc::AF_UNIX);
        rules.push(unix.unless_masked(1, SOCKET_TYPE, &[libc::SOCK_STREAM, libc::SOCK_SEQPACKET]));
    }
    rules
}

/// Leaves `connect` as the one way to open a connection.
fn for_connections() -> Vec<Rule> {
    let mut rules = vec![
        Rule::ask_broker(libc::SYS_connect),
        // The operations of a ring pass no filter.
        Rule::refuse(libc::SYS_io_uring_setup, Errno::ENOSYS),
        // Some other families, such as SMC, carry TCP under addresses of their own.
        Rule::refuse(libc::SYS_socket, Errno::EAFNOSUPPORT)
            .unless(0, &[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]),
    ];
    // With TCP Fast Open, sending connects.
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        rules.push(Rule::refuse(call, Errno::EOPNOTSUPP).when_masked(flags, libc::MSG_FASTOPEN, libc::MSG_FASTOPEN));
    }
    rules
}

fn instruction(code: u32, operand: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: operand }
}

fn load(offset: u32) -> sock_filter {
    instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset)
}

/// Skips the next `count` instructions if the comparison with `value` gives `outcome`.
fn skip_if(comparison: u32, value: u32, outcome: bool, count: usize) -> sock_filter {
    let count = u8::try_from(count).expect("a rule has few conditions");
    let jump = instruction(libc::BPF_JMP | comparison, value);
    if outcome { sock_filter { jt: count, ..jump } } else { sock_filter { jf: count, ..jump } }
}

fn compile(rules: &[Rule], architecture: u32) -> Vec<sock_filter> {
    const CONDITION_LENGTH: usize = 3;
    // Under another architecture or numbering, the rules would not know their calls.
    let mut program = vec![
        load(ARCHITECTURE_OFFSET),
        skip_if(libc::BPF_JEQ, architecture, false, 2),
        load(CALL_OFFSET),
        skip_if(libc::BPF_JGE, X32_CALLS, false, 1),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
    ];
    for rule in rules {
        // Each test that fails skips what is left of its rule.
        let mut left = rule.conditions.len() * CONDITION_LENGTH + 1;
        program.extend([load(CALL_OFFSET), skip_if(libc::BPF_JEQ, rule.call as u32, false, left)]);
        for condition in &rule.conditions {
            left -= CONDITION_LENGTH;
            program.extend([
                load(ARGUMENTS_OFFSET + 8 * condition.argument),
                instruction(libc::BPF_ALU | libc::BPF_AND, condition.mask.cast_unsigned()),
                skip_if(libc::BPF_JEQ, condition.value.cast_unsigned(), !condition.must_equal, left),
            ]);
        }
        program.push(instruction(libc::BPF_RET, rule.action));
    }
    program.push(instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW));
    program
}

/// Filters the calling thread and all that it starts. Gives the descriptor at which the broker listens, if it is needed.
pub(super) fn install(sandbox: &Sandbox) -> io::Result<Option<OwnedFd>> {
    let mut filter = compile(&rules(sandbox), ARCHITECTURE.ok_or(Errno::ENOSYS)?);
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let flags = if sandbox.needs_broker() { libc::SECCOMP_FILTER_FLAG_NEW_LISTENER } else { 0 };
    prctl::set_no_new_privs()?;
    // SAFETY: the program points to `filter`, which the kernel copies.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    let listener = Errno::result(result)?;
    if !sandbox.needs_broker() {
        return Ok(None);
    }
    // SAFETY: with that flag the call returns a new descriptor, which is closed on exec.
    Ok(Some(unsafe { OwnedFd::from_raw_fd(listener as RawFd) }))
}
