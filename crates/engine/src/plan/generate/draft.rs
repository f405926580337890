//! The arguments of a generated block, as a choice of what to leave out of an object.

use std::collections::BTreeSet;

use oxisol_model::{BlockSchema, Member};
use oxisol_value::{Str, Type, Value, View};

use crate::objects::{is_single, map_members};

/// The names that lead to an argument or a type of block. It stands for that member in each block on its way.
pub(super) type Place = Vec<Str>;

/// A blank value is left out unless it is `restored`, since the legacy SDK stores one for each unset argument. Any other
/// value is written unless it is `omitted`.
#[derive(Clone)]
pub(super) struct Draft<'d> {
    pub schema: &'d BlockSchema,
    /// Has every argument that could be written.
    whole: &'d Value,
    omitted: BTreeSet<Place>,
    restored: BTreeSet<Place>,
}

impl<'d> Draft<'d> {
    pub(super) fn new(schema: &'d BlockSchema, whole: &'d Value) -> Self {
        let mut draft = Self { schema, whole, omitted: BTreeSet::new(), restored: BTreeSet::new() };
        // The legacy SDK calls every `id` optional, and some types say the same of their own `arn`.
        for name in ["id", "arn"] {
            if schema.member(name).is_some_and(|member| member.computed) {
                draft.omitted.insert(vec![name.into()]);
            }
        }
        draft
    }

    pub(super) fn without(&self, place: &Place) -> Self {
        let mut draft = self.clone();
        draft.restored.remove(place);
        draft.omitted.insert(place.clone());
        draft
    }

    /// With the value at `place` written, and so with the blocks around it.
    pub(super) fn with(&self, place: &Place) -> Self {
        let mut draft = self.clone();
        for length in 1..=place.len() {
            draft.omitted.remove(&place[..length]);
            draft.restored.insert(place[..length].to_vec());
        }
        draft
    }

    /// The value of the block's body.
    pub(super) fn config(&self) -> Value {
        self.body(self.schema, self.whole, &mut Place::new())
    }

    fn body(&self, schema: &BlockSchema, object: &Value, place: &mut Place) -> Value {
        map_members(schema, object, |_, member, value| {
            place.push(member.name.clone());
            let written = self.member(member, value, place);
            place.pop();
            written.unwrap_or_else(|| member.empty_value())
        })
    }

    fn member(&self, member: &Member, value: &Value, place: &mut Place) -> Option<Value> {
        if !is_required(member) && (!is_optional(member) || self.omitted.contains(place)) {
            return None;
        }
        let written = match member.nested.as_deref() {
            Some(nested) if is_single(nested) => self.body(&nested.block, value, place),
            Some(nested) => map_children(value, |object| self.body(&nested.block, object, place)),
            None if self.restored.contains(place) => value.clone(),
            None => without_empty_attributes(value),
        };
        let is_needed = is_required(member) || self.restored.contains(place) || !is_unset(member, &written);
        if is_needed { Some(written) } else { None }
    }

    /// The places of the optional arguments and blocks that are written.
    pub(super) fn optional_places(&self) -> Vec<Place> {
        let mut places = BTreeSet::new();
        add_optional_places(self.schema, &self.config(), &mut Place::new(), &mut places);
        places.into_iter().collect()
    }
}

fn is_required(member: &Member) -> bool {
    member.required || member.nested_block().is_some_and(|nested| nested.min_items > 0)
}

/// Whether a new configuration may and should set it.
fn is_optional(member: &Member) -> bool {
    let documentation = member.nested_block().map_or(&member.documentation, |nested| &nested.block.documentation);
    (member.optional || member.is_block) && !member.write_only && !documentation.deprecated
}

/// Whether the value is what the legacy SDK stores for a member that is not set.
fn is_unset(member: &Member, value: &Value) -> bool {
    let Some(nested) = member.nested.as_deref() else {
        return match value.view() {
            View::Bool(flag) => !flag && !member.ty.is_dynamic(),
            View::Number(number) => number.to_i64() == Some(0) && !member.ty.is_dynamic(),
            View::String(text) => text.is_empty(),
            _ => value.is_empty(),
        };
    };
    let sets_nothing = |object: &Value| object.is_null() || object.eq_unmarked(&nested.block.empty_value());
    if is_single(nested) {
        return sets_nothing(value);
    }
    value.is_empty() || nested.max_items == 1 && value.children().iter().all(sets_nothing)
}

/// Some arguments of the legacy SDK are lists of objects, in which an empty string fails where a null does not.
fn without_empty_attributes(value: &Value) -> Value {
    let is_object = matches!(value.ty(), Type::Object(_));
    map_children(value, |child| match child.as_str() {
        Some("") if is_object => Value::null(Type::String),
        _ => without_empty_attributes(child),
    })
}

fn map_children(value: &Value, change: impl FnMut(&Value) -> Value) -> Value {
    if value.is_empty() { value.clone() } else { value.with_children(value.children().iter().map(change).collect()) }
}

/// The objects of a nested block or attribute.
pub(super) fn objects_of<'v>(member: &Member, value: &'v Value) -> &'v [Value] {
    match member.nested.as_deref() {
        Some(nested) if is_single(nested) => std::slice::from_ref(value),
        Some(_) => value.children(),
        None => &[],
    }
}

fn add_optional_places(schema: &BlockSchema, object: &Value, place: &mut Place, found: &mut BTreeSet<Place>) {
    for (member, value) in schema.members().iter().zip(object.children()) {
        if value.eq_unmarked(&member.empty_value()) {
            continue;
        }
        place.push(member.name.clone());
        if !is_required(member) {
            found.insert(place.clone());
        }
        if let Some(nested) = &member.nested {
            for object in objects_of(member, value) {
                add_optional_places(&nested.block, object, place, found);
            }
        }
        place.pop();
    }
}

/// The values at `place`, in each block on its way.
pub(super) fn values_at<'v>(schema: &BlockSchema, object: &'v Value, place: &[Str]) -> Vec<&'v Value> {
    let Some((name, rest)) = place.split_first() else { return vec![object] };
    let Some((member, value)) = schema.member(name).zip(object.get(name)) else { return Vec::new() };
    match &member.nested {
        Some(nested) if !rest.is_empty() => {
            objects_of(member, value).iter().flat_map(|object| values_at(&nested.block, object, rest)).collect()
        }
        _ => vec![value],
    }
}

/// The innermost places at which two objects differ. What has only become unknown counts last: a provider makes its
/// computed attributes unknown when anything else changes.
pub(super) fn differences(schema: &BlockSchema, before: &Value, after: &Value) -> Vec<Place> {
    let mut known = Vec::new();
    let mut unknown = Vec::new();
    let mut pending = vec![(schema, Place::new())];
    while let Some((inner, outer)) = pending.pop() {
        for member in inner.members() {
            let place = [&outer[..], std::slice::from_ref(&member.name)].concat();
            let old = values_at(schema, before, &place);
            let new = values_at(schema, after, &place);
            if old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| old.eq_unmarked(new)) {
                continue;
            }
            let has_same_shape = old.iter().map(|value| value.len()).eq(new.iter().map(|value| value.len()));
            match &member.nested {
                _ if new.iter().any(|value| !value.is_known()) => unknown.push(place),
                Some(nested) if has_same_shape && old.iter().any(|value| !value.is_empty()) => {
                    pending.push((&nested.block, place));
                }
                _ => known.push(place),
            }
        }
    }
    if known.is_empty() { unknown } else { known }
}
