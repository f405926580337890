//! The representation of values, their constructors and accessors.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::entries::{NO_NAMES, sort_pairs};
use crate::text::normalize_shared;
use crate::{ConvertError, Entries, Marks, Names, Number, Refinements, Str, Type, set};

/// A value. The default is the untyped null.
///
/// Accessors look through marks, and elements do not inherit the marks of their collection: the caller carries them.
#[derive(Clone)]
pub struct Value {
    pub(crate) data: Data,
    pub(crate) marks: Marks,
}

#[derive(Clone)]
pub(crate) enum Data {
    /// A null of a type with no inner types, which needs no allocation.
    SimpleNull(&'static Type),
    Null(Arc<Type>),
    Unknown(Arc<(Type, Refinements)>),
    Bool(bool),
    Number(Number),
    String(Str),
    Container(Arc<Container>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ContainerKind {
    List,
    Set,
    Tuple,
    Map,
    Object,
}

pub(crate) struct Container {
    pub(crate) kind: ContainerKind,
    pub(crate) names: Option<Names>,
    pub(crate) values: Box<[Value]>,
    /// Always set for lists, sets and maps; computed on demand for tuples and objects.
    pub(crate) ty: OnceLock<Type>,
    pub(crate) inner_marks: Marks,
    has_unknown: bool,
    depth: u32,
    /// See [`Value::least_size`]. The logarithm takes one byte, which was padding.
    size_log2: u8,
}

/// What a value is, ignoring its marks.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Null,
    Unknown,
    Bool(bool),
    Number(&'a Number),
    String(&'a Str),
    List(&'a [Value]),
    Set(&'a [Value]),
    Tuple(&'a [Value]),
    Map(Entries<'a>),
    Object(Entries<'a>),
}

const _: () = assert!(size_of::<Value>() <= 24);

impl Value {
    /// The untyped null, as the keyword `null` gives it.
    pub const NULL: Value = Value::new(Data::SimpleNull(&Type::Dynamic));

    pub(crate) const fn new(data: Data) -> Value {
        Value { data, marks: Marks::NONE }
    }

    pub fn null(ty: Type) -> Value {
        Value::new(match ty {
            Type::Dynamic => Data::SimpleNull(&Type::Dynamic),
            Type::Bool => Data::SimpleNull(&Type::Bool),
            Type::Number => Data::SimpleNull(&Type::Number),
            Type::String => Data::SimpleNull(&Type::String),
            _ => Data::Null(Arc::new(ty.into_required())),
        })
    }

    pub fn unknown(ty: Type) -> Value {
        Value::new(Data::Unknown(Arc::new((ty.into_required(), Refinements::NONE))))
    }

    /// An unknown value of unknown type.
    pub fn dynamic() -> Value {
        Value::unknown(Type::Dynamic)
    }

    /// A list of `values`, which must all have the type `element` or be untyped nulls or unknowns.
    pub fn list(element: Type, values: Vec<Value>) -> Value {
        Value::collection(Type::list(element), None, values)
    }

    /// A set of the distinct `values`, typed as for [`Value::list`].
    pub fn set(element: Type, values: Vec<Value>) -> Value {
        Value::collection(Type::set(element), None, values)
    }

    /// A map, typed as for [`Value::list`]. The last of a repeated key wins.
    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Value)>) -> Value {
        let (names, values) = sort_pairs(entries);
        Value::map_from_names(element, names, values)
    }

    /// A map with one of `values` for each of the sorted `names`.
    pub fn map_from_names(element: Type, names: Names, values: Vec<Value>) -> Value {
        Value::collection(Type::map(element), Some(names), values)
    }

    pub fn tuple(values: Vec<Value>) -> Value {
        Value::container(ContainerKind::Tuple, None, values, OnceLock::new())
    }

    /// An object. The last of a repeated name wins.
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Value)>) -> Value {
        let (names, values) = sort_pairs(attributes);
        Value::object_from_names(names, values)
    }

    pub fn empty_object() -> Value {
        Value::object::<Str>([])
    }

    /// An object with one of `values` for each of the sorted `names`, such as those of a type or another object.
    pub fn object_from_names(names: Names, values: Vec<Value>) -> Value {
        Value::container(ContainerKind::Object, Some(names), values, OnceLock::new())
    }

    /// An object with one of `values` for each attribute of `ty`, to which they must conform. It shares the type.
    pub fn object_of_type(ty: &Type, values: Vec<Value>) -> Value {
        let names = ty.as_object().map_or(&*NO_NAMES, |object| object.names()).clone();
        let shared = if ty.has_dynamic() { OnceLock::new() } else { ty.without_optional().into() };
        Value::container(ContainerKind::Object, Some(names), values, shared)
    }

    /// A list, set or map that shares the given type.
    pub(crate) fn collection(ty: Type, names: Option<Names>, mut values: Vec<Value>) -> Value {
        let ty = if values.is_empty() { ty } else { ty.into_required() };
        if let Some(element) = ty.element().filter(|element| !element.is_dynamic()) {
            for value in values.iter_mut().filter(|value| value.is_untyped()) {
                let typed = if value.is_null() { Value::null } else { Value::unknown };
                *value = typed(element.clone()).with_marks(value.marks);
            }
        }
        let (kind, marks) = match ty {
            Type::Set(_) => (ContainerKind::Set, set::canonicalize(&mut values)),
            Type::Map(_) => (ContainerKind::Map, Marks::NONE),
            _ => (ContainerKind::List, Marks::NONE),
        };
        Value::container(kind, names, values, ty.into()).with_marks(marks)
    }

    /// A container shaped like `constraint`, whose open types come from the `values`, which must conform.
    pub(crate) fn assemble(constraint: &Type, names: Option<Names>, values: Vec<Value>) -> Result<Value, ConvertError> {
        let is_open = constraint.has_dynamic();
        if !constraint.is_collection() {
            let kind = if names.is_some() { ContainerKind::Object } else { ContainerKind::Tuple };
            let ty = if is_open { OnceLock::new() } else { constraint.without_optional().into() };
            return Ok(Value::container(kind, names, values, ty));
        }
        if !is_open {
            return Ok(Value::collection(constraint.clone(), names, values));
        }
        let mut types = values.iter().map(Value::ty).filter(|ty| !ty.is_dynamic());
        let ty = match types.next() {
            Some(first) if types.any(|ty| ty != first) => return Err(ConvertError::mixed_elements(constraint)),
            Some(first) => constraint.with_element(first.clone()),
            None if !values.is_empty() => constraint.with_element(Type::Dynamic),
            None => constraint.clone(),
        };
        Ok(Value::collection(ty, names, values))
    }

    pub(crate) fn container(
        kind: ContainerKind,
        names: Option<Names>,
        values: Vec<Value>,
        ty: OnceLock<Type>,
    ) -> Value {
        debug_assert!(names.as_ref().is_none_or(|names| names.len() == values.len()));
        let mut inner_marks = Marks::NONE;
        let mut has_unknown = false;
        let mut depth = 0;
        let mut size = 1_u64;
        for value in &values {
            inner_marks |= value.deep_marks();
            has_unknown |= !value.is_wholly_known();
            depth = depth.max(value.depth());
            size = size.saturating_add(value.least_size());
        }
        let container = Container {
            kind,
            names,
            values: values.into(),
            ty,
            inner_marks,
            has_unknown,
            depth: depth + 1,
            size_log2: size.ilog2() as u8,
        };
        Value::new(Data::Container(Arc::new(container)))
    }

    /// Whether this is a null or an unknown of no type. It does not compute the type of a container.
    #[inline]
    pub fn is_untyped(&self) -> bool {
        self.as_container().is_none() && self.ty().is_dynamic()
    }

    #[inline]
    pub(crate) fn as_container(&self) -> Option<&Container> {
        match &self.data {
            Data::Container(container) => Some(container),
            _ => None,
        }
    }

    #[inline]
    pub fn view(&self) -> View<'_> {
        match &self.data {
            Data::SimpleNull(_) | Data::Null(_) => View::Null,
            Data::Unknown(_) => View::Unknown,
            Data::Bool(value) => View::Bool(*value),
            Data::Number(number) => View::Number(number),
            Data::String(text) => View::String(text),
            Data::Container(container) => match container.kind {
                ContainerKind::List => View::List(&container.values),
                ContainerKind::Set => View::Set(&container.values),
                ContainerKind::Tuple => View::Tuple(&container.values),
                ContainerKind::Map => View::Map(container.entries()),
                ContainerKind::Object => View::Object(container.entries()),
            },
        }
    }

    pub fn ty(&self) -> &Type {
        match &self.data {
            Data::SimpleNull(ty) => ty,
            Data::Null(ty) => ty,
            Data::Unknown(unknown) => &unknown.0,
            Data::Bool(_) => &Type::Bool,
            Data::Number(_) => &Type::Number,
            Data::String(_) => &Type::String,
            Data::Container(container) => container.ty.get_or_init(|| {
                let types = container.values.iter().map(|value| value.ty().clone());
                match &container.names {
                    Some(names) => Type::object_from_names(names.clone(), types.collect()),
                    None => Type::tuple(types),
                }
            }),
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::SimpleNull(_) | Data::Null(_))
    }

    /// Whether the outermost layer is known. Nulls are known.
    #[inline]
    pub fn is_known(&self) -> bool {
        !matches!(self.data, Data::Unknown(_))
    }

    #[inline]
    pub fn is_wholly_known(&self) -> bool {
        self.as_container().map_or(self.is_known(), |container| !container.has_unknown)
    }

    /// How many layers of containers there are. Operations recurse this deep, so producers should bound it.
    #[inline]
    pub fn depth(&self) -> u32 {
        self.as_container().map_or(0, |container| container.depth)
    }

    /// A lower bound on the number of values in this one, where a shared part counts each time it appears.
    #[inline]
    pub fn least_size(&self) -> u64 {
        self.as_container().map_or(1, |container| 1 << container.size_log2)
    }

    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        match self.data {
            Data::Bool(value) => Some(value),
            _ => None,
        }
    }

    #[inline]
    pub fn as_number(&self) -> Option<&Number> {
        match &self.data {
            Data::Number(number) => Some(number),
            _ => None,
        }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        self.as_string().map(Str::as_str)
    }

    /// The text as a shared string, which clones without copying.
    #[inline]
    pub fn as_string(&self) -> Option<&Str> {
        match &self.data {
            Data::String(text) => Some(text),
            _ => None,
        }
    }

    /// The elements of a known list, set or tuple.
    #[inline]
    pub fn elements(&self) -> Option<&[Value]> {
        let container = self.as_container()?;
        if container.names.is_none() { Some(&container.values) } else { None }
    }

    /// The entries of a known map or object.
    #[inline]
    pub fn entries(&self) -> Option<Entries<'_>> {
        self.as_container().filter(|container| container.names.is_some()).map(Container::entries)
    }

    /// The values directly inside any container; none for other values.
    #[inline]
    pub fn children(&self) -> &[Value] {
        self.as_container().map_or(&[], |container| &container.values)
    }

    /// An attribute of an object or an element of a map.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.entries()?.get(name)
    }

    /// How many values a container holds, and 0 for other values. See also [`Value::length`].
    pub fn len(&self) -> usize {
        self.children().len()
    }

    pub fn is_empty(&self) -> bool {
        self.children().is_empty()
    }
}

impl Container {
    #[inline]
    fn entries(&self) -> Entries<'_> {
        Entries { names: self.names.as_ref().unwrap_or_else(|| &NO_NAMES), values: &self.values }
    }
}

impl Default for Value {
    fn default() -> Value {
        Value::NULL
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Value {
        Value::new(Data::Bool(value))
    }
}

macro_rules! from_number {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(number: $source) -> Value {
                Value::new(Data::Number(number.into()))
            }
        }
    )*};
}
from_number!(Number, i32, i64, u64, usize);

macro_rules! from_text {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(text: $source) -> Value {
                Value::new(Data::String(normalize_shared(text.into())))
            }
        }
    )*};
}
from_text!(Str, &Str, &str, String);

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.marks.is_empty() {
            return write!(f, "({:?})", self.marks);
        }
        let label = match self.view() {
            View::Null => return write!(f, "null({})", self.ty()),
            View::Unknown => return write!(f, "unknown({})", self.ty()),
            View::Bool(value) => return write!(f, "{value}"),
            View::Number(number) => return write!(f, "{number}"),
            View::String(text) => return write!(f, "{text:?}"),
            View::List(_) => "list",
            View::Set(_) => "set",
            View::Map(_) => "map",
            View::Tuple(_) | View::Object(_) => "",
        };
        f.write_str(label)?;
        match self.entries() {
            Some(entries) => f.debug_map().entries(entries).finish(),
            None => f.debug_list().entries(self.children()).finish(),
        }
    }
}
