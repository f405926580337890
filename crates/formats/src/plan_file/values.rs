//! Values and types in a saved plan, with their unknowns, refinements and marks. Parts that were shared stay shared.

use std::sync::Arc;

use oxisol_model::Storable;
use oxisol_value::{Bound, Marks, Names, Number, Path, Refinements, Step, Type, Value, View};

use super::wire::{Reader, Wire, Writer, wire_as, wire_enum, wire_struct};

const NULL: u8 = 0;
const UNKNOWN: u8 = 1;
const DYNAMIC: u8 = 2;
const BOOL: u8 = 3;
const NUMBER: u8 = 4;
const STRING: u8 = 5;
const LIST: u8 = 6;
const SET: u8 = 7;
const MAP: u8 = 8;
const TUPLE: u8 = 9;
const OBJECT: u8 = 10;
/// Only for types. An empty collection can have such an element type, and the JSON views show it.
const OBJECT_WITH_OPTIONAL: u8 = 11;
/// Added to a value's tag.
const SENSITIVE: u8 = 0x80;

wire_struct!(Bound { value, inclusive });
wire_struct!(Refinements { not_null, prefix, lower, upper, min_length, max_length });
wire_enum!(Step { 0 Attribute(name), 1 Index(key) });
wire_as!(Path, Vec<Step>, |it| it.0, |steps| Some(Path(steps)));
wire_as!(Storable, Value, |it| **it, |value| Storable::new(value).ok());

/// An integer where the number is one, and otherwise its exact decimal form.
impl Wire for Number {
    fn write(&self, to: &mut Writer) {
        self.to_i64().write(to);
        if self.to_i64().is_none() {
            self.to_string().write(to);
        }
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.next::<Option<i64>>()?.map(Self::from).or_else(|| Self::parse(&from.next::<String>()?).ok())
    }
}

impl Wire for Names {
    fn write(&self, to: &mut Writer) {
        to.shared(|to| &mut to.names, self.as_ptr(), |to| to.sequence(self.iter()));
    }

    fn read(from: &mut Reader) -> Option<Self> {
        let read = |from: &mut Reader| from.next::<Vec<_>>().filter(|names| names.is_sorted_by(|a, b| a < b));
        from.shared(|from| &mut from.names, |from| read(from).map(Self::from))
    }
}

impl Wire for Type {
    fn write(&self, to: &mut Writer) {
        let (tag, address) = match self {
            Self::Dynamic => return DYNAMIC.write(to),
            Self::Bool => return BOOL.write(to),
            Self::Number => return NUMBER.write(to),
            Self::String => return STRING.write(to),
            Self::List(element) => (LIST, Arc::as_ptr(element).cast()),
            Self::Set(element) => (SET, Arc::as_ptr(element).cast()),
            Self::Map(element) => (MAP, Arc::as_ptr(element).cast()),
            Self::Tuple(elements) => (TUPLE, Arc::as_ptr(elements).cast()),
            Self::Object(object) if (0..object.len()).any(|position| object.is_optional_at(position)) => {
                (OBJECT_WITH_OPTIONAL, Arc::as_ptr(object).cast())
            }
            Self::Object(object) => (OBJECT, Arc::as_ptr(object).cast()),
        };
        tag.write(to);
        let write = |to: &mut Writer| match self {
            Self::Tuple(elements) => to.sequence(elements.iter()),
            Self::Object(object) => {
                object.names().write(to);
                to.sequence(object.types());
                if tag == OBJECT_WITH_OPTIONAL {
                    for position in 0..object.len() {
                        object.is_optional_at(position).write(to);
                    }
                }
            }
            _ => {
                if let Some(element) = self.element() {
                    element.write(to);
                }
            }
        };
        to.shared(|to| &mut to.types, (tag, address), write);
    }

    fn read(from: &mut Reader) -> Option<Self> {
        let tag = from.next()?;
        let read = |from: &mut Reader| match tag {
            LIST => from.next().map(Self::list),
            SET => from.next().map(Self::set),
            MAP => from.next().map(Self::map),
            TUPLE => from.next::<Vec<_>>().map(Self::tuple),
            OBJECT => named(from).map(|(names, types)| Self::object_from_names(names, types)),
            OBJECT_WITH_OPTIONAL => {
                let (names, types) = named(from)?;
                let attributes = names.iter().zip(types).map(|(name, ty)| Some((name, ty, from.next()?)));
                attributes.collect::<Option<Vec<_>>>().map(Self::object_with_optional)
            }
            _ => None,
        };
        match tag {
            DYNAMIC => Some(Self::Dynamic),
            BOOL => Some(Self::Bool),
            NUMBER => Some(Self::Number),
            STRING => Some(Self::String),
            _ => from.shared(|from| &mut from.types, read),
        }
    }
}

impl Wire for Value {
    fn write(&self, to: &mut Writer) {
        let tag = match self.view() {
            View::Null => NULL,
            View::Unknown => UNKNOWN,
            View::Bool(_) => BOOL,
            View::Number(_) => NUMBER,
            View::String(_) => STRING,
            View::List(_) => LIST,
            View::Set(_) => SET,
            View::Map(_) => MAP,
            View::Tuple(_) => TUPLE,
            View::Object(_) => OBJECT,
        };
        (tag | if self.marks().is_sensitive() { SENSITIVE } else { 0 }).write(to);
        let write_container = |to: &mut Writer| {
            if matches!(tag, LIST | SET | MAP)
                && let Some(element) = self.ty().element()
            {
                element.write(to);
            }
            if let Some(entries) = self.entries() {
                entries.names().write(to);
            }
            to.sequence(self.children());
        };
        match self.view() {
            View::Null => self.ty().write(to),
            View::Unknown => {
                self.ty().write(to);
                self.refinements().filter(|refinements| **refinements != Refinements::NONE).cloned().write(to);
            }
            View::Bool(flag) => flag.write(to),
            View::Number(number) => number.write(to),
            View::String(text) => text.write(to),
            _ => {
                // Empty containers have no children to tell them apart.
                let identity =
                    if self.is_empty() { (false, std::ptr::from_ref(self)) } else { (true, self.children().as_ptr()) };
                to.shared(|to| &mut to.containers, identity, write_container);
            }
        }
    }

    fn read(from: &mut Reader) -> Option<Self> {
        let byte: u8 = from.next()?;
        let tag = byte & !SENSITIVE;
        let read_container = |from: &mut Reader| match tag {
            LIST => Some(Self::list(from.next()?, from.next()?)),
            SET => Some(Self::set(from.next()?, from.next()?)),
            MAP => {
                let element = from.next()?;
                let (names, values) = named(from)?;
                Some(Self::map_from_names(element, names, values))
            }
            TUPLE => from.next().map(Self::tuple),
            OBJECT => named(from).map(|(names, values)| Self::object_from_names(names, values)),
            _ => None,
        };
        let value = match tag {
            NULL => Self::null(from.next()?),
            UNKNOWN => {
                let unknown = Self::unknown(from.next()?);
                match from.next()? {
                    Some(refinements) => unknown.refine(refinements),
                    None => unknown,
                }
            }
            BOOL => from.next::<bool>()?.into(),
            NUMBER => from.next::<Number>()?.into(),
            STRING => from.next::<oxisol_value::Str>()?.into(),
            _ => from.shared(|from| &mut from.containers, read_container)?,
        };
        Some(if byte == tag { value } else { value.with_marks(Marks::SENSITIVE) })
    }
}

/// The names of an object or a map, and one item for each.
fn named<T: Wire>(from: &mut Reader) -> Option<(Names, Vec<T>)> {
    from.next::<(Names, Vec<T>)>().filter(|(names, items)| names.len() == items.len())
}
