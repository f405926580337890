//! What is written as a list of things: tuples, objects, `for` expressions and calls.

use std::sync::Arc;

use oxisol_value::Str;

use super::lexer::{Token, TokenKind};
use super::parser::{Parsed, Parser};
use crate::{Call, Expr, ExprKind, For, ObjectItem, Traversal};

const INVALID_FOR: &str = "Invalid 'for' expression";

/// `for key, value in collection`.
pub struct ForHeader {
    pub key_variable: Option<Str>,
    pub value_variable: Str,
    pub collection: Expr,
}

impl ForHeader {
    pub(super) fn with_value(self, value: Expr) -> For {
        let ForHeader { key_variable, value_variable, collection } = self;
        For { key_variable, value_variable, collection, key: None, value, condition: None, group: false }
    }
}

impl Parser<'_> {
    pub(super) fn tuple(&mut self) -> Parsed<ExprKind> {
        let open = self.take();
        let outer = std::mem::replace(&mut self.newlines, false);
        let kind = if self.at_keyword("for") {
            self.for_expression(TokenKind::CloseBracket)?
        } else {
            let mut items = Vec::new();
            while !self.take_if(TokenKind::CloseBracket) {
                items.push(self.expression()?);
                self.separator(open, TokenKind::CloseBracket, "a comma or a closing bracket")?;
            }
            ExprKind::Tuple(items.into())
        };
        self.newlines = outer;
        Ok(kind)
    }

    /// Takes a comma, unless the list ends here.
    fn separator(&mut self, open: Token, close: TokenKind, wanted: &str) -> Parsed<()> {
        let summary = match close {
            TokenKind::CloseBracket => "Missing item separator",
            TokenKind::CloseBrace => "Missing attribute separator",
            _ => "Missing argument separator",
        };
        match self.peek().kind {
            TokenKind::End if close == TokenKind::CloseBrace => {
                Err(self.unclosed(open).titled("Unterminated object constructor expression"))
            }
            TokenKind::End => Err(self.unclosed(open)),
            kind if kind == close => Ok(()),
            _ => self.expect(TokenKind::Comma, summary, wanted).map(drop),
        }
    }

    pub(super) fn object(&mut self) -> Parsed<ExprKind> {
        let open = self.take();
        let outer = std::mem::replace(&mut self.newlines, false);
        let kind =
            if self.at_keyword("for") { self.for_expression(TokenKind::CloseBrace) } else { self.object_items(open) };
        self.newlines = outer;
        kind
    }

    fn object_items(&mut self, open: Token) -> Parsed<ExprKind> {
        self.newlines = true;
        let mut items = Vec::new();
        loop {
            while self.take_if(TokenKind::Newline) {}
            if self.take_if(TokenKind::CloseBrace) {
                return Ok(ExprKind::Object(Arc::new(items.into())));
            }
            let key = self.object_key(open)?;
            items.push(ObjectItem { key, value: self.expression()? });
            if !self.take_if(TokenKind::Newline) {
                self.separator(open, TokenKind::CloseBrace, "a comma, a new line or a closing brace")?;
            }
        }
    }

    fn object_key(&mut self, open: Token) -> Parsed<Expr> {
        let first = self.peek();
        let mut key = self.expression()?;
        key.kind = match key.kind {
            ExprKind::Traversal(traversal) => ExprKind::BareKey(traversal),
            // Even `null` and `true` are only names here.
            ExprKind::Literal(_) if first.kind == TokenKind::Identifier => ExprKind::BareKey(Arc::new(Traversal {
                root: self.text(first).into(),
                root_span: key.span,
                steps: vec![],
            })),
            other => other,
        };
        if self.take_if(TokenKind::Equals) || self.take_if(TokenKind::Colon) {
            Ok(key)
        } else {
            Err(self.key_without_value(open))
        }
    }

    pub(super) fn for_header(&mut self, summary: &str) -> Parsed<ForHeader> {
        let variable = |parser: &mut Self| {
            parser.expect(TokenKind::Identifier, summary, "a variable name").map(|name| Str::from(parser.text(name)))
        };
        let mut key_variable = None;
        let mut value_variable = variable(self)?;
        if self.take_if(TokenKind::Comma) {
            key_variable = Some(value_variable);
            value_variable = variable(self)?;
        }
        if !self.at_keyword("in") {
            return Err(self.unexpected(summary, "the word \"in\""));
        }
        self.take();
        Ok(ForHeader { key_variable, value_variable, collection: self.expression()? })
    }

    fn for_expression(&mut self, close: TokenKind) -> Parsed<ExprKind> {
        self.take();
        let header = self.for_header(INVALID_FOR)?;
        self.expect(TokenKind::Colon, INVALID_FOR, "a colon after the collection")?;
        let mut result = Arc::new(header.with_value(self.expression()?));
        self.for_ending(Arc::make_mut(&mut result), close)?;
        Ok(ExprKind::For(result))
    }

    fn for_ending(&mut self, result: &mut For, close: TokenKind) -> Parsed<()> {
        if close == TokenKind::CloseBrace {
            if !self.take_if(TokenKind::Arrow) {
                let error = self.unexpected(INVALID_FOR, "\"=>\" after the key");
                let error = error.hint("write {for ... : KEY => VALUE} for an object, or [for ... : VALUE] for a list");
                return Err(if self.peek().kind == TokenKind::Equals { error } else { error.at(result.value.span) });
            }
            result.key = Some(std::mem::replace(&mut result.value, self.expression()?));
            result.group = self.take_if(TokenKind::Ellipsis);
        } else if matches!(self.peek().kind, TokenKind::Arrow | TokenKind::Ellipsis) {
            let error = self.unexpected(INVALID_FOR, "a closing bracket").at(result.value.span);
            return Err(error.hint("keys and grouping need braces: {for ... : KEY => VALUE}"));
        }
        if self.at_keyword("if") {
            self.take();
            result.condition = Some(self.expression()?);
        }
        self.expect(
            close,
            INVALID_FOR,
            if close == TokenKind::CloseBrace { "a closing brace" } else { "a closing bracket" },
        )?;
        Ok(())
    }

    pub(super) fn call(&mut self, first: Token) -> Parsed<ExprKind> {
        let name = self.function_name(first)?;
        let mut call = Call { name, name_span: self.since(first), arguments: Vec::new(), expand_last: false };
        let open = self.expect(TokenKind::OpenParenthesis, "Missing open parenthesis", "an opening parenthesis")?;
        let outer = std::mem::replace(&mut self.newlines, false);
        while !self.take_if(TokenKind::CloseParenthesis) {
            call.arguments.push(self.expression()?);
            if self.take_if(TokenKind::Ellipsis) {
                call.expand_last = true;
                let dots = self.span(self.previous);
                self.expect(
                    TokenKind::CloseParenthesis,
                    "Missing closing parenthesis",
                    "a closing parenthesis after \"...\"",
                )
                .map_err(|error| error.at(dots))?;
                break;
            }
            self.separator(open, TokenKind::CloseParenthesis, "a comma or a closing parenthesis")?;
        }
        self.newlines = outer;
        Ok(ExprKind::Call(Arc::new(call)))
    }

    fn function_name(&mut self, first: Token) -> Parsed<Str> {
        if self.peek().kind != TokenKind::DoubleColon {
            return Ok(self.text(first).into());
        }
        let mut name = self.text(first).to_owned();
        while self.take_if(TokenKind::DoubleColon) {
            name.push_str("::");
            name.push_str(
                self.expect(TokenKind::Identifier, "Missing function name", "a name after \"::\"")?.text(self.source),
            );
        }
        Ok(name.into())
    }
}
