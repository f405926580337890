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
                    let branch = if truth { &it.if_true } else { &it.if_false };
                    let (value, taken) = self.converted_part(branch, key, expr)?;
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
        let shape = self.shape(expr)?;
        let inner_shape = self.shape(inner)?;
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
        let Some(position) = index(rounds) else {
            let values = rounds.children().iter().map(|round| Ok(self.rounds(it, collection, round, &[], expr)?.0));
            let values = values.collect::<Outcome<Vec<_>>>()?;
            let whole = match rounds.entries() {
                Some(entries) => Value::object_from_names(entries.names().clone(), values),
                None => Value::tuple(values),
            };
            return Ok((whole.with_marks(rounds.marks()), 0));
        };
        let key = key_at(collection, position);
        let mut item = collection.children()[position].clone();
        // The shape lacks the unfinished element. Asking for it makes a dependency, so ask only if it is used.
        if !item.is_wholly_known() && free_traversals(&it.value).iter().any(|used| used.root == it.value_variable) {
            (item, _) = self.select(&it.collection, key.clone(), &[], expr)?;
        }
        let outer = self.variables.len();
        if let Some(name) = &it.key_variable {
            self.variables.push((name.as_str(), key.with_marks(collection.marks())));
        }
        self.variables.push((it.value_variable.as_str(), item.with_marks(collection.marks())));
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
            ("lookup", [map, key], _) => self.lookup_part(map, key, None, keys, expr),
            ("lookup", [map, key, default], _) => self.lookup_part(map, key, Some(default), keys, expr),
            ("element", [list, key], _) => self.element_part(list, key, keys, expr),
            ("tomap" | "tolist", [inner], [key, ..]) => self.converted_part(inner, key, expr),
            ("slice", [list, start, _], _) => self.slice_part(list, start, expr),
            ("values", [map], [key, rest @ ..]) => self.values_part(map, key, rest, expr),
            ("merge", maps, [key, rest @ ..]) => self.merge_part(maps, key, rest, expr),
            ("concat", lists, [key, rest @ ..]) if let Some(position) = index(key) => {
                self.concat_part(lists, position, rest, expr)
            }
            _ => self.whole(expr),
        }
    }

    fn lookup_part(
        &mut self,
        map: &'a Expr,
        key: &'a Expr,
        default: Option<&'a Expr>,
        keys: &[Value],
        expr: &'a Expr,
    ) -> Outcome<Part> {
        let shape = self.shape(map)?;
        let key = self.eval(key)?;
        if !shape.is_known() || !key.is_known() {
            return self.undecided(expr);
        }
        if shape.entries().is_none() {
            return self.absent(expr);
        }
        let Some(name) = name(&key) else { return self.absent(expr) };
        if element(&shape, &name).is_some() {
            return self.select(map, name, keys, expr);
        }
        let Some(default) = default else { return self.absent(expr) };
        let (value, taken) = self.part(default, keys)?;
        Ok((value.with_marks(shape.marks() | key.marks()), taken))
    }

    fn element_part(&mut self, list: &'a Expr, key: &'a Expr, keys: &[Value], expr: &'a Expr) -> Outcome<Part> {
        let shape = self.shape(list)?;
        let key = self.eval(key)?;
        // `element` wraps its index around the length of the list.
        if matches!(shape.view(), View::List(_) | View::Tuple(_))
            && let Ok(number) = convert(&key, &Type::Number)
            && let Some(number) = number.as_number().and_then(|number| number.to_i64())
            && let Some(wrapped) = number.checked_rem_euclid(shape.len() as i64)
        {
            return self.select(list, Value::from(wrapped).with_marks(key.marks()), keys, expr);
        }
        self.undecided(expr)
    }

    /// Asks for the elements in the slice, and for no others.
    fn slice_part(&mut self, list: &'a Expr, start: &'a Expr, expr: &'a Expr) -> Outcome<Part> {
        let shape = self.shape(expr)?;
        let start = match index(&self.shape(start)?) {
            Some(start) if shape.is_known() => start,
            _ => return self.undecided(expr),
        };
        let mut items = Vec::with_capacity(shape.len());
        for position in start..start + shape.len() {
            let (item, _) = self.select(list, position.into(), &[], expr)?;
            items.push(item);
        }
        let items = Value::tuple(items);
        Ok((convert(&items, shape.ty()).unwrap_or(items).with_marks(shape.marks()), 0))
    }

    fn values_part(&mut self, map: &'a Expr, key: &Value, rest: &[Value], expr: &'a Expr) -> Outcome<Part> {
        let shape = self.shape(map)?;
        let Some(entries) = shape.entries() else { return self.undecided(expr) };
        match index(key).and_then(|position| entries.names().get(position)) {
            Some(name) => self.select(map, name.into(), rest, expr).map(one_more),
            None => self.absent(expr),
        }
    }

    /// The last map that has the key decides.
    fn merge_part(&mut self, maps: &'a [Expr], key: &Value, rest: &[Value], expr: &'a Expr) -> Outcome<Part> {
        for map in maps.iter().rev() {
            let shape = self.shape(map)?;
            if !shape.is_known() {
                return self.undecided(expr);
            }
            if element(&shape, key).is_some() {
                return self.select(map, key.clone(), rest, expr).map(one_more);
            }
        }
        self.absent(expr)
    }

    fn concat_part(&mut self, lists: &'a [Expr], mut position: usize, rest: &[Value], expr: &'a Expr) -> Outcome<Part> {
        for list in lists {
            let shape = self.shape(list)?;
            if !shape.is_known() {
                return self.undecided(expr);
            }
            if position < shape.len() {
                return self.select(list, position.into(), rest, expr).map(one_more);
            }
            position -= shape.len();
        }
        self.absent(expr)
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
