//! The table of commands. Each has a file with its flags, `Arguments`, and its `run`.

mod fmt;
mod version;

use std::process::ExitCode;

use crate::Result;
use crate::flags::Invocation;
use crate::ui::Ui;

pub(crate) struct Command {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) body: Body,
    pub(crate) children: &'static [Command],
}

pub(crate) enum Body {
    Run(fn(&Invocation<'_>, &mut Ui) -> Result<ExitCode>),
    /// Only a name for its children.
    Group,
    /// One of Terraform's, with what to do instead.
    Unsupported(&'static str),
}

macro_rules! command {
    ($name:literal, $run:path, $summary:literal) => {
        Command { name: $name, summary: $summary, body: Body::Run(|call, ui| call.run(ui, $run)), children: &[] }
    };
}

const fn unsupported(name: &'static str, hint: &'static str) -> Command {
    Command { name, summary: "", body: Body::Unsupported(hint), children: &[] }
}

/// How many of [`COMMANDS`] the help lists first.
pub(crate) const MAIN_COMMANDS: usize = 0;

pub(crate) const COMMANDS: &[Command] = &[
    command!("fmt", fmt::run, "Rewrite files in the canonical layout"),
    command!("version", version::run, "Show the version of Oxisol, and of the providers in use"),
    unsupported("login", "put the host's token in TF_TOKEN_host_name, or in a `credentials` block of ~/.terraformrc"),
    unsupported("logout", "remove the host's token from ~/.terraform.d/credentials.tfrc.json"),
    unsupported("stacks", "Stacks run only in HCP Terraform; a root module for each deployment does the same job"),
];
