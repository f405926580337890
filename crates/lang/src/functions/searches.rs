//! Functions that pick from a collection, or answer a question about one.

use std::sync::LazyLock;

use foldhash::HashSet;
use oxisol_value::{Bound, Type, Value, View, convert, unify};

use super::error::{FunctionError, Result};
use super::function::{ANY, BOOL, Call, Function, LIST, NUMBER, StaticType, any, number, typed};
use super::sequences::{SEQUENCE, element_type, indexable, known_elements, not_indexable};
use super::signature::convert_argument;
use super::strings::Clusters;

static BOOLS: StaticType = LazyLock::new(|| Type::list(Type::Bool));

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("alltrue", "Whether every element is true.", &[typed("list", &BOOLS)], &BOOL, |call| {
        let other = call[0].children().iter().find(|element| element.as_bool() != Some(true));
        Ok(answer(other.map_or(Some(true), |element| element.is_known().then_some(false))))
    }),
    Function::new("anytrue", "Whether some element is true.", &[typed("list", &BOOLS)], &BOOL, |call| {
        let found = call[0].children().iter().any(|element| element.as_bool() == Some(true));
        Ok(answer((found || call.is_wholly_known()).then_some(found)))
    }),
    Function::new("coalesce", "The first value that is neither null nor an empty string.", &[], &ANY, coalesce)
        .with_rest(any("vals").or_null().or_unknown()),
    Function::new("coalescelist", "The first list that is not empty.", &[], &ANY, coalescelist)
        .with_rest(any("vals").or_null().or_unknown()),
    Function::new(
        "contains",
        "Whether a list or set holds a value.",
        &[any("list"), any("value").or_null()],
        &ANY,
        contains,
    )
    .inferring(|call| Ok(if call[1].is_untyped() && !call[1].is_null() { Type::Dynamic } else { Type::Bool })),
    Function::new(
        "element",
        "The element at an index, which wraps around.",
        &[any("list").or_marked(), number("index")],
        &ANY,
        element,
    )
    .inferring(picked_type)
    .maybe_null(),
    Function::new("index", "The first index at which a list holds a value.", &[any("list"), any("value")], &ANY, index)
        .inferring(|_| Ok(Type::Number)),
    Function::new(
        "length",
        "The number of elements, attributes or characters.",
        &[any("value").or_unknown().or_untyped().or_marked()],
        &NUMBER,
        length,
    ),
    Function::new(
        "matchkeys",
        "The values whose corresponding keys are in a list.",
        &[typed("values", &LIST), typed("keys", &LIST), typed("searchset", &LIST)],
        &LIST,
        matchkeys,
    )
    .inferring(|call| key_list_type(call).map(|_| call[0].ty().clone())),
    Function::new("one", "The only element of a list or set, or null if it is empty.", &[any("list")], &ANY, one)
        .inferring(one_type)
        .maybe_null(),
];

fn answer(known: Option<bool>) -> Value {
    known.map_or_else(|| Value::unknown(Type::Bool), Value::from)
}

fn coalesce(call: &Call) -> Result {
    let ty = unify(call.iter().map(Value::ty))
        .ok_or_else(|| FunctionError::new("it needs one or more arguments that convert to one type"))?;
    for argument in call.iter() {
        // Terraform passes over an argument that does not convert, as if it were null. The common type may be one
        // that only some values of another type reach, as only a map with the right keys becomes an object.
        let value = match convert(argument, &ty) {
            Ok(value) => value,
            Err(error) if error.is_past_limit() => return Err(FunctionError::past_limit(error.message)),
            Err(_) => continue,
        };
        if !value.is_known() {
            return Ok(Value::unknown(ty));
        }
        if !value.is_null() && value.as_str() != Some("") {
            return Ok(value);
        }
    }
    Err(FunctionError::new("every argument is null, an empty string, or does not convert to the type of the others"))
}

fn coalescelist(call: &Call) -> Result {
    for (position, argument) in call.iter().enumerate().take_while(|(_, argument)| argument.is_known()) {
        if !argument.is_null() || !matches!(argument.ty(), Type::List(_) | Type::Tuple(_)) {
            indexable(call, position)?;
        }
    }
    match call.iter().find(|argument| !argument.is_known() || !argument.is_empty()) {
        Some(found) if found.is_known() => Ok(found.clone()),
        Some(_) => Ok(Value::dynamic()),
        None => Err(FunctionError::new("every argument is null or empty")),
    }
}

fn contains(call: &Call) -> Result {
    let elements = call[0].elements().ok_or_else(|| call.must_be(0, SEQUENCE))?;
    if matches!(call[0].view(), View::Set(_)) && call.is_wholly_known() {
        // Strings and numbers are in their natural order, before any null.
        let first_not_less = match call[1].view() {
            View::String(wanted) => {
                Some(elements.partition_point(|own| own.as_string().is_some_and(|own| own < wanted)))
            }
            View::Number(wanted) => {
                Some(elements.partition_point(|own| own.as_number().is_some_and(|own| own < wanted)))
            }
            _ => None,
        };
        if let Some(position) = first_not_less {
            return Ok((elements.get(position) == Some(&call[1])).into());
        }
    }
    // A null equals the nulls of every type, which an index of exact values does not know.
    if !call[1].is_null()
        && let Some(position) = call.environment.positions.find(&call[0], &call[1])
    {
        return Ok(position.is_some().into());
    }
    let mut found = Some(false);
    for element in elements {
        match call[1].known_equals(element) {
            Some(true) => return Ok(true.into()),
            Some(false) => {}
            None => found = None,
        }
    }
    Ok(answer(found))
}

fn wrapped_index(call: &Call, length: usize) -> Result<usize> {
    let index = call.integer(1)?.checked_rem_euclid(length as i64);
    index.map(|index| index as usize).ok_or_else(|| FunctionError::at(0, "the list is empty"))
}

fn picked_type(call: &Call) -> Result<Type> {
    match call[0].ty() {
        Type::List(element) => Ok((**element).clone()),
        Type::Tuple(_) if !call[1].is_known() => Ok(Type::Dynamic),
        Type::Tuple(types) => Ok(types[wrapped_index(call, types.len())?].clone()),
        _ => Err(not_indexable(call, 0)),
    }
}

fn element(call: &Call) -> Result {
    let elements = indexable(call, 0)?;
    Ok(elements[wrapped_index(call, elements.len())?].clone().with_marks(call[0].marks()))
}

fn index(call: &Call) -> Result {
    let elements = indexable(call, 0)?;
    if let Some(Some(position)) = call.environment.positions.find(&call[0], &call[1]) {
        return Ok(position.into());
    }
    for (index, element) in elements.iter().enumerate() {
        match element.known_equals(&call[1]) {
            Some(true) => return Ok(index.into()),
            Some(false) => {}
            None => return Ok(Value::unknown(Type::Number)),
        }
    }
    Err(FunctionError::at(1, "the list does not hold this value"))
}

fn length(call: &Call) -> Result {
    let value = &call[0];
    let length = match value.view() {
        View::String(text) => Clusters::of(call).split(text).count().into(),
        View::List(_) | View::Tuple(_) | View::Map(_) | View::Object(_) => value.len().into(),
        _ => match value.ty() {
            Type::Bool | Type::Number => return Err(call.must_be(0, "a string or a collection")),
            Type::Dynamic => Value::unknown(Type::Number),
            Type::String => {
                let least = Clusters::of(call).split(&value.range().prefix.unwrap_or_default()).count();
                Value::unknown(Type::Number).with_number_range(Some(Bound::inclusive(least)), None)
            }
            _ => known_elements(value).map_or_else(|| value.length(), |elements| elements.len().into()),
        },
    };
    Ok(length.with_marks(value.marks()))
}

fn key_list_type(call: &Call) -> Result<Type> {
    unify([call[1].ty(), call[2].ty()])
        .ok_or_else(|| FunctionError::at(2, "its elements and the keys must convert to one type"))
}

fn matchkeys(call: &Call) -> Result {
    let ty = key_list_type(call)?;
    let values = &call[0];
    if values.len() != call[1].len() {
        return Err(FunctionError::at(1, "there must be as many keys as values"));
    }
    if !call[2].is_empty() && !call.is_wholly_known() {
        return Ok(Value::unknown(values.ty().clone()));
    }
    let keys = convert_argument(1, &call[1], &ty)?;
    let wanted = convert_argument(2, &call[2], &ty)?;
    let wanted: HashSet<&Value> = wanted.children().iter().collect();
    let matching = values.children().iter().zip(keys.children()).filter(|(_, key)| wanted.contains(key));
    Ok(Value::list(element_type(values.ty()), matching.map(|(value, _)| value.clone()).collect()))
}

fn more_than_one() -> FunctionError {
    FunctionError::at(0, "it has more than one element")
}

fn one_type(call: &Call) -> Result<Type> {
    match call[0].ty() {
        Type::List(element) | Type::Set(element) => Ok((**element).clone()),
        Type::Tuple(types) if types.len() > 1 => Err(more_than_one()),
        Type::Tuple(types) => Ok(types.first().cloned().unwrap_or_default()),
        _ => Err(call.must_be(0, SEQUENCE)),
    }
}

fn one(call: &Call) -> Result {
    match known_elements(&call[0]) {
        Some([only]) => Ok(only.clone()),
        Some([]) => one_type(call).map(Value::null),
        Some(_) => Err(more_than_one()),
        None => one_type(call).map(Value::unknown),
    }
}
