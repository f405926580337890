//! Warnings about what Terraform accepts in silence.

use std::collections::HashMap;

use oxisol_syntax::{Block, Body, Code, Diagnostic, Diagnostics, Expr, ExprKind, Sources, Span};
use oxisol_value::{Str, Type, convert};

/// Warns of each key that an object constructor in a configuration file repeats, since the earlier value is lost.
pub(crate) fn repeated_keys(body: &Body, sources: &Sources, diagnostics: &mut Diagnostics) {
    in_body(body, None, sources, diagnostics);
}

fn in_body(body: &Body, secret_owner: Option<Span>, sources: &Sources, diagnostics: &mut Diagnostics) {
    // In JSON, a repeated key is an error.
    let Some(content) = body.as_native() else { return };
    for attribute in &content.attributes {
        repeated_keys_in(&attribute.expr, secret_owner, sources, diagnostics);
    }
    for block in &content.blocks {
        let secret_owner = if is_secret(block) { Some(block.header_span) } else { None };
        in_body(&block.body, secret_owner, sources, diagnostics);
    }
}

fn is_secret(block: &Block) -> bool {
    let is_set = |name| {
        let flag = block.body.as_native().and_then(|content| content.get(name));
        flag.is_some_and(|flag| !matches!(&flag.expr.kind, ExprKind::Literal(value) if value.as_bool() == Some(false)))
    };
    matches!(block.kind.as_str(), "variable" | "output") && (is_set("sensitive") || is_set("ephemeral"))
}

/// A warning quotes its line. So one about a secret points at `secret_owner` instead, and does not name the key.
pub(crate) fn repeated_keys_in(expr: &Expr, secret_owner: Option<Span>, sources: &Sources, to: &mut Diagnostics) {
    // The outermost call of `sensitive` that the walk has entered last.
    let mut secret_call = Span::default();
    expr.walk(&mut |expr| {
        if matches!(&expr.kind, ExprKind::Call(call) if call.name == "sensitive") && !secret_call.contains(expr.span) {
            secret_call = expr.span;
        }
        let Some(items @ [_, _, ..]) = expr.as_map() else { return };
        let mut seen = HashMap::with_capacity(items.len());
        for item in items {
            let Some(key) = Key::of(&item.key, sources) else { continue };
            let Some(earlier) = seen.insert(key.clone(), item.key.span) else { continue };
            let (subject, place) = match key {
                _ if secret_owner.is_some() || secret_call.contains(expr.span) => {
                    (format!("The key at {}", sources.location(item.key.span)), secret_owner)
                }
                Key::Constant(key) => (format!("\"{key}\""), Some(item.key.span)),
                Key::Computed(text) => (text, Some(item.key.span)),
            };
            let detail = format!("{subject} is also set at {}, and that value is lost.", sources.location(earlier));
            let hint = "to keep both values, give them different keys, or one key with a list";
            to.push(
                Diagnostic::warning("Repeated key", detail)
                    .code(Code::DuplicateKey)
                    .at(place)
                    .related(earlier, "the value that is lost")
                    .hint(hint),
            );
        }
    });
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Constant(Str),
    /// The text of an expression that gives the same each time.
    Computed(String),
}

impl Key {
    fn of(key: &Expr, sources: &Sources) -> Option<Self> {
        match &key.kind {
            ExprKind::BareKey(_) => key.as_keyword().map(Self::Constant),
            ExprKind::Literal(value) => convert(value, &Type::String).ok()?.as_string().cloned().map(Self::Constant),
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => Self::of(inner, sources),
            _ => {
                let mut has_call = false;
                key.walk(&mut |part| has_call |= matches!(part.kind, ExprKind::Call(_)));
                // A function such as `uuid` may give another key each time.
                if has_call { None } else { Some(Self::Computed(sources.text(key.span))) }
            }
        }
    }
}
