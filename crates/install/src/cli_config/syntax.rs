//! The CLI configuration's syntax. It is the first HCL, where a name may be quoted and `${` means nothing, or JSON.

use oxisol_syntax::{Diagnostic, Source, Span};

use crate::Result;

const MAX_NESTING: usize = 32;

/// `a = 1`, or `a "b" { ... }`, which is the same as `a = { b = { ... } }`.
pub(super) struct Item {
    pub(super) name: String,
    pub(super) node: Node,
    pub(super) span: Span,
}

pub(super) enum Node {
    /// A string, a number or a bool.
    Text(String),
    List(Vec<Node>),
    Object(Vec<Item>),
}

impl Node {
    pub(super) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::List(nodes) => nodes.iter().map(Self::to_json).collect(),
            Self::Object(items) => items.iter().map(|item| (item.name.clone(), item.node.to_json())).collect(),
        }
    }
}

/// Has no span, since an excerpt could show a token.
pub(super) fn invalid(source: &Source, at: u32, detail: &str) -> Diagnostic {
    let place = format!("{}:{}", source.name, source.line_number(at));
    Diagnostic::error("There are some problems with the CLI configuration", format!("{place}: {detail}"))
}

pub(super) fn parse(source: &Source) -> Result<Vec<Item>> {
    let mut parser = Parser { source, rest: source.text.trim_start_matches('\u{feff}') };
    let is_json = parser.eat('{');
    let items = parser.items(is_json, 0)?;
    parser.skip();
    if parser.rest.is_empty() { Ok(items) } else { Err(parser.error("Nothing may follow the closing brace.")) }
}

struct Parser<'a> {
    source: &'a Source,
    rest: &'a str,
}

impl Parser<'_> {
    fn offset(&self) -> usize {
        self.source.text.len() - self.rest.len()
    }

    fn error(&self, detail: &str) -> Diagnostic {
        let offset = self.offset();
        self.check_encoding(offset..offset + 1).err().unwrap_or_else(|| invalid(self.source, offset as u32, detail))
    }

    /// Only comments may hold bytes that are not UTF-8.
    fn check_encoding(&self, range: std::ops::Range<usize>) -> Result<()> {
        self.source.check_encoding(range).map_err(|error| error.at(None))
    }

    /// Passes over white space and comments.
    fn skip(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            self.rest = match self.rest.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
                Some((_, rest)) => rest,
                None if self.rest.starts_with('#') || self.rest.starts_with("//") => {
                    self.rest.split_once('\n').map_or("", |(_, rest)| rest)
                }
                None => return,
            };
        }
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.skip();
        let Some(rest) = self.rest.strip_prefix(symbol) else { return false };
        self.rest = rest;
        true
    }

    fn items(&mut self, has_braces: bool, depth: usize) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        loop {
            self.skip();
            if self.rest.is_empty() {
                return if has_braces { Err(self.error("A closing brace is missing.")) } else { Ok(items) };
            }
            if has_braces && self.eat('}') {
                return Ok(items);
            }
            items.push(self.item(depth)?);
            self.eat(',');
        }
    }

    fn item(&mut self, depth: usize) -> Result<Item> {
        let start = self.offset();
        let name = self.text()?;
        let span = Span::new(self.source.id, start, self.offset());
        // Anything else after the name is a block's label. Past the limit, `node` gives the error.
        let node = if self.eat('=') || self.eat(':') || self.rest.starts_with('{') || depth > MAX_NESTING {
            self.node(depth + 1)?
        } else {
            Node::Object(vec![self.item(depth + 1)?])
        };
        Ok(Item { name, node, span })
    }

    fn node(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_NESTING {
            return Err(self.error(&format!("Blocks and lists may nest {MAX_NESTING} deep.")));
        }
        if self.eat('{') {
            return self.items(true, depth).map(Node::Object);
        }
        if !self.eat('[') {
            return self.text().map(Node::Text);
        }
        let mut nodes = Vec::new();
        while !self.eat(']') {
            nodes.push(self.node(depth + 1)?);
            self.eat(',');
        }
        Ok(Node::List(nodes))
    }

    fn text(&mut self) -> Result<String> {
        if self.rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            let text = strings.next().and_then(Result::ok);
            let text = text.ok_or_else(|| self.error("This string is not closed, or has an unknown escape."))?;
            self.check_encoding(self.offset()..self.offset() + strings.byte_offset())?;
            self.rest = &self.rest[strings.byte_offset()..];
            return Ok(text);
        }
        let rest = self.rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_-.".contains(c));
        let word = &self.rest[..self.rest.len() - rest.len()];
        if word.is_empty() {
            return Err(self.error("A name or a value belongs here."));
        }
        self.rest = rest;
        Ok(word.into())
    }
}
