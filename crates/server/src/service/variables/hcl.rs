//! Values that are HCL. They are parsed and never evaluated here, since an expression can cost any time and memory.

use std::collections::HashSet;

use oxisol_syntax::{Diagnostic, Expr, ExprKind, Sources, parse_expression};
use oxisol_value::{Value, View};

use crate::error::{Error, Result};

/// In digits.
const LONGEST_NUMBER: f64 = 200.0;

/// Refuses what a variable file would.
pub(super) fn check(name: &str, text: &str) -> Result<()> {
    // A heredoc ends with a line break.
    let source = Sources::new().insert(name, format!("{text}\n"));
    let checked = parse_expression(&source).and_then(|expr| check_constant(&expr));
    checked.map_err(|error| {
        let line = source.line_number(error.span.unwrap_or_default().start);
        let hint = error.hint.as_ref().map(|hint| format!(" Hint: {hint}.")).unwrap_or_default();
        Error::invalid(format!("{name} is not valid HCL. On line {line}: {}. {}{hint}", error.summary, error.detail))
    })
}

fn check_constant(expr: &Expr) -> Result<(), Diagnostic> {
    if let Some(traversal) = oxisol_lang::free_traversals(expr).first() {
        let error = Diagnostic::error("A value cannot refer to anything", "A bare word is a reference.");
        return Err(error.at(traversal.root_span).hint("put a string in quotes, or turn HCL off"));
    }
    let mut first_call = None;
    expr.walk(&mut |inner| {
        if matches!(inner.kind, ExprKind::Call(_)) {
            first_call.get_or_insert(inner.span);
        }
    });
    match first_call {
        Some(span) => Err(Diagnostic::error("A value cannot call a function", "Write its result.").at(span)),
        None => Ok(()),
    }
}

/// The strings that the value spells out, its keys aside.
pub(crate) fn strings(text: &str) -> Vec<String> {
    literals(text).iter().filter_map(Value::as_str).map(Into::into).collect()
}

/// As [`strings`], with the numbers as a diff writes them.
pub(crate) fn strings_and_numbers(text: &str) -> Vec<String> {
    let as_text = |value: &Value| match value.view() {
        View::String(text) => Some(text.to_string()),
        // An exponent can stand for more digits than fit in the memory.
        View::Number(number) if number.to_f64().abs().log10().abs() < LONGEST_NUMBER => Some(number.to_string()),
        _ => None,
    };
    literals(text).iter().filter_map(as_text).collect()
}

fn literals(text: &str) -> Vec<Value> {
    let Ok(expr) = parse_expression(&Sources::new().insert("", format!("{text}\n"))) else { return Vec::new() };
    let mut found = Vec::new();
    // An object is visited before its keys, which are known by where they start.
    let mut keys = HashSet::new();
    expr.walk(&mut |inner| match &inner.kind {
        ExprKind::Object(items) => keys.extend(items.iter().map(|item| item.key.span.start)),
        ExprKind::Literal(value) if !keys.contains(&inner.span.start) => found.push(value.clone()),
        _ => {}
    });
    found
}
