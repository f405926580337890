//! The parser's place in the tokens, and its limits.

use super::lexer::{Token, TokenKind};
use super::{MAX_DEPTH, MAX_NESTING, too_deep};
use crate::{Diagnostic, Diagnostics, Span};

pub(super) type Parsed<T> = Result<T, Diagnostic>;

pub(crate) struct Parser<'a> {
    pub(super) source: &'a str,
    /// Where `source` lies in its file.
    pub(super) whole: Span,
    /// False for a JSON string with escapes, whose offsets are not the file's. Each span is then the whole string.
    exact: bool,
    pub(super) tokens: &'a [Token],
    pub(super) index: usize,
    /// The last token taken.
    pub(super) previous: Token,
    /// Whether a newline is a token here. Inside most brackets it is only space.
    pub(super) newlines: bool,
    pub(super) nesting: usize,
    /// An upper bound on the height of what the innermost `nested` has built so far.
    pub(super) height: usize,
    /// Errors that do not stop the parser.
    pub(super) diagnostics: Diagnostics,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(source: &'a str, whole: Span, tokens: &'a [Token]) -> Parser<'a> {
        Parser {
            source,
            whole,
            exact: whole.range().len() == source.len(),
            tokens,
            index: 0,
            previous: Token { kind: TokenKind::Newline, start: 0, end: 0 },
            newlines: false,
            nesting: 0,
            height: 0,
            diagnostics: Diagnostics::new(),
        }
    }

    #[inline]
    pub(super) fn peek(&mut self) -> Token {
        loop {
            let token = self.tokens[self.index];
            if token.kind != TokenKind::Comment && (self.newlines || token.kind != TokenKind::Newline) {
                return token;
            }
            self.index += 1;
        }
    }

    /// Takes the next token. The end is never passed.
    #[inline]
    pub(super) fn take(&mut self) -> Token {
        self.previous = self.peek();
        if self.previous.kind != TokenKind::End {
            self.index += 1;
        }
        self.previous
    }

    #[inline]
    pub(super) fn take_if(&mut self, kind: TokenKind) -> bool {
        let found = self.peek().kind == kind;
        if found {
            self.take();
        }
        found
    }

    pub(super) fn at_keyword(&mut self, keyword: &str) -> bool {
        let token = self.peek();
        token.kind == TokenKind::Identifier && self.text(token) == keyword
    }

    /// Takes a token of this kind. `wanted` describes it in the error.
    #[inline]
    pub(super) fn expect(&mut self, kind: TokenKind, summary: &str, wanted: &str) -> Parsed<Token> {
        if self.peek().kind == kind { Ok(self.take()) } else { Err(self.unexpected(summary, wanted)) }
    }

    pub(super) fn text(&self, token: Token) -> &'a str {
        token.text(self.source)
    }

    pub(super) fn span(&self, token: Token) -> Span {
        let base = self.whole.start;
        if self.exact { Span { start: base + token.start, end: base + token.end, ..self.whole } } else { self.whole }
    }

    /// From the start of `first` to the end of the last token taken.
    pub(super) fn since(&self, first: Token) -> Span {
        self.span(Token { end: self.previous.end, ..first })
    }

    /// Parses one level down. All recursion passes through here.
    #[inline]
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting > MAX_NESTING {
            return Err(too_deep(self.span(self.previous)));
        }
        self.nesting += 1;
        let siblings = std::mem::take(&mut self.height);
        let parsed = parse(self)?;
        self.grow()?;
        self.height = self.height.max(siblings);
        self.nesting -= 1;
        Ok(parsed)
    }

    /// Counts a node that was put on top of what was parsed before it.
    #[inline]
    pub(super) fn grow(&mut self) -> Parsed<()> {
        self.height += 1;
        if self.height > MAX_DEPTH { Err(self.too_long()) } else { Ok(()) }
    }

    #[cold]
    fn too_long(&self) -> Diagnostic {
        let detail = format!("An expression may chain and nest {MAX_DEPTH} operations deep, and this one goes deeper.");
        Diagnostic::error("Expression nested too deeply", detail)
            .at(self.span(self.previous))
            .hint("split it into local values, or pass a list to a function such as sum, alltrue or anytrue")
    }
}
