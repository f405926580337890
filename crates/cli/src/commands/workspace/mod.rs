pub(super) mod delete;
pub(super) mod list;
pub(super) mod new;
pub(super) mod select;
pub(super) mod show;

use oxisol_backend::workspace_override;
use oxisol_context::Context;
use oxisol_syntax::Diagnostic;

fn not_found(name: &str, workspaces: &[String]) -> Diagnostic {
    Diagnostic::error(format!("Workspace {name:?} doesn't exist"), "The backend has no workspace of this name.")
        .suggest(name, workspaces.iter().map(String::as_str))
}

/// A selection would have no effect while `TF_WORKSPACE` is set.
fn overridden(context: &Context, name: &str) -> Diagnostic {
    let current = workspace_override(context).unwrap_or_default();
    Diagnostic::error(
        "Cannot select the workspace",
        format!("TF_WORKSPACE is {current:?}, and wins over any selection."),
    )
    .hint(format!("unset TF_WORKSPACE, or set it to {name}"))
}
