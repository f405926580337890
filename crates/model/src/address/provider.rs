use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use arcstr::literal;
use oxisol_value::Str;

use super::ModulePath;

pub const TERRAFORM_REGISTRY: Str = literal!("registry.terraform.io");
pub const OPENTOFU_REGISTRY: Str = literal!("registry.opentofu.org");

/// Where a provider comes from, in lower case. The two public registries are one namespace, so sources that differ
/// only in that host are equal; each still prints its own.
#[derive(Clone, Debug)]
pub struct ProviderSource {
    pub host: Str,
    pub namespace: Str,
    pub name: Str,
}

impl ProviderSource {
    pub const BUILT_IN: Self =
        Self { host: literal!("terraform.io"), namespace: literal!("builtin"), name: literal!("terraform") };

    /// Reads `[[HOST/]NAMESPACE/]NAME`. A missing host is Terraform's registry, a missing namespace `hashicorp`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let (host, namespace, name) = match lower.split('/').collect::<Vec<_>>()[..] {
            [name] => (TERRAFORM_REGISTRY, "hashicorp", name),
            [namespace, name] => (TERRAFORM_REGISTRY, namespace, name),
            [host, namespace, name] => (Str::from(host.strip_suffix(":443").unwrap_or(host)), namespace, name),
            _ => return Err(format!("{text:?} is not of the form [HOST/]NAMESPACE/NAME")),
        };
        let is_label = |part: &str| {
            !part.is_empty() && part.trim_matches('-') == part && part.chars().all(|c| c.is_alphanumeric() || c == '-')
        };
        if !host.split(['.', ':']).all(is_label) {
            return Err(format!("{host:?} is not a host name"));
        }
        // "-" is the namespace of providers in states from before Terraform 0.13.
        if !is_label(&namespace.replace('_', "-")) && namespace != "-" {
            let allowed = "letters, digits, and inner dashes and underscores";
            return Err(format!("the namespace in {text:?} may hold only {allowed}"));
        }
        if !is_label(name) {
            return Err(format!("the name in {text:?} may hold only letters, digits and inner dashes"));
        }
        Ok(Self { host, namespace: namespace.into(), name: name.into() })
    }

    pub fn is_built_in(&self) -> bool {
        *self == Self::BUILT_IN
    }

    pub fn is_public(&self) -> bool {
        self.host == "registry.terraform.io" || self.host == "registry.opentofu.org"
    }

    /// The source for people: without the host, where that is a public registry.
    pub fn short(&self) -> String {
        if self.is_public() { format!("{}/{}", self.namespace, self.name) } else { self.to_string() }
    }

    fn identity(&self) -> (&str, &str, &str) {
        (if self.is_public() { "registry.terraform.io" } else { &self.host }, &self.namespace, &self.name)
    }
}

impl PartialEq for ProviderSource {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ProviderSource {}

impl Ord for ProviderSource {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for ProviderSource {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for ProviderSource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

/// A provider configuration, such as `module.a.provider["registry.terraform.io/hashicorp/aws"].east`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderAddress {
    pub module: ModulePath,
    pub source: ProviderSource,
    pub alias: Option<Str>,
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.module.is_root() {
            write!(f, "{}.", self.module)?;
        }
        write!(f, "provider[\"{}\"]", self.source)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}
