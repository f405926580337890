//! Evaluates a built name before a table is offered for it. A table that lacks the name would only move the error.
//!
//! The module may not load, so the values come from its text alone: local values, loops and the variables' defaults.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_lang::{Runtime, Scope, evaluate};
use oxisol_syntax::{Diagnostic, Sources, Traversal, parse_expression};
use oxisol_value::{Type, Value, convert};

use super::declarations::Declarations;
use super::reference::{BuiltReference, Piece};
use crate::fixes::evidence::{MOST_ROUNDS, visit_rounds};
use crate::fixes::tree::step_name;

/// Every order of the expressions in a name is tried, if there are no more than this.
const MOST_REORDERED: usize = 4;
/// Evaluating a local value is recursive, and a chain of them can be of any length.
const DEEPEST: usize = 32;

pub(super) enum Verdict<'s> {
    /// Each name that could be evaluated is declared.
    Fits,
    Misses {
        /// A name that it gives, and that nothing has.
        example: String,
        /// The one nearby name that always fits: with its expressions in another order, or with more text around them.
        mended: Option<Vec<Piece<'s>>>,
        /// A run may give the variables other values.
        rests_on_default: bool,
    },
}

/// `names` are those that the owner of the reference has.
pub(super) fn judge<'s>(built: &BuiltReference<'s>, names: &BTreeSet<&'s str>, module: &Declarations) -> Verdict<'s> {
    let scope = TextScope::new(module);
    let rounds = rounds(built, &scope);
    let Some(example) = rounds.iter().map(|round| joined(&built.name, round)).find(|name| !names.contains(&**name))
    else {
        return Verdict::Fits;
    };
    let mended = variants(&built.name, &rounds, names).into_iter().exactly_one().ok();
    Verdict::Misses { example, mended, rests_on_default: scope.has_used_default.get() }
}

/// The text that each expression in a name gives, by the expression's source.
type Round<'s> = HashMap<&'s str, String>;

fn expressions<'s>(pieces: &[Piece<'s>]) -> Vec<&'s str> {
    let source = |piece: &Piece<'s>| if let Piece::Expression(source) = *piece { Some(source) } else { None };
    pieces.iter().filter_map(source).collect()
}

/// The rounds of the loops around the reference in which all of its name is known, and is no secret.
fn rounds<'s>(built: &BuiltReference<'s>, scope: &TextScope<'_>) -> Vec<Round<'s>> {
    let parsed = |source| Some((source, parse_expression(&Sources::new().insert("<name>", source)).ok()?));
    let Some(expressions) = expressions(&built.name).into_iter().map(parsed).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let mut rounds = Vec::new();
    let mut rounds_left = MOST_ROUNDS;
    visit_rounds(scope, &scope.module.loops_around(built.span), &mut rounds_left, &mut |scope| {
        let texts = expressions.iter().map(|(source, expr)| {
            let value = evaluate(expr, scope).ok().filter(|value| value.marks().is_empty())?;
            Some((*source, convert(&value, &Type::String).ok()?.as_str()?.to_owned()))
        });
        rounds.extend(texts.collect::<Option<Round<'_>>>());
    });
    rounds
}

fn joined(pieces: &[Piece<'_>], round: &Round<'_>) -> String {
    let text = |piece: &Piece<'_>| match *piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Expression(source) => round.get(source).cloned().unwrap_or_default(),
    };
    pieces.iter().map(text).collect()
}

/// The names near `pieces` that give one of `names` in every round.
fn variants<'s>(pieces: &[Piece<'s>], rounds: &[Round<'s>], names: &BTreeSet<&'s str>) -> Vec<Vec<Piece<'s>>> {
    let written = expressions(pieces);
    let mut variants = Vec::new();
    let Some(first_round) = rounds.first() else { return variants };
    if written.len() > MOST_REORDERED {
        return variants;
    }
    for order in written.iter().copied().permutations(written.len()).unique() {
        let reordered = with_expressions(pieces, order);
        let middle = joined(&reordered, first_round);
        for (prefix, suffix) in names.iter().filter_map(|name| name.split_once(&middle)) {
            // Only whole words may be missing: `rg_prod` is not what `pro` was meant to give.
            let is_at_words = (prefix.is_empty() || prefix.ends_with(['_', '-']))
                && (suffix.is_empty() || suffix.starts_with(['_', '-']));
            let mut variant = [&[Piece::Text(prefix)], &reordered[..], &[Piece::Text(suffix)]].concat();
            variant.retain(|piece| !matches!(piece, Piece::Text("")));
            if is_at_words && rounds.iter().all(|round| names.contains(&*joined(&variant, round))) {
                variants.push(variant);
            }
        }
    }
    variants
}

fn with_expressions<'s>(pieces: &[Piece<'s>], expressions: Vec<&'s str>) -> Vec<Piece<'s>> {
    let mut replaced = pieces.to_vec();
    let places = replaced.iter_mut().filter(|piece| matches!(piece, Piece::Expression(_)));
    for (place, source) in places.zip(expressions) {
        *place = Piece::Expression(source);
    }
    replaced
}

/// Whatever the module's text does not decide is unknown here.
struct TextScope<'d> {
    module: &'d Declarations,
    runtime: Runtime,
    /// By address. A value is unknown while it is evaluated, which ends a cycle.
    values: RefCell<HashMap<String, Value>>,
    depth: Cell<usize>,
    has_used_default: Cell<bool>,
}

impl<'d> TextScope<'d> {
    fn new(module: &'d Declarations) -> Self {
        Self {
            module,
            runtime: Runtime::without_folder(),
            values: RefCell::default(),
            depth: Cell::new(0),
            has_used_default: Cell::new(false),
        }
    }

    fn value(&self, traversal: &Traversal) -> Option<Value> {
        let address = format!("{}.{}", traversal.root, step_name(traversal, 0)?);
        if let Some(value) = self.values.borrow().get(&address) {
            return Some(value.clone());
        }
        let expr = self.module.expr_of(&address)?;
        if self.depth.get() == DEEPEST {
            return None;
        }
        if traversal.root == "var" {
            self.has_used_default.set(true);
        }
        self.values.borrow_mut().insert(address.clone(), Value::dynamic());
        self.depth.update(|depth| depth + 1);
        let value = evaluate(expr, self).unwrap_or_else(|_| Value::dynamic());
        self.depth.update(|depth| depth - 1);
        self.values.borrow_mut().insert(address, value.clone());
        Some(value)
    }
}

impl Scope for TextScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        Ok(self.value(traversal).map_or((Value::dynamic(), 0), |value| (value, 1)))
    }

    fn runtime(&self) -> Option<&Runtime> {
        Some(&self.runtime)
    }
}
