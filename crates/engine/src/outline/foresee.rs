//! An object as far as its arguments tell.

use oxisol_lang::OTHER_ATTRIBUTES;
use oxisol_model::{BlockSchema, Nesting};
use oxisol_value::{Marks, Type, Value};

use crate::objects::{counterpart, is_single, map_members, map_objects};

/// What the provider decides is taken from `stored`, or is unknown. With `has_defaults` that is all that is not set:
/// a schema does not tell which arguments have defaults, nor which blocks the provider fills in.
pub(super) fn with_schema(
    schema: &BlockSchema,
    arguments: &Value,
    stored: Option<&Value>,
    has_defaults: bool,
) -> Value {
    map_members(schema, arguments, |_, member, value| {
        let stored = stored.and_then(|it| Some(it.get(&member.name)?.clone().with_marks(it.marks())));
        let is_unset = value.is_null() || member.is_block && value.is_known() && value.is_empty();
        match &member.nested {
            _ if is_unset && (member.computed || has_defaults) => {
                stored.unwrap_or_else(|| Value::unknown(member.ty.clone()))
            }
            Some(nested) => map_objects(nested, value, |position, object| {
                let stored = stored.as_ref().filter(|_| nested.nesting != Nesting::Set).and_then(|all| {
                    let one = if is_single(nested) { all } else { counterpart(value, position, all)? };
                    Some(one.clone().with_marks(all.marks()))
                });
                with_schema(&nested.block, object, stored.as_ref(), has_defaults)
            }),
            None => value.clone(),
        }
    })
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

/// Gives each object of [`without_schema`] in `value` the attributes that `ty` asks of it, as unknowns.
pub(crate) fn fill_in(value: &Value, ty: &Type) -> Value {
    if value.is_wholly_known() || value.is_empty() || ty.is_dynamic() {
        return value.clone();
    }
    let inner = |name: &str| ty.attribute(name).or(ty.element()).unwrap_or(&Type::Dynamic);
    let filled = match (value.entries(), ty.as_object()) {
        (Some(_), Some(wanted)) if value.get(OTHER_ATTRIBUTES).is_some() => {
            Value::object(wanted.names().iter().map(|it| (it, value.get(it).cloned().unwrap_or_else(Value::dynamic))))
        }
        (Some(_), None) if value.get(OTHER_ATTRIBUTES).is_some() => Value::dynamic(),
        (Some(entries), _) => Value::object(entries.iter().map(|(name, entry)| (name, fill_in(entry, inner(name))))),
        (None, _) => Value::tuple(value.children().iter().map(|element| fill_in(element, inner(""))).collect()),
    };
    filled.with_marks(value.marks())
}

/// What a write-only argument is given is a secret, whether it is marked or not.
pub(super) fn with_write_only_marked(schema: &BlockSchema, object: &Value) -> Value {
    object.with_marks_at(&crate::objects::write_only_paths(schema, object), Marks::SENSITIVE)
}
