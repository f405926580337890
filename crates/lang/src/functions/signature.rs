//! What every call does before its function runs: arity, conversion, and the rules for nulls, unknowns and marks.

use std::ops::BitOr;

use oxisol_value::{Marks, Type, Value, convert};

use super::Fault;
use super::error::{FunctionError, Result};

/// The kinds of argument that a function handles itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accepts(u8);

impl Accepts {
    pub(super) const PLAIN: Accepts = Accepts(0);
    /// Otherwise a null is an error.
    pub const NULL: Accepts = Accepts(1);
    /// Otherwise an unknown makes the result unknown. Unknowns inside a known collection always reach the function.
    pub(super) const UNKNOWN: Accepts = Accepts(2);
    /// Otherwise an unknown or a null of no type makes the result an unknown of no type.
    pub(super) const UNTYPED: Accepts = Accepts(4);
    /// Otherwise marks at any depth move to the result.
    pub(super) const MARKED: Accepts = Accepts(8);

    pub(super) const fn and(self, other: Accepts) -> Accepts {
        Accepts(self.0 | other.0)
    }

    pub const fn contains(self, other: Accepts) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Accepts {
    type Output = Accepts;

    fn bitor(self, other: Accepts) -> Accepts {
        self.and(other)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter<'a> {
    pub name: &'a str,
    pub ty: &'a Type,
    pub accepts: Accepts,
}

impl<'a> Parameter<'a> {
    /// A parameter as a provider's schema declares it.
    pub fn of_provider(name: &'a str, ty: &'a Type, allow_null: bool, allow_unknown: bool) -> Self {
        let when = |allowed, accepts| if allowed { accepts } else { Accepts::PLAIN };
        let accepts = Accepts::UNTYPED | when(allow_null, Accepts::NULL) | when(allow_unknown, Accepts::UNKNOWN);
        Self { name, ty, accepts }
    }
}

/// The signature of a function that is only known at run time, such as a provider's.
#[derive(Clone, Copy, Debug)]
pub struct Signature<'a> {
    pub parameters: &'a [Parameter<'a>],
    pub variadic: Option<Parameter<'a>>,
    pub return_type: &'a Type,
}

impl Signature<'_> {
    /// Checks and converts the arguments, and passes them to `run` unless the result has to be unknown.
    pub fn call(&self, mut arguments: Vec<Value>, run: impl FnOnce(Vec<Value>) -> Result) -> Result {
        let unmarked = are_unmarked(&arguments);
        let (readiness, marks) = prepare(self.parameters.iter().copied(), self.variadic, &mut arguments)
            .map_err(|error| error.settle(unmarked))?;
        let result = match readiness {
            Readiness::Ready => run(arguments)?,
            Readiness::Unknown => Value::unknown(self.return_type.clone()),
            Readiness::Untyped => Value::dynamic(),
        };
        Ok(result.with_marks(marks))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Readiness {
    Ready,
    Unknown,
    Untyped,
}

pub(super) fn are_unmarked(arguments: &[Value]) -> bool {
    arguments.iter().all(|argument| argument.deep_marks().is_empty())
}

/// Converts and unmarks the arguments in place. Tells whether the function can run, and the marks for its result.
pub(super) fn prepare<'a>(
    parameters: impl ExactSizeIterator<Item = Parameter<'a>> + Clone,
    variadic: Option<Parameter<'a>>,
    arguments: &mut [Value],
) -> Result<(Readiness, Marks)> {
    let wanted = parameters.len();
    let given = arguments.len();
    if given < wanted || given > wanted && variadic.is_none() {
        return Err(wrong_count(parameters, variadic, given));
    }
    let mut readiness = Readiness::Ready;
    let mut marks = Marks::NONE;
    let parameters = parameters.chain(variadic.into_iter().cycle());
    for (position, (argument, Parameter { ty, accepts, .. })) in arguments.iter_mut().zip(parameters).enumerate() {
        if !ty.is_dynamic() && argument.ty() != ty {
            *argument = convert_argument(position, argument, ty)?;
        }
        // Terraform checks nothing after an argument of no type.
        if argument.is_null() && !accepts.contains(Accepts::NULL) && readiness != Readiness::Untyped {
            return Err(FunctionError::mismatch(position, "it must not be null"));
        }
        if !argument.deep_marks().is_empty() && !accepts.contains(Accepts::MARKED) {
            marks |= argument.deep_marks();
            *argument = argument.unmarked_deep();
        }
        if argument.is_untyped() && !accepts.contains(Accepts::UNTYPED) {
            readiness = Readiness::Untyped;
        } else if !argument.is_known() && !accepts.contains(Accepts::UNKNOWN) {
            readiness = readiness.max(Readiness::Unknown);
        }
    }
    Ok((readiness, marks))
}

/// Converts the argument at `position`, or a part of it.
pub(super) fn convert_argument(position: usize, value: &Value, ty: &Type) -> Result {
    convert(value, ty).map_err(|error| {
        if error.is_past_limit() {
            return FunctionError::past_limit(error.message);
        }
        let message = format!("this {} does not convert to {}", value.ty().friendly_name(), ty.friendly_name());
        FunctionError::mismatch(position, message).or_revealing(error.to_string())
    })
}

fn wrong_count<'a>(
    parameters: impl ExactSizeIterator<Item = Parameter<'a>>,
    variadic: Option<Parameter<'a>>,
    given: usize,
) -> FunctionError {
    let wanted = parameters.len();
    let names = parameters.map(|parameter| parameter.name).collect::<Vec<_>>().join(", ");
    let at_least = if variadic.is_some() { "at least " } else { "" };
    let message = match wanted {
        0 => format!("it takes no arguments, but has {given}"),
        1 => format!("it takes {at_least}1 argument ({names}), but has {given}"),
        _ => format!("it takes {at_least}{wanted} arguments ({names}), but has {given}"),
    };
    if given > wanted {
        FunctionError::at(wanted, message).because(Fault::TooManyArguments)
    } else {
        FunctionError::new(message).because(Fault::TooFewArguments)
    }
}
