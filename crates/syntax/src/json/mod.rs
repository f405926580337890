//! The JSON syntax. Its values are ordinary expressions, in which each string keeps both its readings.

mod body;
mod parser;

pub(crate) use body::JsonBody;

use crate::native::syntax_error;
use crate::{Body, Diagnostic, Diagnostics, Expr, ExprKind, Source};

pub fn parse_json_file(source: &Source) -> (Body, Diagnostics) {
    let mut diagnostics = Diagnostics::new();
    let body = match diagnostics.take(parse_json_expression(source)) {
        Some(root) if matches!(root.kind, ExprKind::Object(_) | ExprKind::Tuple(_)) => {
            JsonBody::read(&root, &mut diagnostics)
        }
        Some(root) => {
            let error = Diagnostic::error("Wrong kind of JSON value", "The file must hold a JSON object.");
            diagnostics.push(error.at(root.span));
            Body::default()
        }
        None => Body::default(),
    };
    (body, diagnostics)
}

/// Parses a text that is one JSON value.
pub fn parse_json_expression(source: &Source) -> Result<Expr, Diagnostic> {
    parser::parse(source).map_err(syntax_error)
}
