//! Converts between byte offsets and the protocol's positions, whose columns count UTF-16 code units.

use lsp_types::{Position, Range};
use oxisol_syntax::Span;
use oxisol_value::Str;

pub(crate) struct Lines {
    text: Str,
    starts: Vec<usize>,
}

impl Lines {
    pub(crate) fn new(text: Str) -> Self {
        let bytes = text.as_bytes();
        // The protocol also ends a line at a carriage return alone.
        let ends_line = |at: &usize| bytes[*at] == b'\n' || bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        let later = (0..bytes.len()).filter(ends_line).map(|at| at + 1);
        let starts = std::iter::once(0).chain(later).collect();
        Self { text, starts }
    }

    /// A position past the end of its line means that end, and one past the last line means the end of the text.
    pub(crate) fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() };
        let mut column = 0;
        for (offset, character) in self.text[start..].char_indices() {
            if column >= position.character as usize || matches!(character, '\n' | '\r') {
                return start + offset;
            }
            column += character.len_utf16();
        }
        self.text.len()
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|start| *start <= offset) - 1;
        let before = &self.text[self.starts[line]..offset];
        let column = if before.is_ascii() { before.len() } else { before.encode_utf16().count() };
        Position::new(line as u32, column as u32)
    }

    pub(crate) fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start as usize), self.position(span.end as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_count_utf16_under_each_line_ending() {
        let lines = Lines::new("a\r\n😀é=1\rb\n".into());
        for (offset, line, column) in [(0, 0, 0), (3, 1, 0), (7, 1, 2), (9, 1, 3), (12, 2, 0), (14, 3, 0)] {
            assert_eq!(lines.position(offset), Position::new(line, column));
            assert_eq!(lines.offset(Position::new(line, column)), offset);
        }
        assert_eq!(lines.offset(Position::new(0, 99)), 1);
        assert_eq!(lines.offset(Position::new(99, 0)), 14);
        // The middle of a surrogate pair is no place in the text.
        assert_eq!(lines.offset(Position::new(1, 1)), 7);
    }
}
