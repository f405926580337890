//! The entries of `required_providers` whose `source` or `version` is computed, by the rules for module sources.

use oxisol_syntax::{Code, Diagnostic, Diagnostics};

use super::StaticScope;
use crate::provider::parse_source;
use crate::{Module, RequiredProvider, VersionRequirement};

/// The module of `scope` with those entries filled in, or `None` if it has none. Each call of a module gets its own
/// copy, since each may set the variables differently.
///
/// With `allows_unset`, an entry that needs a variable with no value stays as it is.
pub(super) fn compute(scope: &StaticScope<'_>, allows_unset: bool, diagnostics: &mut Diagnostics) -> Option<Module> {
    if !scope.module.required_providers.values().any(RequiredProvider::is_computed) {
        return None;
    }
    let mut module = scope.module.clone();
    for (local, required) in &mut module.required_providers {
        match fill_in(required, scope) {
            Ok(()) => {
                module.provider_sources.insert(local.clone(), required.source.clone());
            }
            Err(error) if allows_unset && error.has_code(Code::MissingVariableValue) => {}
            Err(error) => diagnostics.push(error),
        }
    }
    Some(module)
}

fn fill_in(required: &mut RequiredProvider, scope: &StaticScope<'_>) -> Result<(), Diagnostic> {
    if let Some(expr) = &required.pending_source {
        let text = scope.text(expr, "provider", "source")?.unwrap_or_default();
        (required.source, required.has_host) = parse_source(&text, expr.span)?;
        required.pending_source = None;
    }
    if let Some(expr) = &required.pending_version {
        let text = scope.text(expr, "provider", "version")?;
        required.version = text.map(|text| VersionRequirement::new(text, expr.span)).transpose()?;
        required.pending_version = None;
    }
    Ok(())
}
