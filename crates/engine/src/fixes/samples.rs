//! What an expression gives in every instance of its block.

use oxisol_lang::{Binding, Scope, evaluate, for_each_entry};
use oxisol_syntax::Expr;
use oxisol_value::{Type, Value, convert};

use super::Evidence;
use super::site::{Loop, Site};

/// Loops inside loops multiply, and a hint is not worth a long wait.
const MOST_ROUNDS: usize = 200_000;

impl Evidence<'_> {
    /// Rounds in which `expr` fails give nothing.
    pub(super) fn values(&self, site: &Site<'_>, expr: &Expr) -> Vec<Value> {
        self.collect(site, |scope| evaluate(expr, scope).ok())
    }

    /// What `sample` finds in each round of the loops around `site`.
    pub(super) fn collect<T>(&self, site: &Site<'_>, sample: impl Fn(&dyn Scope) -> Option<T>) -> Vec<T> {
        let (loops, mut found, mut rounds) = (site.loops(), Vec::new(), MOST_ROUNDS);
        for place in self.places(&site.file.modules) {
            visit_rounds(&place, &loops, &mut rounds, &mut |scope| found.extend(sample(scope)));
        }
        found
    }
}

fn visit_rounds(scope: &dyn Scope, loops: &[Loop<'_>], rounds: &mut usize, visit: &mut dyn FnMut(&dyn Scope)) {
    let Some((outermost, inner)) = loops.split_first() else { return visit(scope) };
    let collection = evaluate(&outermost.argument.expr, scope).unwrap_or_else(|_| Value::dynamic());
    for value in loop_values(outermost, &collection) {
        let Some(left) = rounds.checked_sub(1) else { return };
        *rounds = left;
        visit_rounds(&Binding { parent: scope, name: &outermost.name, value }, inner, rounds, visit);
    }
}

/// The values that the loop's name takes. With no round to go by, it has one of unknowns, which tells their types.
fn loop_values<'v>(of: &Loop<'_>, collection: &'v Value) -> Box<dyn Iterator<Item = Value> + 'v> {
    let round = |key, value: Value| Value::object([("key", key), ("value", value)]).with_marks(collection.marks());
    if of.is_count() {
        let count = convert(collection, &Type::Number).ok().and_then(|count| count.as_number()?.to_usize());
        let index = |index: Value| Value::object([("index", index)]);
        return match count.filter(|count| *count > 0) {
            Some(count) => Box::new((0..count).map(Value::from).map(index)),
            None => Box::new(std::iter::once(index(Value::unknown(Type::Number)))),
        };
    }
    if collection.children().is_empty() {
        let element = Value::unknown(collection.ty().element().cloned().unwrap_or_default());
        return Box::new(std::iter::once(round(Value::dynamic(), element)));
    }
    Box::new(for_each_entry(collection).map(move |(key, value)| round(key, value.clone())))
}
