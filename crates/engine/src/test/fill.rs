//! Values for the computed attributes that a configuration leaves null.

use std::convert::Infallible;
use std::hash::BuildHasher;

use oxisol_model::{BlockSchema, Member, Nesting};
use oxisol_value::{Str, Type, Value, View, convert};

pub(super) fn unknown(schema: &BlockSchema, object: &Value) -> Value {
    let unknown = |member: &Member, _: &[&Str], _| Ok::<_, Infallible>(Value::unknown(member.ty.clone()));
    let Ok(value) = fill_null_attributes(schema, object, &mut Vec::new(), 0, &unknown);
    value
}

/// Takes what `given` has, and makes up the rest: the same again for the same `seed`.
pub(super) fn computed(
    schema: &BlockSchema,
    object: &Value,
    given: Option<&Value>,
    seed: u64,
) -> Result<Value, String> {
    let fill = |member: &Member, names: &[&Str], seed| attribute_value(member, names, given, seed);
    fill_null_attributes(schema, object, &mut Vec::new(), seed, &fill)
}

/// The value of the computed attribute that `names` lead to.
fn attribute_value(member: &Member, names: &[&Str], given: Option<&Value>, seed: u64) -> Result<Value, String> {
    let path = |length: usize| names[..length].iter().map(|name| name.as_str()).collect::<Vec<_>>().join(".");
    let mut found = given;
    for (depth, name) in names.iter().enumerate() {
        let Some(parent) = found.filter(|parent| !parent.is_null()) else { return Ok(generate(&member.ty, seed)) };
        let needs_object = || format!("{} takes one object, which serves all of its blocks", path(depth));
        found = parent.entries().ok_or_else(needs_object)?.get(name);
    }
    let Some(found) = found else { return Ok(generate(&member.ty, seed)) };
    // One object describes each element of a nested attribute, and here there is none.
    let is_repeated = member.nested.as_ref().is_some_and(|it| matches!(it.nesting, Nesting::List | Nesting::Set));
    if is_repeated && found.entries().is_some() {
        return Ok(generate(&member.ty, seed));
    }
    convert(&complete(found, &member.ty, seed), &member.ty).map_err(|error| format!("{}: {error}", path(names.len())))
}

/// Replaces each null computed attribute, at any depth. `fill` receives the names that lead to it, with no keys.
fn fill_null_attributes<'s, E>(
    schema: &'s BlockSchema,
    object: &Value,
    names: &mut Vec<&'s Str>,
    seed: u64,
    fill: &impl Fn(&Member, &[&Str], u64) -> Result<Value, E>,
) -> Result<Value, E> {
    if object.entries().is_none() {
        return Ok(object.clone());
    }
    let mut values = Vec::with_capacity(object.len());
    for (position, (member, value)) in schema.members().iter().zip(object.children()).enumerate() {
        let seed = derive(seed, position);
        names.push(&member.name);
        values.push(match member.nested.as_deref() {
            _ if member.computed && value.is_null() => fill(member, names, seed)?,
            Some(nested) if matches!(nested.nesting, Nesting::Single | Nesting::Group) => {
                fill_null_attributes(&nested.block, value, names, seed, fill)?
            }
            Some(nested) if !value.is_empty() => {
                let elements = value.children().iter().enumerate();
                let filled = elements
                    .map(|(at, element)| fill_null_attributes(&nested.block, element, names, derive(seed, at), fill));
                value.with_children(filled.collect::<Result<_, _>>()?)
            }
            _ => value.clone(),
        });
        names.pop();
    }
    Ok(object.with_children(values))
}

/// Adds the attributes that the objects in `given` lack. What does not fit the type is left for conversion to refuse.
fn complete(given: &Value, ty: &Type, seed: u64) -> Value {
    let each = |element: &Type| {
        let elements = given.children().iter().enumerate();
        elements.map(|(at, value)| complete(value, element, derive(seed, at))).collect()
    };
    match (ty, given.view()) {
        (Type::Object(object), View::Object(entries) | View::Map(entries)) => {
            let values = object.iter().enumerate().map(|(at, (name, ty))| match entries.get(name) {
                Some(value) => complete(value, ty, derive(seed, at)),
                None => generate(ty, derive(seed, at)),
            });
            Value::object_from_names(object.names().clone(), values.collect())
        }
        (Type::Map(element), View::Object(entries) | View::Map(entries)) => {
            Value::object_from_names(entries.names().clone(), each(element))
        }
        (Type::List(element) | Type::Set(element), View::List(_) | View::Set(_) | View::Tuple(_)) => {
            Value::tuple(each(element))
        }
        _ => given.clone(),
    }
}

fn generate(ty: &Type, seed: u64) -> Value {
    match ty {
        Type::String => {
            let character = |at| char::from_digit((derive(seed, at) % 36) as u32, 36);
            (0..8).filter_map(character).collect::<String>().into()
        }
        Type::Number => 0_usize.into(),
        Type::Bool => false.into(),
        Type::List(element) => Value::list((**element).clone(), Vec::new()),
        Type::Set(element) => Value::set((**element).clone(), Vec::new()),
        Type::Map(element) => Value::map::<Str>((**element).clone(), []),
        Type::Object(_) => complete(&Value::empty_object(), ty, seed),
        _ => Value::null(ty.clone()),
    }
}

/// The seed for one attribute or element, so that each gets a value of its own.
fn derive(seed: u64, position: usize) -> u64 {
    foldhash::quality::FixedState::default().hash_one((seed, position))
}
