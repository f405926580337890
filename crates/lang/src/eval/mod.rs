//! The evaluator.
//!
//! HCL discards the errors of an untaken branch but still uses its type, so a failed expression needs a stand-in value.
//! Where errors may be discarded the evaluator runs quietly: a failure builds no message, and evaluation goes on with
//! the stand-in. Elsewhere the first error ends it.

mod access;
mod blame;
mod call;
mod conditional;
mod explain;
mod loops;
mod memo;
mod merged;
mod operators;
mod parts;
mod template;
mod template_call;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod unknown_laws;

use oxisol_syntax::{Diagnostic, Expr, ExprKind, ObjectItems, Span};
use oxisol_value::{MAX_DEPTH, Marks, Str, Type, Value, convert};

pub use blame::with_failed_elements;
pub use explain::{describe, with_values};
pub use loops::for_each_entry;
pub(crate) use memo::Memo;
pub use parts::{evaluate_part, evaluate_shape, key_of};
pub(crate) use template_call::TemplateCache;

use crate::{ConstantScope, Need, Scope};

pub fn evaluate(expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostic> {
    Evaluator::new(scope).eval(expr).map_err(|failure| failure.into_diagnostic(expr.span))
}

/// For an argument that only OpenTofu has, whose operators therefore have OpenTofu's meaning in every project.
pub fn evaluate_as_opentofu(expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostic> {
    let mut evaluator = Evaluator { follows_opentofu: true, ..Evaluator::new(scope) };
    evaluator.eval(expr).map_err(|failure| failure.into_diagnostic(expr.span))
}

/// Evaluates with no references and no functions, other than in branches that are not taken.
pub fn evaluate_constant(expr: &Expr) -> Result<Value, Diagnostic> {
    let mut evaluator = Evaluator { is_constant: true, ..Evaluator::new(&ConstantScope::WITHOUT_FUNCTIONS) };
    evaluator.eval(expr).map_err(|failure| failure.into_diagnostic(expr.span))
}

type Outcome<T = Value> = Result<T, Failure>;

enum Failure {
    /// An error in quiet mode, and the value that stands in for the result.
    Quiet(Value),
    /// An error outside quiet mode, or one that nothing may discard.
    Reported(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure::Reported(diagnostic)
    }
}

/// The summaries for a value that is null, and for one of the wrong type.
struct Refusal {
    of_null: &'static str,
    of_type: &'static str,
}

const OBJECT_KEY: Refusal = Refusal { of_null: "Null value as key", of_type: "Incorrect key type" };

impl Failure {
    fn into_diagnostic(self, span: Span) -> Diagnostic {
        match self {
            Failure::Reported(diagnostic) => diagnostic.or_at(span),
            Failure::Quiet(_) => Diagnostic::error("Invalid expression", "This cannot be evaluated.").at(span),
        }
    }

    /// Replaces the stand-in.
    fn standing_in(self, ty: Type) -> Failure {
        match self {
            Failure::Quiet(_) => Failure::Quiet(Value::unknown(ty)),
            reported => reported,
        }
    }
}

/// Whether a part of an expression has failed quietly.
#[derive(Clone, Copy, Default)]
struct Failed(bool);

impl Failed {
    /// The value of a part, or its stand-in.
    #[inline]
    fn absorb(&mut self, outcome: Outcome) -> Outcome {
        match outcome {
            Err(Failure::Quiet(value)) => {
                self.0 = true;
                Ok(value)
            }
            other => other,
        }
    }

    #[inline]
    fn finish(self, value: Value) -> Outcome {
        if self.0 { Err(Failure::Quiet(value)) } else { Ok(value) }
    }
}

struct Evaluator<'a> {
    scope: &'a dyn Scope,
    /// The variables of the enclosing `for` expressions, innermost last.
    variables: Vec<(&'a str, Value)>,
    /// The element that the innermost splat is at.
    splat_item: Value,
    quiet: bool,
    /// Nothing can be referred to, so a reference is an error that an untaken branch discards like any other.
    is_constant: bool,
    /// An error is being found again, with the marks that hide its values.
    is_hiding: bool,
    follows_opentofu: bool,
    iterations: usize,
    /// The total depth of the templates that are being rendered.
    template_depth: usize,
    /// The templates and lines that the error of the latest template call already names.
    template_places: Vec<String>,
    /// Of unfinished values. Always `Shape` where there are none.
    need: Need,
}

impl<'a> Evaluator<'a> {
    fn new(scope: &'a dyn Scope) -> Self {
        let splat_item = Value::NULL;
        Evaluator {
            scope,
            variables: Vec::new(),
            splat_item,
            quiet: false,
            is_constant: false,
            is_hiding: false,
            follows_opentofu: scope.runtime().is_some_and(|it| it.follows_opentofu),
            iterations: 0,
            template_depth: 0,
            template_places: Vec::new(),
            need: if scope.runtime().is_some_and(|it| it.has_unfinished_values) { Need::Certain } else { Need::Shape },
        }
    }

    #[inline]
    fn eval(&mut self, expr: &'a Expr) -> Outcome {
        if self.need != Need::Shape && self.is_unfinished(expr) {
            return self.part(expr, &[]).map(|(value, _)| value);
        }
        self.eval_finished(expr)
    }

    fn eval_finished(&mut self, expr: &'a Expr) -> Outcome {
        match &expr.kind {
            ExprKind::Literal(value) => Ok(value.clone()),
            ExprKind::Traversal(traversal) => self.traversal(traversal, expr),
            ExprKind::Access(access) => self.access(access, expr),
            ExprKind::Index(index) => self.index(index, expr),
            ExprKind::Splat(splat) => self.remembered(expr, &**splat, |this| this.splat(splat)),
            ExprKind::SplatItem => Ok(self.splat_item.clone()),
            ExprKind::Tuple(items) => self.tuple(items, expr.span),
            ExprKind::Object(items) => self.object(items, expr.span),
            ExprKind::BareKey(key) => key.as_key().map_err(|error| self.fail(|| error)),
            ExprKind::Call(call) => self.remembered(expr, &**call, |this| this.call(call, expr)),
            ExprKind::Unary(operator, operand) => self.unary(*operator, operand),
            ExprKind::Binary(binary) => self.binary(binary, expr),
            ExprKind::Conditional(conditional) => {
                self.remembered(expr, &**conditional, |this| this.conditional(conditional, expr))
            }
            ExprKind::For(it) => self.remembered(expr, &**it, |this| this.for_expression(it, expr.span, false)),
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => self.eval(inner),
            ExprKind::Template(parts) => self.template(parts, expr.span),
            ExprKind::TemplateFor(it) => self.template_for(it, expr.span),
            ExprKind::JsonString(string) => self.eval(&string.template),
            ExprKind::Invalid(error) => Err(self.fail(|| error.clone())),
        }
    }

    fn quietly(&mut self, expr: &'a Expr) -> Outcome {
        let outer = std::mem::replace(&mut self.quiet, true);
        let outcome = self.eval(expr);
        self.quiet = outer;
        outcome
    }

    /// A failure that an unknown of unknown type stands in for.
    #[cold]
    fn fail(&self, error: impl FnOnce() -> Diagnostic) -> Failure {
        if self.quiet { Failure::Quiet(Value::dynamic()) } else { Failure::Reported(error()) }
    }

    /// As [`Self::fail`], showing the values that `expr` refers to. The error is at `expr` unless it has a place.
    #[cold]
    fn fail_in(&self, expr: &Expr, error: impl FnOnce() -> Diagnostic) -> Failure {
        self.fail(|| self.with_values(error().or_at(expr.span), expr))
    }

    /// Converts the value of `expr`, which may not be null, to a primitive type. `role` is what a message calls it.
    #[inline]
    fn require(&self, value: Value, ty: &Type, expr: &Expr, refusal: &Refusal, role: &str) -> Outcome {
        if value.is_null() {
            let detail = || format!("{role} is null, and must be a {ty}.");
            return Err(self.fail_in(expr, || Diagnostic::error(refusal.of_null, detail())));
        }
        self.coerce(value, ty, expr, refusal.of_type, role)
    }

    /// As [`Self::require`], but lets a null through.
    #[inline]
    fn coerce(&self, value: Value, ty: &Type, expr: &Expr, summary: &str, role: &str) -> Outcome {
        if value.ty() == ty {
            return Ok(value);
        }
        convert(&value, ty).map_err(|_| {
            let detail = || format!("{role} must be a {ty}, and it is {}.", describe(&value));
            self.fail_in(expr, || Diagnostic::error(summary, detail()))
        })
    }

    fn tuple(&mut self, items: &'a [Expr], span: Span) -> Outcome {
        let mut failed = Failed::default();
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(failed.absorb(self.eval(item))?);
        }
        failed.finish(within_limits(Value::tuple(values), span)?)
    }

    fn object(&mut self, items: &'a ObjectItems, span: Span) -> Outcome {
        let Some(layout) = items.layout() else { return self.object_with_computed_keys(items, span) };
        let mut failed = Failed::default();
        let mut values = vec![Value::NULL; layout.names.len()];
        for (item, position) in items.iter().zip(&layout.positions) {
            values[*position] = failed.absorb(self.eval(&item.value))?;
        }
        failed.finish(within_limits(Value::object_from_names(layout.names.clone(), values), span)?)
    }

    fn object_with_computed_keys(&mut self, items: &'a ObjectItems, span: Span) -> Outcome {
        let mut failed = Failed::default();
        let mut marks = Marks::NONE;
        let mut entries: Vec<(Str, Value)> = Vec::with_capacity(items.len());
        for item in items.iter() {
            let key = failed.absorb(self.key(&item.key, &OBJECT_KEY))?;
            let value = failed.absorb(self.eval(&item.value))?;
            marks |= key.marks();
            entries.extend(key.as_string().map(|name| (name.clone(), value)));
        }
        if entries.len() < items.len() {
            return failed.finish(Value::dynamic());
        }
        failed.finish(within_limits(Value::object(entries).with_marks(marks), span)?)
    }

    fn key(&mut self, expr: &'a Expr, refusal: &Refusal) -> Outcome {
        let key = self.eval(expr).map_err(|failure| failure.standing_in(Type::Dynamic))?;
        self.require(key, &Type::String, expr, refusal, "The key")
    }
}

/// Operations on values recurse, so their nesting is bounded where they are built. So is their size, which sharing
/// can double at no cost until something walks the value.
#[inline]
fn within_limits(value: Value, span: Span) -> Result<Value, Diagnostic> {
    const MOST_VALUES: u64 = 1_000_000_000;
    if value.least_size() > MOST_VALUES {
        return Err(Diagnostic::error("Value too large", "This value holds more than a billion others.").at(span));
    }
    if value.depth() <= MAX_DEPTH {
        return Ok(value);
    }
    let detail = format!("This value has more than {MAX_DEPTH} levels of collections inside each other.");
    Err(Diagnostic::error("Value nested too deeply", detail).at(span))
}
