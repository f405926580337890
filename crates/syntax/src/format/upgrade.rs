//! Rewrites what Terraform 0.11 required or allowed: `"${x}"` as a whole value, quoted types and bare labels.

use crate::native::lexer::{Token, TokenKind};
use crate::{Block, Body, Expr, ExprKind, Span, quote};

struct Upgrader<'a> {
    source: &'a str,
    tokens: &'a [Token],
    edits: Vec<(Span, String)>,
}

/// The new text, still to be laid out, or `None` if there is nothing to change.
pub(super) fn upgrade(source: &str, tokens: &[Token], body: &Body) -> Option<String> {
    let mut upgrader = Upgrader { source, tokens, edits: Vec::new() };
    upgrader.body(body, true, false);
    if upgrader.edits.is_empty() {
        return None;
    }
    upgrader.edits.sort_unstable();
    let mut output = String::with_capacity(source.len());
    let mut copied = 0;
    for (span, replacement) in &upgrader.edits {
        output.extend([&source[copied..span.start as usize], replacement]);
        copied = span.end as usize;
    }
    Some(output + &source[copied..])
}

impl Upgrader<'_> {
    fn body(&mut self, body: &Body, is_file: bool, is_variable: bool) {
        let Some(content) = body.as_native() else { return };
        for attribute in &content.attributes {
            let expr = &attribute.expr;
            let upgraded =
                if is_variable && attribute.name == "type" { self.modern_type(expr) } else { self.unwrap(expr) };
            self.edits.extend(upgraded.map(|text| (expr.span, text)));
        }
        for block in &content.blocks {
            self.labels(block);
            self.body(&block.body, false, is_file && block.kind == "variable");
        }
    }

    fn modern_type(&self, expr: &Expr) -> Option<String> {
        match &self.source[expr.span.range()] {
            bare @ ("list" | "map" | "set") => Some(format!("{bare}(any)")),
            "\"string\"" => Some("string".to_owned()),
            "\"list\"" => Some("list(string)".to_owned()),
            "\"map\"" => Some("map(string)".to_owned()),
            _ => None,
        }
    }

    /// Labels are quoted in the one canonical way, and comments before them are dropped.
    fn labels(&mut self, block: &Block) {
        let span = Span { start: block.kind_span.end, ..block.header_span };
        let written = &self.source[span.range()];
        let quotes = written.bytes().filter(|&byte| byte == b'"').count();
        let plain = written.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'\\' | b'*'));
        if quotes != 2 * block.labels.len() || !plain {
            let quoted: Vec<String> = block.labels.iter().map(|label| quote(&label.text)).collect();
            self.edits.push((span, format!(" {}", quoted.join(" "))));
        }
    }

    /// The code inside `"${...}"`, with parentheses if it needs them to stand alone.
    fn unwrap(&self, expr: &Expr) -> Option<String> {
        let ExprKind::Interpolation(_) = expr.kind else { return None };
        let index = |offset: u32| self.tokens.partition_point(|token| token.start < offset);
        // Two tokens at each end are the quote and the bracket of the interpolation.
        let inside = self.tokens.get(index(expr.span.start) + 2..index(expr.span.end) - 2)?;
        let start = inside.iter().position(|token| token.kind != TokenKind::Newline)?;
        let end = inside.iter().rposition(|token| token.kind != TokenKind::Newline)?;
        let code = &inside[start..=end];
        let first = inside[start];
        let last = inside[end];

        let mut open_brackets = 0;
        let mut open_quotes = 0;
        // Terraform adds parentheses around several lines. Without them, a newline outside all brackets, or a comment
        // at the end, would even break the syntax.
        let mut has_several_lines = false;
        let mut needs_parentheses = last.is_line_comment(self.source);
        for (position, token) in code.iter().enumerate() {
            open_brackets += token.kind.depth_change();
            match token.kind {
                TokenKind::OpenQuote => open_quotes += 1,
                TokenKind::CloseQuote => open_quotes -= 1,
                // Terraform takes a sequence in a heredoc for a second part of the string.
                TokenKind::CloseSequence if open_quotes == 0 => return None,
                TokenKind::Newline => {
                    has_several_lines |= !code[position - 1].is_line_comment(self.source);
                    needs_parentheses |= open_brackets == 0;
                }
                _ => {}
            }
        }
        let is_enclosed = first.kind == TokenKind::OpenParenthesis && last.kind == TokenKind::CloseParenthesis;
        let text = &self.source[first.start as usize..last.end as usize];
        if !needs_parentheses && (is_enclosed || !has_several_lines) {
            return Some(text.to_owned());
        }
        let needs_newline = last.kind == TokenKind::CloseHeredoc || last.is_line_comment(self.source);
        Some(format!("({text}{})", if needs_newline { inside[end + 1].text(self.source) } else { "" }))
    }
}
