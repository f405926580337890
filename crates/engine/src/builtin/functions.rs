//! `provider::terraform::...`: values to and from the native syntax.

use oxisol_model::{Documentation, FunctionSchema, ParameterSchema};
use oxisol_value::{Type, Value};

pub(super) const NAMES: [&str; 3] = ["decode_tfvars", "encode_expr", "encode_tfvars"];

pub(super) fn schema(name: &str) -> Option<FunctionSchema> {
    let (parameter, ty, returns, summary) = match name {
        "decode_tfvars" => ("src", Type::String, Type::Dynamic, "Reads the text of a variables file as an object."),
        "encode_expr" => ("value", Type::Dynamic, Type::String, "Writes a value as an expression."),
        "encode_tfvars" => ("value", Type::Dynamic, Type::String, "Writes an object as the text of a variables file."),
        _ => return None,
    };
    let documentation = Documentation::default;
    let parameter = ParameterSchema {
        name: parameter.into(),
        ty,
        allow_null: false,
        allow_unknown: false,
        documentation: documentation(),
    };
    Some(FunctionSchema {
        parameters: vec![parameter],
        variadic: None,
        returns,
        summary: summary.into(),
        documentation: documentation(),
    })
}

pub(super) fn call(name: &str, arguments: &[Value]) -> Result<Value, String> {
    match (name, arguments) {
        ("decode_tfvars", [text]) => oxisol_lang::decode_tfvars(text.as_str().unwrap_or_default()),
        ("encode_expr", [value]) => oxisol_lang::encode_expr(value),
        ("encode_tfvars", [value]) => oxisol_lang::encode_tfvars(value),
        _ => Err(format!("There is no function {name} with these arguments.")),
    }
}
