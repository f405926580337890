use std::io;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, FromArgMatches};
use oxisol_context::Context;
use oxisol_lsp::Ending;
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::flags::Variables;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "An editor starts it, and talks to it on the standard input and output. It needs no \
                        credentials, configures no provider and changes no file. `oxisol serve` is the same.")]
pub(crate) struct Arguments {
    #[command(flatten)]
    variables: Variables,
    /// Use the standard input and output, as it always does.
    #[arg(long)]
    stdio: bool,
    #[arg(long, hide = true)]
    port: Option<String>,
    #[command(flatten)]
    ignored: IgnoredFlags,
}

/// The flags that editors give to terraform-ls, which mean nothing here.
struct IgnoredFlags;

impl IgnoredFlags {
    const NAMES: [&str; 8] = [
        "clientProcessId",
        "cpuprofile",
        "log-file",
        "memprofile",
        "req-concurrency",
        "tf-exec",
        "tf-exec-timeout",
        "tf-log-file",
    ];
}

impl clap::Args for IgnoredFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(Self::NAMES.map(|name| Arg::new(name).long(name).hide(true)))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for IgnoredFlags {
    fn from_arg_matches(_: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self)
    }

    fn update_from_arg_matches(&mut self, _: &ArgMatches) -> Result<(), clap::Error> {
        Ok(())
    }
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    if arguments.port.is_some() {
        let error = Diagnostic::error("Unsupported flag", "The language server does not listen on a port.");
        return Err(error.hint("leave out -port, and have the editor start the server").into());
    }
    let context = Context::clone(&ui.context);
    match oxisol_lsp::serve(context, arguments.variables.0, io::stdin(), &mut io::stdout()) {
        Ok(Ending::Orderly) => Ok(ExitCode::SUCCESS),
        Ok(Ending::Abrupt) => {
            let detail = "The input ended before a shutdown request, or was not in the Language Server Protocol.";
            Err(Diagnostic::error("The editor is gone", detail).into())
        }
        Err(error) => Err(Diagnostic::error("Cannot start a thread", format!("{error}.")).into()),
    }
}
