//! Values as text of the native syntax and back, for the functions of the built-in provider. Errors are sentences.

use std::fmt::Write;

use oxisol_syntax::{Diagnostic, Sources, format_generated, is_identifier, parse_file, write_value};
use oxisol_value::{Type, Value};

use crate::evaluate_constant;

pub fn encode_expr(value: &Value) -> Result<Value, String> {
    if value.is_null() {
        return Err("The value must not be null.".into());
    }
    Ok(if value.is_wholly_known() { write_value(value).into() } else { Value::unknown(Type::String).not_null() })
}

/// The text of a variables file with one argument for each attribute of `value`.
pub fn encode_tfvars(value: &Value) -> Result<Value, String> {
    if !value.is_wholly_known() {
        return Ok(Value::unknown(Type::String).not_null());
    }
    let entries = value.entries().ok_or("The value must be an object, with an attribute for each variable.")?;
    let mut text = String::new();
    for (name, value) in entries {
        if !is_identifier(name) {
            return Err("Each attribute must have a name that a variable can have.".into());
        }
        let _ = writeln!(text, "{name} = {}", write_value(value));
    }
    format_generated(&text).map(Value::from).map_err(|error| error.to_string())
}

/// An object with an attribute for each argument of a variables file.
pub fn decode_tfvars(text: &str) -> Result<Value, String> {
    let source = Sources::new().insert("", text);
    // The details could quote the text, which may be sensitive.
    let sentence = |error: &Diagnostic| {
        let line = source.line_number(error.span.unwrap_or_default().start);
        format!("The text is not a valid variables file. On its line {line}: {}.", error.summary)
    };
    let (body, mut diagnostics) = parse_file(&source);
    let attributes = diagnostics.absorb(body.attributes());
    if let Some(error) = diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
        return Err(sentence(error));
    }
    let values = attributes.into_iter().map(|attribute| Ok((attribute.name, evaluate_constant(&attribute.expr)?)));
    Ok(Value::object(values.collect::<Result<Vec<_>, Diagnostic>>().map_err(|error| sentence(&error))?))
}
