//! The sandbox as Landlock rules.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{
    ABI, Access as _, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::Signal;

use super::{Access, gaps};
use crate::process::executable;

/// The first that keeps signals inside the sandbox.
const NEEDED: ABI = ABI::V6;
/// Also keeps a run from the sockets of other programs, such as a database's.
const WANTED: ABI = ABI::V9;
const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

/// Says why runs cannot be confined here.
pub fn check_sandbox() -> Result<(), String> {
    let why = "The sandbox for runs needs Linux 6.12 or later, with Landlock turned on and allowed by seccomp.";
    empty_ruleset().map(drop).map_err(|_| why.into())
}

fn empty_ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(NEEDED))?
        .scope(Scope::from_all(NEEDED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WANTED))?
        .create()
}

fn ruleset(access: &Access) -> Result<RulesetCreated, RulesetError> {
    let [readable, writable] = access.trees();
    let to_write = AccessFs::from_all(WANTED) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    empty_ruleset()?
        .add_rules(path_beneath_rules(readable.into_iter().chain([executable()]), AccessFs::from_read(NEEDED)))?
        .add_rules(path_beneath_rules(writable, to_write))
}

/// The rules take hold before the program starts, so that they bind each of its threads.
#[allow(unsafe_code)]
pub(crate) fn confine(command: &mut Command, access: Option<&Access>) -> io::Result<()> {
    if let Some(access) = access {
        gaps::freeze_all_but(&access.writable)?;
    }
    let mut ruleset = access.map(ruleset).transpose().map_err(io::Error::other)?;
    let prepare = move || {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        // A core file would hold the run's secrets.
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        let Some(ruleset) = ruleset.take() else { return Ok(()) };
        ruleset.restrict_self().map_err(|_| io::Error::from(io::ErrorKind::PermissionDenied))?;
        gaps::deny_limits_of_others()?;
        // Root's capabilities reach past Landlock. `no_new_privs`, which Landlock has set, keeps them from returning.
        let mut header = [CAPABILITY_VERSION_3, 0];
        let none = [0_u32; 6];
        // SAFETY: the arrays have the layouts of the kernel's header and of its two sets of capabilities.
        match unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), none.as_ptr()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    // SAFETY: between fork and exec the closure makes only system calls, and does not allocate.
    unsafe { command.pre_exec(prepare) };
    Ok(())
}
