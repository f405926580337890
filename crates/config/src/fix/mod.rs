//! Hints that can be pasted: text to add to a module, and whole lines to put in place of others.

mod built;

use std::fmt;
use std::sync::Arc;

use oxisol_syntax::{Attribute, Block, Source, Span, format_generated};

pub use built::explain_built_references;

/// Other text for a span.
#[derive(Clone, Debug)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Edit {
    pub fn new(span: Span, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }
}

pub fn is_within(inner: Span, outer: Span) -> bool {
    inner.file == outer.file && outer.start <= inner.start && inner.end <= outer.end
}

/// The text under `span`, with those of `edits` that lie in it. Of two that overlap, the outer or else the first wins.
pub fn edited<'e>(source: &Source, span: Span, edits: impl IntoIterator<Item = &'e Edit>) -> String {
    let mut edits: Vec<_> = edits.into_iter().filter(|edit| is_within(edit.span, span)).collect();
    edits.sort_by_key(|edit| (edit.span.start, std::cmp::Reverse(edit.span.end)));
    let (mut text, mut done) = (String::new(), span.start);
    for edit in edits {
        if edit.span.start >= done {
            text.extend([source.slice(Span { start: done, end: edit.span.start, ..span }), &edit.text]);
            done = edit.span.end;
        }
    }
    text.push_str(source.slice(Span { start: done, ..span }));
    text.replace("\r\n", "\n")
}

/// A block or an argument, laid out as `fmt` would inside `depth` blocks, but for the indentation of its first line.
pub fn laid_out(text: &str, depth: usize) -> String {
    // Only the formatter knows which lines belong to a heredoc, and must not be indented.
    let nested = format!("{}{text}\n{}", "b {\n".repeat(depth), "}\n".repeat(depth));
    let Ok(formatted) = format_generated(&nested) else { return text.to_owned() };
    let lines: Vec<_> = formatted.lines().collect();
    lines.get(depth..lines.len().saturating_sub(depth)).unwrap_or_default().join("\n").trim_start().to_owned()
}

/// Calls `visit` on each argument in a block of the native syntax, with the blocks that lead to it, `block` first.
pub fn visit_arguments<'a>(block: &'a Block, visit: &mut impl FnMut(&[&'a Block], &'a Attribute)) {
    let mut path = Vec::new();
    let mut pending = vec![(0, block)];
    while let Some((depth, block)) = pending.pop() {
        let Some(content) = block.body.as_native() else { continue };
        path.truncate(depth);
        path.push(block);
        content.attributes.iter().for_each(|attribute| visit(&path, attribute));
        pending.extend(content.blocks.iter().rev().map(|inner| (depth + 1, inner)));
    }
}

/// `wanted`, with a number after it if that is taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    std::iter::once(wanted.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// The hint for a misspelt name: those that there are. `None` if there are none.
pub fn listing<'a>(what: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const MOST_LISTED: usize = 200;
    let mut listed: Vec<&str> = names.into_iter().take(MOST_LISTED + 1).collect();
    if let Some(last) = listed.get_mut(MOST_LISTED) {
        *last = "...";
    }
    (!listed.is_empty()).then(|| format!("the {what} are {}", listed.join(", ")))
}

/// Displays as a hint.
pub struct Fix {
    advice: String,
    additions: Vec<(&'static str, String)>,
    edits: Vec<(Arc<Source>, Edit)>,
}

impl Fix {
    pub fn new(advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), additions: Vec::new(), edits: Vec::new() }
    }

    /// For the module that the diagnostic points into.
    #[must_use]
    pub fn adding(mut self, blocks: &str) -> Self {
        self.additions.push(("this module", laid_out(blocks, 0)));
        self
    }

    /// `blocks` are already laid out.
    #[must_use]
    pub fn adding_to_root(mut self, blocks: String) -> Self {
        self.additions.push(("the root module", blocks));
        self
    }

    #[must_use]
    pub fn editing(mut self, source: &Arc<Source>, edits: impl IntoIterator<Item = Edit>) -> Self {
        self.edits.extend(edits.into_iter().map(|edit| (source.clone(), edit)));
        self
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.advice)?;
        for (module, blocks) in &self.additions {
            write!(formatter, "\n\nAdd to {module}:\n\n{blocks}")?;
        }
        let mut edits: Vec<_> = self.edits.iter().collect();
        edits.sort_by_key(|(_, edit)| edit.span);
        let share_a_line = |(source, one): &&(Arc<Source>, Edit), (_, next): &&(Arc<Source>, Edit)| {
            one.span.file == next.span.file && source.line_number(next.span.start) <= source.line_number(one.span.end)
        };
        // The last lines come first, so that pasting one part does not change the numbers of the next.
        for group in edits.chunk_by(share_a_line).rev() {
            let (source, edit) = group[0];
            let first = source.line_number(edit.span.start);
            let last = group.iter().map(|(_, edit)| source.line_number(edit.span.end)).max().unwrap_or(first);
            let (Some((start, _)), Some((offset, line))) = (source.line(first), source.line(last)) else { continue };
            let text = edited(source, Span::new(source.id, start, offset + line.len()), group.iter().map(|it| &it.1));
            let lines = if first == last { format!("line {first}") } else { format!("lines {first} to {last}") };
            write!(formatter, "\n\nReplace {lines} of {} with:\n\n{text}", source.name)?;
        }
        Ok(())
    }
}
