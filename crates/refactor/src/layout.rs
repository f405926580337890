//! Keeps the comments and the layout of a file through an edit.

use std::ops::Range;

use oxisol_syntax::{Block, Edit, Source, Span, format_generated};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// How a file is written.
pub(crate) struct Style {
    /// It is laid out as `fmt` would. Any other layout is its author's choice, and stays.
    is_formatted: bool,
}

impl Style {
    pub(crate) fn of(source: &Source) -> Self {
        let text = source.text.trim_start_matches(BYTE_ORDER_MARK);
        let has_layout = !text.is_empty() && !source.name.ends_with(".json");
        let is_formatted = has_layout && format_generated(text).is_ok_and(|formatted| formatted == text);
        Self { is_formatted }
    }

    /// A name of another length shifts the equals signs and the comments around it.
    pub(crate) fn lay_out(&self, edited: String) -> String {
        let text = edited.trim_start_matches(BYTE_ORDER_MARK);
        match format_generated(text) {
            Ok(formatted) if self.is_formatted => format!("{}{formatted}", &edited[..edited.len() - text.len()]),
            _ => edited,
        }
    }
}

/// The edits that remove runs of whole lines, which are in order. Each goes with the blank lines above it, or at the top
/// of the file with those below it.
pub(crate) fn removals(source: &Source, runs: impl IntoIterator<Item = Span>) -> Vec<Edit> {
    let text = source.text.as_str();
    let mut top = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
    let mut edits = Vec::new();
    for run in runs {
        let Range { mut start, mut end } = run.range();
        if text[top..start].trim_start().is_empty() {
            let blank = &text[end..text.len() - text[end..].trim_start().len()];
            start = top;
            end += blank.rfind('\n').map_or(0, |newline| newline + 1);
            top = end;
        } else {
            start = end_of_line(text, text[..start].trim_end().len());
        }
        edits.push(Edit::new(Span::new(source.id, start, end), ""));
    }
    edits
}

/// The whole lines of a top-level block, with the comments directly above it and the one after its closing brace.
pub(crate) fn with_comments(source: &Source, previous: Option<&Block>, block: &Block) -> Span {
    let text = source.text.as_str();
    let mut line_start = match previous {
        Some(previous) => end_of_line(text, previous.span.end as usize),
        None => text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len(),
    };
    let mut start = line_start;
    loop {
        let line_end = end_of_line(&text[..block.span.start as usize], line_start);
        if line_end >= block.span.start as usize && !text[line_start..line_end].ends_with('\n') {
            break;
        }
        if text[line_start..line_end].trim().is_empty() {
            start = line_end;
        }
        line_start = line_end;
    }
    Span::new(source.id, start, end_of_line(text, block.span.end as usize))
}

/// Just after the next line break that is not inside a `/* */` comment. Only comments and spaces may come before it.
fn end_of_line(text: &str, mut position: usize) -> usize {
    loop {
        let rest = text[position..].trim_start_matches([' ', '\t']);
        position = text.len() - rest.len();
        let Some(comment) = rest.strip_prefix("/*") else {
            return rest.find('\n').map_or(text.len(), |newline| position + newline + 1);
        };
        position = text.len() - comment.split_once("*/").map_or(0, |(_, after)| after.len());
    }
}
