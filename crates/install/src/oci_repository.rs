//! The address of a repository in an OCI registry, and the templates that give one for each provider.

use std::fmt;

use oxisol_model::ProviderSource;

use crate::cli_config::host_key;

/// What a template may refer to, in the order of a provider's source.
const SYMBOLS: [&str; 3] = ["hostname", "namespace", "type"];

#[derive(Clone, Debug)]
pub(crate) struct Repository {
    /// With its port, if it has one.
    pub(crate) registry: String,
    /// Empty only in a prefix that stands for a whole registry.
    pub(crate) name: String,
}

/// A file in a repository, as a manifest describes it.
pub(crate) struct Blob {
    pub(crate) repository: Repository,
    pub(crate) digest: String,
    pub(crate) size: u64,
}

impl Repository {
    /// Reads `REGISTRY/NAME`.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let repository = Self::parse_prefix(text)?;
        if repository.name.is_empty() {
            return Err("the address must have a repository's name after the registry's host".into());
        }
        Ok(repository)
    }

    /// Reads `REGISTRY` or `REGISTRY/NAME`. An error does not repeat a registry, which may hold a password by mistake.
    pub(crate) fn parse_prefix(text: &str) -> Result<Self, String> {
        let (registry, name) = text.split_once('/').unwrap_or((text, ""));
        let is_host_character = |c: char| c.is_ascii_alphanumeric() || ".-:[]".contains(c);
        if registry.is_empty() || registry.ends_with(':') || !registry.chars().all(is_host_character) {
            return Err("the address must start with a registry's host, with no scheme and no login".into());
        }
        let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_segment = |segment: &str| {
            segment.starts_with(is_alphanumeric)
                && segment.ends_with(is_alphanumeric)
                && segment.chars().all(|c| is_alphanumeric(c) || "._-".contains(c))
        };
        if !name.is_empty() && !name.split('/').all(is_segment) {
            return Err(format!("{name:?} is not a repository's name, which has only a-z, 0-9 and inner . _ - /"));
        }
        let registry = match host_key(registry).as_str() {
            "index.docker.io" | "registry-1.docker.io" => "docker.io".into(),
            other => other.into(),
        };
        Ok(Self { registry, name: name.into() })
    }

    /// `path` is relative to the repository, such as `tags/list`.
    pub(crate) fn url(&self, path: &str) -> String {
        // Docker Hub's API is not on the host that addresses name.
        let host = if self.registry == "docker.io" { "registry-1.docker.io" } else { &self.registry };
        format!("https://{host}/v2/{}/{path}", self.name)
    }

    /// If this prefix covers `repository`, how many of its parts do so. The registry is the first.
    pub(crate) fn closeness(&self, repository: &Self) -> Option<usize> {
        if self.registry != repository.registry {
            return None;
        }
        if self.name.is_empty() {
            return Some(1);
        }
        let rest = repository.name.strip_prefix(&self.name)?;
        if rest.is_empty() || rest.starts_with('/') { Some(1 + self.name.split('/').count()) } else { None }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.registry, self.name)
    }
}

/// Maps a provider's source to its repository in an OCI mirror.
#[derive(Clone, Debug)]
pub struct RepositoryTemplate(Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    /// A position in [`SYMBOLS`].
    Symbol(usize),
}

impl RepositoryTemplate {
    /// Reads a URI template, such as `example.com/{namespace}/{type}`.
    pub fn from_uri_template(text: &str) -> Result<Self, String> {
        Self::parse(text, "{")
    }

    /// Reads the form in the CLI configuration, such as `example.com/${namespace}/${type}`.
    pub(crate) fn from_hcl_template(text: &str) -> Result<Self, String> {
        Self::parse(text, "${")
    }

    fn parse(text: &str, opening: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once(opening) {
            let (symbol, after) = after.split_once('}').unwrap_or_default();
            let Some(position) = SYMBOLS.iter().position(|known| *known == symbol.trim()) else {
                let known = SYMBOLS.map(|symbol| format!("{opening}{symbol}}}"));
                return Err(format!("a repository template may refer only to {}", known.join(", ")));
            };
            pieces.extend([Piece::Text(before.into()), Piece::Symbol(position)]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        let template = Self(pieces);
        Repository::parse(&template.fill(SYMBOLS))?;
        Ok(template)
    }

    /// The first symbol that is not in the template although `is_needed`, which is given its position in a source.
    pub(crate) fn missing_symbol(&self, is_needed: impl Fn(usize) -> bool) -> Option<&'static str> {
        let is_missing = |position: &usize| is_needed(*position) && !self.0.contains(&Piece::Symbol(*position));
        (0..SYMBOLS.len()).find(is_missing).map(|position| SYMBOLS[position])
    }

    /// The address as text, which need not be a valid one.
    pub(crate) fn address(&self, source: &ProviderSource) -> String {
        self.fill([&source.host, &source.namespace, &source.name])
    }

    fn fill(&self, values: [&str; 3]) -> String {
        let mut text = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(literal) => text += literal,
                Piece::Symbol(position) => text += values[*position],
            }
        }
        text
    }
}
