//! Pure functions over the objects that providers exchange and their schemas.
//!
//! Each value conforms to its schema, so its attributes line up with [`BlockSchema::members`]. A value has no marks
//! unless a function says that it may. Whatever a function does not change is shared with its input.

mod compatible;
mod guessed;
mod ignore;
mod index;
mod propose;
mod reshape;
#[cfg(test)]
mod tests;
mod valid;
mod violations;

use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_value::{Step, Value, View};

pub use compatible::check_compatible;
pub(crate) use guessed::fill_in;
pub(crate) use ignore::{ignore_all_changes, ignore_changes};
pub(crate) use propose::{planned_data, proposed_new};
pub use reshape::write_only_paths;
pub(crate) use reshape::{normalize_legacy, without_write_only};
pub(crate) use valid::check_plan;

pub(crate) fn is_single(nested: &Nested) -> bool {
    matches!(nested.nesting, Nesting::Single | Nesting::Group)
}

/// `object` with each attribute passed through `change`. A null or an unknown stays as it is.
pub fn map_members(
    schema: &BlockSchema,
    object: &Value,
    mut change: impl FnMut(usize, &Member, &Value) -> Value,
) -> Value {
    if object.len() != schema.members().len() {
        return object.clone();
    }
    let members = schema.members().iter().zip(object.children()).enumerate();
    let values: Vec<_> = members.map(|(position, (member, value))| change(position, member, value)).collect();
    if values == object.children() {
        object.clone()
    } else {
        Value::object_of_type(schema.ty(), values).with_marks(object.marks())
    }
}

/// The value of a nested block or attribute, with each of its objects passed through `change`.
pub fn map_objects(nested: &Nested, value: &Value, mut change: impl FnMut(usize, &Value) -> Value) -> Value {
    if is_single(nested) {
        return change(0, value);
    }
    let objects: Vec<_> =
        value.children().iter().enumerate().map(|(position, object)| change(position, object)).collect();
    if objects == value.children() { value.clone() } else { value.with_children(objects) }
}

/// The attribute of `object` for the member at `position`; a null of no type if `object` is null or unknown.
fn attribute(object: &Value, position: usize) -> &Value {
    static NULL: Value = Value::NULL;
    object.children().get(position).unwrap_or(&NULL)
}

/// The step to the child of `container` at `position`.
fn step(container: &Value, position: usize) -> Step {
    match container.view() {
        View::Object(entries) => Step::Attribute(entries.names()[position].clone()),
        View::Map(entries) => Step::Index((&entries.names()[position]).into()),
        View::Set(elements) => Step::Index(elements[position].clone()),
        _ => Step::Index(position.into()),
    }
}

/// The child of `other` that has the index or the name of the child of `container` at `position`.
pub fn counterpart<'a>(container: &Value, position: usize, other: &'a Value) -> Option<&'a Value> {
    match container.entries() {
        Some(entries) => other.get(&entries.names()[position]),
        None => other.elements()?.get(position),
    }
}

/// Equality without the refinements of unknowns, which providers need not keep, or the types of nulls.
fn same(left: &Value, right: &Value) -> bool {
    if left.eq_unmarked(right) {
        return true;
    }
    match (left.view(), right.view()) {
        (View::Null, View::Null) | (View::Unknown, View::Unknown) => true,
        _ if left.is_wholly_known() || right.is_wholly_known() => false,
        (left_view, right_view) => {
            std::mem::discriminant(&left_view) == std::mem::discriminant(&right_view)
                && left.len() == right.len()
                && left.entries().map(|entries| entries.names()) == right.entries().map(|entries| entries.names())
                && left.children().iter().zip(right.children()).all(|(left, right)| same(left, right))
        }
    }
}
