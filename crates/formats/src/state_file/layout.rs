//! Writes JSON with Go's two-space indentation, or with none.

use oxisol_value::json;

pub(super) struct Layout<'a> {
    pub(super) out: &'a mut Vec<u8>,
    is_indented: bool,
    depth: usize,
    /// The innermost open array or object has no member yet.
    is_empty: bool,
}

impl<'a> Layout<'a> {
    pub(super) fn new(out: &'a mut Vec<u8>, is_indented: bool) -> Self {
        Self { out, is_indented, depth: 0, is_empty: true }
    }

    pub(super) fn open(&mut self, bracket: u8) {
        self.out.push(bracket);
        self.depth += 1;
        self.is_empty = true;
    }

    pub(super) fn close(&mut self, bracket: u8) {
        self.depth = self.depth.saturating_sub(1);
        if !self.is_empty {
            self.break_line();
        }
        self.out.push(bracket);
        self.is_empty = false;
    }

    /// Starts a member.
    pub(super) fn item(&mut self) -> &mut Self {
        if !self.is_empty {
            self.out.push(b',');
        }
        self.is_empty = false;
        self.break_line();
        self
    }

    /// Starts a member whose name needs no escapes.
    #[inline]
    pub(super) fn field(&mut self, name: &'static str) -> &mut Self {
        self.item().out.push(b'"');
        self.out.extend_from_slice(name.as_bytes());
        self.out.push(b'"');
        self.colon()
    }

    pub(super) fn key(&mut self, name: &str) -> &mut Self {
        self.item().string(name);
        self.colon()
    }

    pub(super) fn string(&mut self, text: &str) {
        json::write_string(self.out, text);
    }

    pub(super) fn number(&mut self, number: impl itoa::Integer) {
        self.out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }

    pub(super) fn literal(&mut self, text: &'static str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    /// Writes a valid JSON text, copying it as it stands where its layout will do.
    pub(super) fn json(&mut self, text: &[u8]) {
        // An object that was read from a state at this same depth shows that by the indentation of its first member.
        let margin = |line: &[u8]| line.iter().take_while(|byte| **byte == b' ').count();
        let fits = text.strip_prefix(b"{\n").is_some_and(|rest| margin(rest) == 2 * (self.depth + 1));
        if fits || !self.is_indented { self.out.extend_from_slice(text) } else { self.lay_out(text) }
    }

    /// Writes a valid JSON text in this layout.
    pub(super) fn lay_out(&mut self, mut text: &[u8]) {
        let mut just_opened = false;
        while let [byte, rest @ ..] = text {
            let mut length = 1;
            if byte.is_ascii_whitespace() {
                text = rest;
                continue;
            }
            if std::mem::take(&mut just_opened) && !matches!(byte, b'}' | b']') {
                self.item();
            }
            match byte {
                b'{' | b'[' => {
                    self.open(*byte);
                    just_opened = true;
                }
                b'}' | b']' => self.close(*byte),
                b',' => {
                    self.item();
                }
                b':' => {
                    self.colon();
                }
                b'"' => {
                    length = string_length(text);
                    self.out.extend_from_slice(&text[..length]);
                }
                _ => self.out.push(*byte),
            }
            text = &text[length..];
        }
    }

    fn colon(&mut self) -> &mut Self {
        self.literal(if self.is_indented { ": " } else { ":" });
        self
    }

    fn break_line(&mut self) {
        if self.is_indented {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * self.depth, b' ');
        }
    }
}

/// Of the quoted string that `text` starts with.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    while let Some(offset) = text.get(length..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        length += offset + 1;
        if text[length - 1] == b'"' {
            return length;
        }
        // That was a backslash, so the next byte cannot end the string.
        length += 1;
    }
    text.len()
}
