//! The items of an object constructor.

use std::ops::Deref;
use std::sync::OnceLock;

use oxisol_value::{Names, Str, Value};

use crate::{Expr, ExprKind, ObjectItem};

/// Dereferences to the items, in source order.
#[derive(Debug)]
pub struct ObjectItems {
    items: Box<[ObjectItem]>,
    layout: OnceLock<Option<ObjectLayout>>,
}

/// What every object from a constructor with constant keys has in common.
#[derive(Debug)]
pub struct ObjectLayout {
    pub names: Names,
    /// The place in `names` of each item's key.
    pub positions: Box<[usize]>,
}

impl ObjectItems {
    /// `None` if a key has to be evaluated.
    pub fn layout(&self) -> Option<&ObjectLayout> {
        let compute = || {
            let keys: Vec<Str> = self.items.iter().map(|item| constant_key(&item.key)).collect::<Option<_>>()?;
            let object = Value::object(keys.iter().map(|key| (key, Value::NULL)));
            let entries = object.entries()?;
            let positions = keys.iter().map(|key| entries.position(key)).collect::<Option<_>>()?;
            Some(ObjectLayout { names: entries.names().clone(), positions })
        };
        self.layout.get_or_init(compute).as_ref()
    }
}

fn constant_key(key: &Expr) -> Option<Str> {
    match &key.kind {
        ExprKind::BareKey(name) if name.steps.is_empty() => Some(name.root.clone()),
        ExprKind::Literal(value) => value.as_string().cloned(),
        ExprKind::JsonString(string) => constant_key(&string.template),
        _ => None,
    }
}

impl From<Vec<ObjectItem>> for ObjectItems {
    fn from(items: Vec<ObjectItem>) -> ObjectItems {
        ObjectItems { items: items.into(), layout: OnceLock::new() }
    }
}

impl Deref for ObjectItems {
    type Target = [ObjectItem];

    fn deref(&self) -> &[ObjectItem] {
        &self.items
    }
}
