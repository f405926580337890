//! A buffer of text for a terminal.

use std::fmt::{self, Write as _};
use std::io;

use crate::CHUNK_SIZE;
use crate::redactor::Redactor;

#[derive(Clone, Copy)]
pub(crate) enum Color {
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
    Cyan,
    BoldRed,
    BoldGreen,
    BoldYellow,
}

impl Color {
    fn code(self) -> &'static str {
        match self {
            Self::Bold => "\x1b[1m",
            Self::Dim => "\x1b[90m",
            Self::Red => "\x1b[31m",
            Self::Green => "\x1b[32m",
            Self::Yellow => "\x1b[33m",
            Self::Cyan => "\x1b[36m",
            Self::BoldRed => "\x1b[1;31m",
            Self::BoldGreen => "\x1b[1;32m",
            Self::BoldYellow => "\x1b[1;33m",
        }
    }
}

/// Text leaves only through [`Text::take`], which hides the secrets in it.
pub(crate) struct Text {
    buffer: String,
    redactor: Redactor,
    /// A diff's symbols stand in the first column, where a highlighter looks for them.
    pub(crate) leads_with_symbols: bool,
}

impl Text {
    pub(crate) fn new(redactor: &Redactor) -> Self {
        Self { buffer: String::new(), redactor: redactor.clone(), leads_with_symbols: false }
    }

    pub(crate) fn for_highlighting(redactor: &Redactor) -> Self {
        Self { leads_with_symbols: true, ..Self::new(redactor) }
    }

    pub(crate) fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Applies to what is in the buffer too.
    pub(crate) fn set_redactor(&mut self, redactor: Redactor) {
        self.redactor = redactor;
    }

    /// In bytes.
    pub(crate) fn len(&self) -> usize {
        self.buffer.len()
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        self.buffer.truncate(length);
    }

    /// How many characters were added since the buffer had this length.
    pub(crate) fn characters_since(&self, length: usize) -> usize {
        self.buffer[length..].chars().count()
    }

    /// Appends text of our own.
    pub(crate) fn push(&mut self, text: &str) {
        self.buffer.push_str(text);
    }

    /// Lets `write!` append with no result to check. The caller vouches for what it formats.
    pub(crate) fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        let _ = self.buffer.write_fmt(arguments);
    }

    /// Appends someone else's text, with a visible stand-in for each character that could drive the terminal.
    pub(crate) fn untrusted(&mut self, text: &str) {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return self.push(text);
        }
        self.buffer.extend(text.chars().map(|character| match character {
            '\t' => character,
            '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER),
            '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
            _ => character,
        }));
    }

    /// Also ends the line. A carriage return just before that is harmless, and is kept.
    pub(crate) fn untrusted_line(&mut self, line: &str) {
        let (line, ending) = line.strip_suffix('\r').map_or((line, "\n"), |line| (line, "\r\n"));
        self.untrusted(line);
        self.push(ending);
    }

    /// A line that a command printed. Its colours are dropped, since stand-ins for them would only be noise.
    pub(crate) fn command_output(&mut self, line: &str) {
        let mut parts = line.split("\x1b[");
        self.untrusted(parts.next().unwrap_or_default());
        for part in parts {
            let parameters = |character: char| character.is_ascii_digit() || matches!(character, ';' | '?');
            let rest = part.trim_start_matches(parameters);
            self.untrusted(rest.strip_prefix(|last: char| last.is_ascii_alphabetic()).unwrap_or(rest));
        }
        self.push("\n");
    }

    pub(crate) fn quoted(&mut self, text: &str) {
        oxisol_value::write_go_quoted(&mut self.buffer, text);
    }

    pub(crate) fn spaces(&mut self, mut count: usize) {
        const SPACES: &str = "                                ";
        while count > 0 {
            let step = count.min(SPACES.len());
            self.push(&SPACES[..step]);
            count -= step;
        }
    }

    pub(crate) fn paint(&mut self, color: Color, text: &str) {
        self.painted(color, |this| this.push(text));
    }

    pub(crate) fn painted(&mut self, color: Color, write: impl FnOnce(&mut Self)) {
        if !self.redactor.style().color {
            return write(self);
        }
        self.push(color.code());
        write(self);
        self.push("\x1b[0m");
    }

    /// Writes the buffer out if it is large.
    pub(crate) fn spill(&mut self, out: &mut dyn io::Write) -> io::Result<()> {
        if self.buffer.len() >= CHUNK_SIZE { self.flush(out) } else { Ok(()) }
    }

    pub(crate) fn flush(&mut self, out: &mut dyn io::Write) -> io::Result<()> {
        let mut text = self.take();
        out.write_all(text.as_bytes())?;
        // The next chunk uses the same memory.
        text.clear();
        self.buffer = text;
        Ok(())
    }

    /// Empties the buffer. It must not end in the middle of a value, where a secret would be cut in two.
    pub(crate) fn take(&mut self) -> String {
        self.redactor.finish(std::mem::take(&mut self.buffer))
    }
}

pub(crate) fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
