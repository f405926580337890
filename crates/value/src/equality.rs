//! Three equalities: exact (`PartialEq`), ignoring marks, and the language's `==`.

use std::hash::{Hash, Hasher};

use crate::types::same_names;
use crate::value::{Container, ContainerKind, Data};
use crate::{Type, Value, View, set};

impl Value {
    /// Exact equality, but for marks at any depth.
    pub fn eq_unmarked(&self, other: &Value) -> bool {
        self.same_data(other, Value::eq_unmarked, false)
    }

    /// Whether one is a clone of the other, in constant time for containers. Equal values may not be.
    pub fn is_copy_of(&self, other: &Value) -> bool {
        self.marks == other.marks
            && match (&self.data, &other.data) {
                (Data::Container(left), Data::Container(right)) => std::ptr::eq::<Container>(&**left, &**right),
                (Data::Number(left), Data::Number(right)) => left.is_copy_of(right),
                _ => self == other,
            }
    }

    fn same_data(&self, other: &Value, same_child: impl Fn(&Value, &Value) -> bool, check_marks: bool) -> bool {
        match (&self.data, &other.data) {
            (Data::Bool(left), Data::Bool(right)) => left == right,
            (Data::Number(left), Data::Number(right)) => left == right,
            (Data::String(left), Data::String(right)) => left == right,
            (Data::Unknown(left), Data::Unknown(right)) => left == right,
            (Data::Container(left), Data::Container(right)) => {
                std::ptr::eq::<Container>(&**left, &**right)
                    || (!check_marks || left.inner_marks == right.inner_marks)
                        && same_shape(left, right)
                        && (matches!(left.kind, ContainerKind::Tuple | ContainerKind::Object)
                            || self.ty() == other.ty())
                        && left.values.iter().zip(&right.values).all(|(left, right)| same_child(left, right))
            }
            _ => self.is_null() && other.is_null() && self.ty() == other.ty(),
        }
    }

    /// The `==` operator: a bool, unknown if it depends on unknowns, with the marks of both sides.
    pub fn equals(&self, other: &Value) -> Value {
        let result = self.known_equals(other).map_or_else(|| Value::unknown(Type::Bool).not_null(), Value::from);
        result.with_marks(self.deep_marks() | other.deep_marks())
    }

    /// The result of `==` if it is already known. Marks are ignored.
    pub fn known_equals(&self, other: &Value) -> Option<bool> {
        match (self.view(), other.view()) {
            (View::Unknown, View::Unknown) => None,
            (View::Unknown, _) if self.could_become(other) => None,
            (View::Unknown, _) => Some(false),
            (_, View::Unknown) => other.known_equals(self),
            (View::Null, _) | (_, View::Null) => Some(self.is_null() && other.is_null()),
            _ => match (self.as_container(), other.as_container()) {
                (Some(left), Some(right)) => self.containers_equal(other, left, right),
                (None, None) => Some(self.eq_unmarked(other)),
                _ => Some(false),
            },
        }
    }

    fn containers_equal(&self, other: &Value, left: &Container, right: &Container) -> Option<bool> {
        if self.is_wholly_known() && std::ptr::eq(left, right) {
            return Some(true);
        }
        if !self.has_wholly_known_type() || !other.has_wholly_known_type() {
            let could_match = self.ty().conforms_to(other.ty()) || other.ty().conforms_to(self.ty());
            return if could_match { None } else { Some(false) };
        }
        if self.ty() != other.ty() {
            return Some(false);
        }
        if left.kind == ContainerKind::Set {
            if !left.values.iter().chain(&right.values).all(Value::is_known) {
                return None;
            }
            // As in go-cty, an element that is only partly unknown equals nothing.
            return Some(
                self.is_wholly_known() && same_shape(left, right) && set::is_subset(&left.values, &right.values),
            );
        }
        if !same_shape(left, right) {
            return Some(false);
        }
        let mut answer = Some(true);
        for (left_child, right_child) in left.values.iter().zip(&right.values) {
            match left_child.known_equals(right_child) {
                Some(true) => {}
                Some(false) => return Some(false),
                // go-cty stops at the first unknown. It visits names in random order, so for those take its most definite answer.
                None if left.names.is_none() => return None,
                None => answer = None,
            }
        }
        answer
    }

    /// Whether no unknown part has a type that is still open.
    pub(crate) fn has_wholly_known_type(&self) -> bool {
        match self.view() {
            View::Unknown => !self.ty().has_dynamic(),
            _ => self.is_wholly_known() || self.children().iter().all(Value::has_wholly_known_type),
        }
    }
}

fn same_shape(left: &Container, right: &Container) -> bool {
    left.kind == right.kind
        && left.values.len() == right.values.len()
        && left.names.as_ref().zip(right.names.as_ref()).is_none_or(|(left, right)| same_names(left, right))
}

/// The same type, marks, refinements and contents. Unknowns equal each other.
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.marks == other.marks && self.same_data(other, Value::eq, true)
    }
}

impl Eq for Value {}

/// Ignores marks and types, so it suits every equality here.
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.data {
            Data::SimpleNull(_) | Data::Null(_) => state.write_u8(2),
            Data::Unknown(_) => state.write_u8(3),
            Data::Bool(value) => value.hash(state),
            Data::Number(number) => number.hash(state),
            Data::String(text) => text.hash(state),
            Data::Container(container) => (&container.names, &container.values).hash(state),
        }
    }
}
