//! Diffs of values, by their type or, where that is dynamic, by what they hold.

use oxisol_value::{Type, Value, View};

use super::align::{align_lists, align_sets};
use super::embedded::is_number_literal;
use super::pair::Pair;
use super::{Diff, Differ, Edit, SequenceKind, Shape};

/// The types of JSON.
#[derive(Clone, Copy, PartialEq)]
enum JsonType {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl JsonType {
    fn of(value: Option<&Value>) -> Self {
        match value.map(Value::view) {
            None | Some(View::Null | View::Unknown) => Self::Null,
            Some(View::Bool(_)) => Self::Bool,
            Some(View::String(_)) if !value.is_some_and(is_number_literal) => Self::String,
            Some(View::Number(_) | View::String(_)) => Self::Number,
            Some(View::List(_) | View::Set(_) | View::Tuple(_)) => Self::Array,
            Some(View::Map(_) | View::Object(_)) => Self::Object,
        }
    }
}

impl Differ<'_> {
    /// The diff of a pair that is sensitive or unknown as a whole. `diff` is how the caller compares a plain one.
    pub(super) fn opaque<'a>(
        &self,
        pair: &Pair<'a>,
        is_block: bool,
        diff: impl FnOnce(Pair<'a>) -> Diff<'a>,
    ) -> Option<Diff<'a>> {
        let before = pair.before;
        let after = pair.after;
        if before.is_sensitive || after.is_sensitive {
            let inner = diff(pair.revealed());
            let is_nothing = inner.edit == Edit::Keep && before.is_absent() && after.is_absent();
            let hidden = inner.sensitive(before.is_sensitive, after.is_sensitive, is_block);
            return Some(pair.diff(if is_nothing { Edit::Keep } else { hidden.edit }, hidden.shape));
        }
        if !pair.is_unknown() {
            return None;
        }
        Some(match before.value {
            // Terraform takes an element that goes from null to unknown for unchanged.
            None => pair.diff(if before.is_explicit { Edit::Keep } else { Edit::Add }, Shape::Unknown(None)),
            Some(_) => pair.diff(Edit::Change, Shape::Unknown(Some(Box::new(diff(pair.removal()))))),
        })
    }

    /// Conceals the diff if either side shows a secret that has no mark.
    fn concealed_if_secret<'a>(&self, pair: &Pair<'a>, diff: Diff<'a>) -> Diff<'a> {
        let shows_secret =
            [pair.before.value, pair.after.value].into_iter().flatten().any(|v| self.secrets.shown_by(v));
        if shows_secret && !matches!(diff.shape, Shape::Sensitive(_)) { diff.concealed() } else { diff }
    }

    pub(super) fn typed<'a>(&self, mut pair: Pair<'a>, ty: &'a Type) -> Diff<'a> {
        if !pair.keeps_empty_strings {
            for side in [&mut pair.before, &mut pair.after] {
                side.value.take_if(|value| value.as_str() == Some(""));
            }
        }
        let diff = self.opaque(&pair, false, |inner| self.typed(inner, ty)).unwrap_or_else(|| match ty {
            Type::Dynamic => self.untyped(pair.clone()),
            Type::Bool | Type::Number | Type::String => pair.scalar(),
            Type::List(element) => {
                let places = align_lists(&pair, |_| matches!(**element, Type::Object(_)));
                let elements = places.into_iter().map(|place| self.typed(pair.matched(place), element));
                sequence(&pair, elements, SequenceKind::List)
            }
            Type::Set(element) => {
                let elements = align_sets(&pair).into_iter().map(|place| self.typed(pair.matched(place), element));
                sequence(&pair, elements, SequenceKind::Sparse)
            }
            Type::Tuple(types) => {
                let elements = types.iter().enumerate().map(|(index, ty)| self.typed(pair.position(index), ty));
                sequence(&pair, elements, SequenceKind::List)
            }
            Type::Map(element) => map(&pair, false, |entry| self.typed(entry, element)),
            Type::Object(object) => {
                let present = |(name, ty): (&'a oxisol_value::Str, &'a Type)| {
                    Some((name.as_str(), unless_absent(pair.attribute(name), |child| self.typed(child, ty))?))
                };
                self::object(&pair, object.iter().filter_map(present).collect(), false)
            }
        });
        self.concealed_if_secret(&pair, diff)
    }

    /// Nothing in here is said to force a replacement, as in Terraform.
    pub(super) fn untyped<'a>(&self, mut pair: Pair<'a>) -> Diff<'a> {
        pair.before.is_explicit &= !pair.is_unknown();
        let diff = self.opaque(&pair, false, |inner| self.untyped(inner)).unwrap_or_else(|| {
            let before = JsonType::of(pair.before.value);
            let after = JsonType::of(pair.after.value);
            if before == after || pair.after.is_absent() {
                self.of_json_type(&pair, before)
            } else if pair.before.is_absent() {
                self.of_json_type(&pair, after)
            } else {
                let both = [self.of_json_type(&pair.removal(), before), self.of_json_type(&pair.addition(), after)];
                pair.diff(Edit::Change, Shape::Retyped(Box::new(both)))
            }
        });
        Diff { forces_replacement: false, ..self.concealed_if_secret(&pair, diff) }
    }

    fn of_json_type<'a>(&self, pair: &Pair<'a>, json_type: JsonType) -> Diff<'a> {
        let diff = match json_type {
            JsonType::Array => {
                let places = align_lists(pair, |element| element.entries().is_some());
                sequence(pair, places.into_iter().map(|place| self.untyped(pair.matched(place))), SequenceKind::List)
            }
            JsonType::Object => {
                object(pair, pair.names().map(|name| (name, self.untyped(pair.entry(name)))).collect(), false)
            }
            _ => pair.scalar(),
        };
        Diff { forces_replacement: false, ..diff }
    }
}

/// The diff of an attribute, unless it is null and stays so.
pub(super) fn unless_absent<'a>(pair: Pair<'a>, diff: impl FnOnce(Pair<'a>) -> Diff<'a>) -> Option<Diff<'a>> {
    if pair.is_null() && !pair.is_unknown() {
        return None;
    }
    Some(diff(pair))
}

pub(super) fn sequence<'a>(pair: &Pair<'a>, elements: impl Iterator<Item = Diff<'a>>, kind: SequenceKind) -> Diff<'a> {
    let elements: Vec<_> = elements.collect();
    pair.diff(pair.edit_with(elements.iter().map(|element| element.edit)), Shape::Sequence { elements, kind })
}

pub(super) fn map<'a>(pair: &Pair<'a>, is_nested: bool, diff: impl Fn(Pair<'a>) -> Diff<'a>) -> Diff<'a> {
    let entries: Vec<_> = pair.names().map(|name| (name, diff(pair.entry(name)))).collect();
    pair.diff(pair.edit_with(entries.iter().map(|(_, entry)| entry.edit)), Shape::Map { entries, is_nested })
}

pub(super) fn object<'a>(pair: &Pair<'a>, attributes: Vec<(&'a str, Diff<'a>)>, is_nested: bool) -> Diff<'a> {
    pair.diff(pair.edit_with(attributes.iter().map(|(_, diff)| diff.edit)), Shape::Object { attributes, is_nested })
}
