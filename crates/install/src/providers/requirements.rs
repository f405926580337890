//! The providers that a project needs.

use std::collections::BTreeMap;

use oxisol_config::test_file::TestFile;
use oxisol_config::{Config, Module, VersionRequirement};
use oxisol_model::{OPENTOFU_REGISTRY, ProviderSource, State, TERRAFORM_REGISTRY, Version, VersionConstraints};
use oxisol_syntax::{Diagnostic, Sources, Span};
use oxisol_value::Str;

use crate::LockFile;

#[derive(Clone, Debug, Default)]
pub struct Requirements(pub(super) BTreeMap<ProviderSource, Requirement>);

#[derive(Clone, Debug, Default)]
pub(super) struct Requirement {
    /// The host that the configuration or the state names, if one does.
    pub(super) host: Option<Str>,
    pub(super) constraints: VersionConstraints,
    written: Vec<VersionRequirement>,
    /// Where it is first asked for. `None` if only the state needs it.
    pub(super) span: Option<Span>,
    /// Whether some `required_providers` block gives its source.
    pub(super) is_declared: bool,
    is_in_state: bool,
}

impl Requirements {
    /// Without the modules that it calls.
    pub fn add_module(&mut self, module: &Module) {
        for (source, versions) in module.provider_requirements() {
            self.add(&source, versions);
        }
    }

    pub fn add_config(&mut self, config: &Config) {
        for (source, versions) in config.provider_requirements() {
            self.add(&source, versions);
        }
        for module in config.modules.iter().map(|node| &node.module) {
            for required in module.required_providers.values() {
                let Some(requirement) = self.0.get_mut(&required.source) else { continue };
                if !requirement.is_declared {
                    requirement.is_declared = true;
                    requirement.span = Some(required.span);
                }
                if required.has_host {
                    requirement.host.get_or_insert_with(|| required.source.host.clone());
                }
            }
            let blocks = module.provider_blocks.values().map(|block| (&block.name.local, block.span));
            let resources = module.resources.values().map(|resource| (&resource.provider.name.local, resource.span));
            for (local, span) in blocks.chain(resources) {
                if let Some(requirement) = module.provider_sources.get(local).and_then(|it| self.0.get_mut(it)) {
                    requirement.span.get_or_insert(span);
                }
            }
        }
    }

    /// The `provider` blocks of a test file, whose names are those of the root module of `config`.
    pub fn add_test_file(&mut self, file: &TestFile, config: &Config) {
        for block in file.providers.values() {
            let source = config.root().module.source_of(&block.name.local);
            if let Some(requirement) = source.and_then(|source| self.add(&source, block.version.clone())) {
                requirement.span.get_or_insert(block.span);
            }
        }
    }

    pub fn add_state(&mut self, state: &State) {
        let mut previous = None;
        for source in state.resources.values().map(|resource| &resource.provider.source) {
            // Most resources have the provider of the one before.
            if previous == Some(source) {
                continue;
            }
            previous = Some(source);
            if let Some(requirement) = self.add(source, None) {
                requirement.host.get_or_insert_with(|| source.host.clone());
                requirement.is_in_state = true;
            }
        }
    }

    /// Drops all but `sources`, each of which must be required.
    pub fn keep_only(&mut self, sources: &[ProviderSource]) -> Result<(), Diagnostic> {
        if let Some(source) = sources.iter().find(|source| !self.0.contains_key(source)) {
            let names: Vec<_> = self.0.keys().map(ProviderSource::short).collect();
            let error =
                Diagnostic::error("Unknown provider", format!("The configuration does not use {}.", source.short()));
            return Err(error.suggest(&source.short(), names.iter().map(String::as_str)));
        }
        self.0.retain(|source, _| sources.contains(source));
        Ok(())
    }

    /// The public registry that the project uses already. A new provider follows it, since a lock file that came to
    /// name the other would be rewritten by the team's own program, and could change what the configuration means.
    pub(super) fn usual_registry(&self, lock: &LockFile) -> Option<Str> {
        let locked: Vec<_> = lock.iter().map(|locked| &locked.source.host).collect();
        let stored: Vec<_> = self.0.values().filter(|it| it.is_in_state).filter_map(|it| it.host.as_ref()).collect();
        let named =
            |hosts: Vec<&Str>| [OPENTOFU_REGISTRY, TERRAFORM_REGISTRY].into_iter().find(|it| hosts.contains(&it));
        named(locked).or_else(|| named(stored))
    }

    pub(super) fn contains(&self, source: &ProviderSource) -> bool {
        self.0.contains_key(source)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(
        &mut self,
        source: &ProviderSource,
        versions: impl IntoIterator<Item = VersionRequirement>,
    ) -> Option<&mut Requirement> {
        if source.is_built_in() {
            return None;
        }
        let requirement = self.0.entry(source.clone()).or_default();
        for version in versions {
            requirement.constraints.merge(&constraints(&version));
            if !requirement.written.iter().any(|known| known.text == version.text) {
                requirement.written.push(version);
            }
        }
        Some(requirement)
    }
}

fn constraints(version: &VersionRequirement) -> VersionConstraints {
    VersionConstraints::parse_for_provider(&version.text).unwrap_or_default()
}

impl Requirement {
    /// Refuses a locked version that the configuration no longer allows.
    pub(super) fn check_locked(&self, source: &ProviderSource, version: &Version) -> Result<(), Diagnostic> {
        if self.constraints.allows(version) || self.constraints.is_empty() {
            return Ok(());
        }
        let culprit = self.written.iter().find(|written| !constraints(written).allows(version));
        let detail =
            format!("{} is locked at {version}, but the configuration needs {}.", source.short(), self.constraints);
        let error = Diagnostic::error("Inconsistent dependency lock file", detail);
        Err(error.at(culprit.map(|it| it.span).or(self.span)).hint("run `oxisol init -upgrade`"))
    }

    /// A line for each constraint, with its place.
    pub(super) fn describe(&self, sources: &Sources) -> String {
        self.written.iter().map(|it| format!("\n  {} at {}", it.text, sources.location(it.span))).collect()
    }
}
