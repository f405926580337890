//! The values behind an error: what an expression gives in every instance of its block.

use std::cell::OnceCell;

use oxisol_config::ModuleId;
use oxisol_engine::Inputs;
use oxisol_engine::inspect::{DryRun, Evaluation, ModuleScope};
use oxisol_lang::{Binding, Scope, evaluate, for_each_entry};
use oxisol_syntax::Expr;
use oxisol_value::{Type, Value, convert};

use super::site::{Loop, Site};

/// Loops inside loops multiply, and a fix is not worth a long wait.
pub(super) const MOST_ROUNDS: usize = 200_000;

pub(super) struct Evidence<'e> {
    /// Of the phase that failed.
    pub evaluation: Evaluation<'e>,
    inputs: &'e Inputs,
    with_variables: OnceCell<DryRun<'e>>,
}

impl<'e> Evidence<'e> {
    pub(super) fn new(evaluation: Evaluation<'e>, inputs: &'e Inputs) -> Self {
        Self { evaluation, inputs, with_variables: OnceCell::new() }
    }

    /// Rounds in which `expr` fails give nothing.
    pub(super) fn values(&self, site: &Site<'_>, expr: &Expr) -> Vec<Value> {
        self.collect(site, |scope| evaluate(expr, scope).ok())
    }

    /// What `sample` finds in each round of the loops around `site`.
    pub(super) fn collect<T>(&self, site: &Site<'_>, sample: impl Fn(&dyn Scope) -> Option<T>) -> Vec<T> {
        let loops = site.loops();
        let mut found = Vec::new();
        let mut rounds_left = MOST_ROUNDS;
        for scope in self.scopes(&site.file.modules) {
            visit_rounds(&scope, &loops, &mut rounds_left, &mut |scope| found.extend(sample(scope)));
        }
        found
    }

    /// The instances of `modules`.
    fn scopes(&self, modules: &[ModuleId]) -> Vec<ModuleScope<'_>> {
        // Validation knows no variable, but which field of a list is unique, for example, depends on their values.
        if self.evaluation.is_validation() {
            let run =
                self.with_variables.get_or_init(|| DryRun::without_resources(self.evaluation, self.inputs.clone()));
            let scopes = scopes_in(run.evaluation(), modules);
            if !scopes.is_empty() {
                return scopes;
            }
        }
        scopes_in(self.evaluation, modules)
    }
}

fn scopes_in<'e>(evaluation: Evaluation<'e>, modules: &[ModuleId]) -> Vec<ModuleScope<'e>> {
    modules.iter().flat_map(|module| evaluation.scopes(*module)).collect()
}

/// Calls `visit` in each round of `loops`, which are nested in that order.
pub(super) fn visit_rounds(
    scope: &dyn Scope,
    loops: &[Loop<'_>],
    rounds_left: &mut usize,
    visit: &mut dyn FnMut(&dyn Scope),
) {
    let Some((outermost, inner)) = loops.split_first() else {
        visit(scope);
        return;
    };
    let collection = evaluate(&outermost.argument.expr, scope).unwrap_or_else(|_| Value::dynamic());
    for value in loop_values(outermost, &collection) {
        if *rounds_left == 0 {
            return;
        }
        *rounds_left -= 1;
        visit_rounds(&Binding { parent: scope, name: &outermost.name, value }, inner, rounds_left, visit);
    }
}

/// The values that the loop's name takes. A loop with no rounds gets one round of unknowns, which tells their types.
fn loop_values<'v>(of: &Loop<'_>, collection: &'v Value) -> Box<dyn Iterator<Item = Value> + 'v> {
    if of.is_count() {
        let count = convert(collection, &Type::Number).ok().and_then(|count| count.as_number()?.to_usize());
        let round = |index: Value| Value::object([("index", index)]);
        return match count {
            Some(count @ 1..) => Box::new((0..count).map(Value::from).map(round)),
            _ => Box::new(std::iter::once(round(Value::unknown(Type::Number)))),
        };
    }
    let round = |key, value: Value| Value::object([("key", key), ("value", value)]).with_marks(collection.marks());
    if collection.children().is_empty() {
        let element = Value::unknown(collection.ty().element().cloned().unwrap_or_default());
        return Box::new(std::iter::once(round(Value::dynamic(), element)));
    }
    Box::new(for_each_entry(collection).map(move |(key, value)| round(key, value.clone())))
}
