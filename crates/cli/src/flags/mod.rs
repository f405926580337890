//! Go's flags in front of clap: one dash or two, `-flag value` or `-flag=value`, `-switch=false`, the last one wins, and
//! flags end at the first other word.
//!
//! A `bool` field is a switch; `default_value = "true"` makes one that is turned off with `-name=false`.

mod json;
mod planning;
mod recursion;
mod shared;
#[cfg(feature = "remote")]
pub(crate) mod worker;

use std::any::TypeId;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, Args, FromArgMatches};
use oxisol_syntax::{Diagnostic, did_you_mean};

pub(crate) use self::json::*;
pub(crate) use self::planning::*;
pub(crate) use self::recursion::Recursion;
pub(crate) use self::shared::*;
use crate::commands::{Command, TAKE_FLAGS_ANYWHERE};
use crate::ui::{Deprecations, Ui};
use crate::{Result, help};

const UNPARSED: &str = "Failed to parse command-line flags";

/// A command as it was called.
pub(crate) struct Invocation<'a> {
    pub(crate) command: &'a Command,
    /// Such as `state mv`.
    pub(crate) path: &'a str,
    pub(crate) words: &'a [String],
}

/// The flags that every command takes.
#[derive(Args)]
struct Common {
    /// Print no colours. NO_COLOR does the same.
    #[arg(long)]
    no_color: bool,
    /// Show only the summary of each warning, unless there is an error too.
    #[arg(long)]
    compact_warnings: bool,
    /// Show every warning, also those that differ only in their instance.
    #[arg(long, default_value = "true")]
    consolidate_warnings: bool,
    /// Show every error, also those that differ only in their instance.
    #[arg(long, default_value = "true")]
    consolidate_errors: bool,
    /// Warn of what is deprecated in every module (module:all), only in modules with a relative path (module:local), or
    /// in none (module:none).
    #[arg(long, value_name = "MODULES", default_value = "module:all")]
    deprecation: Deprecations,
}

/// Flags of Terraform and OpenTofu that Oxisol leaves out, each with the feature that it belongs to.
const UNSUPPORTED: [(&str, &str); 2] =
    [("lint", "OpenTofu's experimental linter"), ("policies", "Terraform Policy, and reads no *.policy.hcl files")];

impl Invocation<'_> {
    /// Parses the flags and runs the command, or prints its help.
    pub(crate) fn run<A: Args>(&self, ui: &mut Ui, run: fn(A, &mut Ui) -> Result<ExitCode>) -> Result<ExitCode> {
        // Looked for first, so that it also holds for an error in another flag.
        if self.words.iter().any(|word| word == "-no-color") {
            ui.disable_color();
        }
        let parser = parser(run);
        if asks_for_help(self.words) {
            ui.print(help::command(self.command, self.path, &parser));
            return Ok(ExitCode::SUCCESS);
        }
        let with_hint = |error: Diagnostic| match error.hint {
            Some(_) => error,
            None => error.hint(format!("see `oxisol {} -help`", self.path)),
        };
        let translated = translate(&parser, self.words, TAKE_FLAGS_ANYWHERE.contains(&self.path)).map_err(with_hint)?;
        let parsed = parser
            .try_get_matches_from(translated)
            .and_then(|matches| Ok((Common::from_arg_matches(&matches)?, A::from_arg_matches(&matches)?)));
        let (common, arguments) = parsed.map_err(|error| with_hint(explain(&error)))?;
        if common.no_color {
            ui.disable_color();
        }
        ui.compact_warnings = common.compact_warnings;
        ui.consolidate_warnings = common.consolidate_warnings;
        ui.consolidate_errors = common.consolidate_errors;
        ui.deprecations = common.deprecation;
        run(arguments, ui)
    }
}

/// The parser of the arguments that this function takes.
pub(crate) fn parser<A: Args>(_run: fn(A, &mut Ui) -> Result<ExitCode>) -> clap::Command {
    with_go_switches(A::augment_args(Common::augment_args(clap::Command::new("oxisol"))))
}

fn with_go_switches(command: clap::Command) -> clap::Command {
    command.no_binary_name(true).args_override_self(true).mut_args(|arg| {
        if !matches!(arg.get_action(), ArgAction::SetTrue) {
            return arg;
        }
        let default = if arg.get_default_values().is_empty() { "false" } else { "true" };
        arg.action(ArgAction::Set).value_parser(parse_switch).default_value(default)
    })
}

pub(crate) fn find<'a>(parser: &'a clap::Command, name: &str) -> Option<&'a Arg> {
    parser.get_arguments().find(|arg| arg.get_long() == Some(name))
}

pub(crate) fn is_switch(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<bool>()
}

pub(crate) fn asks_for_help(words: &[String]) -> bool {
    words.iter().take_while(|word| *word != "--").any(|word| matches!(word.as_str(), "-h" | "-help" | "--help"))
}

/// The name and the value in `-name=value`.
pub(crate) fn split(word: &str) -> (&str, Option<&str>) {
    let flag = word.strip_prefix("--").or_else(|| word.strip_prefix('-')).unwrap_or(word);
    flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)))
}

/// Rewrites each flag as `--name=value`, and puts `--` before the other words.
fn translate(parser: &clap::Command, words: &[String], is_mixed: bool) -> Result<Vec<String>, Diagnostic> {
    // As in Terraform, these two may stand anywhere.
    let stands_anywhere = |word: &&String| matches!(word.as_str(), "-no-color" | "-compact-warnings");
    let mut translated: Vec<_> = words.iter().filter(stands_anywhere).map(|word| format!("-{word}=true")).collect();
    let mut words = words.iter().filter(|word| !stands_anywhere(word)).peekable();
    let mut rest = Vec::new();
    let is_flag = |word: &str| word.starts_with('-') && word != "-";
    while let Some(word) = words.next_if(|word| is_mixed || is_flag(word)) {
        if word == "--" {
            break;
        }
        if !is_flag(word) {
            rest.push(word.clone());
            continue;
        }
        let (name, value) = split(word);
        let arg = find(parser, name).ok_or_else(|| unknown_flag(parser, name))?;
        let value = match value {
            Some(value) => value,
            None if is_switch(arg) => "true",
            None => words.next().ok_or_else(|| Diagnostic::error(UNPARSED, format!("-{name} needs a value.")))?,
        };
        let flag = format!("--{name}=");
        // As in Go, an empty path is none.
        if value.is_empty() && arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() {
            translated.retain(|earlier| !earlier.starts_with(&flag));
        } else {
            translated.push(flag + value);
        }
    }
    rest.extend(words.cloned());
    check_count(parser, &rest)?;
    translated.push("--".into());
    translated.extend(rest);
    Ok(translated)
}

fn unknown_flag(parser: &clap::Command, name: &str) -> Diagnostic {
    if let Some((_, feature)) = UNSUPPORTED.iter().find(|(flag, _)| *flag == name) {
        let error = Diagnostic::error("Unsupported flag", format!("Oxisol does not have {feature}."));
        return error.hint(format!("leave out -{name}"));
    }
    let close = did_you_mean(name, parser.get_arguments().filter_map(Arg::get_long));
    let suggestion = close.map(|close| format!(" Did you mean -{close}?")).unwrap_or_default();
    Diagnostic::error(UNPARSED, format!("This command has no flag -{name}.{suggestion}"))
}

/// Refuses more words after the flags than the command takes.
fn check_count(parser: &clap::Command, words: &[String]) -> Result<(), Diagnostic> {
    if parser.get_positionals().any(|arg| matches!(arg.get_action(), ArgAction::Append)) {
        return Ok(());
    }
    let Some(extra) = words.get(parser.get_positionals().count()) else { return Ok(()) };
    // The word may be a value that lost its flag, and so a secret.
    let (name, value) = split(extra);
    let shown = value.map_or(extra.clone(), |value| format!("{}...", &extra[..extra.len() - value.len()]));
    let error = Diagnostic::error("Too many command line arguments", format!("This command has no use for {shown:?}."));
    let is_flag = extra.starts_with('-') && find(parser, name).is_some();
    Err(if is_flag { error.hint("put flags before the other arguments") } else { error })
}

fn explain(error: &clap::Error) -> Diagnostic {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    // clap writes a flag as `--name <VALUE>`.
    let flag = |kind| context(kind).split(' ').next().unwrap_or_default().replacen("--", "-", 1);
    let name = flag(ContextKind::InvalidArg);
    let detail = match (error.kind(), std::error::Error::source(error)) {
        (ErrorKind::MissingRequiredArgument, _) => {
            let missing =
                context(ContextKind::InvalidArg).replace(['<', '>'], "").replace("...", "").replace("--", "-");
            return Diagnostic::error("Required argument missing", format!("This command also needs {missing}."));
        }
        (ErrorKind::ArgumentConflict, _) => format!("{name} cannot be used with {}.", flag(ContextKind::PriorArg)),
        (_, Some(why)) => format!("{name} cannot be {:?}: {why}.", context(ContextKind::InvalidValue)),
        _ => match context(ContextKind::ValidValue).as_str() {
            "" => format!("{name} needs a value."),
            valid => format!("{name} must be one of: {valid}."),
        },
    };
    let summary = match name.as_str() {
        "-platform" => "Invalid target platform",
        "-type" => "Unsupported graph type",
        _ => UNPARSED,
    };
    Diagnostic::error(summary, detail)
}

fn parse_switch(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("it is either true or false"),
    }
}
