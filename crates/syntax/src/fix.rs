//! Changes to source texts that mend a mistake.

use std::cmp::Reverse;

use crate::{Source, Span};

/// Other text for a span. An empty span inserts the text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

impl Edit {
    pub fn new(span: Span, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }
}

/// One way to mend a mistake. Its edits are made together. They may lie in several files, and do not overlap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fix {
    /// What the edits do, as advice to the user.
    pub title: String,
    pub edits: Vec<Edit>,
    /// The author may have meant something else, so only a person may choose this fix.
    pub is_guess: bool,
}

impl Fix {
    /// The only likely way to mend the mistake.
    pub fn new(title: impl Into<String>, edits: Vec<Edit>) -> Self {
        Self { title: title.into(), edits, is_guess: false }
    }

    pub fn guess(title: impl Into<String>, edits: Vec<Edit>) -> Self {
        Self { is_guess: true, ..Self::new(title, edits) }
    }
}

impl Source {
    /// The line ending for text that is added: that of the first line.
    pub fn newline(&self) -> &'static str {
        if self.text.split_once('\n').is_some_and(|(first_line, _)| first_line.ends_with('\r')) { "\r\n" } else { "\n" }
    }

    /// The text under `span`, after those of `edits` that lie in it. Of two edits that overlap, the one that starts
    /// first is made; if they start together, the longer one, or else the earlier in the list.
    pub fn edited<'e>(&self, span: Span, edits: impl IntoIterator<Item = &'e Edit>) -> String {
        let mut edits: Vec<&Edit> = edits.into_iter().filter(|edit| span.contains(edit.span)).collect();
        edits.sort_by_key(|edit| (edit.span.start, Reverse(edit.span.end)));

        let mut text = String::new();
        let mut copied_to = span.start;
        for edit in edits {
            if edit.span.start < copied_to {
                continue;
            }
            text.push_str(self.slice(Span { start: copied_to, end: edit.span.start, ..span }));
            text.push_str(&edit.text);
            copied_to = edit.span.end;
        }
        text.push_str(self.slice(Span { start: copied_to, ..span }));
        text
    }
}
