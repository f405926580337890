//! Attributes, indexes and splats.

use std::borrow::Cow;

use oxisol_syntax::{Access, Code, Diagnostic, Expr, ExprKind, Index, Span, Splat, Step, StepKind, Traversal};
use oxisol_value::{Marks, Str, Type, Value, View, convert, names_near};

use super::explain::{count, describe, list_names};
use super::{Evaluator, Failed, Failure, Outcome, key_of};

/// A part of a value, and the marks that it inherits.
type Part<'v> = (Cow<'v, Value>, Marks);

#[derive(Clone, Copy)]
enum Key<'k> {
    Attribute(&'k Str),
    Index(&'k Value),
}

impl<'k> From<&'k Step> for Key<'k> {
    fn from(step: &'k Step) -> Self {
        match &step.kind {
            StepKind::Attribute(name) => Key::Attribute(name),
            StepKind::Index(key) => Key::Index(key),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn traversal(&self, traversal: &Traversal, expr: &Expr) -> Outcome {
        let unresolved = |error| if self.is_constant { self.fail(|| error) } else { Failure::Reported(error) };
        let (root, consumed) = self.root(traversal).map_err(unresolved)?;
        match traversal.steps.get(consumed..) {
            None | Some([]) => Ok(root.into_owned()),
            Some(steps) => self.follow(&root, steps, expr),
        }
    }

    /// As [`crate::Scope::resolve`], with the variables of `for`.
    #[inline]
    pub(super) fn root(&self, traversal: &Traversal) -> Result<(Cow<'_, Value>, usize), Diagnostic> {
        match self.variables.iter().rfind(|(name, _)| traversal.root == *name) {
            Some((_, value)) => Ok((Cow::Borrowed(value), 0)),
            None => match self.scope.resolve(traversal) {
                Ok((value, consumed)) => Ok((Cow::Owned(value), consumed)),
                Err(error) => Err(error.or_at(traversal.span())),
            },
        }
    }

    pub(super) fn access(&mut self, access: &'a Access, expr: &Expr) -> Outcome {
        if let Some(merge) = self.large_merge(&access.source)
            && let Some(merged) = access.steps.first().and_then(|step| self.merged_at(merge, &key_of(step)))
            && (self.quiet || follow_steps(&merged, &access.steps).1 > 0)
        {
            return self.follow(&merged, &access.steps, expr);
        }
        let mut failed = Failed::default();
        let source = failed.absorb(self.eval(&access.source))?;
        failed.finish(self.follow(&source, &access.steps, expr)?)
    }

    pub(super) fn follow(&self, source: &Value, steps: &[Step], expr: &Expr) -> Outcome {
        let (value, taken) = follow_steps(source, steps);
        match steps.get(taken) {
            None => Ok(value),
            Some(step) => Err(self.fail_in(expr, || missing(&value, step.into()).at(step.span))),
        }
    }

    pub(super) fn index(&mut self, index: &'a Index, expr: &Expr) -> Outcome {
        // The message for a missing key lists the others, so it needs the whole map.
        if let Some(merge) = self.large_merge(&index.collection)
            && let Ok(key) = self.quietly(&index.key)
            && let Some(merged) = self.merged_at(merge, &key).filter(|it| self.quiet || !it.is_empty())
        {
            return self.index_value(&merged, &key, expr, index.key.span);
        }
        let mut failed = Failed::default();
        let collection = failed.absorb(self.eval(&index.collection))?;
        let key = failed.absorb(self.eval(&index.key))?;
        failed.finish(self.index_value(&collection, &key, expr, index.key.span)?)
    }

    #[inline]
    pub(super) fn index_value(&self, collection: &Value, key: &Value, expr: &Expr, key_span: Span) -> Outcome {
        match element(collection, key) {
            Some((part, marks)) => Ok(part.into_owned().with_marks(marks)),
            None => Err(self.fail_in(expr, || missing(collection, Key::Index(key)).at(key_span))),
        }
    }

    pub(super) fn splat(&mut self, splat: &'a Splat) -> Outcome {
        let source = self.eval(&splat.source).map_err(|failure| failure.standing_in(Type::Dynamic))?;
        let marks = source.marks();
        let is_sequence = source.elements().is_some() || source.ty().is_sequence();
        if source.is_null() && is_sequence {
            let detail = format!("[*] cannot be applied to a null {}.", source.ty().friendly_name());
            let error = || Diagnostic::error("Splat of null value", detail).hint("use try(..., []) around it");
            return Err(self.fail_in(&splat.source, error));
        }
        if source.is_null() {
            return Ok(Value::tuple(Vec::new()).with_marks(marks));
        }
        if !source.is_known() && source.ty().is_dynamic() {
            return Ok(source);
        }
        let mut failed = Failed::default();
        if is_sequence && !source.is_known() {
            let ty = self.splat_type(splat, source.ty(), &mut failed)?;
            let range = source.range();
            let result = Value::unknown(ty).not_null().with_length_range(range.min_length, range.max_length);
            return failed.finish(result.with_marks(marks));
        }
        let items = source.elements().unwrap_or(std::slice::from_ref(&source));
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            let outcome = self.hiding(marks, |this, hidden| this.splat_each(splat, item.clone().with_marks(hidden)));
            values.push(failed.absorb(outcome)?);
        }
        let is_list = matches!(source.view(), View::List(_) | View::Set(_));
        let result = match values.first() {
            // A single unknown may turn out null, which gives no element at all.
            _ if !source.is_definitely_not_null() => Value::dynamic(),
            _ if failed.0 && !is_sequence => Value::unknown(Type::tuple(values.iter().map(|it| it.ty().clone()))),
            _ if failed.0 => Value::unknown(self.splat_type(splat, source.ty(), &mut failed)?),
            _ if !is_list => Value::tuple(values),
            None => {
                let ty = self.splat_type(splat, source.ty(), &mut failed)?;
                let declared = source.ty().element().and_then(|element| attribute_type(&splat.each, element));
                Value::list(declared.or(ty.element()).cloned().unwrap_or_default(), values)
            }
            Some(first) if values.iter().all(|value| value.ty() == first.ty()) => {
                Value::list(first.ty().clone(), values)
            }
            Some(_) => Value::tuple(values),
        };
        failed.finish(result.with_marks(marks))
    }

    pub(super) fn splat_each(&mut self, splat: &'a Splat, item: Value) -> Outcome {
        let outer = std::mem::replace(&mut self.splat_item, item);
        let outcome = self.eval(&splat.each);
        self.splat_item = outer;
        outcome
    }

    /// The type of a splat's result, given that of its source.
    fn splat_type(&mut self, splat: &'a Splat, source: &Type, failed: &mut Failed) -> Outcome<Type> {
        let mut each = |ty: &Type| Ok(failed.absorb(self.splat_each(splat, Value::unknown(ty.clone())))?.ty().clone());
        match source {
            Type::Tuple(types) => Ok(Type::tuple(types.iter().map(each).collect::<Outcome<Vec<_>>>()?)),
            _ => each(source.element().unwrap_or(&Type::Dynamic)).map(Type::list),
        }
    }
}

/// The type of a splat's plain attributes as `element` declares it, which unlike a value's may have optional parts.
fn attribute_type<'t>(each: &Expr, element: &'t Type) -> Option<&'t Type> {
    match &each.kind {
        ExprKind::SplatItem => Some(element),
        ExprKind::Access(access) => {
            let source = attribute_type(&access.source, element)?;
            access.steps.iter().try_fold(source, |ty, step| ty.attribute(step.as_attribute()?))
        }
        _ => None,
    }
}

/// The value after as many of `steps` as can be taken, and their number.
pub(super) fn follow_steps(source: &Value, steps: &[Step]) -> (Value, usize) {
    let mut current = Cow::Borrowed(source);
    let mut marks = Marks::NONE;
    for (taken, step) in steps.iter().enumerate() {
        let part = match &current {
            Cow::Borrowed(value) => select(value, step.into()),
            Cow::Owned(value) => select(value, step.into()).map(|(part, marks)| (Cow::Owned(part.into_owned()), marks)),
        };
        let Some((part, inherited)) = part else { return (current.into_owned().with_marks(marks), taken) };
        current = part;
        marks |= inherited;
    }
    (current.into_owned().with_marks(marks), steps.len())
}

#[inline]
fn select<'v>(source: &'v Value, key: Key<'_>) -> Option<Part<'v>> {
    match key {
        Key::Attribute(name) => attribute(source, name),
        Key::Index(key) => element(source, key),
    }
}

#[inline]
fn attribute<'v>(source: &'v Value, name: &str) -> Option<Part<'v>> {
    if source.is_known() {
        return Some((Cow::Borrowed(crate::scope::attribute(source, name)?), source.marks()));
    }
    let ty = match source.ty() {
        Type::Dynamic => &Type::Dynamic,
        Type::Map(element) => element,
        ty => ty.attribute(name)?,
    };
    Some((Cow::Owned(Value::unknown(ty.clone())), source.marks()))
}

pub(super) fn element<'v>(source: &'v Value, key: &Value) -> Option<Part<'v>> {
    let unknown = |ty: &Type| Some((Cow::Owned(Value::unknown(ty.clone())), source.marks()));
    let known = |part: Option<&'v Value>| Some((Cow::Borrowed(part?), source.marks() | key.marks()));
    match (source.view(), key.view()) {
        (View::Null, _) | (_, View::Null) => None,
        (View::List(items) | View::Tuple(items), View::Number(index)) => known(items.get(index.to_usize()?)),
        (View::Map(entries), View::String(name)) => known(entries.get(name)),
        // HCL drops the marks of a key that selects an attribute.
        (View::Object(_), View::String(name)) => attribute(source, name),
        _ if key.ty().is_dynamic() || source.ty().is_dynamic() => unknown(&Type::Dynamic),
        _ => {
            let wanted = key_type(source.ty())?;
            if key.ty() != wanted {
                return element(source, &convert(key, wanted).ok()?);
            }
            match (source.ty(), key.view()) {
                (Type::Object(_), View::String(name)) => attribute(source, name),
                (Type::Tuple(types), View::Number(index)) => {
                    unknown(types.get(index.to_usize()?)?).map(|(part, marks)| (part, marks | key.marks()))
                }
                (ty, _) => unknown(ty.element().unwrap_or(&Type::Dynamic)),
            }
        }
    }
}

fn key_type(collection: &Type) -> Option<&'static Type> {
    match collection {
        Type::List(_) | Type::Tuple(_) => Some(&Type::Number),
        Type::Map(_) | Type::Object(_) => Some(&Type::String),
        _ => None,
    }
}

/// Why `source` has no part under `key`.
fn missing(source: &Value, key: Key<'_>) -> Diagnostic {
    let ty = source.ty();
    let summary = match key {
        Key::Attribute(_) if source.is_null() => "Attempt to get attribute from null value",
        Key::Attribute(_) if matches!(ty, Type::Map(_)) => "Missing map element",
        Key::Attribute(_) => "Unsupported attribute",
        Key::Index(_) if source.is_null() => "Attempt to index null value",
        Key::Index(_) => "Invalid index",
    };
    let (code, key) = match key {
        Key::Attribute(name) => (Code::UnsupportedAttribute, Value::from(name)),
        Key::Index(key) => (Code::InvalidIndex, key.clone()),
    };
    let is_attribute = code == Code::UnsupportedAttribute;
    let error = |detail: String| Diagnostic::error(summary, detail).code(code);
    let shown = if key.marks().is_empty() { describe(&key) } else { format!("({})", describe(&key)) };
    let wanted = if is_attribute { format!("attribute {shown}") } else { format!("element {shown}") };
    if source.is_null() {
        let error = error(format!("This value is null, so it has no {wanted}."));
        return error.hint("test for null first, or use try(..., default)");
    }
    if is_attribute && ty.is_sequence() {
        let name = key.as_str().unwrap_or_default();
        let error = error(format!("This value is {}, so it has no {wanted}.", describe(source)));
        return match ty {
            Type::Set(_) => error.hint(format!("write [*].{name} for that of each element")),
            _ => error.hint(format!("write [0].{name} for that of one element, or [*].{name} for that of each")),
        };
    }
    if matches!(ty, Type::Set(_)) {
        let hint = "loop over it with for, take its only element with one(...), or order it with tolist(...)";
        return error("The elements of a set have no index or key.".into()).hint(hint);
    }
    let Some(key_type) = key_type(ty) else {
        return error(format!("This value is a {ty}, so it has no {wanted}."));
    };
    let Some(key) = convert(&key, key_type).ok().filter(|key| !key.is_null()) else {
        return error(format!(
            "This {} is indexed by a {key_type}, and the key is {}.",
            ty.friendly_name(),
            describe(&key)
        ));
    };
    let is_hidden = !source.marks().is_empty();
    if *key_type == Type::Number {
        let length = if let Type::Tuple(types) = ty { types.len() } else { source.len() };
        return error(match length {
            _ if is_hidden => format!("There is no {wanted}."),
            0 => format!("There is no {wanted}: the collection is empty."),
            _ => format!("There is no {wanted}: the collection has {}, numbered from 0.", count(length, "element")),
        });
    }
    let (noun, names) = match ty.as_object() {
        Some(object) => ("attribute", object.names()),
        None => ("key", source.entries().unwrap_or_default().names()),
    };
    let mut error = error(format!("This {} has no {noun} {shown}.", ty.friendly_name()));
    if is_hidden {
        return error;
    }

    // What is close to a secret key would give most of it away.
    if let Some(name) = key.as_str()
        && key.marks().is_empty()
    {
        error = error.suggest(name, names_near(names, name).iter().map(Str::as_str));
        error.hint = csv_hint(name, names);
    }
    error.detail += &match names.len() {
        0 => " It is empty.".to_owned(),
        _ => format!(" Its {noun}s are {}.", list_names(names)),
    };
    error
}

/// `csvdecode` reads these exports of a spreadsheet with no error, as Terraform does, but misnames their columns.
fn csv_hint(wanted: &str, names: &[Str]) -> Option<String> {
    let hint = if names.binary_search(&format!("\u{feff}{wanted}").into()).is_ok() {
        r#"the file starts with a byte order mark: save it without one, or decode trimprefix(file(...), "\ufeff")"#
    } else if matches!(names, [only] if only.trim_start_matches('\u{feff}').split([';', '\t']).any(|it| it == wanted)) {
        "csvdecode splits fields only at commas: save the file with those"
    } else {
        return None;
    };
    Some(hint.to_owned())
}
