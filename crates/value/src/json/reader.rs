//! JSON syntax, read without building a tree.

use std::borrow::Cow;

use crate::{ConvertError, MAX_DEPTH};

pub(super) type Result<T> = std::result::Result<T, ConvertError>;

pub(super) enum Token<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(Cow<'a, str>),
    /// The opening bracket; `Reader::elements` reads the rest.
    Array,
    /// The opening brace; `Reader::members` reads the rest.
    Object,
}

#[derive(Clone)]
pub(super) struct Reader<'a> {
    text: &'a str,
    position: usize,
    depth: u32,
}

/// Reads one whole document. Bytes that are not UTF-8 become U+FFFD, as in Go.
pub(super) fn read_document<T>(json: &[u8], read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
    // The strict check is several times faster.
    let text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::Borrowed);
    let mut reader = Reader { text: &text, position: 0, depth: 0 };
    let result = read(&mut reader)?;
    if reader.peek().is_some() { Err(reader.expected("the end of the document")) } else { Ok(result) }
}

impl<'a> Reader<'a> {
    #[cold]
    pub(super) fn expected(&self, what: &str) -> ConvertError {
        let before = &self.text[..self.text.floor_char_boundary(self.position)];
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        let line = before.matches('\n').count() + 1;
        ConvertError::new(format!("invalid JSON: expected {what} at line {line}, column {column}"))
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// Moves past the bytes that satisfy `test`, and returns whether there were any.
    fn advance_while(&mut self, test: impl Fn(u8) -> bool) -> bool {
        let count = self.rest().iter().take_while(|byte| test(**byte)).count();
        self.position += count;
        count > 0
    }

    /// The next byte that is not white space.
    pub(super) fn peek(&mut self) -> Option<u8> {
        self.advance_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'));
        self.rest().first().copied()
    }

    pub(super) fn take(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().starts_with(bytes);
        self.position += if found { bytes.len() } else { 0 };
        found
    }

    /// Moves past `punctuation` if it comes next.
    pub(super) fn accept(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == Some(punctuation);
        self.position += usize::from(found);
        found
    }

    pub(super) fn accept_null(&mut self) -> bool {
        self.peek().is_some() && self.take(b"null")
    }

    pub(super) fn require(&mut self, punctuation: u8) -> Result<()> {
        if self.accept(punctuation) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(punctuation)))) }
    }

    pub(super) fn token(&mut self) -> Result<Token<'a>> {
        Ok(match self.peek() {
            Some(b'"') => Token::String(self.string()?),
            Some(b'-' | b'0'..=b'9') => Token::Number(self.number()?),
            _ if self.take(b"null") => Token::Null,
            _ if self.take(b"[") => Token::Array,
            _ if self.take(b"{") => Token::Object,
            _ if self.take(b"true") => Token::Bool(true),
            _ if self.take(b"false") => Token::Bool(false),
            _ => return Err(self.expected("a value")),
        })
    }

    fn number(&mut self) -> Result<&'a str> {
        let start = self.position;
        let digits = |reader: &mut Self| reader.advance_while(|byte| byte.is_ascii_digit());
        self.take(b"-");
        let mut is_valid = (self.take(b"0") || digits(self)) && (!self.take(b".") || digits(self));
        if is_valid && (self.take(b"e") || self.take(b"E")) {
            if !self.take(b"+") {
                self.take(b"-");
            }
            is_valid = digits(self);
        }
        if is_valid { Ok(&self.text[start..self.position]) } else { Err(self.expected("a digit")) }
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        self.require(b'"')?;
        let mut unescaped = String::new();
        loop {
            let start = self.position;
            self.advance_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20));
            let plain = &self.text[start..self.position];
            if self.take(b"\"") {
                return Ok(if unescaped.is_empty() { plain.into() } else { (unescaped + plain).into() });
            }
            if !self.take(b"\\") {
                return Err(self.expected("the closing quote of the string"));
            }
            unescaped.push_str(plain);
            unescaped.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Result<char> {
        let character = match self.rest().first() {
            Some(literal @ (b'"' | b'\\' | b'/')) => char::from(*literal),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0c',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return self.unicode_escape().ok_or_else(|| self.expected("an escape such as \\n or \\u00e9")),
        };
        self.position += 1;
        Ok(character)
    }

    /// Half a surrogate pair becomes U+FFFD, as in Go.
    fn unicode_escape(&mut self) -> Option<char> {
        let unit = |bytes: &[u8]| {
            let digits = bytes.strip_prefix(b"u")?.get(..4)?;
            digits.iter().try_fold(0u16, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
        };
        let first = unit(self.rest())?;
        self.position += 5;
        let second = self.rest().strip_prefix(b"\\").and_then(unit);
        let character = char::decode_utf16([first].into_iter().chain(second)).next()?;
        let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
        self.position += 6 * (character.len_utf16() - 1);
        Some(character)
    }

    /// Calls `read` for each item up to the `close` bracket.
    fn items(&mut self, close: u8, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.nested(|reader| {
            if reader.accept(close) {
                return Ok(());
            }
            read(reader)?;
            while reader.accept(b',') {
                read(reader)?;
            }
            reader.require(close)
        })
    }

    pub(super) fn elements<T>(&mut self, mut read: impl FnMut(&mut Self, usize) -> Result<T>) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        self.items(b']', |reader| read(reader, elements.len()).map(|element| elements.push(element)))?;
        Ok(elements)
    }

    pub(super) fn members(&mut self, mut read: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.items(b'}', |reader| {
            let name = reader.string()?;
            reader.require(b':')?;
            read(reader, &name)
        })
    }

    /// Reads one level deeper, within the limit.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(ConvertError::too_deep());
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub(super) fn skip_value(&mut self) -> Result<()> {
        match self.token()? {
            Token::Array => self.elements(|reader, _| reader.skip_value()).map(drop),
            Token::Object => self.members(|reader, _| reader.skip_value()),
            _ => Ok(()),
        }
    }
}
