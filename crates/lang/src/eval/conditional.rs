//! `condition ? a : b`, whose result has a type and marks that depend on both branches.

use std::cmp::Ordering;

use oxisol_syntax::{Conditional, Diagnostic, Expr};
use oxisol_value::{Bound, ConversionCache, Path, Type, Value, convert, unify};

use super::{Evaluator, Failed, Failure, Outcome, Refusal};
use crate::Need;

impl<'a> Evaluator<'a> {
    pub(super) fn conditional(&mut self, it: &'a Conditional, expr: &Expr) -> Outcome {
        let mut failed = Failed::default();
        let condition = self.condition(it).map_err(|failure| failure.standing_in(Type::Bool));
        let condition = failed.absorb(condition)?;
        let need_if_not_taken = if condition.is_known() { Need::Shape } else { Need::Possible };
        let mut branch = |expr, is_taken| {
            if is_taken {
                failed.absorb(self.eval(expr))
            } else {
                // Its errors do not count, but its type does.
                Failed::default().absorb(self.needing(need_if_not_taken, |this| this.quietly(expr)))
            }
        };
        let if_true = branch(&it.if_true, condition.as_bool() == Some(true))?;
        let if_false = branch(&it.if_false, condition.as_bool() == Some(false))?;

        let is_large = ConversionCache::suits(&if_true) || ConversionCache::suits(&if_false);
        let chosen = match self.scope.runtime() {
            Some(runtime) if is_large => runtime
                .memo
                .with_conversions(expr, it, |cache| choose(condition.as_bool(), &if_true, &if_false, Some(cache))),
            _ => choose(condition.as_bool(), &if_true, &if_false, None),
        };
        match chosen {
            Ok(value) => failed.finish(value.with_marks(condition.marks() | if_true.marks() | if_false.marks())),
            Err(stand_in) => Err(self.inconsistent(it, &if_true, &if_false).standing_in(stand_in)),
        }
    }

    fn condition(&mut self, it: &'a Conditional) -> Outcome {
        let value = self.eval(&it.condition)?;
        // HCL does not look at the type of an unknown condition.
        if !value.is_known() {
            return Ok(value);
        }
        let refusal = Refusal { of_null: "Null condition", of_type: "Incorrect condition type" };
        self.require(value, &Type::Bool, &it.condition, &refusal, "The condition")
    }

    fn inconsistent(&self, it: &Conditional, if_true: &Value, if_false: &Value) -> Failure {
        self.fail(|| {
            // The names in a sensitive object may be secret too.
            let reason = if (if_true.deep_marks() | if_false.deep_marks()).is_empty() {
                difference(if_true.ty(), if_false.ty(), Path::new())
            } else {
                kinds(if_true.ty(), if_false.ty())
            };
            let detail = format!("Both results must convert to one type, but {reason}.");
            let error = Diagnostic::error("Inconsistent conditional result types", detail)
                .at(it.if_true.span.to(it.if_false.span))
                .hint("to choose between values of different shapes, write [a, b][condition ? 0 : 1]");
            self.with_values(self.with_values(error, &it.if_true), &it.if_false)
        })
    }
}

/// The result of a conditional, in the type that both branches convert to. `truth` is `None` for an unknown condition.
/// If the branches do not go together, the error is the type of the unknown that stands in for the result.
fn choose(
    truth: Option<bool>,
    if_true: &Value,
    if_false: &Value,
    mut cache: Option<&mut ConversionCache>,
) -> Result<Value, Type> {
    let Some(truth) = truth else {
        let ty = result_type(if_true, if_false, cache).ok_or(Type::Dynamic)?;
        return Ok(either(ty, if_true, if_false));
    };
    let taken = if truth { if_true } else { if_false };
    let other = if truth { if_false } else { if_true };
    if other.is_untyped() && !is_plain_null(taken) {
        return Ok(taken.clone());
    }
    // Comparing two large types would cost what the cache is there to save.
    if cache.is_none() && taken.ty() == other.ty() {
        return Ok(taken.clone());
    }
    let ty = result_type(if_true, if_false, cache.as_deref_mut()).ok_or(Type::Dynamic)?;
    let converted = match cache {
        Some(cache) => cache.convert(taken, &ty),
        None => convert(taken, &ty),
    };
    converted.map_err(|_| ty)
}

fn result_type(if_true: &Value, if_false: &Value, cache: Option<&mut ConversionCache>) -> Option<Type> {
    if is_plain_null(if_true) {
        Some(if_false.ty().clone())
    } else if is_plain_null(if_false) {
        Some(if_true.ty().clone())
    } else if if_true.is_untyped() || if_false.is_untyped() {
        Some(Type::Dynamic)
    } else if let Some(cache) = cache {
        cache.unify(if_true.ty(), if_false.ty())
    } else {
        unify([if_true.ty(), if_false.ty()])
    }
}

fn is_plain_null(value: &Value) -> bool {
    *value == Value::NULL
}

/// An unknown that covers both values.
fn either(ty: Type, first: &Value, second: &Value) -> Value {
    if first.is_null() && second.is_null() {
        return Value::null(ty);
    }
    let left = first.range();
    let right = second.range();
    let mut result = Value::unknown(ty);
    // Tuples and objects have no range to narrow, and their types may be large.
    if !matches!(first.ty(), Type::Tuple(_) | Type::Object(_)) && first.ty() == second.ty() {
        let widest = |left: Option<Bound>, right: Option<Bound>, outwards| {
            left.zip(right).map(|(left, right)| match left.value.compare(&right.value) {
                Ordering::Equal => Bound { inclusive: left.inclusive || right.inclusive, ..left },
                order if order == outwards => left,
                _ => right,
            })
        };
        let lower = widest(left.lower, right.lower, Ordering::Less);
        let upper = widest(left.upper, right.upper, Ordering::Greater);
        let longest = left.max_length.zip(right.max_length).map(|(left, right)| left.max(right));
        result =
            result.with_number_range(lower, upper).with_length_range(left.min_length.min(right.min_length), longest);
    }
    if left.not_null && right.not_null { result.not_null() } else { result }
}

fn kinds(first: &Type, second: &Type) -> String {
    format!("the first is of type {} and the second of type {}", first.friendly_name(), second.friendly_name())
}

/// Where two types that cannot be unified part.
fn difference(first: &Type, second: &Type, path: Path) -> String {
    let clash = |first: &Type, second: &Type| unify([first, second]).is_none();
    let reason = match (first, second) {
        (Type::Object(left), Type::Object(right)) => {
            for (name, ty) in left.iter() {
                if let Some(other) = right.get(name).filter(|other| clash(ty, other)) {
                    return difference(ty, other, path.attribute(name));
                }
            }
            let only_first = left.names().iter().find(|name| right.get(name).is_none()).map(|name| ("first", name));
            let only_second =
                || right.names().iter().find(|name| left.get(name).is_none()).map(|name| ("second", name));
            match only_first.or_else(only_second) {
                Some((which, name)) => format!("only the {which} has the attribute {:?}", name.as_str()),
                None => kinds(first, second),
            }
        }
        (Type::Tuple(left), Type::Tuple(right)) if left.len() != right.len() => {
            format!("the tuples have {} and {} elements, which have no common type", left.len(), right.len())
        }
        (Type::Tuple(left), Type::Tuple(right)) => {
            match left.iter().zip(right.iter()).position(|(left, right)| clash(left, right)) {
                Some(at) => return difference(&left[at], &right[at], path.index(at)),
                None => kinds(first, second),
            }
        }
        _ => kinds(first, second),
    };
    if path.is_empty() { reason } else { format!("at {path} {reason}") }
}
