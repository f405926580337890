//! An object as far as its arguments tell.

use oxisol_engine::inspect::objects::{counterpart, map_members, map_objects, write_only_paths};
use oxisol_lang::OTHER_ATTRIBUTES;
use oxisol_model::{BlockSchema, Nested, Nesting};
use oxisol_value::{Marks, Value};

/// What the provider decides is taken from `stored`, or is unknown. With `has_defaults` that is all that is not set:
/// a schema does not tell which arguments have defaults, nor which blocks the provider fills in.
pub fn with_schema(schema: &BlockSchema, arguments: &Value, stored: Option<&Value>, has_defaults: bool) -> Value {
    map_members(schema, arguments, |_, member, value| {
        let stored = stored.and_then(|object| Some(object.get(&member.name)?.clone().with_marks(object.marks())));
        let is_unset = value.is_null() || member.is_block && value.is_known() && value.is_empty();
        match &member.nested {
            _ if is_unset && (member.computed || has_defaults) => {
                stored.unwrap_or_else(|| Value::unknown(member.ty.clone()))
            }
            Some(nested) => map_objects(nested, value, |position, object| {
                let stored = stored.as_ref().and_then(|all| stored_counterpart(nested, value, position, all));
                with_schema(&nested.block, object, stored.as_ref(), has_defaults)
            }),
            None => value.clone(),
        }
    })
}

/// Among all `stored` objects of a nested block or attribute, the one for the object of `configured` at `position`.
fn stored_counterpart(nested: &Nested, configured: &Value, position: usize, stored: &Value) -> Option<Value> {
    let object = match nested.nesting {
        // Nothing says which element of a set was which.
        Nesting::Set => return None,
        Nesting::Single | Nesting::Group => stored,
        Nesting::List | Nesting::Map => counterpart(configured, position, stored)?,
    };
    Some(object.clone().with_marks(stored.marks()))
}

/// Only a schema says whether brackets make a list or a set, and what a provider adds to an object. So just the
/// strings, numbers and bools are known.
pub(super) fn without_schema(arguments: &Value) -> Value {
    let known = arguments.entries().unwrap_or_default().iter().map(|(name, value)| {
        let is_plain = value.ty().is_primitive() && !value.is_null();
        (name.clone(), if is_plain { value.clone() } else { Value::dynamic().with_marks(value.deep_marks()) })
    });
    Value::object(known.chain([(OTHER_ATTRIBUTES.into(), Value::dynamic())]))
}

/// What a write-only argument is given is a secret, whether it is marked or not.
pub(crate) fn with_write_only_marked(schema: &BlockSchema, object: &Value) -> Value {
    object.with_marks_at(&write_only_paths(schema, object), Marks::SENSITIVE)
}
