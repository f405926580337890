//! Unicode normalisation and Go's quoting.

use std::borrow::Cow;

use unicode_general_category::{GeneralCategory, get_general_category};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_segmentation::UnicodeSegmentation;

use crate::Str;

/// The text in Unicode normal form C.
pub fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfc().collect())
    }
}

pub(crate) fn normalize_shared(text: Str) -> Str {
    match normalize(&text) {
        Cow::Borrowed(_) => text,
        Cow::Owned(normal) => normal.into(),
    }
}

/// The part of a prefix that survives whatever is appended: a combining mark could alter the last character.
pub(crate) fn stable_prefix(prefix: &str) -> Str {
    const DELIMITERS: &str = "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'";
    let prefix = normalize(prefix);
    match prefix.grapheme_indices(true).next_back() {
        Some((start, last)) if last.len() != 1 || !DELIMITERS.contains(last) => prefix[..start].into(),
        _ => prefix.into(),
    }
}

/// The text as Go's `%q` prints it.
pub fn go_quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    write_go_quoted(&mut out, text);
    out
}

/// Appends the text as Go's `%q` prints it.
pub fn write_go_quoted(out: &mut String, text: &str) {
    out.push('"');
    let plain = text.bytes().position(|byte| !matches!(byte, b' '..=b'~') || byte == b'"' || byte == b'\\');
    let (plain, rest) = text.split_at(plain.unwrap_or(text.len()));
    out.push_str(plain);
    for character in rest.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            ' '..='~' => out.push(character),
            '\x07' => out.push_str("\\a"),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\x0b' => out.push_str("\\v"),
            '\0'..='\x7f' => out.push_str(&format!("\\x{:02x}", character as u32)),
            _ if is_printable(character) => out.push(character),
            '\0'..='\u{ffff}' => out.push_str(&format!("\\u{:04x}", character as u32)),
            _ => out.push_str(&format!("\\U{:08x}", character as u32)),
        }
    }
    out.push('"');
}

/// Whether the character leaves a mark on the page. No kind of space does.
pub fn is_printable(character: char) -> bool {
    use GeneralCategory::*;
    !matches!(
        get_general_category(character),
        Control | Format | Surrogate | PrivateUse | Unassigned | SpaceSeparator | LineSeparator | ParagraphSeparator
    )
}
