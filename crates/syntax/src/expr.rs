//! The expression tree, which both syntaxes produce. Cloning a node is a reference count.

use std::fmt;
use std::sync::Arc;

use oxisol_value::{Str, Value};

use crate::{Diagnostic, ObjectItems, Span};

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A number, a bool, `null`, or a string with no interpolation or directive.
    Literal(Value),
    /// A variable and the static steps after it.
    Traversal(Arc<Traversal>),
    /// Static steps after anything but a variable.
    Access(Arc<Access>),
    /// `collection[key]`, where the key is not a literal.
    Index(Arc<Index>),
    Splat(Arc<Splat>),
    /// The current element, inside [`Splat::each`].
    SplatItem,
    Tuple(Arc<[Expr]>),
    Object(Arc<ObjectItems>),
    /// An unquoted object key. It refers to nothing; its value is [`Traversal::as_key`].
    BareKey(Arc<Traversal>),
    Call(Arc<Call>),
    Unary(UnaryOperator, Arc<Expr>),
    Binary(Arc<Binary>),
    /// `a ? b : c`, and also `%{ if }`, whose branches are always strings.
    Conditional(Arc<Conditional>),
    For(Arc<For>),
    Parentheses(Arc<Expr>),
    /// Parts that are each converted to a string, and joined.
    Template(Arc<[Expr]>),
    /// `"${x}"`: the value of `x`, not converted.
    Interpolation(Arc<Expr>),
    /// `%{ for }`: a `for` that makes a tuple of strings, which are joined.
    TemplateFor(Arc<For>),
    /// A string of the JSON syntax. Its value is that of [`JsonString::template`].
    JsonString(Arc<JsonString>),
    /// A mistake that is only an error if it is evaluated, such as a malformed template in a JSON string.
    Invalid(Diagnostic),
}

/// `a.b["c"][0]`.
#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: Str,
    pub root_span: Span,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StepKind {
    Attribute(Str),
    /// A literal in brackets, or the legacy `.0`.
    Index(Value),
}

#[derive(Clone, Debug)]
pub struct Access {
    pub source: Expr,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Index {
    pub collection: Expr,
    pub key: Expr,
}

/// `source[*].a` or `source.*.a`.
#[derive(Clone, Debug)]
pub struct Splat {
    pub source: Expr,
    /// What is applied to each element: steps, indexes and splats on an [`ExprKind::SplatItem`].
    pub each: Expr,
}

#[derive(Clone, Debug)]
pub struct ObjectItem {
    pub key: Expr,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// With its namespaces: `provider::aws::arn_parse`.
    pub name: Str,
    pub name_span: Span,
    pub arguments: Vec<Expr>,
    /// The last argument is followed by `...`.
    pub expand_last: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Negate,
    Not,
}

#[derive(Clone, Debug)]
pub struct Binary {
    pub operator: BinaryOperator,
    pub left: Expr,
    pub right: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Debug)]
pub struct Conditional {
    pub condition: Expr,
    pub if_true: Expr,
    pub if_false: Expr,
}

/// `[for k, v in collection : value if condition]` or `{for k, v in collection : key => value... if condition}`.
#[derive(Clone, Debug)]
pub struct For {
    pub key_variable: Option<Str>,
    pub value_variable: Str,
    pub collection: Expr,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    /// The value is followed by `...`.
    pub group: bool,
}

#[derive(Clone, Debug)]
pub struct JsonString {
    /// The string as JSON decodes it.
    pub text: Str,
    /// The same, read as a template.
    pub template: Expr,
    /// It is a key that its object has already. That is right for blocks, and an error in a value.
    pub(crate) repeated: bool,
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Expr {
        Expr { kind, span }
    }

    pub fn literal(value: Value, span: Span) -> Expr {
        Expr { kind: ExprKind::Literal(value), span }
    }

    /// Calls `visit` on each direct child, in source order.
    pub fn for_each_child<'a>(&'a self, mut visit: impl FnMut(&'a Expr)) {
        match &self.kind {
            ExprKind::Literal(_)
            | ExprKind::Traversal(_)
            | ExprKind::SplatItem
            | ExprKind::BareKey(_)
            | ExprKind::Invalid(_) => {}
            ExprKind::Access(access) => visit(&access.source),
            ExprKind::Index(index) => {
                visit(&index.collection);
                visit(&index.key);
            }
            ExprKind::Splat(splat) => {
                visit(&splat.source);
                visit(&splat.each);
            }
            ExprKind::Tuple(items) | ExprKind::Template(items) => {
                for item in items.iter() {
                    visit(item);
                }
            }
            ExprKind::Object(items) => {
                for item in items.iter() {
                    visit(&item.key);
                    visit(&item.value);
                }
            }
            ExprKind::Call(call) => {
                for argument in &call.arguments {
                    visit(argument);
                }
            }
            ExprKind::Unary(_, inner) | ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => visit(inner),
            ExprKind::Binary(binary) => {
                visit(&binary.left);
                visit(&binary.right);
            }
            ExprKind::Conditional(conditional) => {
                visit(&conditional.condition);
                visit(&conditional.if_true);
                visit(&conditional.if_false);
            }
            ExprKind::For(comprehension) | ExprKind::TemplateFor(comprehension) => {
                visit(&comprehension.collection);
                for child in comprehension.scoped() {
                    visit(child);
                }
            }
            ExprKind::JsonString(string) => visit(&string.template),
        }
    }

    /// Calls `visit` on this node and on every node below it, parents first. It is a loop, because chains make trees deep.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        let mut pending = Vec::new();
        let mut next = Some(self);
        while let Some(expr) = next {
            visit(expr);
            let first_child = pending.len();
            expr.for_each_child(|child| pending.push(child));
            // The list is taken from its end, and the first child must come first.
            pending[first_child..].reverse();
            next = pending.pop();
        }
    }
}

impl For {
    /// The children that see the loop's variables.
    pub fn scoped(&self) -> impl Iterator<Item = &Expr> {
        self.key.iter().chain([&self.value]).chain(&self.condition)
    }
}

impl Traversal {
    pub fn span(&self) -> Span {
        self.root_span.to(self.steps.last().map_or(self.root_span, |step| step.span))
    }

    /// The value of an [`ExprKind::BareKey`].
    pub fn as_key(&self) -> Result<Value, Diagnostic> {
        if self.steps.is_empty() {
            return Ok(Value::from(self.root.clone()));
        }
        Err(Diagnostic::error(
            "Ambiguous attribute key",
            format!("The key {self} could be a reference or a name with dots."),
        )
        .at(self.span())
        .hint(format!("write ({self}) for the value that it refers to, or put the name in quotes")))
    }
}

impl Step {
    pub fn as_attribute(&self) -> Option<&Str> {
        match &self.kind {
            StepKind::Attribute(name) => Some(name),
            StepKind::Index(_) => None,
        }
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.root)?;
        for step in &self.steps {
            step.fmt(formatter)?;
        }
        Ok(())
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            StepKind::Attribute(name) => write!(formatter, ".{name}"),
            StepKind::Index(key) => write!(formatter, "[{}]", crate::write_value(key)),
        }
    }
}

impl BinaryOperator {
    pub fn symbol(self) -> &'static str {
        match self {
            BinaryOperator::Or => "||",
            BinaryOperator::And => "&&",
            BinaryOperator::Equal => "==",
            BinaryOperator::NotEqual => "!=",
            BinaryOperator::Less => "<",
            BinaryOperator::LessOrEqual => "<=",
            BinaryOperator::Greater => ">",
            BinaryOperator::GreaterOrEqual => ">=",
            BinaryOperator::Add => "+",
            BinaryOperator::Subtract => "-",
            BinaryOperator::Multiply => "*",
            BinaryOperator::Divide => "/",
            BinaryOperator::Modulo => "%",
        }
    }
}
