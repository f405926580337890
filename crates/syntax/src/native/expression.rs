//! Operators, terms, and the steps that follow a term.

use std::sync::Arc;

use oxisol_value::{Number, Str, Value};

use super::lexer::{MINUS, STAR, Token, TokenKind};
use super::parser::{Parsed, Parser};
use crate::{
    Access, Binary, BinaryOperator, Conditional, Diagnostic, Expr, ExprKind, Index, Splat, Step, StepKind, Traversal,
    UnaryOperator,
};

fn precedence(operator: BinaryOperator) -> u8 {
    use BinaryOperator as Op;
    match operator {
        Op::Or => 1,
        Op::And => 2,
        Op::Equal | Op::NotEqual => 3,
        Op::Less | Op::LessOrEqual | Op::Greater | Op::GreaterOrEqual => 4,
        Op::Add | Op::Subtract => 5,
        Op::Multiply | Op::Divide | Op::Modulo => 6,
    }
}

impl Parser<'_> {
    pub(super) fn whole_expression(mut self) -> Parsed<Expr> {
        let expr = self.expression()?;
        self.expect(TokenKind::End, "Extra characters after expression", "the end of the expression")?;
        Ok(expr)
    }

    pub(super) fn whole_traversal(mut self) -> Parsed<Traversal> {
        const SUMMARY: &str = "Invalid address";
        let root = self.expect(TokenKind::Identifier, SUMMARY, "a name")?;
        let mut steps = Vec::new();
        while !self.take_if(TokenKind::End) {
            let first = self.peek();
            let kind = if self.take_if(TokenKind::Dot) {
                StepKind::Attribute(self.expect(TokenKind::Identifier, SUMMARY, "a name")?.text(self.source).into())
            } else {
                self.expect(TokenKind::OpenBracket, SUMMARY, "a dot or an opening bracket")?;
                let key = match self.peek().kind {
                    TokenKind::Number => self.number()?,
                    TokenKind::OpenQuote => Value::from(self.plain_string("key")?),
                    _ => return Err(self.unquoted_key(SUMMARY)),
                };
                self.expect(TokenKind::CloseBracket, SUMMARY, "a closing bracket")?;
                StepKind::Index(key)
            };
            steps.push(Step { kind, span: self.since(first) });
        }
        Ok(Traversal { root: self.text(root).into(), root_span: self.span(root), steps })
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| {
            let first = parser.binary(0)?;
            if parser.peek().kind == TokenKind::Question { parser.conditional(first) } else { Ok(first) }
        })
    }

    /// Reads `a ? b : c ? d : e` in a loop, so that a long chain does not count as nesting.
    fn conditional(&mut self, mut last: Expr) -> Parsed<Expr> {
        let mut arms = Vec::new();
        while self.take_if(TokenKind::Question) {
            let if_true = self.expression()?;
            self.expect(
                TokenKind::Colon,
                "Missing false expression in conditional",
                "a colon and the value for a false condition",
            )?;
            let next = self.nested(|parser| parser.binary(0))?;
            arms.push((std::mem::replace(&mut last, next), if_true));
        }
        // The chain groups from the right, so it is built from its end.
        for (condition, if_true) in arms.into_iter().rev() {
            self.grow()?;
            let span = condition.span.to(last.span);
            last = Expr::new(ExprKind::Conditional(Arc::new(Conditional { condition, if_true, if_false: last })), span);
        }
        Ok(last)
    }

    /// Reads operands, and the operators between them whose precedence is `above` the given one.
    fn binary(&mut self, above: u8) -> Parsed<Expr> {
        let mut left = self.operand()?;
        while let TokenKind::Operator(operator) = self.peek().kind
            && precedence(operator) > above
        {
            self.take();
            let right = self.nested(|parser| parser.binary(precedence(operator)))?;
            self.grow()?;
            let span = left.span.to(right.span);
            left = Expr::new(ExprKind::Binary(Arc::new(Binary { operator, left, right })), span);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let term = self.term()?;
        if matches!(self.peek().kind, TokenKind::Dot | TokenKind::OpenBracket) { self.steps(term) } else { Ok(term) }
    }

    fn term(&mut self) -> Parsed<Expr> {
        let first = self.peek();
        let kind = match first.kind {
            TokenKind::Number => self.number().map(ExprKind::Literal),
            TokenKind::Identifier => self.named(),
            TokenKind::OpenQuote | TokenKind::OpenHeredoc => self.string(),
            TokenKind::OpenBracket => self.tuple(),
            TokenKind::OpenBrace => self.object(),
            TokenKind::OpenParenthesis => self.parentheses(),
            MINUS => self.unary(UnaryOperator::Negate),
            TokenKind::Bang => self.unary(UnaryOperator::Not),
            _ => Err(self.missing_expression()),
        }?;
        Ok(Expr::new(kind, self.since(first)))
    }

    fn number(&mut self) -> Parsed<Value> {
        let token = self.take();
        Number::parse(self.text(token)).map(Value::from).map_err(|_| {
            let error = Diagnostic::error("Invalid number literal", "This is not a number, or is too large to be one.");
            error.at(self.span(token)).hint("put a version or an address in quotes")
        })
    }

    fn named(&mut self) -> Parsed<ExprKind> {
        let name = self.take();
        if matches!(self.peek().kind, TokenKind::OpenParenthesis | TokenKind::DoubleColon) {
            return self.call(name);
        }
        Ok(match self.text(name) {
            "true" => ExprKind::Literal(Value::from(true)),
            "false" => ExprKind::Literal(Value::from(false)),
            "null" => ExprKind::Literal(Value::NULL),
            root => {
                let traversal = Traversal { root: root.into(), root_span: self.span(name), steps: Vec::new() };
                ExprKind::Traversal(Arc::new(traversal))
            }
        })
    }

    fn unary(&mut self, operator: UnaryOperator) -> Parsed<ExprKind> {
        self.take();
        Ok(ExprKind::Unary(operator, Arc::new(self.nested(Self::operand)?)))
    }

    fn parentheses(&mut self) -> Parsed<ExprKind> {
        self.take();
        let outer = std::mem::replace(&mut self.newlines, false);
        let inner = self.expression()?;
        self.expect(TokenKind::CloseParenthesis, "Unbalanced parentheses", "a closing parenthesis")?;
        self.newlines = outer;
        Ok(ExprKind::Parentheses(Arc::new(inner)))
    }

    fn steps(&mut self, mut source: Expr) -> Parsed<Expr> {
        while matches!(self.peek().kind, TokenKind::Dot | TokenKind::OpenBracket) {
            let first = self.take();
            source = match (first.kind, self.take_if(STAR)) {
                (TokenKind::Dot, false) => {
                    let step = self.dotted_step(first)?;
                    self.append(source, step)
                }
                (TokenKind::Dot, true) => self.attribute_splat(source, first),
                (_, false) => self.index(source, first),
                (_, true) => self.full_splat(source, first),
            }?;
        }
        Ok(source)
    }

    fn dotted_step(&mut self, dot: Token) -> Parsed<Step> {
        let next = self.peek();
        let kind = match next.kind {
            TokenKind::Identifier => StepKind::Attribute(Str::from(self.take().text(self.source))),
            TokenKind::Number if !self.text(next).contains('.') => StepKind::Index(self.number()?),
            _ => return Err(self.invalid_step()),
        };
        Ok(Step { kind, span: self.since(dot) })
    }

    fn append(&mut self, mut source: Expr, step: Step) -> Parsed<Expr> {
        let span = source.span.to(step.span);
        match &mut source.kind {
            ExprKind::Traversal(traversal) => Arc::make_mut(traversal).steps.push(step),
            ExprKind::Access(access) => Arc::make_mut(access).steps.push(step),
            _ => {
                self.grow()?;
                return Ok(Expr::new(ExprKind::Access(Arc::new(Access { source, steps: vec![step] })), span));
            }
        }
        Ok(Expr { span, ..source })
    }

    fn index(&mut self, collection: Expr, open: Token) -> Parsed<Expr> {
        let outer = std::mem::replace(&mut self.newlines, false);
        let key = self.expression()?;
        if !self.take_if(TokenKind::CloseBracket) {
            return Err(self.unclosed_index(open));
        }
        self.newlines = outer;
        let brackets = self.since(open);
        if let ExprKind::Literal(key) = key.kind {
            return self.append(collection, Step { kind: StepKind::Index(key), span: brackets });
        }
        self.grow()?;
        let span = collection.span.to(brackets);
        Ok(Expr::new(ExprKind::Index(Arc::new(Index { collection, key })), span))
    }

    /// `.*` takes only the dotted steps after it. A later bracket applies to the whole result.
    fn attribute_splat(&mut self, source: Expr, dot: Token) -> Parsed<Expr> {
        let mut each = Expr::new(ExprKind::SplatItem, self.since(dot));
        while self.take_if(TokenKind::Dot) {
            let step = self.dotted_step(self.previous)?;
            each = self.append(each, step)?;
        }
        self.splat(source, each)
    }

    fn full_splat(&mut self, source: Expr, open: Token) -> Parsed<Expr> {
        self.expect(TokenKind::CloseBracket, "Missing close bracket on splat index", "a closing bracket")?;
        let item = Expr::new(ExprKind::SplatItem, self.since(open));
        let each = self.nested(|parser| parser.steps(item))?;
        self.splat(source, each)
    }

    fn splat(&mut self, source: Expr, each: Expr) -> Parsed<Expr> {
        self.grow()?;
        let span = source.span.to(each.span);
        Ok(Expr::new(ExprKind::Splat(Arc::new(Splat { source, each })), span))
    }
}
