//! OpenTofu's `assume...` functions. Each makes a promise about a value. An unknown value is narrowed by the promise, so
//! that more is known in the plan, and a value that already contradicts it is an error. The apply evaluates the call
//! again, and so checks the promise against the real value.
//!
//! Only `assumenotnull` rules out a null.

use oxisol_value::{Refinements, Value};

use super::error::{FunctionError, Result};
use super::function::{ANY, Call, Declared, Function, LIST, MAP, SET, STRING, StaticType, any, number, string, typed};
use super::signature::convert_argument;

const fn assumed(ty: &'static StaticType) -> Declared {
    typed("value", ty).or_null().or_unknown()
}

const fn compared(name: &'static str) -> Declared {
    any(name).or_null().or_unknown().or_marked()
}

const MIN: Declared = number("min_length");
const MAX: Declared = number("max_length");

/// The result has the type of the first argument, also where a later argument is unknown.
const fn narrowing(
    name: &'static str,
    description: &'static str,
    parameters: &'static [Declared],
    return_type: &'static StaticType,
    run: fn(&Call) -> Result,
) -> Function {
    Function::new(name, description, parameters, return_type, run)
        .inferring(|call| Ok(call[0].ty().clone()))
        .maybe_null()
}

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        "assumeequal",
        "The second value, which the first is promised to equal.",
        &[compared("actual_value"), compared("expected_value")],
        &ANY,
        equal,
    )
    .maybe_null(),
    narrowing("assumenotnull", "A value, promised not to be null.", &[assumed(&ANY)], &ANY, not_null),
    narrowing(
        "assumestringprefix",
        "A string, promised to start with a prefix.",
        &[assumed(&STRING), string("prefix")],
        &STRING,
        prefix,
    ),
    narrowing(
        "assumelistlength",
        "A list with a promised range of lengths.",
        &[assumed(&LIST), MIN, MAX],
        &LIST,
        range,
    ),
    narrowing("assumelistlengthmax", "A list with a promised maximum length.", &[assumed(&LIST), MAX], &LIST, at_most),
    narrowing("assumelistlengthmin", "A list with a promised minimum length.", &[assumed(&LIST), MIN], &LIST, at_least),
    narrowing("assumemaplength", "A map with a promised range of lengths.", &[assumed(&MAP), MIN, MAX], &MAP, range),
    narrowing("assumemaplengthmax", "A map with a promised maximum length.", &[assumed(&MAP), MAX], &MAP, at_most),
    narrowing("assumemaplengthmin", "A map with a promised minimum length.", &[assumed(&MAP), MIN], &MAP, at_least),
    narrowing("assumesetlength", "A set with a promised range of lengths.", &[assumed(&SET), MIN, MAX], &SET, range),
    narrowing("assumesetlengthmax", "A set with a promised maximum length.", &[assumed(&SET), MAX], &SET, at_most),
    narrowing("assumesetlengthmin", "A set with a promised minimum length.", &[assumed(&SET), MIN], &SET, at_least),
];

fn broken(fact: &str) -> FunctionError {
    FunctionError::at(0, format!("the assumption does not hold, because {fact}"))
}

/// The result has only the marks of the expected value, from which it comes.
fn equal(call: &Call) -> Result {
    let expected = &call[1];
    let actual = convert_argument(0, &call[0], expected.ty())?;
    if actual.known_equals(expected) == Some(false) {
        return Err(broken("it differs from the expected value"));
    }
    Ok(expected.clone())
}

/// An unknown value whose type is unknown too cannot be narrowed, and stays as it is.
fn not_null(call: &Call) -> Result {
    if call[0].is_null() {
        return Err(broken("it is null"));
    }
    Ok(call[0].clone().not_null())
}

fn prefix(call: &Call) -> Result {
    let value = &call[0];
    let promised = call.text(1);
    let start = value.range().prefix.unwrap_or_default();
    let could_follow = !value.is_known() && promised.starts_with(start.as_str());
    if !value.is_null() && !start.starts_with(promised) && !could_follow {
        return Err(broken("it does not start with that prefix"));
    }
    // Unlike the start of a template, the whole prefix is certain: the apply refuses any string that alters it.
    Ok(value.clone().refine(Refinements { prefix: Some(promised.into()), ..Refinements::NONE }))
}

fn range(call: &Call) -> Result {
    let min = call.count(1)?;
    let max = call.count(2)?;
    if max < min {
        return Err(FunctionError::at(2, "it must not be less than the minimum length"));
    }
    with_length(&call[0], min, Some(max))
}

fn at_least(call: &Call) -> Result {
    with_length(&call[0], call.count(1)?, None)
}

fn at_most(call: &Call) -> Result {
    with_length(&call[0], 0, Some(call.count(1)?))
}

fn with_length(collection: &Value, min: usize, max: Option<usize>) -> Result {
    let possible = collection.range();
    if possible.max_length.is_some_and(|longest| longest < min) {
        return Err(broken("it has fewer elements than the minimum"));
    }
    if max.is_some_and(|max| max < possible.min_length) {
        return Err(broken("it has more elements than the maximum"));
    }
    Ok(collection.clone().with_length_range(min, max))
}
