//! Functions on maps and objects.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use oxisol_value::{Marks, Str, Type, Value, View};

use super::Fault;
use super::error::{FunctionError, Result};
use super::function::{ANY, Call, Function, STRINGS, StaticType, any, list_of_strings, string, typed};
use super::sequences::{element_type, indexable, is_sequence, not_indexable};
use super::signature::convert_argument;

const MAP_OR_OBJECT: &str = "a map or object";

static STRING_LISTS: StaticType = LazyLock::new(|| Type::map(STRINGS.clone()));

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("keys", "The keys of a map, in order.", &[any("inputMap").or_unknown().or_marked()], &ANY, keys),
    Function::new(
        "lookup",
        "The element of a map with a given key, or a default.",
        &[any("inputMap").or_unknown().or_marked(), string("key").or_unknown().or_marked()],
        &ANY,
        lookup,
    )
    .with_rest(any("default").or_null().or_unknown().or_marked())
    .maybe_null(),
    Function::new("merge", "The elements of several maps; the last of a key wins.", &[], &ANY, merge)
        .with_rest(any("maps").or_null().or_marked())
        .inferring(merge_type),
    Function::new(
        "transpose",
        "Swaps the keys and the strings of a map of lists.",
        &[typed("values", &STRING_LISTS)],
        &STRING_LISTS,
        transpose,
    ),
    Function::new(
        "values",
        "The values of a map, in the order of its keys.",
        &[any("mapping").or_marked()],
        &ANY,
        values,
    )
    .inferring(values_type),
    Function::new(
        "zipmap",
        "A map from a list of keys and a list of values.",
        &[typed("keys", &STRINGS).or_marked(), any("values").or_marked()],
        &ANY,
        zipmap,
    )
    .inferring(zipmap_type),
];

fn keys(call: &Call) -> Result {
    let as_tuple = |names: &[Str]| Value::tuple(names.iter().map(Value::from).collect());
    let keys = match call[0].view() {
        View::Map(entries) => list_of_strings(entries.names().iter()),
        View::Object(entries) => as_tuple(entries.names()),
        _ => match call[0].ty() {
            Type::Map(_) => Value::unknown(STRINGS.clone()),
            Type::Object(object) => as_tuple(object.names()),
            _ => return Err(call.must_be(0, MAP_OR_OBJECT)),
        },
    };
    Ok(keys.with_marks(call[0].marks()))
}

fn values_type(call: &Call) -> Result<Type> {
    match call[0].ty() {
        Type::Map(element) => Ok(Type::List(element.clone())),
        Type::Object(object) => Ok(Type::tuple(object.types().iter().cloned())),
        _ => Err(call.must_be(0, MAP_OR_OBJECT)),
    }
}

fn values(call: &Call) -> Result {
    let values = match call[0].view() {
        View::Map(entries) => Value::list(element_type(call[0].ty()), entries.values().to_vec()),
        View::Object(entries) => Value::tuple(entries.values().to_vec()),
        _ => return Err(call.must_be(0, MAP_OR_OBJECT)),
    };
    Ok(values.with_marks(call[0].marks()))
}

fn lookup(call: &Call) -> Result {
    if call.len() > 3 {
        return Err(FunctionError::at(3, "it takes a map, a key and at most one default"));
    }
    let map = &call[0];
    let key = call[1].as_str();
    let default = call.get(2);
    let missing = || {
        FunctionError::at(1, "there is no such key, and no default")
            .or_revealing(format!("there is no key {:?}, and no default", call.text(1)))
    };
    let no_attribute = || missing().because(Fault::Mismatch);
    let found = match (map.view(), key) {
        (View::Object(_), Some(key)) => crate::scope::attribute(map, key).or(default).ok_or_else(no_attribute)?.clone(),
        _ => match (map.ty(), key) {
            (Type::Map(element), _) => {
                // The default must suit the map even where it is not needed.
                let default = default.map(|default| convert_argument(2, default, element)).transpose()?;
                match map.entries().zip(key) {
                    Some((entries, key)) => entries.get(key).cloned().or(default).ok_or_else(missing)?,
                    None => Value::unknown((**element).clone()),
                }
            }
            (Type::Object(object), Some(key)) => {
                Value::unknown(object.get(key).or(default.map(Value::ty)).ok_or_else(no_attribute)?.clone())
            }
            (Type::Object(_), None) => Value::dynamic(),
            _ => return Err(call.must_be(0, MAP_OR_OBJECT).because(Fault::Mismatch)),
        },
    };
    Ok(found.with_marks(map.marks() | call[1].marks()))
}

/// The type of the arguments if it is the same for all. Those after one of no type are not checked.
fn shared_type<'a>(call: &'a Call) -> Result<Option<&'a Type>> {
    for (position, argument) in call.iter().enumerate().take_while(|(_, argument)| !argument.is_untyped()) {
        if argument.entries().is_none() && !matches!(argument.ty(), Type::Map(_) | Type::Object(_)) {
            return Err(not_mergeable(call, position));
        }
    }
    // Known objects merge the same way whatever their types, which are costly to work out.
    let first = call.first().filter(|first| !matches!(first.view(), View::Object(_)));
    Ok(first.map(Value::ty).filter(|ty| call.iter().all(|argument| argument.ty() == *ty)))
}

fn not_mergeable(call: &Call, position: usize) -> FunctionError {
    if is_sequence(&call[position]) {
        return FunctionError::at(position, "it is a list, not a map; to merge a list of maps write merge(list...)");
    }
    call.must_be(position, MAP_OR_OBJECT)
}

fn merge_type(call: &Call) -> Result<Type> {
    if let Some(ty) = shared_type(call)? {
        return Ok(ty.clone());
    }
    let mut attributes = Vec::new();
    for argument in call.iter() {
        match (argument.ty(), argument.entries()) {
            (Type::Map(_) | Type::Object(_), _) if argument.is_null() => {}
            (Type::Object(object), _) => attributes.extend(object.iter()),
            (_, Some(entries)) => attributes.extend(entries.iter().map(|(key, value)| (key, value.ty()))),
            _ => return Ok(Type::Dynamic),
        }
    }
    Ok(Type::object(attributes.into_iter().map(|(name, ty)| (name.clone(), ty.clone()))))
}

fn merge(call: &Call) -> Result {
    let ty = shared_type(call)?;
    let mut entries = Vec::with_capacity(call.iter().map(Value::len).sum());
    let mut marks = Marks::NONE;
    for (position, argument) in call.iter().enumerate().filter(|(_, argument)| !argument.is_null()) {
        marks |= argument.marks();
        match argument.entries() {
            Some(own) => entries.extend(own.iter().map(|(key, value)| (key.clone(), value.clone()))),
            None if argument.elements().is_some_and(<[Value]>::is_empty) => {}
            None => return Err(not_mergeable(call, position)),
        }
    }
    let merged = match ty {
        Some(Type::Map(element)) => Value::map((**element).clone(), entries),
        _ => Value::object(entries),
    };
    Ok(merged.with_marks(marks))
}

fn transpose(call: &Call) -> Result {
    if !call.is_wholly_known() {
        return Ok(Value::unknown(STRING_LISTS.clone()));
    }
    let null = || FunctionError::at(0, "neither the lists nor their strings may be null");
    let mut keys_of: BTreeMap<&Str, Vec<&Str>> = BTreeMap::new();
    for (key, list) in call[0].entries().unwrap_or_default() {
        for element in list.elements().ok_or_else(null)? {
            keys_of.entry(element.as_string().ok_or_else(null)?).or_default().push(key);
        }
    }
    Ok(Value::map(STRINGS.clone(), keys_of.into_iter().map(|(text, keys)| (text.clone(), list_of_strings(keys)))))
}

fn zipped_keys<'a>(call: &'a Call, values: usize) -> Result<impl Iterator<Item = Str> + 'a> {
    if call[0].len() != values {
        return Err(FunctionError::new(format!("there are {} keys, but {values} values", call[0].len())));
    }
    Ok(call.strings(0)?.into_iter().cloned())
}

fn zipmap_type(call: &Call) -> Result<Type> {
    match call[1].ty() {
        Type::List(element) => Ok(Type::Map(element.clone())),
        Type::Tuple(_) if !call[0].is_wholly_known() => Ok(Type::Dynamic),
        Type::Tuple(types) => Ok(Type::object(zipped_keys(call, types.len())?.zip(types.iter().cloned()))),
        _ => Err(not_indexable(call, 1)),
    }
}

fn zipmap(call: &Call) -> Result {
    if !call[0].is_wholly_known() {
        return Ok(Value::unknown(zipmap_type(call)?).with_marks(call[0].marks() | call[1].marks()));
    }
    let values = indexable(call, 1)?;
    let entries = zipped_keys(call, values.len())?.zip(values.iter().cloned());
    let zipped = match call[1].view() {
        View::List(_) => Value::map(element_type(call[1].ty()), entries),
        _ => Value::object(entries),
    };
    Ok(zipped.with_marks(call[0].deep_marks() | call[1].marks()))
}
