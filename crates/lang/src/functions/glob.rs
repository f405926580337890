//! The patterns of `fileset`: `*`, `?`, `[a-z]`, `[^a]` and `{a,b}` within a name, and `**` for any depth.
//!
//! Wildcards match hidden files too, and symbolic links to folders are followed.

use std::fs;

use oxisol_context::Context;
use regex::Regex;

use super::error::{FunctionError, Result};

/// Stops links that lead back into their own folders, which multiply the paths at each level.
const MOST_ENTRIES: usize = 2_000_000;

enum Component<'a> {
    Name(&'a str),
    AnyDepth,
    /// `None` if it is malformed, which only matters once there is a name to match.
    Wildcard(Option<Regex>),
}

fn translate(component: &str) -> Option<Regex> {
    let literal = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    let mut source = String::from("(?s)^");
    let mut characters = component.chars();
    let mut open_braces = 0usize;
    let mut in_class = false;
    while let Some(character) = characters.next() {
        let translated = match (character, in_class) {
            ('\\', _) => &literal(characters.next()?),
            ('^', true) if source.ends_with('[') => "^",
            ('-', true) => "-",
            (']', true) | ('[', false) => {
                in_class = !in_class;
                if in_class { "[" } else { "]" }
            }
            ('*', false) => ".*",
            ('?', false) => ".",
            ('{', false) => {
                open_braces += 1;
                "(?:"
            }
            (',', false) if open_braces > 0 => "|",
            ('}', false) if open_braces > 0 => {
                open_braces -= 1;
                ")"
            }
            _ => &literal(character),
        };
        source.push_str(translated);
    }
    Regex::new(&(source + "$")).ok()
}

fn components(pattern: &str) -> Vec<Component<'_>> {
    let names = pattern.split('/').filter(|name| !name.is_empty());
    let component = |name| match name {
        "**" => Component::AnyDepth,
        _ if is_wildcard(name) => Component::Wildcard(translate(name)),
        _ => Component::Name(name),
    };
    names.map(component).collect()
}

/// Whether a part of a pattern can match another name than itself.
pub fn is_wildcard(name: &str) -> bool {
    name.contains(['*', '?', '[', '{', '\\'])
}

/// A pattern, to be matched against paths that need not exist.
pub struct Glob<'a>(Vec<Component<'a>>);

impl<'a> Glob<'a> {
    pub fn new(pattern: &'a str) -> Self {
        Self(components(pattern))
    }

    pub fn matches(&self, path: &str) -> bool {
        let names: Vec<_> = path.split('/').collect();
        // By how many of the names the components so far can have taken.
        let mut reached = vec![false; names.len() + 1];
        reached[0] = true;
        for component in &self.0 {
            let mut next = vec![false; names.len() + 1];
            for taken in 0..=names.len() {
                next[taken] = match component {
                    Component::AnyDepth => reached[taken] || (taken > 0 && next[taken - 1]),
                    _ if taken == 0 || !reached[taken - 1] => false,
                    Component::Name(name) => *name == names[taken - 1],
                    Component::Wildcard(regex) => regex.as_ref().is_some_and(|regex| regex.is_match(names[taken - 1])),
                };
            }
            reached = next;
        }
        reached[names.len()]
    }
}

/// The paths that exist and match a clean pattern, in no particular order and perhaps more than once.
pub(super) fn find(context: &Context, pattern: &str) -> Result<Vec<String>> {
    let components = components(pattern);
    let start = if pattern.starts_with('/') { "/." } else { "." };
    let mut found = Vec::new();
    // Each path that has matched so far, with the components that are left for what lies under it.
    let mut pending = vec![(start.to_owned(), &components[..])];
    let mut entries = 0;

    while let Some((path, components)) = pending.pop() {
        let Some((component, rest)) = components.split_first() else {
            if fs::symlink_metadata(context.resolve(&path)).is_ok() {
                found.push(path);
            }
            continue;
        };
        if let Component::Name(name) = component {
            pending.push((format!("{path}/{name}"), rest));
            continue;
        }
        for entry in fs::read_dir(context.resolve(&path)).into_iter().flatten().flatten() {
            entries += 1;
            if entries > MOST_ENTRIES {
                return Err(FunctionError::past_limit("the pattern visits more than the limit of 2,000,000 files"));
            }
            let name = entry.file_name();
            let name = name.to_string_lossy();
            let child = format!("{path}/{name}");
            match component {
                Component::Wildcard(Some(regex)) if regex.is_match(&name) => pending.push((child, rest)),
                Component::Wildcard(None) => return Err(FunctionError::at(1, "it has a [ or { that is not closed")),
                Component::AnyDepth if entry.path().is_dir() => pending.push((child, components)),
                Component::AnyDepth if rest.is_empty() && entry.path().exists() => found.push(child),
                _ => {}
            }
        }
        if matches!(component, Component::AnyDepth) && !rest.is_empty() {
            pending.push((path, rest));
        }
    }
    Ok(found)
}
