//! The text of `-help`, made from the command table and from the comments on each command's flags.

use std::fmt::Write;

use clap::Arg;

use crate::commands::{COMMANDS, Command, MAIN_COMMANDS};
use crate::flags::is_switch;

const WIDTH: usize = 100;
const COLUMN: usize = 30;

pub(crate) const GLOBAL_FLAGS: &[(&str, &str)] = &[
    ("-chdir=FOLDER", "Work in this folder."),
    ("-help", "Show this text, or a command's flags."),
    ("-install-autocomplete", "Have bash, fish and zsh complete commands and flags."),
    ("-uninstall-autocomplete", "Undo that."),
    ("-version", "Show the version."),
];

pub(crate) fn overview() -> String {
    let mut text = String::from("Usage: oxisol [-chdir=FOLDER] COMMAND [flags]\n\n");
    text += "Plans and applies Terraform and OpenTofu configurations.\n";
    let (main, others) = COMMANDS.split_at(MAIN_COMMANDS);
    list(&mut text, "Main commands", main);
    list(&mut text, "Other commands", others);
    text += "\nBefore the command:\n";
    for (usage, about) in GLOBAL_FLAGS {
        row(&mut text, usage, about);
    }
    text
}

pub(crate) fn group(command: &Command, path: &str) -> String {
    let mut text = format!("Usage: oxisol {path} COMMAND [flags]\n\n{}.\n", command.summary);
    list(&mut text, "Commands", command.children);
    text
}

pub(crate) fn command(command: &Command, path: &str, parser: &clap::Command) -> String {
    let mut text = format!("Usage: oxisol {path} [flags]");
    for arg in parser.get_positionals().filter(|arg| !arg.is_hide_set()) {
        let more = if matches!(arg.get_action(), clap::ArgAction::Append) { "..." } else { "" };
        let name = value_name(arg);
        text += &if arg.is_required_set() { format!(" {name}{more}") } else { format!(" [{name}{more}]") };
    }
    let _ = writeln!(text, "\n\n{}.", command.summary);
    if let Some(details) = parser.get_after_help() {
        text.push('\n');
        wrap(&mut text, &details.to_string(), 0);
    }
    list(&mut text, "Commands", command.children);
    let mut args: Vec<_> = parser.get_arguments().filter(|arg| !arg.is_hide_set()).collect();
    args.sort_by_key(|arg| arg.get_long());
    text += "\nArguments and flags:\n";
    for arg in args {
        let default = arg.get_default_values().first().and_then(|value| value.to_str());
        let mut about =
            format!("{}.", arg.get_help().map(ToString::to_string).unwrap_or_default().trim_end_matches('.'));
        let name = match arg.get_long() {
            None => value_name(arg),
            Some(name) if is_switch(arg) && default == Some("true") => format!("-{name}=false"),
            Some(name) if is_switch(arg) => format!("-{name}"),
            Some(name) => {
                if let Some(default) = default
                    && !arg.is_hide_default_value_set()
                {
                    about += &format!(" The default is {default}.");
                }
                format!("-{name}={}", value_name(arg))
            }
        };
        row(&mut text, &name, &about);
    }
    text
}

fn value_name(arg: &Arg) -> String {
    arg.get_value_names().and_then(<[_]>::first).map_or("VALUE", |name| name).to_owned()
}

fn list(text: &mut String, title: &str, commands: &[Command]) {
    let listed: Vec<_> = commands.iter().filter(|command| !command.summary.is_empty()).collect();
    if !listed.is_empty() {
        let _ = writeln!(text, "\n{title}:");
    }
    for command in listed {
        let _ = writeln!(text, "  {:18}{}", command.name, command.summary);
    }
}

fn row(text: &mut String, name: &str, about: &str) {
    let _ = write!(text, "  {name:0$} ", COLUMN - 3);
    wrap(text, about, COLUMN);
}

/// Continues the current line, which is already `indent` wide.
fn wrap(text: &mut String, prose: &str, indent: usize) {
    let mut column = indent;
    for word in prose.split_whitespace() {
        if column > indent && column + word.len() >= WIDTH {
            let _ = write!(text, "\n{:indent$}", "");
            column = indent;
        } else if column > indent {
            text.push(' ');
            column += 1;
        }
        text.push_str(word);
        column += word.len();
    }
    text.push('\n');
}
