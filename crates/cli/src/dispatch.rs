//! From the process's arguments and environment to one command.

use std::env;
use std::process::ExitCode;

use oxisol_syntax::Diagnostic;

use crate::commands::{Body, COMMANDS, Command};
use crate::ui::Ui;
use crate::{Result, completion, flags, help, logging};

/// Terraform's status when no command is named.
const NO_COMMAND: u8 = 127;

pub(crate) fn run() -> ExitCode {
    let mut ui = Ui::default();
    let outcome = dispatch(&mut ui);
    ui.finish(outcome)
}

fn dispatch(ui: &mut Ui) -> Result<ExitCode> {
    let not_text = |_| Diagnostic::error("Invalid argument", "An argument is not valid UTF-8.");
    let words: Vec<String> =
        env::args_os().skip(1).map(|word| word.into_string().map_err(not_text)).collect::<Result<_, _>>()?;
    if let Some(candidates) = completion::answer(&words) {
        ui.print(candidates);
        return Ok(ExitCode::SUCCESS);
    }
    logging::start()?;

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
                let json = words.iter().filter(|word| *word == "-json").cloned();
                return descend(COMMANDS, "", &["version".to_owned()].into_iter().chain(json).collect::<Vec<_>>(), ui);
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
    let rest = match rest {
        [first, others @ ..] if first == "help" => {
            wants_help = true;
            others
        }
        _ => rest,
    };
    if rest.is_empty() {
        ui.print(help::overview());
        return Ok(if wants_help { ExitCode::SUCCESS } else { NO_COMMAND.into() });
    }
    let help = wants_help.then(|| "-help".to_owned());
    descend(COMMANDS, "", &rest.iter().cloned().chain(help).collect::<Vec<_>>(), ui)
}

fn change_folder(ui: &mut Ui, folder: &str) -> Result<(), Diagnostic> {
    if ui.original_folder.is_none() {
        ui.original_folder =
            oxisol_context::Context::of_process().ok().map(|it| oxisol_lang::functions::working_folder(&it));
    }
    env::set_current_dir(folder)
        .map_err(|error| Diagnostic::error("Cannot change the folder", format!("-chdir={folder}: {error}.")))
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
            let words = [from_environment(&path)?, rest.to_vec()].concat();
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
fn from_environment(path: &str) -> Result<Vec<String>, Diagnostic> {
    let mut words = Vec::new();
    for name in [&format!("TF_CLI_ARGS_{}", path.replace([' ', '-'], "_")), "TF_CLI_ARGS"] {
        let Some(text) = env::var_os(name) else { continue };
        words.extend(text.to_str().and_then(shlex::split).ok_or_else(|| {
            Diagnostic::error(format!("Invalid {name}"), "It cannot be split into words as a shell would.")
                .hint("close each quote")
        })?);
    }
    Ok(words)
}
