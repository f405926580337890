//! The fixes of diagnostics, as code actions.

use lsp_types::{CodeAction, CodeActionKind, CodeActionParams};

use crate::analysis::File;
use crate::locator::Changes;
use crate::publisher;

/// The fixes on the lines that the editor asks about, so that the cursor need not be on the error itself.
pub(crate) fn fixes(file: &File<'_>, params: CodeActionParams) -> Vec<CodeAction> {
    let mut actions = Vec::new();
    let mut locator = file.locator();
    for diagnostic in file.analysis.diagnostics.iter().filter(|diagnostic| !diagnostic.fixes.is_empty()) {
        let Some((path, range)) = diagnostic.span.and_then(|span| locator.place(span)) else { continue };
        if path != file.path || range.end.line < params.range.start.line || range.start.line > params.range.end.line {
            continue;
        }
        for fix in &diagnostic.fixes {
            let mut changes = Changes::default();
            changes.add(&fix.edits, &mut locator);
            actions.push(CodeAction {
                title: fix.title.clone(),
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![publisher::convert(diagnostic, range, &mut locator)]),
                edit: changes.into_edit(file.analysis.workspace),
                is_preferred: Some(!fix.is_guess),
                ..Default::default()
            });
        }
    }
    actions
}
