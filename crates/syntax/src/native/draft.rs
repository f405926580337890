//! Reads a file that someone is still typing, so that a mistake costs only the argument that holds it.
//!
//! After a mistake, brackets and quotes no longer tell where anything ends: one open parenthesis would swallow the rest
//! of the file. Indentation still does. So a broken item is taken to reach as far as the lines that are indented under
//! it, and the text after that is split into tokens afresh.

use std::ops::Range;

use oxisol_value::Value;

use super::lexer::{Start, Token, TokenKind, identifier_length, lex};
use super::parser::{Parsed, Parser};
use super::{MAX_NESTING, parse_file, syntax_error};
use crate::body::remove_repeats;
use crate::{Attribute, Block, Body, Content, Diagnostic, Diagnostics, Expr, Source, Span};

/// Each mistake has the rest of its block read again, so their number bounds the cost.
const MOST_MISTAKES: usize = 100;

/// As [`parse_file`], but the tree is fit for use beside errors. An argument whose value cannot be read has an unknown
/// value, and the error has that value's span as a related one.
pub fn parse_draft(source: &Source) -> (Body, Diagnostics) {
    let (body, errors) = parse_file(source);
    if errors.is_empty() || !source.is_utf8() || errors.iter().any(|error| error.span.is_none()) {
        return (body, errors);
    }
    let mut reader = Reader { source, lines: lines(&source.text), diagnostics: Diagnostics::new() };
    let body = reader.body(0..source.text.len(), source.whole(), 0);
    // Some mistakes, such as the wrong line endings, concern the file as a whole.
    if reader.diagnostics.is_empty() {
        return (body, errors);
    }
    (body, reader.diagnostics.into_iter().map(syntax_error).collect())
}

/// A line of code. One that opens a heredoc includes it, since the indentation in there means nothing.
struct Line<'a> {
    start: usize,
    /// Before the line ending.
    end: usize,
    indent: usize,
    /// Without the space around it.
    code: &'a str,
}

fn lines(text: &str) -> Vec<Line<'_>> {
    let mut all = Vec::new();
    let mut start = 0;
    for line in text.split('\n') {
        let indent = line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        all.push(Line { start, end: start + line.trim_end_matches('\r').len(), indent, code: line.trim() });
        start += line.len() + 1;
    }

    let last_of: foldhash::HashMap<&str, usize> = all.iter().map(|line| (line.code, line.start)).collect();
    let mut joined = Vec::new();
    let mut rest = all.into_iter();
    while let Some(mut line) = rest.next() {
        if let Some(marker) = heredoc_marker(line.code)
            && last_of.get(marker).is_some_and(|last| *last > line.start)
            && let Some(closing) = rest.find(|later| later.code == marker)
        {
            line.end = closing.end;
        }
        joined.push(line);
    }
    joined
}

fn heredoc_marker(code: &str) -> Option<&str> {
    let marker = code.rsplit_once("<<")?.1.trim_start_matches('-');
    if !marker.is_empty() && identifier_length(marker) == marker.len() { Some(marker) } else { None }
}

struct Reader<'a> {
    source: &'a Source,
    lines: Vec<Line<'a>>,
    diagnostics: Diagnostics,
}

/// An item that the parser refused.
struct Broken {
    start: usize,
    error: Diagnostic,
}

impl Reader<'_> {
    fn span(&self, range: Range<usize>) -> Span {
        Span::new(self.source.id, range.start, range.end)
    }

    fn body(&mut self, mut range: Range<usize>, span: Span, depth: usize) -> Body {
        let mut content = Content::default();
        while self.diagnostics.len() < MOST_MISTAKES
            && let Some(broken) = self.sound_items(range.clone(), &mut content)
        {
            range.start = self.broken_item(broken, range.end, depth, &mut content);
        }
        remove_repeats(&mut content.attributes, "Attribute redefined", &mut self.diagnostics);
        Body::new(content.attributes, content.blocks, span)
    }

    /// Adds the items in `range` to `content`, up to the first that is broken.
    fn sound_items(&mut self, range: Range<usize>, content: &mut Content) -> Option<Broken> {
        let text = &self.source.text[range.clone()];
        let span = self.span(range);
        let tokens = self.diagnostics.take(lex(text, span, Start::Code))?;
        let mut parser = Parser::new(text, span, &tokens);
        parser.newlines = true;
        loop {
            while parser.take_if(TokenKind::Newline) {}
            let first = parser.peek();
            if first.kind == TokenKind::End {
                return None;
            }
            let mut item = Content::default();
            if let Err(error) = parser.item(&mut item) {
                return Some(Broken { start: parser.span(first).start as usize, error });
            }
            content.attributes.append(&mut item.attributes);
            content.blocks.append(&mut item.blocks);
            self.diagnostics.append(&mut parser.diagnostics);
        }
    }

    /// Reports the item, adds what can be made of it, and gives the offset of its end, which is at most `limit`.
    fn broken_item(&mut self, broken: Broken, limit: usize, depth: usize, content: &mut Content) -> usize {
        let line = self.lines.partition_point(|line| line.start <= broken.start) - 1;
        let first_line = broken.start..self.lines[line].end.clamp(broken.start, limit);
        if depth < MAX_NESTING
            && let Some(header) = self.read(first_line.clone(), block_header)
        {
            let block = self.broken_block(header, broken.error, line, limit, depth);
            let end = block.span.end as usize;
            content.blocks.push(block);
            return end;
        }

        // Even a character that counts as space for the lines, and not for the parser, must be passed.
        let least_end = self.source.text.ceil_char_boundary(broken.start + 1);
        let range = broken.start..self.end_of_item(line).clamp(least_end, limit);
        let mut error = self.error_within(range.clone(), broken.error);
        if let Some((name_span, equals)) = self.read(first_line, argument_start) {
            let value_span = self.span(equals.end as usize..range.end);
            let expr = Expr::literal(Value::dynamic(), value_span);
            let name = self.source.slice(name_span).into();
            content.attributes.push(Attribute { name, expr, name_span, span: name_span.to(value_span) });
            error = error.related(value_span, "taken for unknown");
        }
        self.diagnostics.push(error);
        range.end
    }

    /// `header` ends at its opening brace.
    fn broken_block(&mut self, header: Block, error: Diagnostic, line: usize, limit: usize, depth: usize) -> Block {
        let open = header.body.span;
        let reported = self.diagnostics.len();
        let (inside_end, end) = match self.closing_brace(line, open.end as usize..limit) {
            Some(close) => (close, close + 1),
            None => {
                let unclosed = Diagnostic::error("Unclosed configuration block", "This { has no } to close it.");
                self.diagnostics.push(unclosed.at(open));
                let end = self.end_of_item(line).clamp(open.end as usize, limit);
                (end, end)
            }
        };
        let body = self.body(open.end as usize..inside_end, self.span(open.start as usize..end), depth + 1);
        let span = header.span.to(body.span);
        // The mistake may lie in the block's own form, such as two arguments on its one line. What follows the closing
        // brace is left for the next item to report.
        if self.diagnostics.len() == reported && error.span.is_some_and(|place| span.contains(place)) {
            self.diagnostics.push(error);
        }
        Block { body, span, ..header }
    }

    /// The offset of the brace that closes the block on `line`, if the layout shows one in `range`.
    fn closing_brace(&self, line: usize, range: Range<usize>) -> Option<usize> {
        let header = &self.lines[line];
        let close = if header.code.ends_with('}') {
            header.start + self.source.text[header.start..header.end].rfind('}')?
        } else {
            let later = self.lines[line + 1..].iter().take_while(|later| later.start < range.end);
            let mut outer = later.filter(|later| later.indent <= header.indent);
            let next = outer.find(|later| later.code.starts_with('}') || later.code.ends_with('{'))?;
            if !next.code.starts_with('}') {
                return None;
            }
            next.start + self.source.text[next.start..].find('}')?
        };
        if range.contains(&close) { Some(close) } else { None }
    }

    /// The end of the last line that is indented under `line`, or that closes its brackets.
    fn end_of_item(&self, line: usize) -> usize {
        let first = &self.lines[line];
        let mut end = first.end;
        for later in &self.lines[line + 1..] {
            let closes = later.indent == first.indent && later.code.starts_with([')', ']', '}']);
            if later.indent > first.indent || closes {
                end = later.end;
            } else if !later.code.is_empty() {
                break;
            }
        }
        end
    }

    /// The parser may notice an open bracket only in a later item. Reading this one alone puts the error in it.
    fn error_within(&self, range: Range<usize>, error: Diagnostic) -> Diagnostic {
        if error.span.is_some_and(|span| span.start as usize <= range.end) {
            return error;
        }
        let alone = self.read(range, |parser| Ok(parser.item(&mut Content::default()).err()));
        alone.flatten().unwrap_or(error)
    }

    fn read<T>(&self, range: Range<usize>, read: impl FnOnce(&mut Parser<'_>) -> Parsed<T>) -> Option<T> {
        let text = &self.source.text[range.clone()];
        let span = self.span(range);
        let tokens: Vec<Token> = lex(text, span, Start::Code).ok()?;
        let mut parser = Parser::new(text, span, &tokens);
        parser.newlines = true;
        read(&mut parser).ok()
    }
}

/// A block with an empty body, whose span is the opening brace.
fn block_header(parser: &mut Parser<'_>) -> Parsed<Block> {
    let kind = parser.item_name()?;
    let labels = parser.labels()?;
    let header_span = parser.since(kind);
    let open = parser.take();
    let body = Body::new(Vec::new(), Vec::new(), parser.span(open));
    let kind_span = parser.span(kind);
    Ok(Block { kind: parser.text(kind).into(), labels, body, kind_span, header_span, span: parser.since(kind) })
}

/// The spans of the name and of the equals sign.
fn argument_start(parser: &mut Parser<'_>) -> Parsed<(Span, Span)> {
    let name = parser.item_name()?;
    let equals = parser.expect(TokenKind::Equals, "Argument definition required", "an equals sign")?;
    Ok((parser.span(name), parser.span(equals)))
}
