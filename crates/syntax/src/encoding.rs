//! Files that are not wholly UTF-8.
//!
//! Editors on Windows still save files as Windows-1252, and Terraform never decodes a comment. So a `©` or an `é` in a
//! comment must not stop a run, and `fmt` must write it back as it was.

use std::ops::Range;

use crate::{Code, Diagnostic, Source, Span};

/// A byte of a file that is no part of a UTF-8 character.
#[derive(Clone, Copy)]
pub(crate) struct InvalidByte {
    /// Of the character that stands for it in the source's text.
    pub(crate) offset: usize,
    pub(crate) byte: u8,
}

/// By its byte order mark, or by the zero bytes between its first characters.
pub(crate) fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, ..])
}

/// The text of a file, with one `stand_in` for each invalid byte.
pub(crate) fn decode(bytes: &[u8], stand_in: char) -> (String, Vec<InvalidByte>) {
    let mut text = String::with_capacity(bytes.len());
    let mut invalid_bytes = Vec::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for &byte in chunk.invalid() {
            invalid_bytes.push(InvalidByte { offset: text.len(), byte });
            text.push(stand_in);
        }
    }
    (text, invalid_bytes)
}

pub(crate) fn encoding_error(detail: String, span: Span) -> Diagnostic {
    Diagnostic::error("Invalid character encoding", detail)
        .code(Code::InvalidEncoding)
        .at(span)
        .hint("save the file as UTF-8")
}

impl Source {
    /// Whether the text is exactly what the file holds.
    pub fn is_utf8(&self) -> bool {
        self.invalid_bytes.is_empty()
    }

    /// Fails if this part of the text stands for a byte that is not UTF-8. Whoever reads a text from
    /// [`crate::Sources::load`] without this crate's parsers must check all that is not a comment.
    pub fn check_encoding(&self, range: Range<usize>) -> Result<(), Diagnostic> {
        let first = self.invalid_bytes.partition_point(|invalid| invalid.offset < range.start);
        let Some(&InvalidByte { offset, .. }) = self.invalid_bytes.get(first) else { return Ok(()) };
        if offset >= range.end {
            return Ok(());
        }
        let detail = format!(
            "Line {} of {} has bytes outside a comment that are not valid UTF-8. The file may be saved as Windows-1252.",
            self.line_number(offset as u32),
            self.name
        );
        Err(encoding_error(detail, Span::new(self.id, offset, self.text.ceil_char_boundary(offset + 1))))
    }

    /// As [`Source::check_encoding`], for all but the `comments`, which are in the order of the text.
    pub(crate) fn check_encoding_outside(
        &self,
        comments: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<(), Diagnostic> {
        if self.is_utf8() {
            return Ok(());
        }
        let mut checked_to = 0;
        for comment in comments {
            self.check_encoding(checked_to..comment.start)?;
            checked_to = comment.end;
        }
        self.check_encoding(checked_to..self.text.len())
    }
}

/// Carries the invalid bytes of a file through code that rewrites its text. Each travels as a private-use character,
/// which like the byte is one column wide, from a block of them that the file itself does not use.
pub(crate) struct Escapes {
    /// The character for the byte 0.
    block: u32,
}

impl Escapes {
    /// `None` only for a file that has a character from each of the 512 blocks.
    pub(crate) fn unused_in(text: &str) -> Option<Self> {
        const PRIVATE_USE: Range<u32> = 0xf_0000..0x11_0000;
        let private = text.chars().map(u32::from).filter(|character| PRIVATE_USE.contains(character));
        let used: foldhash::HashSet<u32> = private.map(|character| character & !0xff).collect();
        PRIVATE_USE.step_by(0x100).find(|block| !used.contains(block)).map(|block| Self { block })
    }

    pub(crate) fn escape(&self, source: &Source) -> String {
        let mut text = String::new();
        let mut copied_to = 0;
        for &InvalidByte { offset, byte } in &source.invalid_bytes {
            text.push_str(&source.text[copied_to..offset]);
            text.extend(char::from_u32(self.block + u32::from(byte)));
            copied_to = source.text.ceil_char_boundary(offset + 1);
        }
        text + &source.text[copied_to..]
    }

    pub(crate) fn unescape(&self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(text.len());
        for character in text.chars() {
            match u32::from(character).checked_sub(self.block).and_then(|offset| u8::try_from(offset).ok()) {
                Some(byte) => bytes.push(byte),
                None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        bytes
    }
}
