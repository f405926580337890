//! `provider_config`. Unlike the engine, this format traces inheritance by local name, and not by source.

use std::collections::BTreeMap;
use std::fmt::Display;

use oxisol_model::{ProviderCatalog, ProviderSource, VersionConstraints};
use oxisol_syntax::Diagnostic;
use oxisol_value::Str;
use serde::Serialize;

use super::expression::{self, Expressions};
use crate::{Config, ModuleId, ModuleNode, ProviderName};

#[derive(Serialize)]
pub(super) struct ProviderJson {
    name: Str,
    full_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    alias: Option<Str>,
    #[serde(skip_serializing_if = "String::is_empty")]
    version_constraint: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    module_address: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    expressions: Expressions,
}

struct Entry {
    source: ProviderSource,
    json: ProviderJson,
    /// The key of the entry in a parent that this one stands for. Such an entry is not listed.
    origin: Option<String>,
}

pub(super) struct ProviderTable(BTreeMap<String, Entry>);

pub(super) fn key(node: &ModuleNode, name: impl Display) -> String {
    if node.path.is_root() { name.to_string() } else { format!("{}:{name}", node.path) }
}

impl ProviderTable {
    pub(super) fn new(config: &Config, catalog: &dyn ProviderCatalog) -> Result<Self, Diagnostic> {
        let mut table = Self(BTreeMap::new());
        for id in 0..config.modules.len() {
            table.add_module(config, id, catalog)?;
        }
        Ok(table)
    }

    pub(super) fn listed(&self) -> BTreeMap<&str, &ProviderJson> {
        self.0.iter().filter(|(_, entry)| entry.origin.is_none()).map(|(key, entry)| (&key[..], &entry.json)).collect()
    }

    pub(super) fn origin(&self, key: String) -> String {
        self.0.get(&key).and_then(|entry| entry.origin.clone()).unwrap_or(key)
    }

    fn origin_in(&self, parent: &ModuleNode, name: impl Display, source: &ProviderSource) -> Option<String> {
        let key = key(parent, name);
        if self.0.get(&key)?.source == *source { Some(self.origin(key)) } else { None }
    }

    fn add_module(&mut self, config: &Config, id: ModuleId, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
        let node = &config.modules[id];
        let module = &node.module;
        let parent = node.parent.map(|parent| &config.modules[parent]);
        let requirements = module.provider_requirements();
        let entry = |name: Str, source: &ProviderSource, origin: Option<String>, shows_version: bool| {
            let mut versions = VersionConstraints::default();
            if shows_version && let Some(written) = requirements.get(source) {
                for constraints in
                    written.iter().flat_map(|version| VersionConstraints::parse_for_provider(&version.text))
                {
                    versions.merge(&constraints);
                }
            }
            let json = ProviderJson {
                name,
                full_name: source.to_string(),
                alias: None,
                version_constraint: versions.to_string(),
                module_address: node.path.to_string(),
                expressions: Expressions::new(),
            };
            Entry { source: source.clone(), json, origin }
        };

        if let Some((parent, call)) = parent.zip(config.call(id)) {
            for passed in &call.providers {
                let Some(source) = module.source_of(&passed.child.local) else { continue };
                let origin = self.origin_in(parent, &passed.parent.name, &source);
                let entry = entry(passed.child.to_string().into(), &source, origin, false);
                self.0.insert(key(node, &passed.child), entry);
            }
        }
        for (name, block) in &module.provider_blocks {
            let source = &module.provider_sources[&name.local];
            let mut entry = entry(name.local.clone(), source, None, true);
            entry.json.alias = name.alias.clone();
            if !block.is_empty() {
                entry.json.expressions = expression::of_body(&block.body, &catalog.schema(source)?.provider().block);
            }
            self.0.insert(key(node, name), entry);
        }
        for (local, required) in &module.required_providers {
            for alias in &required.aliases {
                let name = ProviderName { local: local.clone(), alias: Some(alias.clone()) };
                self.0.entry(key(node, name)).or_insert_with(|| entry(local.clone(), &required.source, None, true));
            }
        }
        // Each provider is also listed under its own name, whatever the module calls it.
        let required = module.required_providers.iter().map(|(local, required)| (local, &required.source, true));
        let by_own_name = requirements.keys().map(|source| (&source.name, source, false));
        for (name, source, is_declared) in required.chain(by_own_name) {
            let origin = parent.and_then(|parent| self.origin_in(parent, name, source));
            self.0.entry(key(node, name)).or_insert_with(|| entry(name.clone(), source, origin, is_declared));
        }
        Ok(())
    }
}
