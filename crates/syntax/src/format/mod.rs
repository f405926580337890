//! The canonical layout of a file, byte for byte that of `terraform fmt`.

mod layout;
mod spacing;
mod upgrade;

use crate::native::lexer::{Start, lex};
use crate::native::parser::Parser;
use crate::{Diagnostic, Diagnostics, Source, Span};

/// The formatted text of a file in the native syntax. A file with a syntax error is not formatted.
pub fn format(source: &Source) -> Result<String, Diagnostics> {
    let tokens = lex(&source.text, source.whole(), Start::Code)?;
    let (body, diagnostics) = Parser::new(&source.text, source.whole(), &tokens).file();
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
