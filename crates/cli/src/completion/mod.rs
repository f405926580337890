//! Answers a shell that asks how a line may go on, from the table of commands and each command's parser.
//!
//! The shell starts `oxisol` with the line in `COMP_LINE`, as it does Terraform. No answer makes it offer files.

pub(crate) mod shells;

use clap::Arg;
use oxisol_context::Context;

use crate::commands::{Body, COMMANDS, Command, TAKE_FLAGS_ANYWHERE};
use crate::flags::{self, is_switch};
use crate::help::GLOBAL_FLAGS;

/// A whole word, and what it is for.
type Candidate = (String, String);

/// One candidate a line, or `None` if no shell is asking. `arguments` are the process's own.
pub(crate) fn answer(context: &Context, arguments: &[String]) -> Option<String> {
    let line = context.non_empty_variable("COMP_LINE")?;
    let cursor = context.variable("COMP_POINT").and_then(|text| text.parse().ok()).unwrap_or(usize::MAX);
    // The added character makes a word that has not begun count as one.
    let mut words = shlex::split(&line.chars().take(cursor).chain(['_']).collect::<String>()).unwrap_or_default();
    let mut begun = words.pop().unwrap_or_default();
    begun.pop();
    let Some(program) = words.iter().position(|word| !word.contains('=')) else { return Some(String::new()) };

    // Bash replaces only what follows an equals sign.
    let kept = begun.find('=').map_or(0, |position| position + 1);
    let show = |(word, about): Candidate| {
        if arguments == ["-describe"] { format!("{word}\t{about}\n") } else { format!("{}\n", &word[kept..]) }
    };
    let found = candidates(&words[program + 1..], &begun);
    Some(found.into_iter().filter(|(word, _)| word.starts_with(&begun)).map(show).collect())
}

fn candidates(words: &[String], begun: &str) -> Vec<Candidate> {
    let mut rest = &words[words.iter().take_while(|word| word.starts_with('-')).count()..];
    if rest.is_empty() && begun.starts_with('-') {
        if begun.contains('=') {
            return Vec::new();
        }
        let name = |usage: &str| usage.split_inclusive('=').take(1).collect::<String>();
        return GLOBAL_FLAGS.iter().map(|(usage, about)| (name(usage), (*about).to_owned())).collect();
    }
    let mut table = COMMANDS;
    let mut command = None;
    while let Some(next) = rest.first().and_then(|word| table.iter().find(|command| command.name == word)) {
        table = next.children;
        command = Some(next);
        rest = &rest[1..];
    }
    match command {
        _ if rest.is_empty() && !table.is_empty() && !begun.starts_with('-') => {
            let listed = table.iter().filter(|command| !command.summary.is_empty());
            listed.map(|command| (command.name.into(), command.summary.into())).collect()
        }
        Some(Command { name, body: Body::Run { parser, .. }, .. }) => {
            arguments(&parser(), rest, begun, TAKE_FLAGS_ANYWHERE.contains(name))
        }
        _ => Vec::new(),
    }
}

/// `words` are those after the command's name.
fn arguments(parser: &clap::Command, words: &[String], begun: &str, is_mixed: bool) -> Vec<Candidate> {
    let mut words = words.iter();
    // How many of them are neither a flag nor its value.
    let mut others = 0;
    while let Some(word) = words.next() {
        let (name, value) = flags::split(word);
        if !word.starts_with('-') {
            others += 1;
        } else if let Some(arg) = flags::find(parser, name).filter(|arg| value.is_none() && !is_switch(arg))
            && words.next().is_none()
        {
            return values(arg, "");
        }
    }
    if !begun.starts_with('-') {
        return parser.get_positionals().nth(others).map(|arg| values(arg, "")).unwrap_or_default();
    }
    match flags::split(begun) {
        _ if others > 0 && !is_mixed => Vec::new(),
        (name, Some(_)) => flags::find(parser, name).map(|arg| values(arg, &format!("-{name}="))).unwrap_or_default(),
        (_, None) => parser.get_arguments().filter(|arg| !arg.is_hide_set()).filter_map(flag).collect(),
    }
}

fn flag(arg: &Arg) -> Option<Candidate> {
    let value = if is_switch(arg) && arg.get_default_values() == ["true"] { "=false" } else { "" };
    Some((format!("-{}{value}", arg.get_long()?), arg.get_help()?.to_string()))
}

fn values(arg: &Arg, prefix: &str) -> Vec<Candidate> {
    let candidate = |value: &str| (format!("{prefix}{value}"), String::new());
    if is_switch(arg) {
        ["false", "true"].map(candidate).into()
    } else {
        arg.get_possible_values().iter().map(|value| candidate(value.get_name())).collect()
    }
}
