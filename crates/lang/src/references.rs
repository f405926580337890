//! What an expression refers to, found without evaluating it.

use oxisol_syntax::{Expr, ExprKind, Span, Traversal};

/// Something outside an expression that its evaluation may need.
#[derive(Clone, Copy, Debug)]
pub enum Usage<'a> {
    Traversal(&'a Traversal),
    /// `provider::PROVIDER::FUNCTION(...)`; the span is that of the name.
    ProviderFunction {
        provider: &'a str,
        function: &'a str,
        span: Span,
    },
}

/// Calls `visit`, in source order, on each provider function call and each traversal whose root no `for` declares.
pub fn visit_usages<'a>(expr: &'a Expr, visit: &mut dyn FnMut(Usage<'a>)) {
    walk(expr, &mut Vec::new(), visit);
}

/// The traversals of [`visit_usages`].
pub fn free_traversals(expr: &Expr) -> Vec<&Traversal> {
    let mut found = Vec::new();
    visit_usages(expr, &mut |usage| {
        if let Usage::Traversal(traversal) = usage {
            found.push(traversal);
        }
    });
    found
}

fn walk<'a>(expr: &'a Expr, declared: &mut Vec<&'a str>, visit: &mut dyn FnMut(Usage<'a>)) {
    match &expr.kind {
        ExprKind::Traversal(traversal) if !declared.contains(&traversal.root.as_str()) => {
            visit(Usage::Traversal(traversal));
        }
        ExprKind::For(it) | ExprKind::TemplateFor(it) => {
            walk(&it.collection, declared, visit);
            let outer = declared.len();
            if let Some(name) = &it.key_variable {
                declared.push(name.as_str());
            }
            declared.push(it.value_variable.as_str());
            for child in it.scoped() {
                walk(child, declared, visit);
            }
            declared.truncate(outer);
        }
        ExprKind::Call(call) => {
            if let Some((provider, function)) = provider_function(&call.name) {
                visit(Usage::ProviderFunction { provider, function, span: call.name_span });
            }
            // The second argument of `convert` is a type, whose keywords refer to nothing.
            let values = if core_name(&call.name) == "convert" { 1 } else { call.arguments.len() };
            for argument in call.arguments.iter().take(values) {
                walk(argument, declared, visit);
            }
        }
        _ => expr.for_each_child(|child| walk(child, declared, visit)),
    }
}

/// The provider's local name and the function's name.
pub(crate) fn provider_function(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("provider::")?.split_once("::")
}

pub(crate) fn core_name(name: &str) -> &str {
    name.strip_prefix("core::").unwrap_or(name)
}
