//! Warnings that need a provider's schema, but no values.

use oxisol_config::IgnoreChanges;
use oxisol_syntax::Diagnostic;

use super::Block;

/// One for each attribute in `ignore_changes` that only the provider sets.
pub(super) fn needless_ignore_changes(block: &Block<'_>) -> Vec<Diagnostic> {
    let IgnoreChanges::Paths(paths) = &block.config.lifecycle.ignore_changes else { return Vec::new() };
    let mut warnings = Vec::new();
    for member in paths.iter().filter_map(|ignored| block.schema.block.member(ignored.path.first()?.name()?)) {
        if member.computed && !member.optional {
            let name = &member.name;
            let detail = format!("Only the provider sets \"{name}\", so there is no configured change to ignore.");
            let warning = Diagnostic::warning("Redundant ignore_changes element", detail).at(block.config.span);
            warnings.push(warning.hint(format!("remove {name} from ignore_changes")));
        }
    }
    warnings
}
