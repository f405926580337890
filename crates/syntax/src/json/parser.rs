//! A JSON parser that keeps spans, repeated keys and every digit of a number.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use oxisol_value::json::decode_plain;
use oxisol_value::{Str, Value};

use crate::native::{template_at, too_deep};
use crate::source::{bom_length, check_size};
use crate::{Code, Diagnostic, Expr, ExprKind, FileId, JsonString, MAX_NESTING, ObjectItem, Source, Span};

type Parsed<T> = Result<T, Diagnostic>;

struct Parser<'a> {
    source: &'a Source,
    text: &'a str,
    file: FileId,
    position: usize,
}

pub(super) fn parse(source: &Source) -> Parsed<Expr> {
    check_size(&source.text, source.whole())?;
    let mut parser = Parser { source, text: &source.text, file: source.id, position: bom_length(&source.text) };
    let value = parser.value(0)?;
    match parser.peek() {
        None => Ok(value),
        Some(_) => Err(parser.expected("Extraneous data after value", "the end of the text")),
    }
}

impl Parser<'_> {
    fn peek(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        while let Some(b' ' | b'\t' | b'\r' | b'\n') = bytes.get(self.position) {
            self.position += 1;
        }
        bytes.get(self.position).copied()
    }

    fn take_if(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        if found {
            self.position += 1;
        }
        found
    }

    fn since(&self, start: usize) -> Span {
        Span::new(self.file, start, self.position)
    }

    fn error(&self, summary: &str, detail: impl Into<String>) -> Diagnostic {
        let span = Span::new(self.file, self.position, self.text.ceil_char_boundary(self.position + 1));
        Diagnostic::error(summary, detail).at(span)
    }

    fn expected(&mut self, summary: &str, wanted: &str) -> Diagnostic {
        let next = self.peek();
        if let Err(error) = self.source.check_encoding(self.position..self.position + 1) {
            return error;
        }
        let error = self.error(summary, format!("Expected {wanted} here."));
        match next {
            None if self.text[bom_length(self.text)..].trim().is_empty() => {
                error.hint("the file is empty: write {} in it")
            }
            Some(b'/' | b'#') => error.hint("JSON has no comments; in a block, a property named \"//\" is ignored"),
            Some(b'\'') => error.hint("strings take double quotes"),
            Some(b'=') => error.hint("JSON puts a colon between a name and its value"),
            _ => error,
        }
    }

    fn value(&mut self, depth: usize) -> Parsed<Expr> {
        let first = self.peek();
        let start = self.position;
        if depth > MAX_NESTING {
            return Err(too_deep(self.since(start)));
        }
        let kind = match first {
            Some(b'{') => self.object(depth),
            Some(b'[') => self.list(b']', |parser| parser.value(depth + 1)).map(|items| ExprKind::Tuple(items.into())),
            Some(b'"') => self.string(),
            _ => self.word().map(ExprKind::Literal),
        }?;
        Ok(Expr::new(kind, self.since(start)))
    }

    fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let open = self.position;
        self.position += 1;
        let mut items = Vec::new();
        if self.take_if(close) {
            return Ok(items);
        }
        loop {
            items.push(item(self)?);
            if self.take_if(close) {
                return Ok(items);
            }
            self.comma(open, close)?;
        }
    }

    fn comma(&mut self, open: usize, close: u8) -> Parsed<()> {
        let one_byte = |start: usize| Span::new(self.file, start, start + 1);
        let open = one_byte(open);
        let comma = one_byte(self.position);
        if self.peek().is_none() {
            return Err(self
                .error("Unclosed object", format!("This has no {} to close it.", char::from(close)))
                .at(open));
        }
        if !self.take_if(b',') {
            let summary = match self.peek() {
                Some(b']') => "Mismatched braces",
                Some(b'}') => "Mismatched brackets",
                // The misspelling is Terraform's.
                _ => "Missing attribute seperator comma",
            };
            return Err(self.expected(summary, &format!("a comma or {}", char::from(close))));
        }
        if self.peek() == Some(close) {
            let summary = if close == b'}' { "Trailing comma in object" } else { "Trailing comma in array" };
            return Err(self
                .error(summary, "JSON allows no comma after the last item.")
                .at(comma)
                .hint("remove the comma"));
        }
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Parsed<ExprKind> {
        let mut items = self.list(b'}', |parser| {
            if parser.peek() != Some(b'"') {
                return Err(parser.expected("Invalid object property name", "a property's name in double quotes"));
            }
            let key = parser.value(depth)?;
            if !parser.take_if(b':') {
                return Err(parser.expected("Missing property value colon", "a colon"));
            }
            Ok(ObjectItem { key, value: parser.value(depth + 1)? })
        })?;
        mark_repeats(&mut items);
        Ok(ExprKind::Object(Arc::new(items.into())))
    }

    fn word(&mut self) -> Parsed<Value> {
        let rest = &self.text[self.position..];
        let length = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let summary = match rest.bytes().next() {
            None => "Missing value",
            Some(b'}' | b']') => "Missing JSON value",
            Some(b'0'..=b'9' | b'+' | b'-' | b'.') => "Invalid JSON number",
            Some(_) if length > 0 => "Invalid JSON keyword",
            Some(_) => "Invalid start of value",
        };
        let value = decode_plain(&rest[..length]).map_err(|_| self.expected(summary, "a JSON value"))?;
        self.position += length;
        Ok(value)
    }

    /// Where the string that starts here stops, rightly or not, and whether it has escapes.
    fn string_end(&self) -> (usize, bool) {
        let mut end = self.position + 1;
        let mut has_escapes = false;
        loop {
            match self.text.as_bytes().get(end) {
                None | Some(b'"' | ..b' ') => return (end, has_escapes),
                Some(b'\\') => {
                    has_escapes = true;
                    end += 2;
                }
                Some(_) => end += 1,
            }
        }
    }

    fn string(&mut self) -> Parsed<ExprKind> {
        let start = self.position;
        let (end, has_escapes) = self.string_end();
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return Err(self.error(
                "Invalid JSON string",
                "This string has no closing quote on its line, or holds a control character.",
            ));
        }
        let raw = &self.text[start + 1..end];
        let text = if has_escapes { self.unescape(&self.text[start..=end])? } else { raw.into() };
        self.position = end + 1;
        let is_template = memchr::memchr_iter(b'{', text.as_bytes()).any(|brace| text[..brace].ends_with(['$', '%']));
        let span = self.since(start);
        let template = if is_template {
            // A description or a default is never read as a template, so the error waits for evaluation.
            let parsed = template_at(&text, Span::new(self.file, start + 1, end));
            parsed.unwrap_or_else(|error| Expr::new(ExprKind::Invalid(error), span))
        } else {
            Expr::literal(Value::from(text.clone()), span)
        };
        Ok(ExprKind::JsonString(Arc::new(JsonString { text, template, repeated: false })))
    }

    fn unescape(&self, quoted: &str) -> Parsed<Str> {
        let text = decode_plain(quoted).ok().and_then(|value| value.as_string().cloned());
        text.ok_or_else(|| {
            self.error("Invalid JSON string", "This string holds an invalid escape sequence.")
                .hint(r"for a backslash, write \\")
        })
    }
}

/// A repeated key is right where the object gives blocks, and an error where it is a value. So the key keeps its text,
/// and only its evaluation fails.
fn mark_repeats(items: &mut [ObjectItem]) {
    if items.len() < 2 {
        return;
    }
    let mut first_spans = HashMap::with_capacity(items.len());
    for ObjectItem { key, .. } in items {
        let ExprKind::JsonString(string) = &mut key.kind else { continue };
        let first = *first_spans.entry(string.text.clone()).or_insert(key.span);
        if first == key.span {
            continue;
        }
        let detail = format!("This object has the key {} already.", crate::quote(&string.text));
        let error = Diagnostic::error("Duplicate object attribute", detail).code(Code::DuplicateKey);
        let template = Expr::new(ExprKind::Invalid(error.at(key.span).related(first, "first set here")), key.span);
        *string = Arc::new(JsonString { text: string.text.clone(), template, repeated: true });
    }
}
