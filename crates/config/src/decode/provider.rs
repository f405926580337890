//! `provider` blocks, `required_providers`, and references to providers.

use std::collections::BTreeMap;

use oxisol_model::ProviderSource;
use oxisol_syntax::{Attribute, Block, BodySchema, Code, Content, Diagnostic, Expr, Span};
use oxisol_value::Str;

use super::common::constant_string;
use super::{Decoder, schema};
use crate::provider::{implied_source, parse_source};
use crate::shape::{self, Chain};
use crate::{Module, ProviderBlock, ProviderName, ProviderReference, RequiredProvider, Selector};

impl Decoder<'_> {
    pub(crate) fn provider(&mut self, block: &Block) -> Option<ProviderBlock> {
        let schema = schema!(
            BodySchema::new()
                .optional(["alias", "version", "for_each", "count", "depends_on", "source"])
                .block("lifecycle", [])
                .block("locals", [])
                .block("_", [])
        );
        let (content, rest) = self.partial_content(&block.body, schema);
        self.refuse_reserved(block, &content, &["count", "depends_on", "source"], &["lifecycle", "locals"]);
        let name = self.provider_name(block, &content)?;
        let for_each = content.get("for_each").map(|for_each| for_each.expr.clone());
        if let Some(expr) = &for_each
            && content.get("alias").is_none()
        {
            self.error(
                expr.span,
                "Alias required when using \"for_each\"",
                "A provider block with for_each needs an alias.",
            );
        }
        let mut version = None;
        if let Some(Attribute { expr, .. }) = content.get("version") {
            let warning = Diagnostic::warning(
                "Version constraints inside provider configuration blocks are deprecated",
                "A provider block should not set a version.",
            )
            .code(Code::Deprecated);
            self.report(warning.at(expr.span).hint("move it to terraform { required_providers { ... } }"));
            version = self.version_requirement(expr);
        }
        Some(ProviderBlock { name, body: self.unescape(&content, rest), for_each, version, span: block.header_span })
    }

    /// From the label and the `alias` argument.
    pub(crate) fn provider_name(&mut self, block: &Block, content: &Content) -> Option<ProviderName> {
        let alias = self.string(content, "alias");
        if let Some((alias, attribute)) = alias.as_ref().zip(content.get("alias")) {
            self.check_name("Invalid provider configuration alias", "alias", alias, attribute.expr.span);
        }
        Some(ProviderName { local: self.local_name(&block.labels[0].text, block.header_span)?, alias })
    }

    pub(super) fn local_name(&mut self, name: &Str, span: Span) -> Option<Str> {
        if ProviderSource::parse(name).is_ok_and(|source| source.name == *name) {
            return Some(name.clone());
        }
        let detail = format!("\"{name}\" may hold only lower-case letters, digits and inner dashes.");
        let fixed = name.rsplit('/').next().unwrap_or(name).to_lowercase().replace('_', "-");
        self.report(Diagnostic::error("Invalid provider local name", detail).at(span).hint(format!("write {fixed}")));
        None
    }

    pub(super) fn provider_reference(&mut self, expr: &Expr) -> Option<ProviderReference> {
        let bare = self.unquote(expr);
        let chain = Chain::read(&bare);
        let (local, alias, key) = match chain.as_ref().map(|chain| &chain.selectors[..]) {
            Some([Selector::Attribute(local)]) => (local, None, None),
            Some([Selector::Attribute(local), Selector::Attribute(alias)]) => (local, Some(alias.clone()), None),
            Some([Selector::Attribute(local), Selector::Attribute(alias), Selector::Index(key)]) => {
                (local, Some(alias.clone()), Some(key.clone()))
            }
            _ => {
                let detail =
                    "A provider is named as NAME, NAME.ALIAS or NAME.ALIAS[KEY], and only the key can be computed.";
                self.error(expr.span, "Invalid provider configuration reference", detail);
                return None;
            }
        };
        let name = ProviderName { local: self.local_name(local, expr.span)?, alias };
        Some(ProviderReference { name, key, is_implied: false, span: expr.span })
    }

    /// The `provider` argument, or what the type implies.
    pub(super) fn provider_argument(&mut self, content: &Content, type_name: &str, span: Span) -> ProviderReference {
        if let Some(argument) = content.get("provider")
            && let Some(written) = self.provider_reference(&argument.expr)
        {
            return written;
        }
        let name = ProviderName { local: type_name.split('_').next().unwrap_or(type_name).into(), alias: None };
        ProviderReference { name, key: None, is_implied: true, span }
    }

    pub(super) fn required_provider(&mut self, entry: &Attribute) -> Option<RequiredProvider> {
        let local = self.local_name(&entry.name, entry.name_span)?;
        let source = implied_source(&local).ok()?;
        let mut required = RequiredProvider {
            source,
            has_host: false,
            version: None,
            aliases: Vec::new(),
            pending_source: None,
            pending_version: None,
            span: entry.span,
        };
        // Before Terraform 0.13, an entry was only a version constraint.
        let Ok(items) = shape::map(&entry.expr) else {
            required.version = self.version_requirement(&entry.expr);
            return Some(required);
        };
        const KEYS: [&str; 3] = ["source", "version", "configuration_aliases"];
        for item in items {
            match self.diagnostics.take(constant_string(&item.key))?.as_str() {
                "source" if is_computed(&item.value) => required.pending_source = Some(item.value),
                "version" if is_computed(&item.value) => required.pending_version = Some(item.value),
                "source" => (required.source, required.has_host) = self.provider_source(&item.value)?,
                "version" => required.version = self.version_requirement(&item.value),
                "configuration_aliases" => {
                    let elements = self.diagnostics.take(shape::list(&item.value))?;
                    required.aliases =
                        elements.iter().filter_map(|expr| self.configuration_alias(&local, expr)).collect();
                }
                other => {
                    let detail = format!("An entry has no \"{other}\", only {}.", KEYS.join(", "));
                    let error = Diagnostic::error("Invalid required_providers object", detail).suggest(other, KEYS);
                    self.report(error.at(item.key.span));
                }
            }
        }
        Some(required)
    }

    /// Also gives whether the host was written.
    fn provider_source(&mut self, expr: &Expr) -> Option<(ProviderSource, bool)> {
        let text = self.diagnostics.take(constant_string(expr))?;
        self.diagnostics.take(parse_source(&text, expr.span))
    }

    fn configuration_alias(&mut self, local: &Str, expr: &Expr) -> Option<Str> {
        let reference = self.provider_reference(expr)?;
        if reference.name.local != *local || reference.key.is_some() {
            self.error(
                expr.span,
                "Invalid configuration_aliases value",
                format!("Each alias here has the form {local}.NAME."),
            );
        }
        reference.name.alias
    }

    /// Gives a source to each local name that the module uses.
    pub(super) fn name_providers(&mut self, module: &mut Module) {
        let mut sources = BTreeMap::new();
        // The entry of `required_providers` for each source.
        let mut entries: BTreeMap<&ProviderSource, (&Str, Span)> = BTreeMap::new();
        let mut required: Vec<_> = module.required_providers.iter().collect();
        required.sort_by_key(|(_, required)| required.span);
        for (local, required) in required {
            sources.insert(local.clone(), required.source.clone());
            if required.pending_source.is_none()
                && let Some(first) = entries.insert(&required.source, (local, required.span))
            {
                self.second_name(&required.source, first, local, required.span);
            }
        }
        let blocks = module.provider_blocks.values().map(|block| (&block.name.local, block.span));
        let metas = module.provider_metas.iter().map(|(local, meta)| (local, meta.span));
        let references = module.provider_references().map(|reference| (&reference.name.local, reference.span));
        for (local, span) in blocks.chain(references).chain(metas) {
            if sources.contains_key(local) {
                continue;
            }
            let Ok(source) = implied_source(local) else {
                let error = Diagnostic::error("Invalid provider name", format!("\"{local}\" cannot name a provider."));
                self.report(error.at(span).hint("a type starts with its provider's name, as in aws_vpc"));
                // Even in a draft, each name that the module uses has a source.
                sources.insert(local.clone(), ProviderSource::BUILT_IN);
                continue;
            };
            if let Some(&first) = entries.get(&source) {
                self.second_name(&source, first, local, span);
            }
            sources.insert(local.clone(), source);
        }
        module.provider_sources = sources;
    }

    fn second_name(&mut self, source: &ProviderSource, (first, first_span): (&Str, Span), second: &str, span: Span) {
        let detail = format!("This module calls {} both \"{first}\" and \"{second}\".", source.short());
        self.report(
            Diagnostic::warning("Duplicate required provider", detail)
                .code(Code::DuplicateDeclaration)
                .at(span)
                .related(first_span, "the other name")
                .hint("use one name for it"),
        );
    }
}

/// Whether an expression needs variables, local values or functions.
fn is_computed(expr: &Expr) -> bool {
    oxisol_lang::evaluate_constant(expr).is_err()
}
