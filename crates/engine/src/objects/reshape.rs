//! Changes to one object that its schema calls for.

use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_value::{Path, Step, Value};

use super::{is_single, map_members, map_objects, step};

/// Makes each write-only attribute a null with no marks. `value` may have marks.
pub(crate) fn without_write_only(schema: &BlockSchema, value: Value) -> Value {
    if !schema.has_write_only() {
        return value;
    }
    map_members(schema, &value, |_, member, value| match &member.nested {
        _ if member.write_only => Value::null(value.ty().clone()),
        Some(nested) if nested.block.has_write_only() => {
            map_objects(nested, value, |_, object| without_write_only(&nested.block, object.clone()))
        }
        _ => value.clone(),
    })
}

/// The write-only attributes that are not null.
pub fn write_only_paths(schema: &BlockSchema, value: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    collect_write_only(schema, value, &Path::new(), &mut paths);
    paths
}

fn collect_write_only(schema: &BlockSchema, object: &Value, path: &Path, paths: &mut Vec<Path>) {
    if !schema.has_write_only() {
        return;
    }
    for (member, value) in schema.members().iter().zip(object.children()).filter(|(_, value)| !value.is_null()) {
        let path = || path.join(Step::Attribute(member.name.clone()));
        match member.nested.as_deref().filter(|nested| nested.block.has_write_only()) {
            _ if member.write_only => paths.push(path()),
            Some(nested) if is_single(nested) => collect_write_only(&nested.block, value, &path(), paths),
            Some(nested) => {
                for (position, element) in value.children().iter().enumerate() {
                    collect_write_only(&nested.block, element, &path().join(step(value, position)), paths);
                }
            }
            None => {}
        }
    }
}

/// The legacy SDK gives nulls and unknowns for nested blocks, which the language never does. A null becomes no block,
/// and an unknown becomes one block of unknowns.
pub(crate) fn normalize_legacy(schema: &BlockSchema, value: &Value) -> Value {
    map_members(schema, value, |_, member, value| match legacy_blocks(member) {
        Some(nested) if !value.is_known() => placeholder(nested),
        Some(_) if value.is_null() => member.empty_value(),
        Some(nested) => map_objects(nested, value, |_, object| normalize_legacy(&nested.block, object)),
        None => value.clone(),
    })
}

/// The legacy SDK has no maps of blocks and no attributes of any type.
fn legacy_blocks(member: &Member) -> Option<&Nested> {
    let nested = member.nested_block()?;
    (nested.nesting != Nesting::Map && !nested.block.ty().has_dynamic()).then_some(nested)
}

fn placeholder(nested: &Nested) -> Value {
    let values = nested.block.members().iter().map(|member| match legacy_blocks(member) {
        Some(inner) => placeholder(inner),
        None if member.is_block => member.empty_value(),
        None => Value::unknown(member.ty.clone()),
    });
    let ty = nested.block.ty();
    let object = Value::object_of_type(ty, values.collect());
    match nested.nesting {
        Nesting::List => Value::list(ty.clone(), vec![object]),
        Nesting::Set => Value::set(ty.clone(), vec![object]),
        _ => object,
    }
}
