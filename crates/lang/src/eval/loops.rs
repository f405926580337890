//! `for` expressions.

use foldhash::HashMap;
use oxisol_syntax::{Code, Diagnostic, Expr, For, Span};
use oxisol_value::{Marks, Str, Type, Value, View};

use super::{Evaluator, Failed, Outcome, Refusal, describe, within_limits};

/// The most rounds that the loops of one expression may make together.
const MOST_ITERATIONS: usize = 50_000_000;

/// The key and the value of each part of a known collection, as a loop sees them: the key of a set's element is itself.
pub fn for_each_entry(collection: &Value) -> impl Iterator<Item = (Value, &Value)> {
    collection.children().iter().enumerate().map(|(position, value)| (key_at(collection, position), value))
}

pub(super) fn key_at(collection: &Value, position: usize) -> Value {
    match collection.view() {
        View::Map(entries) | View::Object(entries) => Value::from(&entries.names()[position]),
        View::Set(elements) => elements[position].clone(),
        _ => position.into(),
    }
}

/// The result of a loop so far.
#[derive(Default)]
struct Gathered {
    values: Vec<Value>,
    /// With `...`, in place of `values`.
    groups: Vec<Vec<Value>>,
    positions: HashMap<Str, usize>,
    /// The keys in the order of their first use, which is often sorted already.
    keys: Vec<Str>,
    marks: Marks,
    is_unknown: bool,
    gives_positions: bool,
    failed: Failed,
}

impl<'a> Evaluator<'a> {
    /// With `gives_positions`, each value is only the position of the element that it would come from.
    pub(super) fn for_expression(&mut self, it: &'a For, span: Span, gives_positions: bool) -> Outcome {
        let mut result = Gathered { gives_positions, ..Gathered::default() };
        let collection = result.failed.absorb(self.eval(&it.collection))?;
        if collection.depth() == 0 {
            if !collection.is_known() && collection.ty().is_dynamic() {
                return result.failed.finish(Value::dynamic());
            }
            if collection.is_null() || collection.ty().is_primitive() {
                return Err(self.fail_in(&it.collection, || not_iterable(&collection)));
            }
        }
        let outer = self.variables.len();
        let names = it.key_variable.iter().chain([&it.value_variable]);
        self.variables.extend(names.map(|name| (name.as_str(), Value::NULL)));
        let outcome = self.gather(it, &collection, &mut result, span);
        self.variables.truncate(outer);
        outcome?;
        let value = match &it.key {
            _ if result.is_unknown => Value::dynamic(),
            None => Value::tuple(result.values),
            Some(_) if it.group => {
                Value::object(result.keys.into_iter().zip(result.groups.into_iter().map(Value::tuple)))
            }
            Some(_) => Value::object(result.keys.into_iter().zip(result.values)),
        };
        result.failed.finish(within_limits(value, span)?.with_marks(result.marks | collection.marks()))
    }

    fn bind(&mut self, it: &For, key: impl FnOnce() -> Value, value: Value) {
        let last = self.variables.len() - 1;
        self.variables[last].1 = value;
        if it.key_variable.is_some() {
            self.variables[last - 1].1 = key();
        }
    }

    fn gather(&mut self, it: &'a For, collection: &Value, result: &mut Gathered, span: Span) -> Outcome<()> {
        if let Some(condition) = &it.condition {
            // HCL first tries the condition on unknowns, which fails a wrong one even when there is no element.
            self.bind(it, Value::dynamic, Value::dynamic());
            let trial = self.filter(condition).map_err(|failure| failure.standing_in(Type::Dynamic))?;
            if !collection.is_known() {
                result.marks = trial.marks();
            }
        }
        result.is_unknown = !collection.is_known();
        self.iterations += collection.len();
        if self.iterations > MOST_ITERATIONS {
            let detail = format!("The loops of this expression would run more than {MOST_ITERATIONS} times.");
            return Err(Diagnostic::error("Too many iterations", detail).at(span).into());
        }
        if it.condition.is_none() && !it.group {
            result.values.reserve_exact(collection.len());
        }
        for (position, element) in collection.children().iter().enumerate() {
            self.hiding(collection.marks(), |this, hidden| {
                this.bind(it, || key_at(collection, position).with_marks(hidden), element.clone().with_marks(hidden));
                this.round(it, position, result)
            })?;
        }
        Ok(())
    }

    fn filter(&mut self, condition: &'a Expr) -> Outcome {
        let value = self.eval(condition)?;
        let refusal = Refusal { of_null: "Condition is null", of_type: "Invalid 'for' condition" };
        self.require(value, &Type::Bool, condition, &refusal, "The condition after \"if\"")
    }

    #[inline]
    fn round_value(&mut self, it: &'a For, position: usize, result: &mut Gathered) -> Outcome {
        if result.gives_positions { Ok(position.into()) } else { result.failed.absorb(self.eval(&it.value)) }
    }

    fn round(&mut self, it: &'a For, round: usize, result: &mut Gathered) -> Outcome<()> {
        if let Some(condition) = &it.condition {
            let include = result.failed.absorb(self.filter(condition))?;
            result.marks |= include.marks();
            result.is_unknown |= include.as_bool().is_none();
            if include.as_bool() != Some(true) {
                return Ok(());
            }
        }
        let Some(key_expr) = &it.key else {
            let value = self.round_value(it, round, result)?;
            result.values.push(value);
            return Ok(());
        };
        let key = result.failed.absorb(self.key(key_expr, &KEY))?;
        result.marks |= key.marks();
        let Some(name) = key.as_string() else {
            result.is_unknown = true;
            return Ok(());
        };
        let value = self.round_value(it, round, result)?;
        let position = *result.positions.entry(name.clone()).or_insert(result.keys.len());
        if position == result.keys.len() {
            result.keys.push(name.clone());
            if it.group { result.groups.push(vec![value]) } else { result.values.push(value) }
        } else if it.group {
            result.groups[position].push(value);
        } else {
            result.failed.absorb(Err(self.fail_in(key_expr, || repeated_key(&key))))?;
        }
        Ok(())
    }
}

const KEY: Refusal = Refusal { of_null: "Invalid object key", of_type: "Invalid object key" };

fn not_iterable(collection: &Value) -> Diagnostic {
    let detail = format!("A loop needs a list, set, tuple, map or object, and this is {}.", describe(collection));
    let error = Diagnostic::error("Iteration over non-iterable value", detail);
    if collection.is_null() {
        error.titled("Iteration over null value").hint("give it an empty default, or write coalesce(..., [])")
    } else {
        error
    }
}

fn repeated_key(key: &Value) -> Diagnostic {
    Diagnostic::error("Duplicate object key", format!("Two elements give the same key, {}.", describe(key)))
        .code(Code::DuplicateKey)
        .hint("make the keys distinct, or write ... after the value to group the values of each key")
}
