//! The text that `console` and `output` print for a value.

use std::fmt::Write;

use oxisol_syntax::{Diagnostic, Expr, ExprKind};
use oxisol_value::{Type, Value, View, write_go_quoted};

use crate::{Scope, evaluate};

/// Evaluates a line of the console, where the whole expression may also be `type(...)`.
pub fn evaluate_for_console(expr: &Expr, scope: &dyn Scope) -> Result<String, Diagnostic> {
    match &expr.kind {
        ExprKind::Parentheses(inner) => evaluate_for_console(inner, scope),
        ExprKind::Call(call) if call.name == "type" && call.arguments.len() == 1 && !call.expand_last => {
            let mut text = String::new();
            write_type(&mut text, evaluate(&call.arguments[0], scope)?.ty(), 0);
            Ok(text)
        }
        _ => Ok(format_value(&evaluate(expr, scope)?)),
    }
}

/// The value in a form that shows its type too. Marked parts are hidden.
pub fn format_value(value: &Value) -> String {
    let mut text = String::new();
    write_value(&mut text, value, 0);
    text
}

fn write_value(out: &mut String, value: &Value, indent: usize) {
    let (open, close) = match value.view() {
        View::Unknown => return out.push_str("(known after apply)"),
        _ if value.marks().is_sensitive() => return out.push_str("(sensitive value)"),
        _ if value.marks().is_ephemeral() => return out.push_str("(ephemeral value)"),
        View::Null => return write_null(out, value.ty()),
        View::Bool(truth) => return out.push_str(if truth { "true" } else { "false" }),
        View::Number(number) => return out.push_str(&number.to_string()),
        View::String(text) => return write_string(out, text, indent),
        View::List(_) => ("tolist([", "])"),
        View::Set(_) => ("toset([", "])"),
        View::Tuple(_) => ("[", "]"),
        View::Map(_) => ("tomap({", "})"),
        View::Object(_) => ("{", "}"),
    };
    out.push_str(open);
    let names = value.entries().map(|entries| entries.names());
    for (position, child) in value.children().iter().enumerate() {
        new_line(out, indent + 2);
        if let Some(names) = names {
            write_string(out, &names[position], indent + 2);
            out.push_str(" = ");
        }
        write_value(out, child, indent + 2);
        if names.is_none() {
            out.push(',');
        }
    }
    if !value.is_empty() {
        new_line(out, indent);
    }
    out.push_str(close);
}

fn write_null(out: &mut String, ty: &Type) {
    let _ = match ty {
        Type::Dynamic => write!(out, "null"),
        Type::Bool | Type::Number | Type::String => write!(out, "to{ty}(null)"),
        Type::List(element) => write!(out, "tolist(null) /* of {} */", prose_name(element)),
        Type::Set(element) => write!(out, "toset(null) /* of {} */", prose_name(element)),
        Type::Map(element) => write!(out, "tomap(null) /* of {} */", prose_name(element)),
        Type::Tuple(_) | Type::Object(_) => write!(out, "null /* {} */", prose_name(ty)),
    };
}

fn prose_name(ty: &Type) -> String {
    ty.friendly_name().replace("any type", "dynamic")
}

fn write_string(out: &mut String, text: &str, indent: usize) {
    if !text.contains('\n') {
        return write_go_quoted(out, text);
    }
    // The shortest delimiter that no line could be mistaken for.
    let taken: foldhash::HashSet<&str> =
        text.split('\n').map(str::trim).filter(|line| line.starts_with("EOT")).collect();
    let mut delimiter = "EOT".to_owned();
    while taken.contains(delimiter.as_str()) {
        delimiter.push('_');
    }
    out.push_str(if indent > 0 { "<<-" } else { "<<" });
    out.push_str(&delimiter);
    for line in text.split('\n').chain([delimiter.as_str()]) {
        new_line(out, indent);
        out.push_str(line);
    }
}

fn write_type(out: &mut String, ty: &Type, indent: usize) {
    let (open, close, names, inner) = match ty {
        Type::Dynamic | Type::Bool | Type::Number | Type::String => return out.push_str(&prose_name(ty)),
        Type::List(element) => ("list(", ")", &[][..], std::slice::from_ref(&**element)),
        Type::Set(element) => ("set(", ")", &[][..], std::slice::from_ref(&**element)),
        Type::Map(element) => ("map(", ")", &[][..], std::slice::from_ref(&**element)),
        Type::Tuple(elements) => ("tuple([", "])", &[][..], &elements[..]),
        Type::Object(object) => ("object({", "})", &object.names()[..], object.types()),
    };
    out.push_str(open);
    if let Some(element) = ty.element().filter(|element| fits_on_a_line(element)) {
        write_type(out, element, indent);
    } else if !inner.is_empty() {
        for (position, child) in inner.iter().enumerate() {
            new_line(out, indent + 4);
            if let Some(name) = names.get(position) {
                let _ = write!(out, "{name}: ");
            }
            write_type(out, child, indent + 4);
            out.push(',');
        }
        new_line(out, indent);
    }
    out.push_str(close);
}

fn fits_on_a_line(element: &Type) -> bool {
    match element {
        Type::Tuple(elements) => elements.is_empty(),
        Type::Object(object) => object.is_empty(),
        _ => true,
    }
}

fn new_line(out: &mut String, indent: usize) {
    out.push('\n');
    out.extend(std::iter::repeat_n(' ', indent));
}
