//! `.terraform.lock.hcl`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use oxisol_context::Context;
use oxisol_model::{Dialect, OPENTOFU_REGISTRY, ProviderSource, TERRAFORM_REGISTRY, Version};
use oxisol_syntax::{Block, BodySchema, Diagnostic, Diagnostics, Expr, Sources, parse_file, quote};

use crate::Result;
use crate::files::{self, failure, optional};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

#[derive(Clone, Debug, Default)]
pub struct LockFile {
    /// By address as written, since a file may name a provider under both public registries.
    providers: BTreeMap<[String; 3], Locked>,
}

#[derive(Clone, Debug)]
pub struct Locked {
    pub source: ProviderSource,
    pub version: Version,
    /// Only a note for people.
    pub constraints: String,
    /// A package must match one of them, unless there are none.
    pub hashes: BTreeSet<String>,
}

fn key(host: &str, source: &ProviderSource) -> [String; 3] {
    [host, &source.namespace, &source.name].map(String::from)
}

impl LockFile {
    /// A missing file locks nothing.
    pub fn load(context: &Context, path: impl AsRef<Path>, sources: &Sources) -> Result<Self, Diagnostics> {
        let path = context.path(path.as_ref());
        let mut file = Self::default();
        let Some(bytes) = optional(fs::read(&path)).map_err(failure("Cannot read the lock file", &path))? else {
            return Ok(file);
        };
        let (body, mut diagnostics) = parse_file(&*sources.load(path.to_string(), &bytes)?);
        if !diagnostics.has_errors() {
            let schema = BodySchema::new().block("provider", ["source"]).block("module", ["path"]);
            for block in diagnostics.absorb(body.content(&schema)).blocks_of("provider") {
                let Some(locked) = diagnostics.take(decode(block)) else { continue };
                if file.insert(locked).is_some() {
                    diagnostics.push(
                        invalid("This provider is locked twice.")
                            .titled("Duplicate provider lock")
                            .at(block.header_span),
                    );
                }
            }
        }
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(file) }
    }

    pub fn save(&self, context: &Context, path: impl AsRef<Path>) -> Result<()> {
        let path = context.path(path.as_ref());
        files::write(&path, self.to_string().as_bytes()).map_err(failure("Cannot write the lock file", &path))
    }

    /// The entry under either public registry, Terraform's first.
    pub fn get(&self, source: &ProviderSource) -> Option<&Locked> {
        let under = |host: &str| self.providers.get(&key(host, source));
        if source.is_public() {
            under(&TERRAFORM_REGISTRY).or_else(|| under(&OPENTOFU_REGISTRY))
        } else {
            under(&source.host)
        }
    }

    /// One entry for each provider.
    pub fn iter(&self) -> impl Iterator<Item = &Locked> {
        self.providers.values().filter(|locked| self.get(&locked.source).is_some_and(|it| std::ptr::eq(it, *locked)))
    }

    pub fn is_empty(&self) -> bool {
        self.providers.is_empty()
    }

    /// Gives the entry that is replaced.
    pub(crate) fn insert(&mut self, locked: Locked) -> Option<Locked> {
        self.providers.insert(key(&locked.source.host, &locked.source), locked)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&ProviderSource) -> bool) {
        self.providers.retain(|_, locked| keep(&locked.source));
    }

    /// OpenTofu's if the file names its registry.
    pub fn dialect(&self) -> Dialect {
        let is_opentofu = self.iter().any(|locked| locked.source.host == OPENTOFU_REGISTRY);
        if is_opentofu { Dialect::OpenTofu } else { Dialect::Terraform }
    }

    pub fn has_same_providers(&self, other: &Self) -> bool {
        self.providers.keys().eq(other.providers.keys())
    }

    /// Constraints do not count: the peers do not rewrite the file for them alone.
    pub fn has_same_selections(&self, other: &Self) -> bool {
        let mut pairs = self.providers.values().zip(other.providers.values());
        self.has_same_providers(other) && pairs.all(|(a, b)| a.version == b.version && a.hashes == b.hashes)
    }
}

impl Display for LockFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The peers' own heading, so that a team that uses both programs sees no change in it.
        let program = if self.dialect() == Dialect::OpenTofu { "tofu" } else { "terraform" };
        writeln!(out, "# This file is maintained automatically by \"{program} init\".")?;
        writeln!(out, "# Manual edits may be lost in future updates.")?;
        for Locked { source, version, constraints, hashes } in self.providers.values() {
            writeln!(out, "\nprovider \"{source}\" {{")?;
            match constraints.as_str() {
                "" => writeln!(out, "  version = \"{version}\"")?,
                _ => writeln!(out, "  version     = \"{version}\"\n  constraints = {}", quote(constraints))?,
            }
            if !hashes.is_empty() {
                writeln!(out, "  hashes = [")?;
                for hash in hashes {
                    writeln!(out, "    {},", quote(hash))?;
                }
                writeln!(out, "  ]")?;
            }
            writeln!(out, "}}")?;
        }
        Ok(())
    }
}

fn invalid(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid lock file", detail).hint("restore the file, or delete this entry and run `oxisol init`")
}

fn decode(block: &Block) -> Result<Locked, Diagnostics> {
    let schema = BodySchema::new().required("version").optional(["constraints", "hashes"]);
    let (content, diagnostics) = block.body.content(&schema);
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    // The schemas require both of these.
    let Some(label) = block.labels.first() else { return Err(diagnostics) };
    let Some(version) = content.get("version") else { return Err(diagnostics) };
    let text = |expr: &Expr| {
        expr.as_string().map(ToString::to_string).ok_or_else(|| invalid("A quoted string belongs here.").at(expr.span))
    };
    let hash = |expr: &Expr| match text(expr)? {
        hash if hash.find(':').is_some_and(|at| at > 0) => Ok(hash),
        _ => Err(invalid("A checksum starts with its scheme, such as \"h1:\".")
            .titled("Invalid provider hash string")
            .at(expr.span)),
    };
    let hashes = match content.get("hashes") {
        Some(it) => it.expr.as_list().ok_or_else(|| invalid("The hashes must be a list.").at(it.expr.span))?,
        None => &[],
    };
    Ok(Locked {
        source: ProviderSource::parse(&label.text)
            .map_err(|why| invalid(format!("{why}.")).titled("Invalid provider source address").at(label.span))?,
        version: Version::parse(&text(&version.expr)?).map_err(|why| {
            invalid(format!("{why}.")).titled("Invalid provider version number").at(version.expr.span)
        })?,
        constraints: content.get("constraints").map(|it| text(&it.expr)).transpose()?.unwrap_or_default(),
        hashes: hashes.iter().map(hash).collect::<Result<_>>()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"# This file is maintained automatically by "terraform init".
# Manual edits may be lost in future updates.

provider "registry.opentofu.org/acme/tool" {
  version = "1.0.0"
}

provider "registry.terraform.io/acme/tool" {
  version     = "2.0.0"
  constraints = ">= 1.0.0, < 3.0.0"
  hashes = [
    "h1:a",
    "zh:b",
  ]
}

provider "registry.terraform.io/acme-labs/tool" {
  version = "0.1.0-rc1"
}
"#;

    fn read(text: &str) -> Result<LockFile, Diagnostics> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        LockFile::load(&Context::new("/"), file.path(), &Sources::new())
    }

    #[test]
    fn a_file_is_written_as_it_was_read() {
        let file = read(&FILE.replace('\n', "\r\n")).unwrap();
        assert_eq!(file.to_string(), FILE);
        assert_eq!(file.iter().map(|locked| locked.version.to_string()).collect::<Vec<_>>(), ["2.0.0", "0.1.0-rc1"]);
    }

    #[test]
    fn mistakes_are_refused() {
        for (text, expected) in [
            (&*FILE.repeat(2), "locked twice"),
            ("provider \"a/b\" { version = \"x\" }", "not a version"),
            ("provider \"a/b\" {}", "version"),
            ("provider \"a/../b\" { version = \"1\" }", "letters"),
            ("provider \"a/b\" {\nversion = \"1\"\nhashes = [\"x\"]\n}", "scheme"),
        ] {
            assert!(read(text).unwrap_err()[0].detail.contains(expected), "{text}");
        }
    }
}
