//! The native syntax: a lexer, and a recursive-descent parser over its tokens.

mod collection;
mod cursor;
mod draft;
mod errors;
mod expression;
pub(crate) mod lexer;
pub(crate) mod parser;
mod structure;
mod template;

use crate::{Body, Code, Diagnostic, Diagnostics, Expr, Source, Span, Traversal};
pub use collection::ForHeader;
pub use cursor::Cursor;
pub use draft::parse_draft;
use lexer::{Start, Token, TokenKind};
use parser::Parser;

/// How deeply brackets, blocks and templates may nest.
pub const MAX_NESTING: usize = 256;

/// How deep an expression's tree may be. Each link of a chain such as `a + b + c` is one level.
pub const MAX_DEPTH: usize = 2000;

pub fn parse_file(source: &Source) -> (Body, Diagnostics) {
    let (body, errors) = file(source);
    (body, errors.into_iter().map(syntax_error).collect())
}

fn file(source: &Source) -> (Body, Diagnostics) {
    // A comment would run to the end of such a file, which would pass for an empty one.
    if !source.text.contains('\n')
        && let Some(at) = source.text.trim_end().find('\r')
    {
        let error = Diagnostic::error("Invalid line endings", "This file's lines end in a carriage return alone.");
        let error = error.at(Span::new(source.id, at, at + 1)).hint("save the file with LF or CRLF line endings");
        return (Body::default(), error.into());
    }
    match parse_with_tokens(source) {
        Ok((_, body, diagnostics)) => (body, diagnostics),
        Err(error) => (Body::default(), error.into()),
    }
}

/// Fails if the file cannot even be split into tokens.
pub(crate) fn parse_with_tokens(source: &Source) -> Result<(Vec<Token>, Body, Diagnostics), Diagnostic> {
    let tokens = lexer::lex(&source.text, source.whole(), Start::Code)?;
    let comments = tokens.iter().filter(|token| token.kind == TokenKind::Comment);
    source.check_encoding_outside(comments.map(|comment| comment.start as usize..comment.end as usize))?;
    let (body, diagnostics) = Parser::new(&source.text, source.whole(), &tokens).file();
    Ok((tokens, body, diagnostics))
}

/// Parses a text that is one expression. Newlines in it mean nothing.
pub fn parse_expression(source: &Source) -> Result<Expr, Diagnostic> {
    expression_at(&source.text, source.whole()).map_err(syntax_error)
}

/// Parses a text that is a template with no quotes around it, as `templatefile` reads.
pub fn parse_template(source: &Source) -> Result<Expr, Diagnostic> {
    template_at(&source.text, source.whole()).map_err(syntax_error)
}

/// Parses an address: a name, then attribute names and literal keys.
pub fn parse_traversal(source: &Source) -> Result<Traversal, Diagnostic> {
    traversal_at(&source.text, source.whole()).map_err(syntax_error)
}

pub(crate) fn expression_at(text: &str, span: Span) -> Result<Expr, Diagnostic> {
    Parser::new(text, span, &lexer::lex(text, span, Start::Code)?).whole_expression()
}

pub(crate) fn template_at(text: &str, span: Span) -> Result<Expr, Diagnostic> {
    Parser::new(text, span, &lexer::lex(text, span, Start::Template)?).whole_template()
}

pub(crate) fn traversal_at(text: &str, span: Span) -> Result<Traversal, Diagnostic> {
    Parser::new(text, span, &lexer::lex(text, span, Start::Code)?).whole_traversal()
}

/// Gives a parser's error the general code, unless it has a more exact one.
pub(crate) fn syntax_error(mut error: Diagnostic) -> Diagnostic {
    error.code.get_or_insert(Code::InvalidSyntax);
    error
}

pub(crate) fn too_deep(span: Span) -> Diagnostic {
    let detail = format!("Brackets, blocks and templates may nest {MAX_NESTING} levels deep, and these go deeper.");
    Diagnostic::error("Nested too deeply", detail).at(span)
}
