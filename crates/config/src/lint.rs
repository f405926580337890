//! Warnings about what Terraform accepts in silence.

use std::collections::HashMap;

use oxisol_syntax::{Body, Diagnostic, Diagnostics, Expr, ExprKind, Sources};
use oxisol_value::{Str, Type, convert};

/// Warns of each key that an object constructor repeats, since the earlier value is lost.
pub(crate) fn repeated_keys(body: &Body, sources: &Sources, diagnostics: &mut Diagnostics) {
    // In JSON, a repeated key is an error.
    let Some(content) = body.as_native() else { return };
    for attribute in &content.attributes {
        attribute.expr.walk(&mut |expr| check_object(expr, sources, diagnostics));
    }
    for block in &content.blocks {
        repeated_keys(&block.body, sources, diagnostics);
    }
}

fn check_object(expr: &Expr, sources: &Sources, diagnostics: &mut Diagnostics) {
    let Some(items @ [_, _, ..]) = expr.as_map() else { return };
    let mut seen = HashMap::with_capacity(items.len());
    for item in items {
        let Some(key) = constant_key(&item.key) else { continue };
        if let Some(earlier) = seen.insert(key.clone(), item.key.span) {
            let detail = format!("\"{key}\" is also set at {}, and that value is lost.", sources.location(earlier));
            let hint = "to keep both values, give them different keys, or one key with a list";
            diagnostics.push(Diagnostic::warning("Repeated key", detail).at(item.key.span).hint(hint));
        }
    }
}

fn constant_key(key: &Expr) -> Option<Str> {
    match &key.kind {
        ExprKind::BareKey(_) => key.as_keyword(),
        ExprKind::Literal(value) => convert(value, &Type::String).ok()?.as_string().cloned(),
        _ => None,
    }
}
