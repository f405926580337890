//! Systems without Landlock.

use std::io;
use std::process::Command;

use super::Access;

pub fn check_sandbox() -> Result<(), String> {
    Err("The sandbox for runs needs Linux.".into())
}

pub(crate) fn confine(_: &mut Command, access: Option<&Access>) -> io::Result<()> {
    if access.is_some() {
        check_sandbox().map_err(io::Error::other)?;
    }
    Ok(())
}
