//! Templates: quoted strings, heredocs and template files.
//!
//! A template is first read as a flat list of pieces, because strip markers and a heredoc's indentation act on
//! neighbours, whichever directives they belong to.

use std::borrow::Cow;
use std::sync::Arc;

use oxisol_value::{Str, Value};

use super::collection::ForHeader;
use super::lexer::{Token, TokenKind};
use super::parser::{Parsed, Parser};
use crate::{Conditional, Diagnostic, Expr, ExprKind, Span};

enum Piece<'a> {
    Text(Cow<'a, str>),
    Interpolation(Expr),
    If(Expr),
    For(ForHeader),
    /// `else`, `endif` or `endfor`.
    Closer(&'a str),
}

type Pieces<'a> = std::vec::IntoIter<(Piece<'a>, Span)>;

/// What lies before a closing directive, and that directive.
struct Section<'a> {
    parts: Vec<Expr>,
    closer: Option<(&'a str, Span)>,
}

impl<'a> Parser<'a> {
    pub(super) fn whole_template(mut self) -> Parsed<Expr> {
        Ok(Expr::new(self.template(self.previous, TokenKind::End)?, self.whole))
    }

    pub(super) fn string(&mut self) -> Parsed<ExprKind> {
        if let Some(text) = self.take_plain_string()? {
            return Ok(ExprKind::Literal(Value::from(text)));
        }
        let open = self.take();
        self.template(
            open,
            if open.kind == TokenKind::OpenQuote { TokenKind::CloseQuote } else { TokenKind::CloseHeredoc },
        )
    }

    /// A quoted string where no template is allowed. `role` names it in the error.
    pub(super) fn plain_string(&mut self, role: &str) -> Parsed<Str> {
        if let Some(text) = self.take_plain_string()? {
            return Ok(text);
        }
        self.take();
        self.take_if(TokenKind::Text);
        Err(self.unexpected("Invalid string literal", &format!("a closing quote, since a {role} is fixed text")))
    }

    fn take_plain_string(&mut self) -> Parsed<Option<Str>> {
        let (text, count) = match self.tokens[self.index..] {
            [Token { kind: TokenKind::OpenQuote, .. }, Token { kind: TokenKind::CloseQuote, .. }, ..] => {
                (Str::new(), 1)
            }
            [_, text @ Token { kind: TokenKind::Text, .. }, Token { kind: TokenKind::CloseQuote, .. }, ..] => {
                (Str::from(&*self.unescape(text, true)?), 2)
            }
            _ => return Ok(None),
        };
        self.index += count;
        self.take();
        Ok(Some(text))
    }

    fn template(&mut self, open: Token, close: TokenKind) -> Parsed<ExprKind> {
        let outer = std::mem::replace(&mut self.newlines, false);
        let pieces = self.pieces(open, close)?;
        self.newlines = outer;
        self.assemble(pieces, self.text(open).starts_with("<<-"))
    }

    fn pieces(&mut self, open: Token, close: TokenKind) -> Parsed<Vec<(Piece<'a>, Span)>> {
        let mut pieces: Vec<(Piece<'a>, Span)> = Vec::new();
        loop {
            let after_strip =
                self.previous.kind == TokenKind::CloseSequence && self.text(self.previous).starts_with('~');
            let first = self.peek();
            let piece = match first.kind {
                TokenKind::Text => {
                    self.take();
                    let mut text = self.unescape(first, close == TokenKind::CloseQuote)?;
                    if after_strip {
                        narrow(&mut text, str::trim_start);
                    }
                    Piece::Text(text)
                }
                TokenKind::OpenInterpolation | TokenKind::OpenDirective => {
                    if self.text(first).ends_with('~')
                        && let Some((Piece::Text(text), _)) = pieces.last_mut()
                    {
                        narrow(text, str::trim_end);
                    }
                    self.sequence()?
                }
                kind if kind == close => {
                    self.take();
                    return Ok(pieces);
                }
                _ => return Err(self.unclosed_template(open)),
            };
            pieces.push((piece, self.since(first)));
        }
    }

    fn sequence(&mut self) -> Parsed<Piece<'a>> {
        let open = self.take();
        let word = self.peek().text(self.source);
        let piece = match open.kind {
            TokenKind::OpenInterpolation => Piece::Interpolation(self.expression()?),
            _ => self.directive()?,
        };
        if self.take_if(TokenKind::CloseSequence) { Ok(piece) } else { Err(self.unclosed_sequence(open, word)) }
    }

    fn directive(&mut self) -> Parsed<Piece<'a>> {
        const KEYWORDS: [&str; 5] = ["if", "else", "endif", "for", "endfor"];
        let word = self.peek().text(self.source);
        if !KEYWORDS.contains(&word) {
            let is_word = self.peek().kind == TokenKind::Identifier;
            let summary = if is_word { "Invalid template control keyword" } else { "Invalid template directive" };
            let error = self.unexpected(summary, "if, else, endif, for or endfor");
            return Err(error.suggest(word, KEYWORDS).hint("for a literal %{, write %%{"));
        }
        self.take();
        match word {
            "if" => self.expression().map(Piece::If),
            "for" => self.for_header("Invalid 'for' directive").map(Piece::For),
            _ => Ok(Piece::Closer(word)),
        }
    }

    fn assemble(&mut self, mut pieces: Vec<(Piece<'a>, Span)>, is_indented: bool) -> Parsed<ExprKind> {
        if let [(Piece::Interpolation(inner), _)] = &pieces[..] {
            return Ok(ExprKind::Interpolation(Arc::new(inner.clone())));
        }
        if is_indented {
            remove_indentation(&mut pieces);
        }
        let section = self.section(&mut pieces.into_iter(), self.height)?;
        match section.closer {
            None => Ok(join(section.parts)),
            Some((word, span)) => {
                let detail = format!("This %{{ {word} }} has no directive to belong to.");
                Err(Diagnostic::error(format!("Unexpected {word} directive"), detail).at(span))
            }
        }
    }

    /// `height` is that of the tallest expression in any piece.
    fn section(&mut self, pieces: &mut Pieces<'a>, height: usize) -> Parsed<Section<'a>> {
        self.height = height;
        let mut parts = Vec::with_capacity(pieces.len().min(8));
        while let Some((piece, mut span)) = pieces.next() {
            parts.push(match piece {
                Piece::Text(mut text) => {
                    while let [(Piece::Text(more), end), ..] = pieces.as_slice() {
                        text.to_mut().push_str(more);
                        span = span.to(*end);
                        pieces.next();
                    }
                    Expr::literal(Value::from(&*text), span)
                }
                Piece::Interpolation(expr) => expr,
                Piece::If(condition) => self.nested(|parser| parser.if_directive(condition, span, pieces, height))?,
                Piece::For(header) => self.nested(|parser| {
                    let (value, _, end) = parser.branch(pieces, height, span, &["endfor"])?;
                    Ok(Expr::new(ExprKind::TemplateFor(Arc::new(header.with_value(value))), span.to(end)))
                })?,
                Piece::Closer(word) => return Ok(Section { parts, closer: Some((word, span)) }),
            });
        }
        Ok(Section { parts, closer: None })
    }

    fn if_directive(&mut self, condition: Expr, open: Span, pieces: &mut Pieces<'a>, height: usize) -> Parsed<Expr> {
        let (if_true, word, end) = self.branch(pieces, height, open, &["endif", "else"])?;
        let (if_false, _, end) = match word {
            "else" => self.branch(pieces, height, end, &["endif"])?,
            _ => (Expr::literal(Value::from(""), end), word, end),
        };
        Ok(Expr::new(ExprKind::Conditional(Arc::new(Conditional { condition, if_true, if_false })), open.to(end)))
    }

    /// The template from `open` to one of `closers`, and that closer.
    fn branch(
        &mut self,
        pieces: &mut Pieces<'a>,
        height: usize,
        open: Span,
        closers: &[&str],
    ) -> Parsed<(Expr, &'a str, Span)> {
        let Section { parts, closer } = self.nested(|parser| parser.section(pieces, height))?;
        let (summary, found, span) = match closer {
            Some((word, end)) if closers.contains(&word) => {
                return Ok((Expr::new(join(parts), open.to(end)), word, end));
            }
            Some((word, span)) => (format!("Unexpected {word} directive"), format!("%{{ {word} }}"), span),
            None => (
                "Unexpected end of template".to_owned(),
                "the end of the template".to_owned(),
                self.span(self.previous),
            ),
        };
        let detail = format!("Expected %{{ {} }}, but found {found}.", closers[0]);
        Err(Diagnostic::error(summary, detail).at(span))
    }

    fn unescape(&self, token: Token, backslashes: bool) -> Parsed<Cow<'a, str>> {
        let mut rest = self.text(token);
        let next_escape = |text: &str| memchr::memchr2(b'\\', b'{', text.as_bytes());
        if next_escape(rest).is_none() {
            return Ok(Cow::Borrowed(rest));
        }
        let mut text = String::with_capacity(rest.len());
        while let Some(at) = next_escape(rest) {
            let (before, special) = rest.split_at(at);
            // `$${` and `%%{` stand for `${` and `%{`.
            let doubled = special.starts_with('{') && (before.ends_with("$$") || before.ends_with("%%"));
            text.push_str(&before[..at - usize::from(doubled)]);
            let (character, length) = match special.as_bytes()[0] {
                b'\\' if backslashes => escape(special).ok_or_else(|| self.invalid_escape(token, special))?,
                byte => (char::from(byte), 1),
            };
            text.push(character);
            rest = &special[length..];
        }
        text.push_str(rest);
        Ok(Cow::Owned(text))
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let length = match text.as_bytes().get(1)? {
        b'n' => return Some(('\n', 2)),
        b'r' => return Some(('\r', 2)),
        b't' => return Some(('\t', 2)),
        &same @ (b'"' | b'\\') => return Some((char::from(same), 2)),
        b'u' => 6,
        b'U' => 10,
        _ => return None,
    };
    let digits = text.get(2..length).filter(|digits| !digits.starts_with('+'))?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, length))
}

fn narrow(text: &mut Cow<'_, str>, part: impl Fn(&str) -> &str) {
    *text = match text {
        Cow::Borrowed(whole) => Cow::Borrowed(part(whole)),
        Cow::Owned(whole) => Cow::Owned(part(whole).to_owned()),
    };
}

/// For `<<-`. It runs after strip markers, so a line whose newline was stripped goes on into the next, which keeps its
/// indentation. Blank lines are neither counted nor changed.
fn remove_indentation(pieces: &mut [(Piece<'_>, Span)]) {
    let mut shortest = usize::MAX;
    let mut indented = Vec::new();
    let mut starts_line = true;
    for (piece, _) in pieces {
        let ends_line = matches!(piece, Piece::Text(text) if text.ends_with('\n'));
        match piece {
            _ if !starts_line => {}
            Piece::Text(text) if ends_line && text.trim_start().is_empty() => {}
            Piece::Text(text) => {
                shortest = shortest.min(text.chars().take_while(|character| character.is_whitespace()).count());
                indented.push(text);
            }
            _ => shortest = 0,
        }
        starts_line = ends_line;
    }
    for text in indented {
        narrow(text, |line| &line[line.chars().take(shortest).map(char::len_utf8).sum()..]);
    }
}

fn join(parts: Vec<Expr>) -> ExprKind {
    match &parts[..] {
        [] => ExprKind::Literal(Value::from("")),
        [only] if only.as_string().is_some() => only.kind.clone(),
        _ => ExprKind::Template(parts.into()),
    }
}
