//! What a module's `source` means. `Display` gives the form that the peers record in `modules.json`.

use std::fmt;

use oxisol_model::{OPENTOFU_REGISTRY, TERRAFORM_REGISTRY};
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::cli_config::host_key;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct ModuleSource {
    pub(super) package: Address,
    /// The module's folder inside the package. Empty for its top.
    pub(super) subfolder: String,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Address {
    /// `path` is `namespace/name/system`.
    Registry { host: Option<String>, path: String },
    /// A URL, perhaps after a prefix such as `git::`.
    Remote(String),
}

pub(super) fn is_local(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"].iter().any(|prefix| source.starts_with(prefix))
}

/// Drops each `.`, and each `..` that can be dropped.
pub(super) fn clean(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
        match parts.last() {
            Some(last) if part == ".." && *last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

fn invalid(detail: &str) -> Diagnostic {
    Diagnostic::error("Invalid module source", detail)
}

/// The text before the query, and the query with its `?`.
pub(super) fn split_query(text: &str) -> (&str, &str) {
    text.split_at(text.find('?').unwrap_or(text.len()))
}

/// The `git` and the rest of `git::https://...`.
pub(super) fn split_prefix(text: &str) -> (Option<&str>, &str) {
    let parts = text.split_once("::").filter(|(prefix, _)| prefix.chars().all(|c| c.is_ascii_alphanumeric()));
    parts.map_or((None, text), |(prefix, rest)| (Some(prefix), rest))
}

fn split_subfolder(text: &str) -> (&str, &str) {
    let start = text.find("://").map_or(0, |at| at + 3);
    text[start..].find("//").map_or((text, ""), |at| (&text[..start + at], &text[start + at + 2..]))
}

impl ModuleSource {
    /// Reads any source but a local path.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (before, query) = split_query(text);
        let (package, subfolder) = split_subfolder(before);
        let (package, inner) = match registry(package).filter(|_| query.is_empty()) {
            Some(address) => (address, String::new()),
            None => remote(package, query).map(|(url, inner)| (Address::Remote(url), inner))?,
        };
        let subfolder = clean(&format!("{inner}/{subfolder}"));
        if subfolder.split('/').next() == Some("..") {
            return Err(invalid("The folder after // leads out of the package."));
        }
        Ok(Self { package, subfolder })
    }

    /// Whether `recorded` names the same module. The two public registries are one.
    pub(super) fn is_recorded_as(&self, recorded: &str) -> bool {
        let neutral = |mut source: Self| {
            if let Address::Registry { host, .. } = &mut source.package {
                host.take_if(|host| **host == *TERRAFORM_REGISTRY || **host == *OPENTOFU_REGISTRY);
            }
            source
        };
        Self::parse(recorded).is_ok_and(|recorded| neutral(recorded) == neutral(self.clone()))
    }
}

fn registry(text: &str) -> Option<Address> {
    let (host, parts) = match text.split('/').collect::<Vec<_>>()[..] {
        [namespace, name, system] => (None, [namespace, name, system]),
        [host, namespace, name, system] => (Some(host_key(host)), [namespace, name, system]),
        _ => return None,
    };
    let is_name = |part: &&str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    let is_host = |host: &String| {
        host.contains('.')
            && !host.contains("::")
            && host.chars().all(|c| c.is_alphanumeric() || ".-:".contains(c))
            && !matches!(host.as_str(), "github.com" | "bitbucket.org")
    };
    (parts.iter().all(is_name) && host.iter().all(is_host)).then(|| Address::Registry { host, path: parts.join("/") })
}

/// Expands the shorthands. Also gives the subfolder that a shorthand may hold.
fn remote(package: &str, query: &str) -> Result<(String, String)> {
    let (prefix, rest) = split_prefix(package);
    let parts: Vec<&str> = rest.split('/').collect();
    let (mut query, mut subfolder) = (query.to_owned(), String::new());
    let with_suffix = |path: &str| format!("{}.git", path.strip_suffix(".git").unwrap_or(path));
    let secure_shell = rest.strip_prefix("git@").and_then(|rest| rest.split_once(':'));
    let (implied, url) = match (&parts[..], secure_shell) {
        _ if rest.contains("://") => (None, rest.to_owned()),
        (["", ..], _) if !rest.is_empty() => (None, format!("file://{rest}")),
        (["github.com", owner, name, inner @ ..], _) => {
            subfolder = inner.join("/");
            (Some("git"), with_suffix(&format!("https://github.com/{owner}/{name}")))
        }
        (["bitbucket.org", _, _, ..], _) => (Some("git"), with_suffix(&format!("https://{rest}"))),
        (_, Some((host, path))) => {
            let mut pairs: Vec<_> = query.split(['?', '&']).filter(|pair| !pair.is_empty()).collect();
            pairs.sort_by_key(|pair| pair.split('=').next());
            query = if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&").replace('/', "%2F")) };
            (Some("git"), format!("ssh://git@{host}/{}", path.trim_start_matches('/')))
        }
        ([host, path @ ..], _) if host.ends_with(".amazonaws.com") && !path.is_empty() => {
            let path = path.join("/");
            let url = match host.split('.').collect::<Vec<_>>()[..] {
                [bucket, region, _, _] => format!("https://{region}.amazonaws.com/{bucket}/{path}"),
                [bucket, "s3", region, _, _] => format!("https://s3.{region}.amazonaws.com/{bucket}/{path}"),
                _ => format!("https://{rest}"),
            };
            (Some("s3"), url)
        }
        (["www.googleapis.com", "storage", _, _, _, ..], _) => (Some("gcs"), format!("https://{rest}")),
        _ => {
            let error = invalid("The source is not a local path, a registry address or a URL.");
            return Err(
                error.hint("write \"./folder\", \"namespace/name/system\" or \"git::https://host/repository.git\"")
            );
        }
    };
    let prefix = prefix.or(implied).map(|prefix| format!("{prefix}::")).unwrap_or_default();
    Ok((format!("{prefix}{url}{query}"), subfolder))
}

impl fmt::Display for ModuleSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.subfolder.is_empty() { "" } else { "//" };
        match &self.package {
            Address::Registry { host, path } => {
                let host = host.as_ref().map(|host| format!("{host}/")).unwrap_or_default();
                write!(formatter, "{host}{path}{separator}{}", self.subfolder)
            }
            Address::Remote(url) => {
                let (url, query) = split_query(url);
                write!(formatter, "{url}{separator}{}{query}", self.subfolder)
            }
        }
    }
}
