//! A diagnostic in Terraform's JSON form.

use std::ops::Range;

use oxisol_syntax::Diagnostic;

use super::{Excerpts, Place};
use crate::json::Json;

/// In bytes. Terraform quotes whole lines however long, and so does this up to here.
const LONGEST_SNIPPET: usize = 4096;
/// Of a longer snippet, how much is kept on each side of the span, and how much of the span.
const REACH: usize = 160;
const LONGEST_HIGHLIGHT: usize = 1024;

impl Json {
    /// The form has no field for a hint, which therefore ends the detail.
    pub(crate) fn diagnostic(&mut self, diagnostic: &Diagnostic, excerpts: &mut Excerpts<'_>) {
        self.object(|json| {
            json.key("severity").string(if diagnostic.is_error() { "error" } else { "warning" });
            json.key("summary").string(&diagnostic.summary);
            match &diagnostic.hint {
                Some(hint) => json.key("detail").string(format!("{}\n\nhint: {hint}", diagnostic.detail).trim_start()),
                None => json.key("detail").string(&diagnostic.detail),
            }
            json.text("address", diagnostic.address.as_deref().unwrap_or_default());
            let Some(place) = excerpts.place(diagnostic) else { return };
            json.key("range").object(|json| json.range(&place));
            if place.is_quotable() {
                json.key("snippet").object(|json| json.snippet(diagnostic, &place, excerpts));
            }
        });
    }

    fn range(&mut self, Place { source, span }: &Place) {
        self.key("filename").string(&source.name);
        // An empty range is widened, so that editors have something to underline.
        let widening = usize::from(span.start == span.end);
        for (field, byte, widening) in [("start", span.start, 0), ("end", span.end, widening)] {
            let position = source.position(byte);
            self.key(field).object(|json| {
                json.key("line").number(position.line);
                json.key("column").number(position.column + widening);
                json.key("byte").number(position.byte + widening);
            });
        }
    }

    fn snippet(&mut self, diagnostic: &Diagnostic, place: &Place, excerpts: &mut Excerpts<'_>) {
        let line = place.source.line_number(place.span.start);
        let Range { start, end } = quoted_range(place);
        let code = place.source.text.get(start..end).unwrap_or_default();
        let offset = |byte: u32| (byte as usize).saturating_sub(start).min(code.len());
        match excerpts.enclosing_block(place) {
            Some(block) => self.key("context").string(block),
            None => self.key("context").raw(b"null"),
        }
        self.key("code").string(code);
        self.key("start_line").number(line);
        self.key("highlight_start_offset").number(offset(place.span.start));
        self.key("highlight_end_offset").number(offset(place.span.end.max(place.span.start + 1)));
        self.key("values").array(&diagnostic.values, |json, value| {
            json.object(|json| {
                json.key("traversal").string(&value.reference);
                json.key("statement").string(&value.statement);
            });
        });
    }
}

/// The lines that the span touches. A generated file may be one line with thousands of errors, and quoting all of it
/// for each would make the output grow with the square of its size.
fn quoted_range(Place { source, span }: &Place) -> Range<usize> {
    let lines = source.lines_of(*span);
    let (start, _) = source.line(*lines.start()).unwrap_or_default();
    let end = source.line(*lines.end()).map_or(start, |(offset, text)| offset + text.len());
    if end - start <= LONGEST_SNIPPET {
        return start..end;
    }
    let span = span.range();
    let from = span.start.saturating_sub(REACH).clamp(start, end);
    let to = (span.end.min(span.start + LONGEST_HIGHLIGHT) + REACH).clamp(from, end);
    source.text.floor_char_boundary(from)..source.text.floor_char_boundary(to)
}
