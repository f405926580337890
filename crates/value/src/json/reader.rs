//! JSON syntax, read without building a tree.

use std::borrow::Cow;
use std::ops::Range;

use crate::{ConvertError, MAX_DEPTH};

pub(super) type Result<T> = std::result::Result<T, ConvertError>;

pub enum Token<'a> {
    Null,
    Bool(bool),
    Number(&'a str),
    String(Cow<'a, str>),
    /// The opening bracket; `Reader::elements` reads the rest.
    Array,
    /// The opening brace; `Reader::members` reads the rest.
    Object,
}

/// After an error, its position is where that was found.
#[derive(Clone)]
pub struct Reader<'a> {
    text: &'a str,
    position: usize,
    depth: u32,
}

/// Reads one whole document. Bytes that are not UTF-8 become U+FFFD, as in Go.
pub(super) fn read_document<T>(json: &[u8], read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
    // The strict check is several times faster.
    let text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::Borrowed);
    Reader::new(&text).document(read)
}

const fn eight(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Nonzero first in the first byte of `word` that is below `limit`.
const fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(eight(limit)) & !word & eight(0x80)
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0, depth: 0 }
    }

    /// Nothing may follow what `read` reads.
    pub fn document<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = read(self)?;
        if self.peek().is_some() { Err(self.expected("the end of the document")) } else { Ok(result) }
    }

    /// The line and the column, in words.
    pub fn place(&self) -> String {
        let before = &self.text[..self.text.floor_char_boundary(self.position)];
        let column = before.chars().rev().take_while(|character| *character != '\n').count() + 1;
        format!("line {}, column {column}", before.matches('\n').count() + 1)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> ConvertError {
        ConvertError::new(format!("invalid JSON: expected {what} at {}", self.place()))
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

    /// Moves to the first byte that `stops` leaves nonzero, or to the end. It is given eight at a time, since a state is
    /// mostly indentation and strings; zeros pad the last of them, and must stop it.
    #[inline]
    fn advance_until(&mut self, stops: impl Fn(u64) -> u64) {
        loop {
            let rest = self.rest();
            let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
            let found = stops(u64::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded)));
            self.position += found.trailing_zeros() as usize / 8;
            if found != 0 {
                return;
            }
        }
    }

    /// The next byte that is not white space.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied().filter(|byte| *byte > b' ').or_else(|| self.skip_space())
    }

    fn skip_space(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.position)? {
                b' ' | b'\r' | b'\t' => self.position += 1,
                b'\n' => {
                    self.position += 1;
                    self.advance_until(|word| word ^ eight(b' '));
                }
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    pub(super) fn take(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().starts_with(bytes);
        self.position += if found { bytes.len() } else { 0 };
        found
    }

    /// Moves past `punctuation` if it comes next.
    #[inline]
    pub fn accept(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == Some(punctuation);
        self.position += usize::from(found);
        found
    }

    pub fn accept_null(&mut self) -> bool {
        self.peek().is_some() && self.take(b"null")
    }

    #[inline]
    pub fn require(&mut self, punctuation: u8) -> Result<()> {
        if self.accept(punctuation) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(punctuation)))) }
    }

    pub fn token(&mut self) -> Result<Token<'a>> {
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

    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        let text = self.text;
        let mut unescaped = String::new();
        let last = self.string_parts(|plain, escaped| {
            unescaped.push_str(&text[plain]);
            unescaped.push(escaped);
        })?;
        Ok(if unescaped.is_empty() { text[last].into() } else { (unescaped + &text[last]).into() })
    }

    /// Gives each escape to `part`, with the plain text before it. Returns the plain text after the last.
    #[inline]
    fn string_parts(&mut self, mut part: impl FnMut(Range<usize>, char)) -> Result<Range<usize>> {
        self.require(b'"')?;
        loop {
            let start = self.position;
            self.advance_until(|word| below(word, 0x20) | below(word ^ eight(b'"'), 1) | below(word ^ eight(b'\\'), 1));
            let plain = start..self.position;
            if self.take(b"\"") {
                return Ok(plain);
            }
            if !self.take(b"\\") {
                return Err(self.expected("the closing quote of the string"));
            }
            part(plain, self.escape()?);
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

    pub fn elements<T>(&mut self, mut read: impl FnMut(&mut Self, usize) -> Result<T>) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        self.items(b']', |reader| read(reader, elements.len()).map(|element| elements.push(element)))?;
        Ok(elements)
    }

    pub fn members(&mut self, mut read: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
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

    /// Checks the next value, however deep, and gives its text.
    pub fn skip_value(&mut self) -> Result<&'a str> {
        self.peek();
        let start = self.position;
        let mut closers = Vec::new();
        loop {
            if closers.last() == Some(&b'}') {
                self.string_parts(|_, _| ())?;
                self.require(b':')?;
            }
            match self.peek() {
                Some(b'"') => _ = self.string_parts(|_, _| ())?,
                Some(opener @ (b'[' | b'{')) => {
                    let closer = if opener == b'[' { b']' } else { b'}' };
                    self.position += 1;
                    if !self.accept(closer) {
                        closers.push(closer);
                        continue;
                    }
                }
                _ => drop(self.token()?),
            }
            loop {
                let Some(&closer) = closers.last() else { return Ok(&self.text[start..self.position]) };
                if self.accept(b',') {
                    break;
                }
                self.require(closer)?;
                closers.pop();
            }
        }
    }
}
