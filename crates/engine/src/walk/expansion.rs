//! The instances that a `count`, a `for_each` or an `enabled` gives, and the value that they form together.

use oxisol_config::Repetition;
use oxisol_model::InstanceKey;
use oxisol_value::{Type, Value};

/// The instances of one block in one instance of its module.
#[derive(Clone)]
pub enum Expansion {
    Single,
    Disabled,
    Count(usize),
    /// A map, an object or a set of strings, with no marks of its own.
    ForEach(Value),
    Unknown,
}

/// What `count` and `each` give inside one instance.
#[derive(Clone, Default)]
pub struct Each {
    /// Also `count.index`.
    pub key: Value,
    pub value: Value,
}

impl Each {
    pub(crate) const NONE: Self = Self { key: Value::NULL, value: Value::NULL };

    /// For any instance, where they are not known.
    pub fn unknown(repetition: &Repetition) -> Self {
        let ty = if matches!(repetition, Repetition::Count(_)) { Type::Number } else { Type::String };
        Self { key: Value::unknown(ty), value: Value::dynamic() }
    }

    /// For an instance that the configuration may no longer have.
    pub(crate) fn of_key(key: &InstanceKey) -> Self {
        Self { key: key.to_value().unwrap_or_default(), value: Value::NULL }
    }
}

impl Expansion {
    /// Unknown instances count as none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Single => 1,
            Self::Disabled | Self::Unknown => 0,
            Self::Count(count) => *count,
            Self::ForEach(collection) => collection.children().len(),
        }
    }

    /// Keys rise with their position.
    pub fn key(&self, position: usize) -> InstanceKey {
        match self {
            Self::Count(_) => InstanceKey::Index(position as i64),
            Self::ForEach(collection) => match collection.entries() {
                Some(entries) => InstanceKey::Name(entries.names()[position].clone()),
                None => InstanceKey::from_value(&collection.children()[position]).unwrap_or_default(),
            },
            _ => InstanceKey::None,
        }
    }

    pub fn each(&self, position: usize) -> Each {
        let mut each = Each::of_key(&self.key(position));
        if let Self::ForEach(collection) = self {
            each.value = collection.children()[position].clone();
        }
        each
    }

    pub fn position(&self, key: &InstanceKey) -> Option<usize> {
        match (self, key) {
            (Self::Single, InstanceKey::None) => Some(0),
            (Self::Count(count), InstanceKey::Index(index)) => usize::try_from(*index).ok().filter(|at| at < count),
            (Self::ForEach(collection), InstanceKey::Name(name)) => match collection.entries() {
                Some(entries) => entries.position(name),
                None => collection.children().binary_search_by(|element| element.as_string().cmp(&Some(name))).ok(),
            },
            _ => None,
        }
    }

    /// The value of the whole block, from those of its instances in order.
    pub(crate) fn gather(&self, mut values: Vec<Value>) -> Value {
        match self {
            Self::Single => values.pop().unwrap_or_else(Value::dynamic),
            Self::Disabled => Value::NULL,
            Self::Unknown => Value::dynamic(),
            Self::Count(_) => Value::tuple(values),
            Self::ForEach(collection) => match collection.entries() {
                Some(entries) => Value::object_from_names(entries.names().clone(), values),
                None => {
                    let names = collection.children().iter().filter_map(Value::as_string).cloned();
                    Value::object_from_names(names.collect(), values)
                }
            },
        }
    }
}
