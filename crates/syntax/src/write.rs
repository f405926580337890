//! Writes names, strings and values in the native syntax.

use oxisol_value::{Value, View, is_printable};

use crate::native::lexer::identifier_length;

/// Whether `text` can stand unquoted as a name.
pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && identifier_length(text) == text.len()
}

/// `text` as a quoted string that reads back as the same text.
pub fn quote(text: &str) -> String {
    let mut output = String::with_capacity(text.len() + 2);
    write_quoted(text, &mut output);
    output
}

fn write_quoted(text: &str, output: &mut String) {
    output.push('"');
    for (offset, character) in text.char_indices() {
        match character {
            '\n' => output.push_str("\\n"),
            '\r' => output.push_str("\\r"),
            '\t' => output.push_str("\\t"),
            '"' | '\\' => output.extend(['\\', character]),
            '$' | '%' if text[offset + 1..].starts_with('{') => output.extend([character, character]),
            _ if character == ' ' || is_printable(character) => output.push(character),
            ..='\u{ffff}' => output.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => output.push_str(&format!("\\U{:08x}", u32::from(character))),
        }
    }
    output.push('"');
}

/// `value` as a formatted expression. Marks are ignored, so the caller must keep secrets out; unknowns become `null`.
pub fn write_value(value: &Value) -> String {
    let mut output = String::new();
    write_unformatted(value, &mut output);
    if !output.contains('\n') {
        return output;
    }
    // Text too large to lay out is still a correct expression.
    crate::format_generated(&output).unwrap_or(output)
}

fn write_unformatted(value: &Value, output: &mut String) {
    match value.view() {
        View::Null | View::Unknown => output.push_str("null"),
        View::Bool(truth) => output.push_str(if truth { "true" } else { "false" }),
        View::Number(number) => output.push_str(&number.to_string()),
        View::String(text) => write_quoted(text, output),
        View::List(items) | View::Set(items) | View::Tuple(items) => {
            output.push('[');
            for (index, item) in items.iter().enumerate() {
                output.push_str(if index == 0 { "" } else { ", " });
                write_unformatted(item, output);
            }
            output.push(']');
        }
        View::Map(entries) | View::Object(entries) => {
            output.push_str(if value.is_empty() { "{" } else { "{\n" });
            for (index, (key, item)) in entries.into_iter().enumerate() {
                // A first key `for` would start a `for` expression.
                if is_identifier(key) && (index > 0 || key != "for") {
                    output.push_str(key);
                } else {
                    write_quoted(key, output);
                }
                output.push_str(" = ");
                write_unformatted(item, output);
                output.push('\n');
            }
            output.push('}');
        }
    }
}
