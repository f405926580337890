//! `~/.aws/config` and `~/.aws/credentials`, read as Terraform reads them.
//!
//! `aws-config` has a stricter parser. It refuses both files for one indented key, `name: value` or stray line, even in
//! a profile that is not used, and it keeps the quotes around a value.

use std::collections::HashMap;
use std::io::ErrorKind;

use oxisol_context::Context;
use oxisol_syntax::Diagnostic;

use crate::arguments::resolve_with_home;
use crate::{Arguments, Result};

/// The settings under one heading. A nested setting is named `OUTER.INNER`.
#[derive(Clone, Default)]
pub(super) struct Section(HashMap<String, String>);

/// By the heading's two words, such as `profile` and `dev`. The first is empty in a heading of one word.
type Sections = HashMap<(String, String), Section>;

pub(super) struct SharedFiles(Sections);

#[derive(Clone, Copy, PartialEq)]
enum FileKind {
    Config,
    Credentials,
}

impl Section {
    /// An empty value counts as none.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

impl SharedFiles {
    /// A later file's settings replace those of an earlier one, and credentials files come after config files.
    pub(super) fn read(arguments: &Arguments) -> Result<Self> {
        let mut files = Self(Sections::new());
        for kind in [FileKind::Config, FileKind::Credentials] {
            for path in paths(arguments, kind) {
                match std::fs::read(resolve_with_home(&arguments.context, &path)) {
                    Ok(text) => files.add(&String::from_utf8_lossy(&text), kind),
                    // Terraform also passes over a file that it cannot open, as under another user's home folder.
                    Err(error) if is_absent(error.kind()) => {}
                    Err(error) => {
                        return Err(Diagnostic::error("Cannot read AWS's shared files", format!("{path}: {error}.")));
                    }
                }
            }
        }
        Ok(files)
    }

    /// `kind` is `profile`, `sso-session` or `services`.
    pub(super) fn section(&self, kind: &str, name: &str) -> Option<&Section> {
        self.0.get(&(kind.to_owned(), name.to_owned()))
    }

    fn add(&mut self, text: &str, file: FileKind) {
        let sections = parse(text);
        let has_long_default = sections.contains_key(&("profile".to_owned(), "default".to_owned()));
        for ((kind, name), section) in sections {
            // A profile is `[NAME]` in a credentials file, and `[profile NAME]` or `[default]` in a config file.
            let kind = match (file, kind.as_str()) {
                (FileKind::Credentials, "") => "profile",
                (FileKind::Config, "") if name == "default" && !has_long_default => "profile",
                (FileKind::Config, kind) => kind,
                (FileKind::Credentials, _) => continue,
            };
            self.0.entry((kind.to_owned(), name)).or_default().0.extend(section.0);
        }
    }
}

fn is_absent(error: ErrorKind) -> bool {
    matches!(error, ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied)
}

fn paths(arguments: &Arguments, kind: FileKind) -> Vec<String> {
    let mut given;
    let (variables, default): (&[&str], _) = match kind {
        FileKind::Config => {
            given = arguments.list("shared_config_files");
            (&["AWS_SHARED_CONFIG_FILE", "AWS_CONFIG_FILE"], "~/.aws/config")
        }
        FileKind::Credentials => {
            given = arguments.list("shared_credentials_files");
            given.extend(arguments.text("shared_credentials_file", &[]));
            (&["AWS_SHARED_CREDENTIALS_FILE"], "~/.aws/credentials")
        }
    };
    if given.is_empty() {
        given.push(arguments.variable(variables).unwrap_or(default.into()));
    }
    given.iter().map(|path| expand_variables(&arguments.context, path)).collect()
}

/// Replaces `$NAME` and `${NAME}`, as Terraform does in the paths that AWS's arguments give.
pub(super) fn expand_variables(context: &Context, path: &str) -> String {
    let mut parts = path.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let name_length = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(part.len());
        let braced = part.strip_prefix('{').and_then(|inside| inside.split_once('}'));
        let (name, rest) = braced.unwrap_or(part.split_at(name_length));
        expanded += if name.is_empty() { "$" } else { context.variable(name).unwrap_or_default() };
        expanded += rest;
    }
    expanded
}

/// Passes over every line that is neither a heading nor a setting.
fn parse(text: &str) -> Sections {
    let mut sections = Sections::new();
    let mut heading = None;
    // The latest setting, if it has no value. Only then are the indented lines after it nested.
    let mut outer: Option<String> = None;
    for line in text.trim_start_matches('\u{feff}').lines() {
        if line.trim_start().starts_with(['#', ';']) {
            continue;
        }
        if let Some(words) = parse_heading(line) {
            sections.entry(words.clone()).or_default();
            heading = Some(words);
            outer = None;
            continue;
        }
        let Some(section) = heading.as_ref().and_then(|heading| sections.get_mut(heading)) else { continue };
        let Some((name, value)) = without_comment(line).split_once(['=', ':']) else { continue };
        let mut name = name.trim().to_lowercase();
        let value = unquote(value.trim());
        match &outer {
            Some(outer) if line.starts_with([' ', '\t']) => name = format!("{outer}.{name}"),
            _ if value.is_empty() => outer = Some(name.clone()),
            _ => outer = None,
        }
        section.0.insert(name, value.to_owned());
    }
    sections
}

fn parse_heading(line: &str) -> Option<(String, String)> {
    let inside = line.split(['#', ';']).next()?.trim().strip_prefix('[')?.strip_suffix(']')?.trim();
    let (kind, name) = inside.split_once([' ', '\t']).unwrap_or(("", inside));
    Some((kind.to_owned(), name.trim().to_owned()))
}

/// After a setting, a comment starts only after white space, so a secret or a URL may hold `#` and `;`.
fn without_comment(line: &str) -> &str {
    let start = line.match_indices(['#', ';']).find(|(at, _)| line[..*at].ends_with([' ', '\t']));
    start.map_or(line, |(at, _)| &line[..at])
}

fn unquote(value: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_gives_the_same_settings() {
        let clean = "[default]\nregion = a#b\ns3 =\n  region = nested\noutput = json\n";
        let saved =
            "\u{feff}[ default ] ; mine\r\n\tRegion: 'a#b' # why\r\nstray\r\ns3 =\r\n  region=nested\r\noutput=json";
        for text in [clean, saved] {
            let mut files = SharedFiles(Sections::new());
            files.add(text, FileKind::Config);
            let profile = files.section("profile", "default").unwrap();
            let values = ["region", "s3.region", "output"].map(|name| profile.get(name));
            assert_eq!(values, [Some("a#b"), Some("nested"), Some("json")], "{text}");
        }
    }

    #[test]
    fn variables_in_a_path_are_expanded() {
        let context = Context::new("/").with_variable("HOME", "/home/é");
        assert_eq!(expand_variables(&context, "$HOME/a${HOME}b/$UNSET/$é$"), "/home/é/a/home/éb//$é$");
    }
}
