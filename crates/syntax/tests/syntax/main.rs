//! Tests of the crate through its public interface.

mod bodies;
mod drafts;
mod errors;
mod expressions;
mod formatting;
mod properties;

use std::sync::Arc;

use oxisol_syntax::{Body, Expr, ExprKind, Source, Sources, parse_expression, write_value};

fn source(text: &str) -> Arc<Source> {
    Sources::new().insert("test", text)
}

fn expression(text: &str) -> Expr {
    parse_expression(&source(text)).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// The tree in prefix notation. What does not change the value, such as parentheses, is left out.
fn show(expr: &Expr) -> String {
    let mut children = Vec::new();
    expr.for_each_child(|child| children.push(show(child)));
    let head = match &expr.kind {
        ExprKind::Literal(value) => return write_value(value),
        ExprKind::Traversal(traversal) => return traversal.to_string(),
        ExprKind::BareKey(key) => return format!("key:{key}"),
        ExprKind::SplatItem => return "item".to_owned(),
        ExprKind::Invalid(error) => return format!("<{}>", error.summary),
        ExprKind::Parentheses(_) | ExprKind::Interpolation(_) | ExprKind::JsonString(_) => return children.concat(),
        ExprKind::Access(access) => access.steps.iter().map(ToString::to_string).collect(),
        ExprKind::Index(_) => "index".to_owned(),
        ExprKind::Splat(_) => "splat".to_owned(),
        ExprKind::Tuple(_) => "tuple".to_owned(),
        ExprKind::Object(_) => "object".to_owned(),
        ExprKind::Call(call) => format!("{}{}", call.name, if call.expand_last { "..." } else { "" }),
        ExprKind::Unary(operator, _) => format!("{operator:?}"),
        ExprKind::Binary(binary) => binary.operator.symbol().to_owned(),
        ExprKind::Conditional(_) => "if".to_owned(),
        ExprKind::For(it) | ExprKind::TemplateFor(it) => {
            let key = it.key_variable.as_deref().unwrap_or("_");
            format!("for{}:{key},{}", if it.group { "..." } else { "" }, it.value_variable)
        }
        ExprKind::Template(_) => "join".to_owned(),
    };
    format!("({head} {})", children.join(" "))
}

fn show_body(body: &Body) -> String {
    show_content(body.as_native().unwrap())
}

fn show_content(content: &oxisol_syntax::Content) -> String {
    let attributes = content.attributes.iter().map(|it| format!("{}={}", it.name, show(&it.expr)));
    let blocks = content.blocks.iter().map(|block| {
        let labels: String = block.labels.iter().map(|label| format!(":{}", label.text)).collect();
        let inside = match block.body.as_native() {
            Some(content) => show_content(content),
            None => show_content(&oxisol_syntax::Content { attributes: block.body.attributes().0, blocks: vec![] }),
        };
        format!("{}{labels}{{{inside}}}", block.kind)
    });
    attributes.chain(blocks).collect::<Vec<_>>().join(" ")
}
