//! The sandbox as Landlock rules, with a seccomp filter for what this kernel's Landlock does not see.
#![allow(unsafe_code)]

mod broker;
mod caller;
mod connect;
mod filter;
mod mounts;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::ptr::null;

use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;

use super::{Access, Denials, Sandbox};
use crate::process::executable;

/// The newest ABI whose rights the rules were written for.
const NEWEST_ABI: u8 = 9;
const CREATE_RULESET_VERSION: libc::c_uint = 1;
const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

/// The ABI of Landlock to use.
pub(super) fn landlock_abi() -> Result<u8, String> {
    // SAFETY: with this flag the call reads nothing, and returns the version.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, null::<u8>(), 0, CREATE_RULESET_VERSION) };
    if version < 1 || filter::ARCHITECTURE.is_none() {
        return Err("The sandbox for runs needs Linux 5.13 or later on x86-64 or ARM64, with Landlock turned on and \
                    allowed by seccomp."
            .into());
    }
    Ok(u8::try_from(version).unwrap_or(u8::MAX).min(NEWEST_ABI))
}

/// Says why a supervisor could not connect for a run.
pub(super) fn check_broker() -> Result<(), String> {
    // Above 1, Yama lets no ordinary user inspect a child process.
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let highest_scope = if nix::unistd::geteuid().is_root() { 2 } else { 1 };
    if yama.trim().parse::<u8>().is_ok_and(|scope| scope > highest_scope) {
        return Err("The sandbox cannot check a run's connections unless kernel.yama.ptrace_scope is 0 or 1.".into());
    }
    caller::check_copying().map_err(|_| {
        "The sandbox cannot check a run's connections, because pidfd_getfd is not allowed here. In a container, add \
         the capability SYS_PTRACE."
            .into()
    })
}

fn ruleset(sandbox: &Sandbox, readable: &[PathBuf], writable: &[PathBuf]) -> Result<RulesetCreated, RulesetError> {
    let abi = ABI::from(i32::from(sandbox.abi));
    let to_write = AccessFs::from_all(abi) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let mut ruleset =
        Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::from_all(abi))?;
    if sandbox.landlock_has_scopes() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .create()?
        .add_rules(path_beneath_rules(readable.iter().chain([&executable()]), AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(writable, to_write))
}

/// The calling thread gets the run's mounts and its seccomp filter, and must be the one to start `command`. Landlock
/// takes hold before the program starts, so that it binds each of the program's threads.
pub(crate) fn confine(command: &mut Command, access: Option<&Access>, denials: &Denials) -> io::Result<()> {
    let mut rules = None;
    if let Some(access) = access {
        let sandbox = &access.sandbox;
        let [readable, writable] = access.trees();
        // A thread inherits mounts and filters, so the broker's starts first.
        let to_broker = broker::start(connect::Policy {
            deny_list: sandbox.deny_list.clone(),
            socket_trees: writable.clone(),
            denials: denials.clone(),
        })?;
        mounts::freeze_all_but(&access.writable)?;
        rules = Some(ruleset(sandbox, &readable, &writable).map_err(io::Error::other)?);
        if let Some(listener) = filter::install(sandbox)? {
            to_broker.send(listener).map_err(io::Error::other)?;
        }
    }
    let prepare = move || {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        // A core file would hold the run's secrets.
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        let Some(rules) = rules.take() else { return Ok(()) };
        rules.restrict_self().map_err(|_| io::Error::from(io::ErrorKind::PermissionDenied))?;
        // Root's capabilities reach past Landlock. `no_new_privs` keeps them from returning.
        Ok(drop_capabilities()?)
    };
    // SAFETY: between fork and exec the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(prepare) };
    Ok(())
}

/// Of the calling thread alone.
fn drop_capabilities() -> nix::Result<()> {
    let mut header = [CAPABILITY_VERSION_3, 0];
    let none = [0_u32; 6];
    // SAFETY: the arrays have the layouts of the kernel's header and of its two sets of capabilities.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), none.as_ptr()) }).map(drop)
}
