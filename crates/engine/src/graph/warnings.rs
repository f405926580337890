//! Warnings that need a provider's schema, but no values.

use oxisol_config::{IgnoreChanges, Subject};
use oxisol_syntax::{Code, Diagnostic, Expr};

use super::{Block, Graph, ResolvedReference};

/// For an output whose value is a whole resource or module, some attribute of which is deprecated. `reference` is the
/// first in `value`.
pub(super) fn deprecated_in_output(
    graph: &Graph<'_>,
    value: &Expr,
    reference: &ResolvedReference,
) -> Option<Diagnostic> {
    let traversal = value.as_traversal()?;
    if reference.steps < traversal.steps.len() {
        return None;
    }
    let target = reference.target?;
    let deprecated = match &reference.subject {
        Subject::Resource { .. } => {
            let members = graph.block(target)?.schema.block.members();
            &members.iter().find(|member| member.documentation.deprecated)?.name
        }
        Subject::Module { output: None, .. } => {
            let child = &graph.config.modules[graph.nodes[target].module].module;
            &child.outputs.values().find(|output| output.deprecated.is_some())?.name
        }
        _ => return None,
    };
    let detail = format!("It is all of {traversal}, whose attribute \"{deprecated}\" is deprecated.");
    let warning = Diagnostic::warning("The output holds a deprecated attribute", detail).code(Code::Deprecated);
    Some(warning.at(value.span).hint("output only the attributes that are needed"))
}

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
