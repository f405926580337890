//! Files, blocks and attributes.

use oxisol_value::Str;

use super::lexer::{Token, TokenKind};
use super::parser::{Parsed, Parser};
use crate::body::remove_repeats;
use crate::{Attribute, Block, Body, Content, Diagnostic, Diagnostics, Label, Span};

/// A file with more errors than this is probably no configuration at all.
const MAX_ERRORS: usize = 20;

impl Parser<'_> {
    pub(crate) fn file(mut self) -> (Body, Diagnostics) {
        let mut content = Content::default();
        let mut recovered = false;
        while self.diagnostics.len() < MAX_ERRORS {
            // An error leaves these as they were where it happened.
            self.newlines = true;
            self.nesting = 0;
            match self.peek().kind {
                TokenKind::End => break,
                TokenKind::Newline => {
                    self.take();
                }
                // After a mistake, we may have resumed in the middle of a block.
                TokenKind::CloseBrace if recovered => self.skip_to_next_block(),
                _ => {
                    if let Err(error) = self.item(&mut content) {
                        self.diagnostics.push(error);
                        self.skip_to_next_block();
                        recovered = true;
                    }
                }
            }
        }
        (self.body(content, self.whole), self.diagnostics)
    }

    /// Resumes at the next unindented `word "label"` or `word {` that follows an unindented `}`.
    fn skip_to_next_block(&mut self) {
        let mut closed = false;
        while let [token, next, ..] = &self.tokens[self.index..] {
            if self.source[..token.start as usize].ends_with('\n') {
                closed |= token.kind == TokenKind::CloseBrace;
                if closed
                    && token.kind == TokenKind::Identifier
                    && matches!(next.kind, TokenKind::OpenQuote | TokenKind::OpenBrace)
                {
                    return;
                }
            }
            self.index += 1;
        }
    }

    fn body(&mut self, Content { mut attributes, blocks }: Content, span: Span) -> Body {
        remove_repeats(&mut attributes, "Attribute redefined", &mut self.diagnostics);
        Body::new(attributes, blocks, span)
    }

    pub(super) fn item(&mut self, content: &mut Content) -> Parsed<()> {
        let name = self.item_name()?;
        let is_block = self.peek().kind != TokenKind::Equals;
        match self.peek().kind {
            TokenKind::Equals => content.attributes.push(self.attribute(name)?),
            TokenKind::OpenBrace | TokenKind::OpenQuote | TokenKind::Identifier => {
                content.blocks.push(self.block(name)?)
            }
            _ => return Err(self.neither_argument_nor_block(name)),
        }
        if self.take_if(TokenKind::Newline) || self.peek().kind == TokenKind::End {
            return Ok(());
        }
        Err(self.unended_line(is_block))
    }

    pub(super) fn item_name(&mut self) -> Parsed<Token> {
        if self.peek().kind == TokenKind::Identifier { Ok(self.take()) } else { Err(self.missing_item_name()) }
    }

    fn attribute(&mut self, name: Token) -> Parsed<Attribute> {
        self.take();
        self.height = 0;
        let expr = self.expression()?;
        Ok(Attribute { name: self.text(name).into(), expr, name_span: self.span(name), span: self.since(name) })
    }

    fn block(&mut self, kind: Token) -> Parsed<Block> {
        let labels = self.labels()?;
        let header_span = self.since(kind);
        let open = self.take();
        let content = self.nested(|parser| {
            let content = parser.block_content(open);
            // Blocks do not add to the height of any expression.
            parser.height = 0;
            content
        })?;
        let body = self.body(content, self.since(open));
        let kind_span = self.span(kind);
        let span = self.since(kind);
        Ok(Block { kind: self.text(kind).into(), labels, body, kind_span, header_span, span })
    }

    /// Stops at the opening brace.
    pub(super) fn labels(&mut self) -> Parsed<Vec<Label>> {
        let mut labels = Vec::new();
        loop {
            let first = self.peek();
            let text: Str = match first.kind {
                TokenKind::OpenBrace => return Ok(labels),
                TokenKind::Identifier => self.take().text(self.source).into(),
                TokenKind::OpenQuote => self.plain_string("block label")?,
                _ => return Err(self.missing_block_brace()),
            };
            labels.push(Label { text, span: self.since(first) });
        }
    }

    fn block_content(&mut self, open: Token) -> Parsed<Content> {
        let mut content = Content::default();
        if !matches!(self.peek().kind, TokenKind::Newline | TokenKind::CloseBrace | TokenKind::End) {
            content.attributes.push(self.one_line_content(open)?);
            return Ok(content);
        }
        loop {
            match self.peek().kind {
                TokenKind::Newline => {
                    self.take();
                }
                TokenKind::CloseBrace => {
                    self.take();
                    return Ok(content);
                }
                TokenKind::End => return Err(self.unclosed(open)),
                _ => self.item(&mut content)?,
            }
        }
    }

    fn one_line_content(&mut self, open: Token) -> Parsed<Attribute> {
        const SUMMARY: &str = "Invalid single-argument block definition";
        let with_hint = |error: Diagnostic| {
            error.hint("a block on one line holds one argument at most; otherwise start a new line after the {")
        };
        let name = self.item_name()?;
        if self.peek().kind != TokenKind::Equals {
            let summary = match self.peek().kind {
                TokenKind::OpenBrace | TokenKind::OpenQuote | TokenKind::Identifier => "Argument definition required",
                _ => "Argument or block definition required",
            };
            return Err(with_hint(self.unexpected(summary, "an equals sign")));
        }
        let attribute = self.attribute(name)?;
        if self.peek().kind == TokenKind::End {
            return Err(self.unclosed(open));
        }
        self.expect(TokenKind::CloseBrace, SUMMARY, "the closing brace").map_err(with_hint)?;
        Ok(attribute)
    }
}
