//! Finds the provider configuration behind each name, and checks how calls pass them on.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use oxisol_model::ProviderSource;
use oxisol_syntax::{Code, Diagnostic, Diagnostics};
use oxisol_value::Str;

use crate::{
    Config, Module, ModuleCall, ModuleId, PassedKey, PassedProvider, ProviderName, ProviderReference, ResolvedProvider,
};

impl Config {
    /// What serves a provider in a module. For the names that the module itself uses, [`crate::ModuleNode::provider`]
    /// has the answer ready.
    pub(crate) fn resolve_provider(
        &self,
        mut id: ModuleId,
        source: &ProviderSource,
        alias: Option<&Str>,
    ) -> ResolvedProvider {
        let mut alias = alias.cloned();
        let mut key = None;
        while let Some((parent, call)) = self.modules[id].parent.zip(self.call(id)) {
            let module = &self.modules[id].module;
            let is_wanted = |passed: &&PassedProvider| {
                passed.child.alias == alias && module.source_of(&passed.child.local).as_ref() == Some(source)
            };
            match call.providers.iter().find(is_wanted) {
                Some(passed) => {
                    alias = passed.parent.name.alias.clone();
                    key = passed.parent.key.clone().map(|expr| PassedKey { callee: id, expr }).or(key);
                }
                // Only default configurations are inherited. They go by source, whatever the local names.
                None if alias.is_some() || module.provider_block(source, None).is_some() => break,
                None => {}
            }
            id = parent;
        }
        let address =
            oxisol_model::ProviderAddress { module: self.modules[id].path.clone(), source: source.clone(), alias };
        ResolvedProvider { address: Arc::new(address), key }
    }
}

pub(super) fn resolve(config: &mut Config, diagnostics: &mut Diagnostics) {
    let mut addresses = HashSet::new();
    for id in 0..config.modules.len() {
        let module = config.modules[id].module.clone();
        let defaults = module.provider_sources.keys().map(|local| ProviderName { local: local.clone(), alias: None });
        let used: HashSet<&ProviderName> = module.provider_references().map(|reference| &reference.name).collect();
        let mut providers = BTreeMap::new();
        for name in defaults.chain(used.into_iter().chain(module.provider_blocks.keys()).cloned()) {
            let mut resolved = config.resolve_provider(id, &module.provider_sources[&name.local], name.alias.as_ref());
            // Every instance in a plan and a state keeps its provider's address, so equal ones share their memory.
            if let Some(shared) = addresses.get(&resolved.address) {
                resolved.address = Arc::clone(shared);
            } else {
                addresses.insert(resolved.address.clone());
            }
            providers.insert(name, resolved);
        }
        config.modules[id].providers = providers;

        diagnostics.extend(module.provider_references().filter_map(|reference| check_key(&module, reference)));
        if !module.is_missing
            && let Some((parent, call)) = config.modules[id].parent.zip(config.call(id))
        {
            check_aliases_are_passed(call, &module, diagnostics);
            for passed in &call.providers {
                diagnostics.extend(check_passed(passed, &config.modules[parent].module, call, &module));
            }
            check_own_blocks(config, id, diagnostics);
        }
    }
}

fn check_key(module: &Module, reference: &ProviderReference) -> Option<Diagnostic> {
    let name = &reference.name;
    let is_repeated = module.provider_blocks.get(name).is_some_and(|block| block.for_each.is_some());
    let (detail, hint) = match (is_repeated, &reference.key) {
        (true, None) => {
            (format!("{name} has for_each, so a key must pick one instance."), format!("write {name}[KEY]"))
        }
        (false, Some(_)) => {
            (format!("{name} has no for_each in this module, so it takes no key."), format!("write {name}"))
        }
        _ => return None,
    };
    Some(Diagnostic::error("Invalid resource provider configuration", detail).at(reference.span).hint(hint))
}

fn check_aliases_are_passed(call: &ModuleCall, child: &Module, diagnostics: &mut Diagnostics) {
    for (local, required) in &child.required_providers {
        for alias in &required.aliases {
            let name = ProviderName { local: local.clone(), alias: Some(alias.clone()) };
            let is_configured = child.provider_blocks.get(&name).is_some_and(|block| !block.is_empty());
            if !is_configured && !call.providers.iter().any(|passed| passed.child == name) {
                let detail = format!("module \"{}\" must be passed {name}.", call.name);
                let error = Diagnostic::error("Missing required provider configuration", detail)
                    .code(Code::MissingProviderConfiguration)
                    .at(call.span)
                    .related(required.span, "required here")
                    .hint(format!("add providers = {{ {name} = {local} }}"));
                diagnostics.push(error);
            }
        }
    }
}

/// Checks one entry of a call's `providers`.
fn check_passed(passed: &PassedProvider, parent: &Module, call: &ModuleCall, child: &Module) -> Option<Diagnostic> {
    let module = format!("module \"{}\"", call.name);
    let name = &passed.child;
    let given = &passed.parent.name;
    let wanted_source = child.source_of(&name.local)?;
    let given_source = parent.source_of(&given.local)?;
    let block = child.provider_blocks.get(name);
    let required = child.required_providers.get(&name.local);
    let declaration = format!("{} = {{ source = \"{}\" }}", name.local, given_source.short());

    if let Some(block) = block.filter(|block| !block.is_empty()) {
        let detail = format!("{module} configures {name} itself, so it cannot be passed one.");
        let error = Diagnostic::error("Cannot override provider configuration", detail);
        return Some(error.at(passed.child_span).related(block.span, "configured here"));
    }
    if wanted_source != given_source {
        let detail =
            format!("{given} is {}, but in {module}, {name} is {}.", given_source.short(), wanted_source.short());
        let error = Diagnostic::error("Provider type mismatch", detail).at(passed.child_span);
        return Some(match required {
            Some(required) => error.related(required.span, "required here"),
            None => error.hint(format!("add {declaration} to its required_providers")),
        });
    }
    let missing = match (required, &name.alias) {
        // An empty block is the old way to declare the name.
        _ if block.is_some() => return None,
        (None, _) => declaration,
        (Some(required), Some(alias)) if !required.aliases.contains(alias) => {
            format!("configuration_aliases = [{name}]")
        }
        (Some(_), _) => return None,
    };
    let warning = Diagnostic::warning("Reference to undefined provider", format!("{module} does not declare {name}."));
    Some(warning.at(passed.child_span).hint(format!("add {missing} to its required_providers")))
}

/// A configuration inside a child module belongs to no instance of it, and cannot wait for anything.
fn check_own_blocks(config: &Config, id: ModuleId, diagnostics: &mut Diagnostics) {
    for block in config.modules[id].module.provider_blocks.values() {
        if block.is_empty() {
            let detail = format!("The empty block for {} is an old way to ask for a configuration.", block.name);
            let warning = Diagnostic::warning("Redundant empty provider block", detail);
            diagnostics.push(warning.at(block.span).hint("declare it in required_providers instead"));
            continue;
        }
        let mut calls = config.ancestry(id).filter_map(|id| config.call(id));
        let first_dependency = |call: &ModuleCall| call.depends_on.first().map(|first| first.span());
        if let Some(span) =
            calls.find_map(|call| first_dependency(call).or(call.repetition.expr().map(|expr| expr.span)))
        {
            let detail = format!(
                "The provider block at {} is inside this call, so it cannot have count, for_each, enabled or depends_on.",
                config.sources.location(block.span)
            );
            let error = Diagnostic::error("Module is incompatible with count, for_each, and depends_on", detail);
            diagnostics.push(
                error
                    .at(span)
                    .related(block.span, "configured here")
                    .hint("move the provider block to the root module"),
            );
            return;
        }
    }
}
