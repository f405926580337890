//! The layout of `fmt`.

use std::time::Duration;

use lsp_types::{DocumentFormattingParams, Range, TextEdit};
use oxisol_syntax::{Sources, format};
use similar::{DiffTag, TextDiff};

use crate::lines::Lines;
use crate::paths;
use crate::workspace::Workspace;

/// After this long, the comparison settles for larger edits with the same result.
const LONGEST_COMPARISON: Duration = Duration::from_millis(200);

/// Only the lines that change are replaced, which keeps the editor's cursor and marks in place.
///
/// A file with a syntax error is left alone. That is no failure, since editors format on each save.
pub(crate) fn edits(workspace: &Workspace, params: DocumentFormattingParams) -> Option<Vec<TextEdit>> {
    let (path, document) = workspace.document(&params.text_document.uri)?;
    if paths::is_json(path) {
        return None;
    }
    let formatted = String::from_utf8(format(&Sources::new().insert("", document.text.clone())).ok()?).ok()?;
    let comparison = TextDiff::configure().timeout(LONGEST_COMPARISON).diff_lines(document.text.as_str(), &formatted);

    let lines = Lines::new(document.text.clone());
    let mut edits = Vec::new();
    let mut start = 0;
    for operation in comparison.ops() {
        let end = start + comparison.old_slices()[operation.old_range()].iter().map(|line| line.len()).sum::<usize>();
        if operation.tag() != DiffTag::Equal {
            let text = comparison.new_slices()[operation.new_range()].concat();
            edits.push(TextEdit::new(Range::new(lines.position(start), lines.position(end)), text));
        }
        start = end;
    }
    Some(edits)
}
