//! Splits text into tokens. Only spaces and tabs lie between them. What is not valid becomes a token too, for the parser
//! to explain.

use super::{MAX_NESTING, too_deep};
use crate::source::{bom_length, check_size};
use crate::{BinaryOperator, Diagnostic, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Identifier,
    Number,
    Newline,
    /// A comment of either form. The newline that ends one is not part of it.
    Comment,
    OpenBrace,
    CloseBrace,
    OpenBracket,
    CloseBracket,
    OpenParenthesis,
    CloseParenthesis,
    Operator(BinaryOperator),
    Bang,
    Equals,
    Comma,
    Dot,
    Ellipsis,
    Arrow,
    Question,
    Colon,
    DoubleColon,
    OpenQuote,
    CloseQuote,
    /// `<<MARKER` and its newline.
    OpenHeredoc,
    /// The marker with the spaces around it.
    CloseHeredoc,
    /// Literal text of a template: at most one line.
    Text,
    /// `${` or `${~`.
    OpenInterpolation,
    /// `%{` or `%{~`.
    OpenDirective,
    /// `}` or `~}`.
    CloseSequence,
    /// Empty, where a quoted string meets the end of its line.
    UnclosedQuote,
    Invalid,
    End,
}

impl TokenKind {
    /// 1 if this opens a bracket of any sort, and -1 if it closes one.
    pub(crate) fn depth_change(self) -> isize {
        use TokenKind::*;
        match self {
            OpenBrace | OpenBracket | OpenParenthesis | OpenInterpolation | OpenDirective => 1,
            CloseBrace | CloseBracket | CloseParenthesis | CloseSequence => -1,
            _ => 0,
        }
    }
}

pub(crate) const MINUS: TokenKind = TokenKind::Operator(BinaryOperator::Subtract);
pub(crate) const STAR: TokenKind = TokenKind::Operator(BinaryOperator::Multiply);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub(crate) kind: TokenKind,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Token {
    pub(crate) fn text(self, source: &str) -> &str {
        &source[self.start as usize..self.end as usize]
    }

    pub(crate) fn is_line_comment(self, source: &str) -> bool {
        self.kind == TokenKind::Comment && !self.text(source).starts_with("/*")
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Start {
    Code,
    Template,
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    /// Counts open braces, to know which `}` ends an interpolation.
    Code {
        braces: u32,
    },
    Quoted,
    Heredoc {
        marker: &'a str,
    },
    Template,
}

struct Lexer<'a> {
    text: &'a str,
    bytes: &'a [u8],
    position: usize,
    tokens: Vec<Token>,
    mode: Mode<'a>,
    outer: Vec<Mode<'a>>,
}

/// The last token is always [`TokenKind::End`].
pub(crate) fn lex(text: &str, span: Span, start: Start) -> Result<Vec<Token>, Diagnostic> {
    check_size(text, span)?;
    let mode = match start {
        Start::Code => Mode::Code { braces: 0 },
        Start::Template => Mode::Template,
    };
    let tokens = Vec::with_capacity(text.len() / 4 + 4);
    let mut lexer = Lexer { text, bytes: text.as_bytes(), position: bom_length(text), tokens, mode, outer: Vec::new() };
    while lexer.position < text.len() {
        match lexer.mode {
            Mode::Code { .. } => lexer.code(),
            Mode::Quoted => lexer.quoted(),
            Mode::Heredoc { marker } => lexer.heredoc(marker),
            Mode::Template => lexer.template_line(),
        }
        if lexer.outer.len() > 2 * MAX_NESTING + 2 {
            let place = span.end.min(span.start + lexer.position as u32);
            return Err(too_deep(Span { start: place, end: place, ..span }));
        }
    }
    lexer.emit(TokenKind::End, 0);
    Ok(lexer.tokens)
}

impl<'a> Lexer<'a> {
    fn emit(&mut self, kind: TokenKind, length: usize) {
        let start = self.position as u32;
        self.position += length;
        self.tokens.push(Token { kind, start, end: self.position as u32 });
    }

    fn enter(&mut self, mode: Mode<'a>) {
        self.outer.push(std::mem::replace(&mut self.mode, mode));
    }

    fn leave(&mut self) {
        self.mode = self.outer.pop().unwrap_or(Mode::Code { braces: 0 });
    }

    fn code(&mut self) {
        use BinaryOperator as Op;
        while let Some(b' ' | b'\t') = self.bytes.get(self.position) {
            self.position += 1;
        }
        let rest = &self.bytes[self.position..];
        let (kind, length) = match rest {
            [] => return,
            [b'\n', ..] => (TokenKind::Newline, 1),
            [b'\r', b'\n', ..] => (TokenKind::Newline, 2),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.., ..] => self.word(),
            [b'0'..=b'9', ..] => (TokenKind::Number, number_length(rest)),
            [b'#', ..] | [b'/', b'/', ..] => (TokenKind::Comment, line_length(rest)),
            [b'/', b'*', inside @ ..] => match memchr::memmem::find(inside, b"*/") {
                Some(length) => (TokenKind::Comment, length + 4),
                None => (TokenKind::Invalid, rest.len()),
            },
            [b'"', ..] => {
                self.enter(Mode::Quoted);
                (TokenKind::OpenQuote, 1)
            }
            [b'{', ..] => {
                if let Mode::Code { braces } = &mut self.mode {
                    *braces += 1;
                }
                (TokenKind::OpenBrace, 1)
            }
            [b'}', ..] => (self.close_brace(TokenKind::CloseBrace), 1),
            [b'~', b'}', ..] => (self.close_brace(TokenKind::Invalid), 2),
            [b'<', b'<', ..] => self.open_heredoc(),
            [b'[', ..] => (TokenKind::OpenBracket, 1),
            [b']', ..] => (TokenKind::CloseBracket, 1),
            [b'(', ..] => (TokenKind::OpenParenthesis, 1),
            [b')', ..] => (TokenKind::CloseParenthesis, 1),
            [b'=', b'=', ..] => (TokenKind::Operator(Op::Equal), 2),
            [b'=', b'>', ..] => (TokenKind::Arrow, 2),
            [b'=', ..] => (TokenKind::Equals, 1),
            [b',', ..] => (TokenKind::Comma, 1),
            [b'.', b'.', b'.', ..] => (TokenKind::Ellipsis, 3),
            [b'.', ..] => (TokenKind::Dot, 1),
            [b'?', ..] => (TokenKind::Question, 1),
            [b':', b':', ..] => (TokenKind::DoubleColon, 2),
            [b':', ..] => (TokenKind::Colon, 1),
            [b'!', b'=', ..] => (TokenKind::Operator(Op::NotEqual), 2),
            [b'!', ..] => (TokenKind::Bang, 1),
            [b'<', b'=', ..] => (TokenKind::Operator(Op::LessOrEqual), 2),
            [b'<', ..] => (TokenKind::Operator(Op::Less), 1),
            [b'>', b'=', ..] => (TokenKind::Operator(Op::GreaterOrEqual), 2),
            [b'>', ..] => (TokenKind::Operator(Op::Greater), 1),
            [b'&', b'&', ..] => (TokenKind::Operator(Op::And), 2),
            [b'|', b'|', ..] => (TokenKind::Operator(Op::Or), 2),
            [b'+', ..] => (TokenKind::Operator(Op::Add), 1),
            [b'-', ..] => (MINUS, 1),
            [b'*', ..] => (STAR, 1),
            [b'/', ..] => (TokenKind::Operator(Op::Divide), 1),
            [b'%', ..] => (TokenKind::Operator(Op::Modulo), 1),
            _ => (TokenKind::Invalid, 1),
        };
        self.emit(kind, length);
    }

    fn word(&self) -> (TokenKind, usize) {
        let rest = &self.text[self.position..];
        match identifier_length(rest) {
            0 => (TokenKind::Invalid, rest.ceil_char_boundary(1)),
            length => (TokenKind::Identifier, length),
        }
    }

    fn close_brace(&mut self, otherwise: TokenKind) -> TokenKind {
        match &mut self.mode {
            Mode::Code { braces: 0 } if !self.outer.is_empty() => {
                self.leave();
                return TokenKind::CloseSequence;
            }
            Mode::Code { braces } => *braces = braces.saturating_sub(1),
            _ => {}
        }
        otherwise
    }

    fn open_heredoc(&mut self) -> (TokenKind, usize) {
        let rest = &self.text[self.position..];
        let prefix = if rest.starts_with("<<-") { 3 } else { 2 };
        let end = prefix + identifier_length(&rest[prefix..]);
        let newline = match &rest.as_bytes()[end..] {
            [b'\n', ..] if end > prefix => 1,
            [b'\r', b'\n', ..] if end > prefix => 2,
            _ => return (TokenKind::Invalid, 2),
        };
        self.enter(Mode::Heredoc { marker: &rest[prefix..end] });
        (TokenKind::OpenHeredoc, end + newline)
    }

    fn quoted(&mut self) {
        let rest = &self.bytes[self.position..];
        let mut length = 0;
        loop {
            length += rest[length..].iter().take_while(|&&byte| !SPECIAL_IN_QUOTES[byte as usize]).count();
            length += match &rest[length..] {
                [] | [b'"' | b'\n' | b'\r', ..] | [b'$' | b'%', b'{', ..] => break,
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
                [b'\\', next, ..] if !matches!(next, b'\n' | b'\r') => 2,
                _ => 1,
            };
        }
        if length > 0 {
            self.emit(TokenKind::Text, length);
        }
        match rest.get(length) {
            None => {}
            Some(b'$' | b'%') => self.open_sequence(),
            Some(byte) => {
                self.leave();
                if *byte == b'"' { self.emit(TokenKind::CloseQuote, 1) } else { self.emit(TokenKind::UnclosedQuote, 0) }
            }
        }
    }

    fn heredoc(&mut self, marker: &str) {
        if self.bytes[self.position - 1] == b'\n' {
            let rest = &self.text[self.position..];
            let length = line_length(rest.as_bytes());
            if length < rest.len() && rest[..length].trim() == marker {
                self.leave();
                return self.emit(TokenKind::CloseHeredoc, length);
            }
        }
        self.template_line();
    }

    /// Lines are separate tokens because a strip marker reaches only as far as its neighbouring token.
    fn template_line(&mut self) {
        let rest = &self.bytes[self.position..];
        let mut length = 0;
        let at_sequence = loop {
            length += memchr::memchr3(b'$', b'%', b'\n', &rest[length..]).unwrap_or(rest.len() - length);
            match &rest[length..] {
                [] => break false,
                [b'\n', ..] => {
                    length += 1;
                    break false;
                }
                [_, b'{', ..] => break true,
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => length += 3,
                // HCL ends a token here, so a strip marker on the next line leaves this space alone.
                [_, b' ' | b'\t', b'\n', ..] | [_, b' ' | b'\t', b'\r', b'\n', ..] => {
                    length += 2;
                    break false;
                }
                _ => length += 1,
            }
        };
        if length > 0 {
            self.emit(TokenKind::Text, length);
        }
        if at_sequence {
            self.open_sequence();
        }
    }

    fn open_sequence(&mut self) {
        let kind =
            if self.bytes[self.position] == b'$' { TokenKind::OpenInterpolation } else { TokenKind::OpenDirective };
        let strips = self.bytes.get(self.position + 2) == Some(&b'~');
        self.emit(kind, 2 + usize::from(strips));
        self.enter(Mode::Code { braces: 0 });
    }
}

const fn byte_set(members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    let mut index = 0;
    while index < members.len() {
        set[members[index] as usize] = true;
        index += 1;
    }
    set
}

static SPECIAL_IN_QUOTES: [bool; 256] = byte_set(b"\"\\$%\r\n");
static IN_IDENTIFIER: [bool; 256] = byte_set(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");

/// The length of the identifier that `text` starts with, or 0.
pub(crate) fn identifier_length(text: &str) -> usize {
    if !text.starts_with(|first: char| first == '_' || unicode_ident::is_xid_start(first)) {
        return 0;
    }
    let ascii = text.bytes().take_while(|&byte| IN_IDENTIFIER[byte as usize]).count();
    if text.as_bytes().get(ascii).is_none_or(u8::is_ascii) {
        return ascii;
    }
    text.find(|next: char| next != '-' && !unicode_ident::is_xid_continue(next)).unwrap_or(text.len())
}

/// Takes any run of digits, dots and exponents, so that `1.2.3` is one invalid number.
fn number_length(bytes: &[u8]) -> usize {
    let mut scanned = 0;
    let mut length = 0;
    loop {
        match &bytes[scanned..] {
            [b'0'..=b'9', ..] => scanned += 1,
            [b'e' | b'E', b'0'..=b'9', ..] => scanned += 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => scanned += 3,
            [b'.', ..] => {
                scanned += 1;
                continue;
            }
            _ => return length,
        }
        length = scanned;
    }
}

fn line_length(bytes: &[u8]) -> usize {
    match memchr::memchr(b'\n', bytes) {
        Some(newline) => newline - usize::from(bytes[..newline].ends_with(b"\r")),
        None => bytes.len(),
    }
}
