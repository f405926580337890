//! Arithmetic functions.

use std::cmp::Ordering;
use std::sync::LazyLock;

use oxisol_value::{Integer, Number, NumberError, Type, Value};

use super::error::{FunctionError, Result};
use super::function::{ANY, Call, Function, NUMBER, StaticType, any, number};
use super::power;
use super::signature::convert_argument;

/// Terraform's limit, which configurations test with `can` and work around with `setproduct`.
const LONGEST_RANGE: usize = 1024;
const MOST_DIGITS: usize = 100_000;

static NUMBERS: StaticType = LazyLock::new(|| Type::list(Type::Number));

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("abs", "A number without its sign.", &[number("num")], &NUMBER, |call| {
        Ok(call.number(0).abs().into())
    }),
    Function::new("ceil", "A number rounded up to a whole one.", &[number("num")], &NUMBER, |call| {
        Ok(call.number(0).ceil().into())
    }),
    Function::new("floor", "A number rounded down to a whole one.", &[number("num")], &NUMBER, |call| {
        Ok(call.number(0).floor().into())
    }),
    Function::new("log", "The logarithm of a number to a base.", &[number("num"), number("base")], &NUMBER, |call| {
        in_floats(call, |number, base| power::ln(number) / power::ln(base))
    }),
    Function::new("max", "The largest of the numbers.", &[], &NUMBER, |call| extreme(call, Ordering::Greater))
        .with_rest(number("numbers")),
    Function::new("min", "The smallest of the numbers.", &[], &NUMBER, |call| extreme(call, Ordering::Less))
        .with_rest(number("numbers")),
    Function::new("parseint", "Reads a whole number in a base.", &[any("number"), number("base")], &ANY, parseint)
        .inferring(parseint_type),
    Function::new("pow", "A number raised to a power.", &[number("num"), number("power")], &NUMBER, |call| {
        in_floats(call, power::raise)
    }),
    Function::new("range", "The numbers from a start up to a limit, by a step.", &[], &NUMBERS, range)
        .with_rest(number("params")),
    Function::new("signum", "-1, 0 or 1, by the sign of a whole number.", &[number("num")], &NUMBER, |call| {
        Ok(call.integer(0)?.signum().into())
    }),
    Function::new("sum", "The total of a list or set of numbers.", &[any("list")], &ANY, sum)
        .inferring(|_| Ok(Type::Number)),
];

impl From<NumberError> for FunctionError {
    fn from(error: NumberError) -> Self {
        match error {
            NumberError::OutOfRange => FunctionError::past_limit(error.to_string()),
            _ => FunctionError::new(error.to_string()),
        }
    }
}

fn in_floats(call: &Call, operation: fn(f64, f64) -> f64) -> Result {
    let float = |position| match (call.number(position), call.number(position).to_f64()) {
        (exact, float) if float.is_infinite() && !exact.is_infinite() => {
            Err(FunctionError::at(position, "it is too large for a 64-bit float"))
        }
        (_, float) => Ok(float),
    };
    let result = operation(float(0)?, float(1)?);
    // OpenTofu returns an infinity, as Terraform did before 1.17.
    if result.is_infinite() && !call.follows_opentofu {
        return Err(FunctionError::new("the result is infinite"));
    }
    Ok(Number::from_f64(result).ok_or_else(|| FunctionError::new("the result is not a real number"))?.into())
}

fn extreme(call: &Call, wanted: Ordering) -> Result {
    let numbers = call.iter().filter_map(Value::as_number);
    let found = numbers.reduce(|best, other| if other.compare(best) == wanted { other } else { best });
    Ok(found.ok_or_else(|| FunctionError::new("it needs at least one number"))?.clone().into())
}

fn parseint_type(call: &Call) -> Result<Type> {
    if *call[0].ty() == Type::String { Ok(Type::Number) } else { Err(call.must_be(0, "a string")) }
}

fn parseint(call: &Call) -> Result {
    parseint_type(call)?;
    let text = call.text(0);
    let base = call.integer(1)?;
    if !(2..=62).contains(&base) {
        return Err(FunctionError::at(1, "the base must be from 2 to 62"));
    }
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if digits.len() > MOST_DIGITS {
        return Err(FunctionError::past_limit("the number has more than the limit of 100,000 digits"));
    }
    // Past base 36, capitals are digits of their own, after the small letters.
    let digit = |character: char| {
        let capitals = if base > 36 && character.is_ascii_uppercase() { 26 } else { 0 };
        Some(i64::from(character.to_digit(36)?) + capitals).filter(|digit| *digit < base)
    };
    let size = digits.chars().try_fold(Integer::ZERO, |total, character| Some(total * base + digit(character)?));
    let size = match size {
        Some(size) if !digits.is_empty() => size,
        _ => {
            let error = FunctionError::at(0, "it is not a whole number in that base");
            return Err(error.or_revealing(format!("{text:?} is not a whole number in base {base}")));
        }
    };
    Ok(Number::from_integer(if text.starts_with('-') { -size } else { size })?.into())
}

fn range(call: &Call) -> Result {
    let (start, end) = match call.len() {
        1 => (&Number::ZERO, call.number(0)),
        2 | 3 => (call.number(0), call.number(1)),
        _ => return Err(FunctionError::new("it takes a limit, a start and a limit, or a start, a limit and a step")),
    };
    let step = match call.get(2) {
        Some(_) => call.number(2).clone(),
        None => Number::from(if end < start { -1 } else { 1 }),
    };
    let is_before = |left: &Number, right: &Number| if step.is_negative() { left > right } else { left < right };
    if is_before(end, start) {
        return Err(FunctionError::at(1, "the step leads away from this limit"));
    }
    let mut numbers = Vec::new();
    let mut next = start.clone();
    while is_before(&next, end) {
        if numbers.len() == LONGEST_RANGE {
            return Err(FunctionError::new("a range holds at most 1024 numbers; combine two with setproduct()"));
        }
        numbers.push(next.clone().into());
        next = next.add(&step)?;
    }
    Ok(Value::list(Type::Number, numbers))
}

fn sum(call: &Call) -> Result {
    let elements = call[0].elements().ok_or_else(|| call.must_be(0, "a list, set or tuple"))?;
    if !call.is_wholly_known() {
        return Ok(Value::unknown(Type::Number));
    }
    let mut numbers = elements.iter().map(|element| {
        let number = convert_argument(0, element, &Type::Number)?.as_number().cloned();
        number.ok_or_else(|| FunctionError::at(0, "it holds a null"))
    });
    let empty = || FunctionError::at(0, "an empty list has no sum; use sum(concat([0], list))");
    let first = numbers.next().ok_or_else(empty)??;
    Ok(numbers.try_fold(first, |total, number| Result::Ok(total.add(&number?)?))?.into())
}
