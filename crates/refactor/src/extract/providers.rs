//! The providers that the new module requires, and the configurations that its call passes.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use oxisol_advice::editing::visit_arguments;
use oxisol_config::{Module, ProviderName, ProviderReference};
use oxisol_lang::{Usage, visit_usages};
use oxisol_syntax::{Diagnostic, quote};
use oxisol_value::Str;

use super::Extraction;
use crate::{Name, refusal};

pub(super) struct Providers<'a> {
    caller: &'a Module,
    /// The configurations that the moved blocks use, by their names in the caller.
    used: BTreeSet<ProviderName>,
}

impl<'a> Providers<'a> {
    pub(super) fn of(extraction: &Extraction<'a>) -> Result<Self, Diagnostic> {
        let caller = extraction.index.module(extraction.module);
        let mut providers = Self { caller, used: BTreeSet::new() };
        let mut has_inheriting_call = false;
        for (symbol, declaration) in extraction.blocks.values() {
            if let Name::Resource(name) = &symbol.name {
                providers.add(&caller.resources[name].provider)?;
            } else {
                let passed = &caller.calls[symbol.name.word()].providers;
                has_inheriting_call |= passed.is_empty();
                for provider in passed {
                    providers.add(&provider.parent)?;
                }
            }
            visit_arguments(declaration.block, &mut |_, argument| {
                visit_usages(&argument.expr, &mut |usage| {
                    if let Usage::ProviderFunction { provider, .. } = usage {
                        providers.used.insert(ProviderName { local: provider.into(), alias: None });
                    }
                });
            });
        }
        // A call with a `providers` argument passes on only those that it lists.
        if has_inheriting_call && providers.has_alias() {
            let others = caller.provider_sources.iter().filter(|(_, source)| !source.is_built_in());
            providers.used.extend(others.map(|(local, _)| ProviderName { local: local.clone(), alias: None }));
        }
        Ok(providers)
    }

    fn add(&mut self, reference: &ProviderReference) -> Result<(), Diagnostic> {
        if reference.key.is_some() {
            return Err(
                refusal("A module can be passed only one instance of a provider with for_each.").at(reference.span)
            );
        }
        let is_built_in = self.caller.source_of(&reference.name.local).is_some_and(|source| source.is_built_in());
        if !is_built_in || !reference.is_implied {
            self.used.insert(reference.name.clone());
        }
        Ok(())
    }

    fn has_alias(&self) -> bool {
        self.used.iter().any(|name| name.alias.is_some())
    }

    /// The `providers` argument of the call. It is empty if the module inherits all that it needs.
    pub(super) fn argument(&self) -> String {
        if !self.has_alias() {
            return String::new();
        }
        format!("providers = {{\n{}\n}}", self.used.iter().map(|name| format!("{name} = {name}")).join("\n"))
    }

    /// The `terraform` block of the new module, or nothing. The constraints on versions stay with the caller.
    pub(super) fn block(&self) -> String {
        let mut aliases: BTreeMap<&Str, Vec<&ProviderName>> = BTreeMap::new();
        for name in &self.used {
            let of_provider = aliases.entry(&name.local).or_default();
            if name.alias.is_some() {
                of_provider.push(name);
            }
        }
        if aliases.is_empty() {
            return String::new();
        }
        let entries = aliases.into_iter().filter_map(|(local, aliases)| self.requirement(local, &aliases)).join("\n");
        format!("terraform {{\nrequired_providers {{\n{entries}\n}}\n}}")
    }

    fn requirement(&self, local: &str, aliases: &[&ProviderName]) -> Option<String> {
        let source = self.caller.source_of(local)?;
        let has_host = self.caller.required_providers.get(local).is_some_and(|required| required.has_host);
        let mut settings = format!("source = {}", quote(&if has_host { source.to_string() } else { source.short() }));
        if !aliases.is_empty() {
            settings += &format!("\nconfiguration_aliases = [{}]", aliases.iter().join(", "));
        }
        Some(format!("{local} = {{\n{settings}\n}}"))
    }
}
