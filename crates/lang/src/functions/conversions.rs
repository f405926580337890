//! Functions that change a value's type or its marks.

use oxisol_value::{Marks, Type, Value};

use super::error::Result;
use super::function::{ANY, BOOL, Call, Declared, Function, LIST, MAP, NUMBER, SET, STRING, any};
use super::signature::convert_argument;

const fn anything(name: &'static str) -> Declared {
    any(name).or_null().or_unknown().or_marked()
}

static CONVERTED: &[Declared] = &[anything("v")];
static MARKED: &[Declared] = &[anything("value")];

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("tobool", "Converts a value to a bool.", CONVERTED, &BOOL, |call| to(call, &BOOL)).maybe_null(),
    Function::new("tolist", "Converts a value to a list.", CONVERTED, &LIST, |call| to(call, &LIST)).maybe_null(),
    Function::new("tomap", "Converts a value to a map.", CONVERTED, &MAP, |call| to(call, &MAP)).maybe_null(),
    Function::new("tonumber", "Converts a value to a number.", CONVERTED, &NUMBER, |call| to(call, &NUMBER))
        .maybe_null(),
    Function::new("toset", "Converts a value to a set.", CONVERTED, &SET, |call| to(call, &SET)).maybe_null(),
    Function::new("tostring", "Converts a value to a string.", CONVERTED, &STRING, |call| to(call, &STRING))
        .maybe_null(),
    Function::new("ephemeralasnull", "A value with null for each ephemeral part.", MARKED, &ANY, |call| {
        Ok(ephemeral_as_null(&call[0]))
    })
    .maybe_null(),
    Function::new("issensitive", "Whether a value is marked sensitive.", MARKED, &BOOL, |call| {
        let sensitive = call[0].marks().is_sensitive();
        Ok(if sensitive || call[0].is_known() { sensitive.into() } else { Value::unknown(Type::Bool) })
    })
    .maybe_null(),
    Function::new("nonsensitive", "A value without its sensitive mark.", MARKED, &ANY, |call| {
        Ok(call[0].without_marks(Marks::SENSITIVE))
    })
    .maybe_null(),
    Function::new("sensitive", "A value marked sensitive, so that it is not shown.", MARKED, &ANY, |call| {
        Ok(call[0].clone().with_marks(Marks::SENSITIVE))
    })
    .maybe_null(),
];

fn to(call: &Call, ty: &Type) -> Result {
    let converted = convert_argument(0, &call[0], ty)?;
    // Terraform forgets what it knew about an unknown here, even the type of its elements.
    Ok(if call[0].is_known() { converted } else { Value::unknown(ty.clone()).with_marks(call[0].marks()) })
}

fn ephemeral_as_null(value: &Value) -> Value {
    if value.marks().is_ephemeral() {
        let blank = if value.is_known() { Value::null } else { Value::unknown };
        blank(value.ty().clone()).with_marks(value.marks().without(Marks::EPHEMERAL))
    } else if value.deep_marks().is_ephemeral() {
        value.with_children(value.children().iter().map(ephemeral_as_null).collect()).with_marks(value.marks())
    } else {
        value.clone()
    }
}
