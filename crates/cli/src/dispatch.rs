//! From the process's arguments and environment to one command.

use std::env;
use std::process::ExitCode;

use oxisol_context::Context;
use oxisol_syntax::Diagnostic;

use crate::commands::{Body, COMMANDS, Command};
use crate::ui::Ui;
use crate::{Result, completion, flags, help, logging};

/// Terraform's status when no command is named.
const NO_COMMAND: u8 = 127;

pub(crate) fn run(ui: &mut Ui) -> Result<ExitCode> {
    let words = arguments()?;
    if let Some(candidates) = completion::answer(&ui.context, &words) {
        ui.print(candidates);
        return Ok(ExitCode::SUCCESS);
    }
    logging::start(&ui.context)?;

    let (global, rest) = words.split_at(words.iter().take_while(|word| word.starts_with('-')).count());
    let mut wants_help = false;
    for word in global {
        match flags::split(word) {
            ("chdir", Some(folder)) if !folder.is_empty() => change_folder(ui, folder)?,
            ("chdir", _) => {
                let error = Diagnostic::error("Invalid flag", "-chdir needs an equals sign and a folder.");
                return Err(error.hint("write `oxisol -chdir=FOLDER COMMAND`").into());
            }
            ("v" | "version", None) => {
                let mut version = vec!["version".to_owned()];
                version.extend(words.iter().filter(|word| *word == "-json").cloned());
                return descend(COMMANDS, "", &version, ui);
            }
            ("h" | "help", None) => wants_help = true,
            ("install-autocomplete", None) => return completion::shells::set_installed(true, ui),
            ("uninstall-autocomplete", None) => return completion::shells::set_installed(false, ui),
            ("no-color", None) => ui.disable_color(),
            (name, _) => {
                let error = Diagnostic::error("Unknown flag", format!("-{name} cannot come before the command."));
                return Err(error.hint(format!("write `oxisol COMMAND -{name}`")).into());
            }
        }
    }

    let mut rest = rest.to_vec();
    if rest.first().is_some_and(|word| word == "help") {
        wants_help = true;
        rest.remove(0);
    }
    if rest.is_empty() {
        ui.print(help::overview());
        return Ok(if wants_help { ExitCode::SUCCESS } else { NO_COMMAND.into() });
    }
    if wants_help {
        rest.push("-help".to_owned());
    }
    descend(COMMANDS, "", &rest, ui)
}

fn arguments() -> Result<Vec<String>, Diagnostic> {
    let not_text = |_| Diagnostic::error("Invalid argument", "An argument is not valid UTF-8.");
    env::args_os().skip(1).map(|word| word.into_string().map_err(not_text)).collect()
}

fn change_folder(ui: &mut Ui, folder: &str) -> Result<(), Diagnostic> {
    let failed = |error| Diagnostic::error("Error handling -chdir option", format!("-chdir={folder}: {error}."));
    ui.context = ui.context.changed_to(folder).map_err(failed)?;
    Ok(())
}

/// Runs the command of `table` that the first word names. `parent` is the words before it, each with a space after.
fn descend(table: &[Command], parent: &str, words: &[String], ui: &mut Ui) -> Result<ExitCode> {
    let (name, rest) = words.split_first().map_or(("", words), |(name, rest)| (name.as_str(), rest));
    let Some(command) = table.iter().find(|command| command.name == name) else {
        let error = Diagnostic::error("Unknown command", format!("There is no command `oxisol {parent}{name}`."));
        let error = error.suggest(name, table.iter().map(|command| command.name));
        return Err(error.hint(format!("`oxisol {parent}-help` lists the commands")).into());
    };
    let path = format!("{parent}{name}");
    let names_child = rest.first().is_some_and(|word| !word.starts_with('-'));
    match &command.body {
        Body::Run { .. } | Body::Group if names_child && !command.children.is_empty() => {
            descend(command.children, &format!("{path} "), rest, ui)
        }
        Body::Run { run, .. } => {
            let words = [from_environment(&ui.context, &path)?, rest.to_vec()].concat();
            run(&flags::Invocation { command, path: &path, words: &words }, ui)
        }
        Body::Group => {
            ui.print(help::group(command, &path));
            Ok(if flags::asks_for_help(rest) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        }
        Body::Unsupported(hint) => {
            let error = Diagnostic::error("Unsupported command", format!("Oxisol does not have `{path}`."));
            Err(error.hint(*hint).into())
        }
    }
}

/// The words of `TF_CLI_ARGS_name` and `TF_CLI_ARGS`. They go before the typed ones, which therefore win.
fn from_environment(context: &Context, path: &str) -> Result<Vec<String>, Diagnostic> {
    let mut words = Vec::new();
    for name in [&format!("TF_CLI_ARGS_{}", path.replace([' ', '-'], "_")), "TF_CLI_ARGS"] {
        let Some(text) = context.variable_os(name) else { continue };
        let Some(split) = text.to_str().and_then(shlex::split) else {
            let error = Diagnostic::error(format!("Invalid {name}"), "It cannot be split into words as a shell would.");
            return Err(error.hint("close each quote"));
        };
        words.extend(split);
    }
    Ok(words)
}
