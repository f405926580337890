//! Systems without Landlock.

use std::io;
use std::process::Command;

use super::{Access, Denials};

const NEEDS_LINUX: &str = "The sandbox for runs needs Linux.";

pub(super) fn landlock_abi() -> Result<u8, String> {
    Err(NEEDS_LINUX.into())
}

pub(super) fn check_broker() -> Result<(), String> {
    Err(NEEDS_LINUX.into())
}

pub(crate) fn confine(_: &mut Command, access: Option<&Access>, _: &Denials) -> io::Result<()> {
    if access.is_some() {
        return Err(io::Error::other(NEEDS_LINUX));
    }
    Ok(())
}
