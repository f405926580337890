//! What a module's `source` means. `Display` gives the form that the peers record in `modules.json`.

use std::fmt;

use oxisol_model::{OPENTOFU_REGISTRY, TERRAFORM_REGISTRY};
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::cli_config::host_key;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct ModuleSource {
    pub(crate) package: Address,
    /// The module's folder inside the package. Empty for its top.
    pub(crate) subfolder: String,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Address {
    /// `path` is `namespace/name/system`.
    Registry { host: Option<String>, path: String },
    /// A URL, perhaps after a prefix such as `git::`.
    Remote(String),
}

/// Where a registry says that a version of a module is.
pub(crate) enum ModuleLocation {
    Source(ModuleSource),
    Hosted(HostedPackage),
}

/// An archive that a registry serves itself. Its URL has no arguments for us, and need not tell the archive's format.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HostedPackage {
    pub(crate) url: String,
    /// The registry, if it wants its token sent with the download.
    pub(crate) token_host: Option<String>,
}

/// Drops each `.`, and each `..` that can be dropped.
pub(super) fn clean(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}

fn invalid(detail: &str) -> Diagnostic {
    Diagnostic::error("Invalid module source address", detail)
}

/// The text before the query, and the query with its `?`.
pub(crate) fn split_query(text: &str) -> (&str, &str) {
    text.split_at(text.find('?').unwrap_or(text.len()))
}

/// The `git` and the rest of `git::https://...`.
pub(crate) fn split_prefix(text: &str) -> (Option<&str>, &str) {
    let parts = text.split_once("::").filter(|(prefix, _)| prefix.chars().all(|c| c.is_ascii_alphanumeric()));
    parts.map_or((None, text), |(prefix, rest)| (Some(prefix), rest))
}

fn split_subfolder(text: &str) -> (&str, &str) {
    let start = text.find("://").map_or(0, |at| at + 3);
    text[start..].find("//").map_or((text, ""), |at| (&text[..start + at], &text[start + at + 2..]))
}

impl ModuleSource {
    /// Reads any source but a local path.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (before, query) = split_query(text);
        let (package, subfolder) = split_subfolder(before);
        let (package, inner) = match registry(package) {
            Some(address) if query.is_empty() => (address, String::new()),
            _ => remote(package, query).map(|(url, inner)| (Address::Remote(url), inner))?,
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
    if !parts.iter().all(is_name) || !host.as_ref().is_none_or(is_host) {
        return None;
    }
    Some(Address::Registry { host, path: parts.join("/") })
}

/// Expands the shorthands. Also gives the subfolder that a shorthand may hold.
fn remote(package: &str, query: &str) -> Result<(String, String)> {
    let (prefix, rest) = split_prefix(package);
    let parts: Vec<&str> = rest.split('/').collect();
    let mut query = query.to_owned();
    let mut subfolder = String::new();
    let with_suffix = |path: &str| format!("{}.git", path.strip_suffix(".git").unwrap_or(path));
    // git's short form of an SSH address, `USER@HOST:PATH`.
    let secure_shell = rest
        .split_once(':')
        .filter(|(host, _)| !host.contains('/') && (host.starts_with("git@") || prefix == Some("git")));
    let (implied, url) = match (&parts[..], secure_shell) {
        _ if rest.contains("://") => (None, rest.to_owned()),
        (["", ..], _) if !rest.is_empty() => (None, format!("file://{rest}")),
        (["github.com", owner, name, inner @ ..], _) => {
            subfolder = inner.join("/");
            (Some("git"), with_suffix(&format!("https://github.com/{owner}/{name}")))
        }
        (["bitbucket.org", _, _, ..], _) => (Some("git"), with_suffix(&format!("https://{rest}"))),
        (_, Some((host, path))) => {
            // The peers record this form with its query sorted and escaped.
            let mut pairs: Vec<_> = query.split(['?', '&']).filter(|pair| !pair.is_empty()).collect();
            pairs.sort_by_key(|pair| pair.split('=').next());
            query = if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&").replace('/', "%2F")) };
            (Some("git"), format!("ssh://{host}/{}", path.trim_start_matches('/')))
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

/// For messages: without a user, a password or a query, save for a git `ref` or an OCI `tag` or `digest`.
pub(crate) fn without_secrets(source: &str) -> String {
    let (before, query) = split_query(source);
    let (scheme, rest) = before.split_at(before.find("://").map_or(0, |at| at + 3));
    let authority = rest.split('/').next().unwrap_or_default();
    let rest = &rest[authority.rfind('@').map_or(0, |at| at + 1)..];
    let shown: &[&str] = if scheme == "oci://" { &["tag=", "digest="] } else { &["ref="] };
    let revision = query.split(['?', '&']).find(|pair| shown.iter().any(|name| pair.starts_with(name)));
    format!("{scheme}{rest}{}", revision.map(|pair| format!("?{pair}")).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_take_the_form_that_the_peers_record() {
        for (text, expected) in [
            ("acme/net/aws//modules/./a/", "acme/net/aws//modules/a"),
            ("Example.test:443/Acme/net/aws", "example.test/Acme/net/aws"),
            ("github.com/acme/net", "git::https://github.com/acme/net.git"),
            ("github.com/acme/net/a?ref=v1", "git::https://github.com/acme/net.git//a?ref=v1"),
            ("github.com/acme/net.git//a?ref=v1", "git::https://github.com/acme/net.git//a?ref=v1"),
            ("bitbucket.org/acme/net", "git::https://bitbucket.org/acme/net.git"),
            ("git@example.test:a/b.git//c?ref=x/y&depth=1", "git::ssh://git@example.test/a/b.git//c?depth=1&ref=x%2Fy"),
            ("git::me@example.test:a.git", "git::ssh://me@example.test/a.git"),
            ("git::https://example.test/a.git//b?ref=c//d", "git::https://example.test/a.git//b?ref=c//d"),
            ("git::/srv/a//b", "git::file:///srv/a//b"),
            ("/srv/a", "file:///srv/a"),
            ("b.s3-eu-west-1.amazonaws.com/a.zip", "s3::https://s3-eu-west-1.amazonaws.com/b/a.zip"),
            ("www.googleapis.com/storage/v1/b/a.zip", "gcs::https://www.googleapis.com/storage/v1/b/a.zip"),
        ] {
            let source = ModuleSource::parse(text).unwrap();
            assert_eq!(source.to_string(), expected);
            assert!(source.is_recorded_as(expected), "{text}");
        }
        assert!(ModuleSource::parse("a/b/c").unwrap().is_recorded_as("registry.opentofu.org/a/b/c"));
        assert!(!ModuleSource::parse("a/b/c").unwrap().is_recorded_as("example.test/a/b/c"));
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "net", "modules/net", "a/b/c//../d", "a/b/c?ref=1", "github.com/acme", "git::--upload-pack=x"]
        {
            assert!(ModuleSource::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn messages_hold_no_secret() {
        let source = "git::https://me:p@ss@example.test/a@b.git?sshkey=secret&ref=v1";
        assert_eq!(without_secrets(source), "git::https://example.test/a@b.git?ref=v1");
    }
}
