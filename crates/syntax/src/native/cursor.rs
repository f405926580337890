//! What surrounds a place in an expression, for an editor.
//!
//! Only the tokens before the place are read. So it does not matter what follows, or whether the expression is finished.

use oxisol_value::Str;

use super::collection::ForHeader;
use super::expression_at;
use super::lexer::{STAR, Start, Token, TokenKind, lex};
use super::parser::Parser;
use crate::{Expr, Source, Span};

pub struct Cursor {
    /// The part of a name that lies before the place, with its namespaces. It may be empty.
    pub word: Span,
    /// The place is in a comment, or in the text of a string.
    pub is_in_text: bool,
    /// A dot comes before the word.
    pub follows_dot: bool,
    /// What comes before that dot.
    pub receiver: Option<Expr>,
    /// The `for` expressions whose variables exist here, the outermost first.
    pub loops: Vec<ForHeader>,
    /// The innermost function whose parentheses are open, and the position of the argument.
    pub call: Option<(Str, usize)>,
    /// Where the word is a key of an object that is written out: the way to that object from the whole value. A step
    /// is `None` for an element of a list, and for a key that is not a plain name.
    pub key_path: Option<Vec<Option<Str>>>,
}

impl Cursor {
    /// `before` reaches from the start of an argument's value to the place. `None` if that nests too deeply.
    pub fn after(source: &Source, before: Span) -> Option<Self> {
        let text = source.slice(before);
        let all = lex(text, before, Start::Code).ok()?;
        let is_in_comment = all.iter().rev().nth(1).is_some_and(|last| last.is_line_comment(text));
        let is_code = |token: &Token| !matches!(token.kind, TokenKind::Comment | TokenKind::End);
        let prefix = Prefix { text, span: before, tokens: all.into_iter().filter(is_code).collect() };

        let word = prefix.word();
        let (open, directives) = prefix.open_brackets(word);
        let follows_dot = prefix.kind_before(word) == Some(TokenKind::Dot);
        let innermost = open.last().map(|bracket| prefix.tokens[bracket.open].kind);
        let mut keywords: Vec<usize> = open.iter().filter_map(|bracket| prefix.for_keyword(bracket)).collect();
        keywords.extend(directives);
        keywords.sort_unstable();
        Some(Self {
            word: prefix.span_from(word),
            is_in_text: is_in_comment || matches!(innermost, Some(TokenKind::OpenQuote | TokenKind::OpenHeredoc)),
            follows_dot,
            receiver: if follows_dot { prefix.operand_before(word - 1) } else { None },
            loops: keywords.into_iter().filter_map(|keyword| prefix.for_header(keyword)).collect(),
            call: open.iter().rev().find_map(|bracket| prefix.call(bracket)),
            key_path: prefix.key_path(&open),
        })
    }
}

/// The text before the place. Tokens are named by their positions in `tokens`.
struct Prefix<'a> {
    text: &'a str,
    span: Span,
    tokens: Vec<Token>,
}

/// A bracket or a string that is open at the place.
struct Bracket {
    open: usize,
    /// The tokens in it that lie in no inner bracket.
    own: Vec<usize>,
}

impl Prefix<'_> {
    fn kind_before(&self, position: usize) -> Option<TokenKind> {
        Some(self.tokens[position.checked_sub(1)?].kind)
    }

    fn text(&self, position: usize) -> &str {
        self.tokens[position].text(self.text)
    }

    /// From a token to the place.
    fn span_from(&self, position: usize) -> Span {
        let start = self.tokens.get(position).map_or(self.span.end, |token| self.span.start + token.start);
        Span { start, ..self.span }
    }

    /// The first token of the name that ends at the place, or the number of tokens if no name does.
    fn word(&self) -> usize {
        self.name_start(self.tokens.len(), self.text.len() as u32)
    }

    /// The first token of a name, such as `provider::aws::arn_parse`, that ends at `offset`, before the token `after`.
    fn name_start(&self, after: usize, mut offset: u32) -> usize {
        let mut first = after;
        while let Some(TokenKind::Identifier | TokenKind::DoubleColon) = self.kind_before(first)
            && self.tokens[first - 1].end == offset
        {
            first -= 1;
            offset = self.tokens[first].start;
        }
        first
    }

    /// The brackets that are open before the token `end`, and the `for` of each template directive that is.
    fn open_brackets(&self, end: usize) -> (Vec<Bracket>, Vec<usize>) {
        let mut open: Vec<Bracket> = Vec::new();
        let mut directives = Vec::new();
        for (position, token) in self.tokens[..end].iter().enumerate() {
            let change = match token.kind {
                TokenKind::OpenQuote | TokenKind::OpenHeredoc => 1,
                TokenKind::CloseQuote | TokenKind::CloseHeredoc | TokenKind::UnclosedQuote => -1,
                other => other.depth_change(),
            };
            if change >= 0 {
                if let Some(innermost) = open.last_mut() {
                    innermost.own.push(position);
                }
                if change > 0 {
                    open.push(Bracket { open: position, own: Vec::new() });
                }
            } else if let Some(closed) = open.pop()
                && self.tokens[closed.open].kind == TokenKind::OpenDirective
                && let Some(&keyword) = closed.own.first()
            {
                match self.text(keyword) {
                    "for" => directives.push(keyword),
                    "endfor" => drop(directives.pop()),
                    _ => {}
                }
            }
        }
        (open, directives)
    }

    fn for_keyword(&self, bracket: &Bracket) -> Option<usize> {
        let first = *bracket.own.iter().find(|position| self.tokens[**position].kind != TokenKind::Newline)?;
        let is_collection = matches!(self.tokens[bracket.open].kind, TokenKind::OpenBracket | TokenKind::OpenBrace);
        if is_collection && self.text(first) == "for" { Some(first) } else { None }
    }

    /// `None` while the place is still in the header, where the loop's variables do not exist.
    fn for_header(&self, keyword: usize) -> Option<ForHeader> {
        let mut tokens = self.tokens[keyword + 1..].to_vec();
        let end = self.text.len() as u32;
        tokens.push(Token { kind: TokenKind::End, start: end, end });
        let mut parser = Parser::new(self.text, self.span, &tokens);
        let header = parser.for_header("").ok()?;
        if matches!(parser.peek().kind, TokenKind::Colon | TokenKind::CloseSequence) { Some(header) } else { None }
    }

    fn call(&self, bracket: &Bracket) -> Option<(Str, usize)> {
        let open = self.tokens[bracket.open];
        let first = self.name_start(bracket.open, open.start);
        if open.kind != TokenKind::OpenParenthesis || first == bracket.open {
            return None;
        }
        let name = &self.text[self.tokens[first].start as usize..open.start as usize];
        let commas = bracket.own.iter().filter(|position| self.tokens[**position].kind == TokenKind::Comma);
        Some((name.into(), commas.count()))
    }

    fn key_path(&self, open: &[Bracket]) -> Option<Vec<Option<Str>>> {
        let (innermost, outer) = open.split_last()?;
        let kind = |bracket: &Bracket| self.tokens[bracket.open].kind;
        let is_written_out = |bracket: &Bracket| {
            matches!(kind(bracket), TokenKind::OpenBrace | TokenKind::OpenBracket)
                && self.for_keyword(bracket).is_none()
        };
        let is_at_key = kind(innermost) == TokenKind::OpenBrace && self.last_item(innermost).is_empty();
        if !is_at_key || !open.iter().all(is_written_out) {
            return None;
        }
        let key = |bracket: &Bracket| match self.last_item(bracket) {
            [first, ..] if self.tokens[*first].kind == TokenKind::Identifier => Some(self.text(*first).into()),
            _ => None,
        };
        Some(outer.iter().map(key).collect())
    }

    /// The tokens since the last comma or line break.
    fn last_item<'b>(&self, bracket: &'b Bracket) -> &'b [usize] {
        let separates = |position: &usize| matches!(self.tokens[*position].kind, TokenKind::Comma | TokenKind::Newline);
        bracket.own.rsplit(separates).next().unwrap_or_default()
    }

    /// The term, with its steps, that ends before the token `after`.
    fn operand_before(&self, after: usize) -> Option<Expr> {
        let mut first = self.group_start(after.checked_sub(1)?)?;
        while self.continues_operand(first) {
            first = self.group_start(first - 1)?;
        }
        let range = self.tokens[first].start as usize..self.tokens[after].start as usize;
        let span = Span { end: self.span_from(after).start, ..self.span_from(first) };
        expression_at(&self.text[range], span).ok()
    }

    /// For a closing bracket, the one that opens it. Any other token is a group by itself.
    fn group_start(&self, last: usize) -> Option<usize> {
        let mut depth = 0;
        for position in (0..=last).rev() {
            depth += self.tokens[position].kind.depth_change();
            if depth >= 0 {
                return Some(position);
            }
        }
        None
    }

    /// Whether a token belongs to the same operand as the one before it.
    fn continues_operand(&self, position: usize) -> bool {
        let Some(before) = self.kind_before(position) else { return false };
        match (before, self.tokens[position].kind) {
            (TokenKind::Dot | TokenKind::DoubleColon, _) | (_, TokenKind::Dot | TokenKind::DoubleColon) => true,
            (TokenKind::Identifier, TokenKind::OpenBracket | TokenKind::OpenParenthesis) => {
                !matches!(self.text(position - 1), "in" | "if")
            }
            (STAR, TokenKind::OpenBracket) => self.kind_before(position - 1) == Some(TokenKind::Dot),
            (_, TokenKind::OpenBracket) => before.depth_change() < 0,
            _ => false,
        }
    }
}
