//! Which means confine runs on this machine. The newer its Landlock, the less is left to seccomp.

use std::fmt;

use oxisol_context::Context;
use oxisol_net::DenyList;
use serde::{Deserialize, Serialize};

use super::system;

/// Lets a test use only what an older kernel has.
const HIGHEST_ABI: &str = "OXISOL_TEST_LANDLOCK_ABI";

/// Shown, it tells an operator what is in force.
#[derive(Clone, Deserialize, Serialize)]
pub struct Sandbox {
    /// Of Landlock.
    pub(super) abi: u8,
    pub(super) deny_list: DenyList,
}

impl Sandbox {
    /// The error says why runs cannot be confined here.
    pub fn detect(context: &Context, deny_list: &DenyList) -> Result<Self, String> {
        let highest = context.variable(HIGHEST_ABI).and_then(|text| text.parse().ok()).unwrap_or(u8::MAX);
        let sandbox = Self { abi: system::landlock_abi()?.min(highest.max(1)), deny_list: deny_list.clone() };
        if sandbox.needs_broker() {
            system::check_broker()?;
        }
        Ok(sandbox)
    }

    /// From Linux 5.19. Before that, Landlock refuses to move or link any file to another folder.
    fn landlock_allows_moves(&self) -> bool {
        self.abi >= 2
    }

    /// From Linux 6.2.
    pub(super) fn landlock_sees_truncation(&self) -> bool {
        self.abi >= 3
    }

    /// From Linux 6.12, Landlock keeps signals and abstract sockets inside the sandbox.
    pub(super) fn landlock_has_scopes(&self) -> bool {
        self.abi >= 6
    }

    /// Whether the supervisor must decide some of the run's system calls.
    pub(super) fn needs_broker(&self) -> bool {
        !self.landlock_has_scopes() || !self.deny_list.is_empty()
    }
}

impl fmt::Display for Sandbox {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Runs are sandboxed with Landlock ABI {}.", self.abi)?;
        if !self.landlock_sees_truncation() {
            write!(out, " Seccomp guards signals, sockets and truncation, which that ABI does not.")?;
        } else if !self.landlock_has_scopes() {
            write!(out, " Seccomp guards signals and sockets, which that ABI does not.")?;
        }
        if !self.landlock_allows_moves() {
            write!(out, " A run can move a file to another folder only by copying it.")?;
        }
        if self.deny_list.is_empty() {
            return write!(out, " They can reach every address that this machine can.");
        }
        write!(out, " They cannot connect to link-local, cloud metadata or other denied addresses")?;
        for (position, network) in self.deny_list.allowed.iter().enumerate() {
            write!(out, "{}{network}", if position == 0 { ", except " } else { ", " })?;
        }
        write!(out, ".")
    }
}
