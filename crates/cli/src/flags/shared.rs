//! Groups of flags that several commands take, each with `#[command(flatten)]`.

use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use oxisol_backend::StateFlags;
use oxisol_config::inputs::VariableFlag;
use oxisol_context::Context;
use oxisol_model::{InstanceAddress, Target};
use oxisol_project::LockRequest;
use oxisol_syntax::Diagnostic;

use super::Messages;
use crate::ui::Ui;

/// `-var` and `-var-file`, in the order in which they were given.
#[derive(Default)]
pub(crate) struct Variables(pub(crate) Vec<VariableFlag>);

impl Deref for Variables {
    type Target = [VariableFlag];

    fn deref(&self) -> &[VariableFlag] {
        &self.0
    }
}

impl Args for Variables {
    fn augment_args(command: clap::Command) -> clap::Command {
        let flag = |name, value, help| Arg::new(name).long(name).value_name(value).help(help).action(ArgAction::Append);
        command.args([
            flag("var", "NAME=VALUE", "Set a variable of the root module. May be repeated"),
            flag("var-file", "FILE", "Set variables from a file, after the automatic ones. May be repeated"),
        ])
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name, flag: fn(String) -> VariableFlag| {
            let values = matches.get_many::<String>(name).into_iter().flatten().cloned().map(flag);
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let mut all: Vec<_> = given("var", VariableFlag::Value).chain(given("var-file", VariableFlag::File)).collect();
        all.sort_by_key(|(position, _)| *position);
        Ok(Self(all.into_iter().map(|(_, flag)| flag).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Input {
    /// Do not ask for what is missing; fail instead. TF_INPUT=0 does the same.
    #[arg(long, default_value = "true")]
    input: bool,
}

impl Input {
    pub(crate) fn is_allowed(&self, context: &Context) -> bool {
        let is_turned_off = context.variable("TF_INPUT").is_some_and(|text| super::parse_switch(text) == Ok(false));
        self.input && !is_turned_off
    }
}

#[derive(Args)]
pub(crate) struct Lock {
    /// Do not lock the state. Dangerous if another run may be using it.
    #[arg(long, default_value = "true")]
    lock: bool,
    /// How long to wait for the lock, such as 30s or 5m.
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    lock_timeout: Duration,
}

impl Lock {
    /// `operation` is what others are told while they wait. There is no request with `-lock=false`.
    pub(crate) fn for_operation<'a>(&self, operation: &'a str) -> Option<LockRequest<'a>> {
        self.lock.then_some(LockRequest { operation, timeout: self.lock_timeout })
    }

    /// As [`Lock::for_operation`], just before the state is opened. From here on a signal no longer ends the process,
    /// which would leave a lock behind or a result unstored.
    pub(crate) fn request<'a>(&self, ui: &Ui, operation: &'a str) -> Result<Option<LockRequest<'a>>, Diagnostic> {
        ui.watch_signals()?;
        Ok(self.for_operation(operation))
    }
}

/// For a command that locks the state in OpenTofu, and needs no lock here.
#[derive(Args)]
pub(crate) struct UnusedLock {
    /// Has no effect: this command never locks the state.
    #[arg(long, default_value = "true")]
    lock: bool,
    /// Has no effect: this command never waits for a lock.
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    lock_timeout: Option<Duration>,
}

#[derive(Args, Default)]
pub(crate) struct StateFile {
    /// With the local backend, read the state from this file.
    #[arg(long, value_name = "FILE")]
    pub(crate) state: Option<PathBuf>,
}

impl StateFile {
    pub(crate) fn flags(&self) -> StateFlags {
        StateFlags { state: self.state.clone(), ..StateFlags::default() }
    }
}

#[derive(Args)]
pub(crate) struct StateFiles {
    #[command(flatten)]
    pub(crate) input: StateFile,
    /// With the local backend, write the state to this file.
    #[arg(long, value_name = "FILE")]
    pub(crate) state_out: Option<PathBuf>,
    /// With the local backend, keep the previous state in this file; `-` for none.
    #[arg(long, value_name = "FILE")]
    pub(crate) backup: Option<PathBuf>,
}

impl StateFiles {
    pub(crate) fn flags(&self) -> StateFlags {
        StateFlags { state_out: self.state_out.clone(), backup: self.backup.clone(), ..self.input.flags() }
    }
}

/// What the commands that edit a state have in common.
#[derive(Args)]
pub(crate) struct Editing {
    #[command(flatten)]
    pub(crate) lock: Lock,
    #[command(flatten)]
    pub(crate) variables: Variables,
    #[command(flatten)]
    pub(crate) messages: Messages,
    // Every release since Terraform 0.14 reads the state that Oxisol writes, so no workspace's version is checked.
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

#[derive(Args)]
pub(crate) struct TestDirectory {
    /// Where the test files are, beside those in the root module's folder.
    #[arg(long, value_name = "FOLDER", default_value = "tests")]
    pub(crate) test_directory: String,
}

/// For the commands that have no text for people.
#[derive(Args)]
pub(crate) struct OnlyJson {
    /// Print JSON. Required.
    #[arg(long)]
    json: bool,
}

impl OnlyJson {
    pub(crate) fn check(&self) -> Result<(), Diagnostic> {
        if self.json {
            return Ok(());
        }
        Err(Diagnostic::error("The -json flag is required", "This command prints only JSON.").hint("add -json"))
    }
}

/// Of these flags, each with whether it is given, at most one may be.
pub(crate) fn refuse_together(summary: &str, flags: &[(&str, bool)]) -> Result<(), Diagnostic> {
    let given: Vec<_> = flags.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| name).collect();
    if let [one, other, ..] = given[..] {
        return Err(Diagnostic::error(summary, format!("{one} cannot be used with {other}.")));
    }
    Ok(())
}

/// An address that must name one instance of a resource.
pub(crate) fn parse_instance(text: &str) -> Result<InstanceAddress, Diagnostic> {
    Target::parse(text)?.into_instance().ok_or_else(|| {
        Diagnostic::error("Invalid address", format!("`{text}` names a module, and one resource instance is needed."))
    })
}

/// Go's durations, such as `1m30s` and `1.5h`.
fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "a duration is a number and a unit, such as 30s or 5m";
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    text.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok()).ok_or(EXPECTED)
}
