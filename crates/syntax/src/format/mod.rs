//! The canonical layout of a file, byte for byte that of `terraform fmt`.

mod layout;
mod spacing;
mod upgrade;

use crate::encoding::{Escapes, encoding_error};
use crate::native::lexer::{Start, lex};
use crate::native::parse_with_tokens;
use crate::{Diagnostic, Diagnostics, Source, Sources, Span};

/// The formatted contents of a file in the native syntax. A file with a syntax error is not formatted. Bytes in its
/// comments that are not UTF-8 stay as they are.
pub fn format(source: &Source) -> Result<Vec<u8>, Diagnostics> {
    // This also finds the errors, at their places in the file as it is.
    let formatted = format_text(source)?;
    if source.is_utf8() {
        return Ok(formatted.into_bytes());
    }
    let Some(escapes) = Escapes::unused_in(&source.text) else {
        let detail = format!("{} mixes bytes that are not valid UTF-8 with private-use characters.", source.name);
        return Err(encoding_error(detail, Span::default()).into());
    };
    let escaped = Sources::new().insert(source.name.clone(), escapes.escape(source));
    Ok(escapes.unescape(&format_text(&escaped)?))
}

fn format_text(source: &Source) -> Result<String, Diagnostics> {
    let (tokens, body, diagnostics) = parse_with_tokens(source)?;
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    match upgrade::upgrade(&source.text, &tokens, &body) {
        None => Ok(layout::lay_out(&source.text, &tokens)),
        Some(upgraded) => Ok(format_generated(&upgraded)?),
    }
}

/// Indents, spaces and aligns text that a program wrote. Its syntax is not checked, and nothing else changes.
pub fn format_generated(text: &str) -> Result<String, Diagnostic> {
    Ok(layout::lay_out(text, &lex(text, Span::default(), Start::Code)?))
}
