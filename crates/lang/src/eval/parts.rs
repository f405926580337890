//! Expressions that refer to unfinished values, as an instance does that refers to its sibling.
//!
//! Keys are passed down to the reference, so the scope is asked for `a.b[key]` and not for all of `a.b`. Where the
//! keys of a collection are needed to find the way, they come from its shape: its value with unknown elements.

use oxisol_syntax::{Call, Diagnostic, Expr, ExprKind, For, Splat, Step, StepKind, Traversal};
use oxisol_value::{Type, Value, View, convert};

use super::access::element;
use super::loops::key_at;
use super::{Evaluator, Outcome};
use crate::references::core_name;
use crate::{Need, Scope, free_traversals};

/// A value, and how many of the keys led to it. The caller applies the others, and reports those that do not exist.
type Part = (Value, usize);

/// The part of the expression's value at `keys`, or a larger one.
pub fn evaluate_part(expr: &Expr, keys: &[Value], scope: &dyn Scope) -> Result<Part, Diagnostic> {
    Evaluator::new(scope).part(expr, keys).map_err(|failure| failure.into_diagnostic(expr.span))
}

/// The expression's value, with unknowns for whatever is unfinished.
pub fn evaluate_shape(expr: &Expr, scope: &dyn Scope) -> Result<Value, Diagnostic> {
    Evaluator::new(scope).shape(expr).map_err(|failure| failure.into_diagnostic(expr.span))
}

impl<'a> Evaluator<'a> {
    pub(super) fn is_unfinished(&self, expr: &Expr) -> bool {
        let is_free = |traversal: &Traversal| self.variables.iter().all(|(name, _)| traversal.root != *name);
        free_traversals(expr).into_iter().any(|traversal| is_free(traversal) && self.scope.is_unfinished(traversal))
    }

    #[inline]
    pub(super) fn needing<T>(&mut self, need: Need, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.need;
        self.need = outer.min(need);
        let result = work(self);
        self.need = outer;
        result
    }

    fn shape(&mut self, expr: &'a Expr) -> Outcome {
        self.needing(Need::Shape, |this| this.eval(expr))
    }

    pub(super) fn part(&mut self, expr: &'a Expr, keys: &[Value]) -> Outcome<Part> {
        if !self.is_unfinished(expr) {
            return Ok((self.eval(expr)?, 0));
        }
        match (&expr.kind, keys) {
            (ExprKind::Traversal(traversal), _) => {
                let found = self.scope.resolve_part(traversal, keys, self.need);
                self.follow_rest(found.map_err(|error| error.or_at(expr.span))?, &traversal.steps, expr)
            }
            (ExprKind::Access(access), _) => {
                let path: Vec<_> = access.steps.iter().map(key_of).chain(keys.iter().cloned()).collect();
                let found = self.part(&access.source, &path)?;
                self.follow_rest(found, &access.steps, expr)
            }
            (ExprKind::Index(index), _) => match self.eval(&index.key)? {
                key if !key.is_known() => {
                    let collection = self.needing(Need::Possible, |this| this.eval(&index.collection))?;
                    Ok((self.index_value(&collection, &key, expr, index.key.span)?, 0))
                }
                key => self.select(&index.collection, key, keys, expr),
            },
            (ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner), _) => self.part(inner, keys),
            (ExprKind::JsonString(string), _) => self.part(&string.template, keys),
            (ExprKind::For(it), _) if !keys.is_empty() || self.is_unfinished(&it.collection) => {
                self.loop_part(it, keys, expr)
            }
            (ExprKind::Call(call), _) if !call.expand_last => self.call_part(call, keys, expr),
            (ExprKind::Conditional(it), [key, ..]) => match convert(&self.eval(&it.condition)?, &Type::Bool) {
                Ok(flag) if let Some(truth) = flag.as_bool() => {
                    let (value, taken) =
                        self.converted_part(if truth { &it.if_true } else { &it.if_false }, key, expr)?;
                    Ok((value.with_marks(flag.marks()), taken))
                }
                _ => self.whole(expr),
            },
            (ExprKind::Splat(splat), [key, ..]) => self.splat_part(splat, key, expr),
            (ExprKind::Tuple(items), [key, rest @ ..]) => {
                self.item_part(index(key).and_then(|at| items.get(at)), rest, expr)
            }
            (ExprKind::Object(items), [key, rest @ ..]) if let Some(layout) = items.layout() => {
                let position = name(key).and_then(|name| layout.names.iter().position(|it| name.as_str() == Some(it)));
                let item = items.iter().zip(&layout.positions).rfind(|(_, at)| Some(**at) == position);
                self.item_part(item.map(|(item, _)| &item.value), rest, expr)
            }
            _ => self.whole(expr),
        }
    }

    /// Nothing is remembered here: the scope must see each use of a part.
    fn whole(&mut self, expr: &'a Expr) -> Outcome<Part> {
        let value = match &expr.kind {
            ExprKind::Splat(splat) => self.splat(splat),
            ExprKind::Call(call) => self.call(call, expr),
            ExprKind::Conditional(conditional) => self.conditional(conditional, expr),
            ExprKind::For(it) => self.for_expression(it, expr.span, false),
            _ => self.eval_finished(expr),
        };
        Ok((value?, 0))
    }

    /// An unknown value decides which part is meant, so any may be.
    fn undecided(&mut self, expr: &'a Expr) -> Outcome<Part> {
        self.needing(Need::Possible, |this| this.whole(expr))
    }

    /// There is no such part, which the shape is enough to show.
    fn absent(&mut self, expr: &'a Expr) -> Outcome<Part> {
        Ok((self.shape(expr)?, 0))
    }

    fn follow_rest(&self, (value, taken): Part, steps: &[Step], expr: &Expr) -> Outcome<Part> {
        match taken.checked_sub(steps.len()) {
            Some(taken) => Ok((value, taken)),
            None => Ok((self.follow(&value, &steps[taken..], expr)?, 0)),
        }
    }

    /// The part at `keys` of `collection[key]`.
    fn select(&mut self, collection: &'a Expr, key: Value, keys: &[Value], expr: &Expr) -> Outcome<Part> {
        let path: Vec<_> = [&key].into_iter().chain(keys).cloned().collect();
        let (value, taken) = if key.is_null() { self.absent(collection)? } else { self.part(collection, &path)? };
        match taken.checked_sub(1) {
            Some(taken) => Ok((value.with_marks(key.marks()), taken)),
            None => Ok((self.index_value(&value, &key, expr, expr.span)?, 0)),
        }
    }

    fn item_part(&mut self, item: Option<&'a Expr>, keys: &[Value], expr: &'a Expr) -> Outcome<Part> {
        match item {
            Some(item) => self.part(item, keys).map(one_more),
            None => self.absent(expr),
        }
    }

    /// For an `expr` whose value is that of `inner`, converted.
    fn converted_part(&mut self, inner: &'a Expr, key: &Value, expr: &'a Expr) -> Outcome<Part> {
        let (shape, inner_shape) = (self.shape(expr)?, self.shape(inner)?);
        if !shape.is_known()
            || [&shape, &inner_shape].iter().any(|it| matches!(it.view(), View::Set(_) | View::Unknown))
        {
            return self.undecided(expr);
        }
        let Some((expected, marks)) = element(&shape, key) else { return Ok((shape.clone(), 0)) };
        let (value, _) = self.select(inner, key.clone(), &[], expr)?;
        Ok((convert(&value, expected.ty()).unwrap_or(value).with_marks(marks), 1))
    }

    fn splat_part(&mut self, splat: &'a Splat, key: &Value, expr: &'a Expr) -> Outcome<Part> {
        let source = self.shape(&splat.source)?;
        match source.view() {
            View::Unknown => self.undecided(expr),
            View::List(_) | View::Tuple(_) if element(&source, key).is_none() => self.absent(expr),
            View::List(_) | View::Tuple(_) => {
                let (item, _) = self.select(&splat.source, key.clone(), &[], expr)?;
                Ok((self.splat_each(splat, item)?, 1))
            }
            _ => self.whole(expr),
        }
    }

    fn loop_part(&mut self, it: &'a For, keys: &[Value], expr: &'a Expr) -> Outcome<Part> {
        // The loop's own result is remembered under its address, and no node starts at the next one.
        let address = std::ptr::from_ref(it).addr() + 1;
        let rounds = self.needing(Need::Shape, |this| {
            this.remembered_at(expr, address, |this| this.for_expression(it, expr.span, true))
        })?;
        let collection = self.shape(&it.collection)?;
        if !rounds.is_wholly_known() || matches!(collection.view(), View::Set(_)) && !collection.is_wholly_known() {
            return self.undecided(expr);
        }
        let Some((key, rest)) = keys.split_first() else { return self.rounds(it, &collection, &rounds, &[], expr) };
        match element(&rounds, key) {
            Some((round, marks)) => {
                self.rounds(it, &collection, &round.into_owned().with_marks(marks), rest, expr).map(one_more)
            }
            None => self.absent(expr),
        }
    }

    /// `rounds` with the loop's value in place of each position in `collection`.
    fn rounds(
        &mut self,
        it: &'a For,
        collection: &Value,
        rounds: &Value,
        keys: &[Value],
        expr: &Expr,
    ) -> Outcome<Part> {
        let Some(position) = index(rounds).filter(|_| rounds.depth() == 0) else {
            let values = rounds.children().iter().map(|round| Ok(self.rounds(it, collection, round, &[], expr)?.0));
            let values = values.collect::<Outcome<Vec<_>>>()?;
            let whole = match rounds.entries() {
                Some(entries) => Value::object_from_names(entries.names().clone(), values),
                None => Value::tuple(values),
            };
            return Ok((whole.with_marks(rounds.marks()), 0));
        };
        let (key, mut item) = (key_at(collection, position), collection.children()[position].clone());
        if !item.is_wholly_known() && free_traversals(&it.value).iter().any(|used| used.root == it.value_variable) {
            (item, _) = self.select(&it.collection, key.clone(), &[], expr)?;
        }
        let outer = self.variables.len();
        let names = it.key_variable.iter().map(|name| (name, key.clone())).chain([(&it.value_variable, item)]);
        self.variables.extend(names.map(|(name, value)| (name.as_str(), value.with_marks(collection.marks()))));
        let found = self.part(&it.value, keys);
        self.variables.truncate(outer);
        found.map(|(value, taken)| (value.with_marks(rounds.marks()), taken))
    }

    /// The functions that pick an element, pass elements on, or look only at keys.
    fn call_part(&mut self, call: &'a Call, keys: &[Value], expr: &'a Expr) -> Outcome<Part> {
        match (core_name(&call.name), &call.arguments[..], keys) {
            ("keys" | "length", [_], _) => match self.shape(expr)? {
                known if known.is_wholly_known() => Ok((known, 0)),
                _ => self.undecided(expr),
            },
            ("lookup", [map, key, default @ ..], _) if default.len() < 2 => {
                let (shape, key) = (self.shape(map)?, self.eval(key)?);
                match (name(&key).filter(|_| shape.entries().is_some()), default) {
                    _ if !shape.is_known() || !key.is_known() => self.undecided(expr),
                    (Some(name), _) if element(&shape, &name).is_some() => self.select(map, name, keys, expr),
                    (Some(_), [default]) => {
                        let (value, taken) = self.part(default, keys)?;
                        Ok((value.with_marks(shape.marks() | key.marks()), taken))
                    }
                    _ => self.absent(expr),
                }
            }
            ("element", [list, key], _) => {
                let (shape, key) = (self.shape(list)?, self.eval(key)?);
                let length = matches!(shape.view(), View::List(_) | View::Tuple(_)).then(|| shape.len() as i64);
                let number = convert(&key, &Type::Number).ok().and_then(|key| key.as_number()?.to_i64());
                match number.zip(length).and_then(|(number, length)| number.checked_rem_euclid(length)) {
                    Some(wrapped) => self.select(list, Value::from(wrapped).with_marks(key.marks()), keys, expr),
                    None => self.undecided(expr),
                }
            }
            ("tomap" | "tolist", [inner], [key, ..]) => self.converted_part(inner, key, expr),
            ("slice", [list, start, _], _) => {
                let (shape, start) = (self.shape(expr)?, index(&self.shape(start)?));
                let Some(start) = start.filter(|_| shape.is_known()) else { return self.undecided(expr) };
                let items = (start..start + shape.len()).map(|at| Ok(self.select(list, at.into(), &[], expr)?.0));
                let items = Value::tuple(items.collect::<Outcome<Vec<_>>>()?);
                Ok((convert(&items, shape.ty()).unwrap_or(items).with_marks(shape.marks()), 0))
            }
            ("values", [map], [key, rest @ ..]) => {
                let shape = self.shape(map)?;
                match shape.entries().map(|entries| index(key).and_then(|at| entries.names().get(at).cloned())) {
                    Some(Some(name)) => self.select(map, name.into(), rest, expr).map(one_more),
                    Some(None) => self.absent(expr),
                    None => self.undecided(expr),
                }
            }
            ("merge", maps, [key, ..]) => {
                for map in maps.iter().rev() {
                    match self.shape(map)? {
                        shape if !shape.is_known() => return self.undecided(expr),
                        shape if element(&shape, key).is_some() => {
                            return self.select(map, key.clone(), &keys[1..], expr).map(one_more);
                        }
                        _ => {}
                    }
                }
                self.absent(expr)
            }
            ("concat", lists, [key, rest @ ..]) if let Some(mut position) = index(key) => {
                for list in lists {
                    match self.shape(list)? {
                        shape if !shape.is_known() => return self.undecided(expr),
                        shape if position < shape.len() => {
                            return self.select(list, position.into(), rest, expr).map(one_more);
                        }
                        shape => position -= shape.len(),
                    }
                }
                self.absent(expr)
            }
            _ => self.whole(expr),
        }
    }
}

/// An attribute's name selects as its key does.
pub fn key_of(step: &Step) -> Value {
    match &step.kind {
        StepKind::Attribute(name) => name.into(),
        StepKind::Index(key) => key.clone(),
    }
}

fn one_more((value, taken): Part) -> Part {
    (value, taken + 1)
}

fn index(key: &Value) -> Option<usize> {
    convert(key, &Type::Number).ok()?.as_number()?.to_usize()
}

fn name(key: &Value) -> Option<Value> {
    convert(key, &Type::String).ok().filter(|name| name.as_str().is_some())
}
