//! What a run would otherwise take from its process: the folder, the environment and the interrupt.
//!
//! Libraries are handed a [`Context`] and never ask the process, so that one process can work on many root modules at
//! once. `clippy.toml` enforces this for the environment. It cannot see a relative path that is given to `std::fs`, or
//! a child process that inherits its folder: use [`Context::resolve`] and [`Context::command`] for those.

mod interrupt;
mod user_path;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fmt, io};

pub use self::interrupt::Interrupt;
pub use self::user_path::UserPath;

/// Cloning is cheap, and clones share their interrupt.
#[derive(Clone)]
pub struct Context {
    folder: Arc<Path>,
    environment: Arc<BTreeMap<OsString, OsString>>,
    interrupt: Interrupt,
}

/// The environment may hold secrets, so only the folder is shown.
impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Context").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl Context {
    /// A context with an empty environment. `folder` must be absolute.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().into(), environment: Arc::default(), interrupt: Interrupt::default() }
    }

    /// The current folder and the environment of this process. Only a program's entry point calls this.
    #[expect(clippy::disallowed_methods, reason = "this is the one place that asks the process")]
    pub fn of_process() -> io::Result<Self> {
        let mut context = Self::new(std::env::current_dir()?);
        context.environment = Arc::new(std::env::vars_os().collect());
        Ok(context)
    }

    /// The same environment and interrupt in another folder, which may be relative to this context's.
    #[must_use]
    pub fn in_folder(&self, folder: impl AsRef<Path>) -> Self {
        Self { folder: self.resolve(folder).into(), ..self.clone() }
    }

    #[must_use]
    pub fn with_variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        Arc::make_mut(&mut self.environment).insert(name.into(), value.into());
        self
    }

    #[must_use]
    pub fn with_interrupt(self, interrupt: Interrupt) -> Self {
        Self { interrupt, ..self }
    }

    /// The absolute folder that relative paths start from.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The path to give the operating system. Messages, plans and states keep the path as the user wrote it.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(path)
    }

    /// An environment variable, unless it is unset or not UTF-8.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variable_os(name)?.to_str()
    }

    /// As [`Context::variable`], for the many settings where an empty variable counts as unset.
    pub fn non_empty_variable(&self, name: &str) -> Option<&str> {
        self.variable(name).filter(|value| !value.is_empty())
    }

    pub fn variable_os(&self, name: &str) -> Option<&OsStr> {
        self.environment.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The whole environment, by name.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.environment.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The user's home folder, from `HOME`.
    pub fn home(&self) -> Option<&Path> {
        self.variable_os("HOME").filter(|home| !home.is_empty()).map(Path::new)
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    /// A child process that starts in this folder, with this environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder());
        command.env_clear();
        command.envs(self.variables());
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_process_sees_the_context_and_not_this_process() {
        let context = Context::new("/").in_folder("usr").with_variable("GREETING", "hello");
        let script = r#"echo "$(pwd -P) $GREETING ${CARGO_PKG_NAME:-unset}""#;
        let output = context.command("/bin/sh").args(["-c", script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), "/usr hello unset\n");
    }
}
