//! Types and type constraints.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::entries::{position, sort_pairs};
use crate::{Names, Str};

/// A type, or a constraint if it holds `Dynamic` or optional attributes. `Display` writes it as a type expression.
#[derive(Clone, Default)]
pub enum Type {
    #[default]
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<TupleType>),
    Object(Arc<ObjectType>),
}

/// From this many elements or attributes on, what is worked out about them all is worth keeping.
pub(crate) const MANY_CHILDREN: usize = 32;

/// The types of a tuple's elements. It dereferences to a slice of them.
#[derive(Debug)]
pub struct TupleType {
    types: Box<[Type]>,
    has_dynamic: bool,
    has_optional: bool,
    distinct: OnceLock<Box<[Type]>>,
}

impl Deref for TupleType {
    type Target = [Type];

    fn deref(&self) -> &[Type] {
        &self.types
    }
}

/// The attributes of an object type, sorted by name.
#[derive(Debug)]
pub struct ObjectType {
    names: Names,
    types: Box<[Type]>,
    /// Empty when no attribute is optional.
    optional: Box<[bool]>,
    has_dynamic: bool,
    /// The type without optional attributes, if it has any at any depth.
    required: Option<Type>,
    distinct: OnceLock<Box<[Type]>>,
}

impl ObjectType {
    fn new(names: Names, types: Vec<Type>, optional: Vec<bool>) -> Self {
        debug_assert_eq!(names.len(), types.len());
        let optional: Box<[bool]> = if optional.contains(&true) { optional.into() } else { Box::default() };
        let has_dynamic = types.iter().any(Type::has_dynamic);
        let has_optional = !optional.is_empty() || types.iter().any(Type::has_optional);
        let mut required = None;
        if has_optional {
            required = Some(Type::object_from_names(names.clone(), types.iter().map(Type::without_optional).collect()));
        }
        ObjectType { names, types: types.into(), optional, has_dynamic, required, distinct: OnceLock::new() }
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    pub fn types(&self) -> &[Type] {
        &self.types
    }

    pub fn len(&self) -> usize {
        self.types.len()
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        position(&self.names, name)
    }

    pub fn get(&self, name: &str) -> Option<&Type> {
        self.types.get(self.position(name)?)
    }

    pub fn is_optional(&self, name: &str) -> bool {
        self.position(name).is_some_and(|index| self.is_optional_at(index))
    }

    pub fn is_optional_at(&self, index: usize) -> bool {
        self.optional.get(index) == Some(&true)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Str, &Type)> + Clone {
        self.names.iter().zip(&self.types)
    }
}

impl Type {
    pub fn list(element: Type) -> Type {
        Type::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Type {
        Type::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Type {
        Type::Map(Arc::new(element))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Type {
        let types: Box<[Type]> = elements.into_iter().collect();
        let has_dynamic = types.iter().any(Type::has_dynamic);
        let has_optional = types.iter().any(Type::has_optional);
        Type::Tuple(Arc::new(TupleType { types, has_dynamic, has_optional, distinct: OnceLock::new() }))
    }

    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Type {
        let (names, types) = sort_pairs(attributes);
        Type::object_from_names(names, types)
    }

    pub fn empty_object() -> Type {
        Type::object::<Str>([])
    }

    /// An object constraint from `(name, type, is optional)`.
    pub fn object_with_optional<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Type, bool)>) -> Type {
        let (names, items) = sort_pairs(attributes.into_iter().map(|(name, ty, optional)| (name, (ty, optional))));
        let (types, optional) = items.into_iter().unzip();
        Type::Object(Arc::new(ObjectType::new(names, types, optional)))
    }

    /// An object type with one of `types` for each of the sorted `names`.
    pub fn object_from_names(names: Names, types: Vec<Type>) -> Type {
        Type::Object(Arc::new(ObjectType::new(names, types, Vec::new())))
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self, Type::Dynamic)
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Type::Bool | Type::Number | Type::String)
    }

    /// Whether this is a list, set or tuple.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Type::List(_) | Type::Set(_) | Type::Tuple(_))
    }

    /// Whether this is a list, set or map.
    pub(crate) fn is_collection(&self) -> bool {
        self.element().is_some()
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::List(element) | Type::Set(element) | Type::Map(element) => Some(element),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&ObjectType> {
        match self {
            Type::Object(object) => Some(object),
            _ => None,
        }
    }

    /// The type of an object's attribute.
    pub fn attribute(&self, name: &str) -> Option<&Type> {
        self.as_object()?.get(name)
    }

    /// The types directly inside this one.
    pub(crate) fn children(&self) -> &[Type] {
        match self {
            Type::List(element) | Type::Set(element) | Type::Map(element) => std::slice::from_ref(element),
            Type::Tuple(elements) => elements,
            Type::Object(object) => &object.types,
            _ => &[],
        }
    }

    /// As [`Type::children`], but a large tuple or object gives each type only once. Its elements mostly share a few
    /// types, and so asking what they have in common does not cost its size each time.
    pub(crate) fn distinct_children(&self) -> &[Type] {
        let distinct = match self {
            Type::Tuple(tuple) if tuple.len() >= MANY_CHILDREN => &tuple.distinct,
            Type::Object(object) if object.len() >= MANY_CHILDREN => &object.distinct,
            _ => return self.children(),
        };
        distinct.get_or_init(|| without_repeats(self.children()).into_iter().cloned().collect())
    }

    /// The same shape around other inner types, with no optional attributes of its own.
    pub(crate) fn with_children(&self, mut children: impl Iterator<Item = Type>) -> Type {
        match self {
            Type::List(_) => Type::list(children.next().unwrap_or_default()),
            Type::Set(_) => Type::set(children.next().unwrap_or_default()),
            Type::Map(_) => Type::map(children.next().unwrap_or_default()),
            Type::Tuple(_) => Type::tuple(children),
            Type::Object(object) => Type::object_from_names(object.names.clone(), children.collect()),
            _ => self.clone(),
        }
    }

    /// The same kind of collection with another element type.
    pub(crate) fn with_element(&self, element: Type) -> Type {
        self.with_children([element].into_iter())
    }

    /// Whether `Dynamic` appears at any depth.
    pub fn has_dynamic(&self) -> bool {
        match self {
            Type::Dynamic => true,
            Type::Tuple(tuple) => tuple.has_dynamic,
            Type::Object(object) => object.has_dynamic,
            _ => self.children().iter().any(Type::has_dynamic),
        }
    }

    /// Whether an optional attribute appears at any depth.
    pub fn has_optional(&self) -> bool {
        match self {
            Type::Tuple(tuple) => tuple.has_optional,
            Type::Object(object) => object.required.is_some(),
            _ => self.children().iter().any(Type::has_optional),
        }
    }

    /// The type that values have after conversion to this constraint.
    pub fn without_optional(&self) -> Type {
        self.clone().into_required()
    }

    pub(crate) fn into_required(self) -> Type {
        match &self {
            Type::Object(object) => object.required.clone().unwrap_or(self),
            _ if self.has_optional() => self.with_children(self.children().iter().map(Type::without_optional)),
            _ => self,
        }
    }

    /// Whether this type is `constraint` with each `Dynamic` filled in.
    pub fn conforms_to(&self, constraint: &Type) -> bool {
        constraint.is_dynamic()
            || self.is_same_allocation(constraint)
            || self.has_shape_of(constraint)
                && self.children().iter().zip(constraint.children()).all(|(given, wanted)| given.conforms_to(wanted))
    }

    /// Whether the outermost layers agree: the same kind, with the same length or names.
    pub(crate) fn has_shape_of(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Tuple(left), Type::Tuple(right)) => left.len() == right.len(),
            (Type::Object(left), Type::Object(right)) => same_names(&left.names, &right.names),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    pub(crate) fn is_same_allocation(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::List(left), Type::List(right))
            | (Type::Set(left), Type::Set(right))
            | (Type::Map(left), Type::Map(right)) => Arc::ptr_eq(left, right),
            (Type::Tuple(left), Type::Tuple(right)) => Arc::ptr_eq(left, right),
            (Type::Object(left), Type::Object(right)) => Arc::ptr_eq(left, right),
            _ => false,
        }
    }

    /// A short name for messages, such as "list of string" or "object".
    pub fn friendly_name(&self) -> String {
        match self {
            Type::Dynamic => "any type".into(),
            Type::Bool => "bool".into(),
            Type::Number => "number".into(),
            Type::String => "string".into(),
            Type::List(element) => format!("list of {}", element.friendly_name()),
            Type::Set(element) => format!("set of {}", element.friendly_name()),
            Type::Map(element) => format!("map of {}", element.friendly_name()),
            Type::Tuple(_) => "tuple".into(),
            Type::Object(_) => "object".into(),
        }
    }
}

/// Keeps the order in which the types first appear.
pub(crate) fn without_repeats<'a>(types: impl IntoIterator<Item = &'a Type>) -> Vec<&'a Type> {
    let mut types: Vec<&Type> = types.into_iter().collect();
    // Comparing neighbours is much cheaper than hashing, and usually leaves nothing to hash.
    types.dedup();
    if types.len() > 2 {
        let mut seen = foldhash::HashSet::default();
        types.retain(|ty| seen.insert(*ty));
    }
    types
}

pub(crate) fn same_names(left: &Names, right: &Names) -> bool {
    Arc::ptr_eq(left, right) || left == right
}

impl PartialEq for Type {
    fn eq(&self, other: &Type) -> bool {
        self.is_same_allocation(other)
            || self.has_shape_of(other)
                && self.as_object().map(|object| &object.optional) == other.as_object().map(|object| &object.optional)
                && self.children() == other.children()
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        if let Type::Object(object) = self {
            object.names.hash(state);
        }
        self.children().hash(state);
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self {
            Type::Dynamic => f.write_str("any"),
            Type::Bool | Type::Number | Type::String => f.write_str(&self.friendly_name()),
            Type::List(element) => write!(f, "list({element})"),
            Type::Set(element) => write!(f, "set({element})"),
            Type::Map(element) => write!(f, "map({element})"),
            Type::Tuple(elements) => {
                f.write_str("tuple([")?;
                for (index, element) in elements.iter().enumerate() {
                    write!(f, "{}{element}", separator(index))?;
                }
                f.write_str("])")
            }
            Type::Object(object) => {
                f.write_str("object({")?;
                for (index, (name, ty)) in object.iter().enumerate() {
                    let (open, close) = if object.is_optional_at(index) { ("optional(", ")") } else { ("", "") };
                    write!(f, "{}{name} = {open}{ty}{close}", separator(index))?;
                }
                f.write_str("})")
            }
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
