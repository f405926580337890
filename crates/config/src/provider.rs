//! Providers as a module names them, and the configurations that those names lead to.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use oxisol_model::{ProviderAddress, ProviderSource};
use oxisol_syntax::{Body, BodySchema, Code, Diagnostic, Diagnostics, Expr, Span, SuggestionBudget};
use oxisol_value::Str;

use crate::{Config, Module, ModuleId, ModuleNode, VersionRequirement};

/// `aws` or `aws.east`, which has a meaning only inside one module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderName {
    pub local: Str,
    pub alias: Option<Str>,
}

impl fmt::Display for ProviderName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.alias {
            Some(alias) => write!(formatter, "{}.{alias}", self.local),
            None => formatter.write_str(&self.local),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ProviderReference {
    pub name: ProviderName,
    /// Picks an instance of a block with `for_each`. It sees the `count` and `each` of the block that it is written in.
    pub key: Option<Expr>,
    /// Not written, but taken from the resource's type.
    pub is_implied: bool,
    pub span: Span,
}

/// An entry of a module call's `providers`.
#[derive(Clone, Debug)]
pub struct PassedProvider {
    pub child: ProviderName,
    pub child_span: Span,
    pub parent: ProviderReference,
}

#[derive(Clone, Debug)]
pub struct ProviderBlock {
    pub name: ProviderName,
    /// Without the meta-arguments.
    pub body: Body,
    pub for_each: Option<Expr>,
    pub version: Option<VersionRequirement>,
    pub span: Span,
}

impl ProviderBlock {
    /// In a child module, an empty block only says that the module expects to be passed a configuration.
    pub(crate) fn is_empty(&self) -> bool {
        self.version.is_none() && self.for_each.is_none() && self.body.content(&BodySchema::new()).1.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct RequiredProvider {
    pub source: ProviderSource,
    /// Whether the host of `source` was written.
    pub has_host: bool,
    pub version: Option<VersionRequirement>,
    /// The `configuration_aliases`.
    pub aliases: Vec<Str>,
    /// A `source` that is computed when the tree is loaded. Until then, `source` is what the local name implies.
    pub(crate) pending_source: Option<Expr>,
    pub(crate) pending_version: Option<Expr>,
    pub span: Span,
}

impl RequiredProvider {
    pub(crate) fn is_computed(&self) -> bool {
        self.pending_source.is_some() || self.pending_version.is_some()
    }
}

#[derive(Clone, Debug)]
pub struct ResolvedProvider {
    /// [`Config::provider_block`] gives its block. With none, the configuration is empty.
    pub address: Arc<ProviderAddress>,
    /// Set where a module call on the way picked an instance. Otherwise [`ProviderReference::key`] does.
    pub key: Option<PassedKey>,
}

/// The key in `providers = { aws = aws.by_region[each.key] }`.
#[derive(Clone, Debug)]
pub struct PassedKey {
    /// The module that the call leads to. `expr` is evaluated in its parent, like an argument of the call.
    pub callee: ModuleId,
    pub expr: Expr,
}

/// The source of a local name that `required_providers` does not explain.
pub(crate) fn implied_source(local: &str) -> Result<ProviderSource, String> {
    if local == "terraform" { Ok(ProviderSource::BUILT_IN) } else { ProviderSource::parse(local) }
}

/// The summary for a source that is invalid, which names the part at fault.
fn source_summary(source: &str) -> &'static str {
    let is_valid = |source: &str| ProviderSource::parse(source).is_ok();
    match source.split('/').collect::<Vec<_>>()[..] {
        [_, _, _, _, ..] => "Invalid provider source string",
        [host, _, _] if !is_valid(&format!("{host}/a/a")) => "Invalid provider source hostname",
        [.., namespace, _] if !is_valid(&format!("{namespace}/a")) => "Invalid provider namespace",
        _ => "Invalid provider type",
    }
}

/// Reads the `source` of an entry in `required_providers`. Also gives whether the host was written.
pub(crate) fn parse_source(text: &str, span: Span) -> Result<(ProviderSource, bool), Diagnostic> {
    let error = |detail: String| Diagnostic::error(source_summary(text), detail).at(span);
    let source = ProviderSource::parse(text).map_err(|why| error(format!("{why}.")))?;
    if let Some(name) = source.name.strip_prefix("terraform-provider-") {
        return Err(error("A source leaves out the prefix of the repository's name.".to_owned())
            .hint(format!("write \"{}/{name}\"", source.namespace)));
    }
    Ok((source, text.matches('/').count() == 2))
}

impl Module {
    /// The source that a local name has here, or would have if it were used.
    pub fn source_of(&self, local: &str) -> Option<ProviderSource> {
        self.provider_sources.get(local).cloned().or_else(|| implied_source(local).ok())
    }

    pub(crate) fn provider_references(&self) -> impl Iterator<Item = &ProviderReference> {
        let resources = self.resources.values().map(|resource| &resource.provider);
        let passed = self.calls.values().flat_map(|call| &call.providers).map(|passed| &passed.parent);
        resources.chain(self.imports.iter().map(|import| &import.provider)).chain(passed)
    }

    /// The block that configures a provider, under whichever local name.
    pub fn provider_block(&self, source: &ProviderSource, alias: Option<&Str>) -> Option<&ProviderBlock> {
        self.provider_blocks.values().find(|block| {
            block.name.alias.as_ref() == alias && self.provider_sources.get(&block.name.local) == Some(source)
        })
    }
}

impl ModuleNode {
    /// What serves a reference that is written in this module.
    pub fn provider(&self, reference: &ProviderReference) -> &ResolvedProvider {
        &self.providers[&reference.name]
    }

    /// What serves `provider::LOCAL::name(...)`. Only required providers offer functions.
    pub fn function_provider(&self, local: &str) -> Option<&ResolvedProvider> {
        let (local, _) = self.module.required_providers.get_key_value(local)?;
        self.providers.get(&ProviderName { local: local.clone(), alias: None })
    }
}

impl Config {
    pub fn provider_block(&self, address: &ProviderAddress) -> Option<(ModuleId, &ProviderBlock)> {
        let id = self.find(&address.module)?;
        Some((id, self.modules[id].module.provider_block(&address.source, address.alias.as_ref())?))
    }

    /// Every provider that any module needs, with all the constraints on its version.
    pub fn provider_requirements(&self) -> BTreeMap<ProviderSource, Vec<VersionRequirement>> {
        let mut all: BTreeMap<ProviderSource, Vec<VersionRequirement>> = BTreeMap::new();
        for node in &self.modules {
            for (source, versions) in node.module.provider_requirements() {
                let known = all.entry(source).or_default();
                for version in versions {
                    if !known.iter().any(|other| other.text == version.text) {
                        known.push(version);
                    }
                }
            }
        }
        all
    }

    /// Refuses each use of an alias that no block configures. Loading does not, since a test file may supply the block.
    pub fn check_provider_aliases(&self) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        let mut reported = HashSet::new();
        let budget = SuggestionBudget::default();
        for node in &self.modules {
            for reference in node.module.provider_references() {
                let address = &node.provider(reference).address;
                let Some(alias) = &address.alias else { continue };
                if self.provider_block(address).is_some() || !reported.insert(address) {
                    continue;
                }
                let blocks = &node.module.provider_blocks;
                let known: Vec<String> = if budget.spend(blocks.len()) {
                    blocks.keys().map(ToString::to_string).collect()
                } else {
                    Vec::new()
                };
                let name = reference.name.to_string();
                let error =
                    Diagnostic::error("Provider configuration not present", format!("Nothing configures {name}."))
                        .code(Code::MissingProviderConfiguration)
                        .at(reference.span)
                        .suggest(&name, known.iter().map(String::as_str));
                diagnostics.push(error.hint(if address.module.is_root() {
                    format!("add provider \"{}\" {{ alias = \"{alias}\" }} to the root module", reference.name.local)
                } else {
                    format!("pass it in the call of {}: providers = {{ {name} = {name} }}", address.module)
                }));
            }
        }
        diagnostics
    }
}

impl Module {
    /// The providers that this module alone needs, with the constraints on their versions.
    pub fn provider_requirements(&self) -> BTreeMap<ProviderSource, Vec<VersionRequirement>> {
        let mut all: BTreeMap<ProviderSource, Vec<VersionRequirement>> = BTreeMap::new();
        let required = self.required_providers.iter().map(|(local, required)| (local, required.version.as_ref()));
        let blocks = self.provider_blocks.values().map(|block| (&block.name.local, block.version.as_ref()));
        let resources = self.resources.values().map(|resource| &resource.provider);
        // An import into a declared resource, or into another module, uses that resource's provider.
        let imports = self
            .imports
            .iter()
            .filter(|import| import.to.calls.is_empty() && !self.resources.contains_key(&import.to.instance.name));
        let used = resources.chain(imports.map(|import| &import.provider)).map(|used| (&used.name.local, None));
        for (local, version) in required.chain(blocks).chain(used) {
            let is_pending = self.required_providers.get(local).is_some_and(|it| it.pending_source.is_some());
            if !is_pending && let Some(source) = self.provider_sources.get(local) {
                all.entry(source.clone()).or_default().extend(version.cloned());
            }
        }
        all
    }
}
