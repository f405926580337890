//! Set algebra.

use foldhash::HashSet;
use oxisol_value::{Type, Value, unify};

use super::error::{FunctionError, Result, check_elements};
use super::function::{ANY, Call, Function, SET, any, typed};
use super::sequences::{SEQUENCE, element_type, joined_element_type, known_elements};
use super::signature::convert_argument;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        "setintersection",
        "The elements that all the sets hold.",
        &[typed("first_set", &SET)],
        &SET,
        |call| filter_first(call, true),
    )
    .with_rest(typed("other_sets", &SET))
    .inferring(common_set_type),
    Function::new("setproduct", "Every combination of one element from each collection.", &[], &ANY, setproduct)
        .with_rest(any("sets").or_unknown().or_marked()),
    Function::new(
        "setsubtract",
        "The elements that only the first set holds.",
        &[typed("a", &SET), typed("b", &SET)],
        &SET,
        |call| filter_first(call, false),
    )
    .inferring(common_set_type),
    Function::new("setunion", "The elements that any of the sets holds.", &[typed("first_set", &SET)], &SET, setunion)
        .with_rest(typed("other_sets", &SET))
        .inferring(common_set_type),
];

fn common_set_type(call: &Call) -> Result<Type> {
    // An empty set of no particular type goes with any other.
    let typed = call.iter().filter(|set| !(set.is_known() && set.is_empty() && *set.ty() == *SET));
    let elements: Vec<&Type> = typed.filter_map(|set| set.ty().element()).collect();
    if elements.is_empty() {
        return Ok(SET.clone());
    }
    unify(elements).map(Type::set).ok_or_else(no_common_type)
}

fn no_common_type() -> FunctionError {
    FunctionError::new("the sets' elements must convert to one type")
}

fn setunion(call: &Call) -> Result {
    let ty = common_set_type(call)?;
    let mut elements = Vec::new();
    for (position, set) in call.iter().enumerate() {
        elements.extend_from_slice(convert_argument(position, set, &ty)?.children());
    }
    Ok(Value::set(joined_element_type(&ty, &elements).ok_or_else(no_common_type)?, elements))
}

/// The elements of the first set that are in every other, or that are in none.
fn filter_first(call: &Call, in_others: bool) -> Result {
    let ty = common_set_type(call)?;
    if !call.is_wholly_known() {
        return Ok(Value::unknown(ty));
    }
    let mut elements = convert_argument(0, &call[0], &ty)?.children().to_vec();
    for (position, other) in call.iter().enumerate().skip(1) {
        let other = convert_argument(position, other, &ty)?;
        let other: HashSet<&Value> = other.children().iter().collect();
        elements.retain(|element| other.contains(element) == in_others);
    }
    Ok(Value::set(element_type(&ty), elements))
}

fn factor_type(call: &Call, position: usize) -> Result<Type> {
    match call[position].ty() {
        Type::List(element) | Type::Set(element) => Ok((**element).clone()),
        Type::Tuple(types) if types.is_empty() => Ok(Type::Dynamic),
        Type::Tuple(types) => {
            unify(types.iter()).ok_or_else(|| FunctionError::at(position, "its elements must convert to one type"))
        }
        _ => Err(call.must_be(position, SEQUENCE)),
    }
}

/// The most rows that a product of unknown size can have, where that is few enough for Terraform to track.
fn most_rows(call: &Call) -> Option<usize> {
    call.iter().try_fold(1, |rows, factor| {
        let most = match factor.ty() {
            Type::Tuple(types) => types.len(),
            _ if factor.is_known() => known_elements(factor)?.len(),
            _ => factor.range().max_length?,
        };
        if most <= 1024 && rows * most <= 2048 { Some(rows * most) } else { None }
    })
}

fn setproduct(call: &Call) -> Result {
    if call.len() < 2 {
        return Err(FunctionError::new("it needs at least two collections"));
    }
    let types = (0..call.len()).map(|position| factor_type(call, position)).collect::<Result<Vec<_>>>()?;
    let row_type = Type::tuple(types.iter().cloned());
    let is_set = call.iter().any(|factor| matches!(factor.ty(), Type::Set(_)));
    let marks = call.iter().map(Value::marks).collect();

    let Some(factors) = call.iter().map(known_elements).collect::<Option<Vec<_>>>() else {
        let ty = if is_set { Type::set(row_type) } else { Type::list(row_type) };
        let most = most_rows(call);
        return Ok(Value::unknown(ty).with_length_range(most.unwrap_or(0).min(1), most).with_marks(marks));
    };
    let count = factors.iter().fold(1usize, |count, factor| count.saturating_mul(factor.len()));
    check_elements(count.saturating_mul(factors.len()))?;

    let mut rows: Vec<Vec<Value>> = (0..count).map(|_| Vec::with_capacity(factors.len())).collect();
    // The last factor varies fastest.
    let mut run = count;
    for (position, (factor, ty)) in factors.iter().zip(&types).enumerate() {
        if count == 0 {
            break;
        }
        run /= factor.len();
        let factor = factor.iter().map(|value| convert_argument(position, value, ty)).collect::<Result<Vec<_>>>()?;
        for (rows, value) in rows.chunks_mut(run).zip(factor.iter().cycle()) {
            for row in rows.iter_mut() {
                row.push(value.clone());
            }
        }
    }
    let rows = rows.into_iter().map(Value::tuple).collect();
    Ok(if is_set { Value::set(row_type, rows) } else { Value::list(row_type, rows) }.with_marks(marks))
}
