//! The JSON syntax. Its values are ordinary expressions, in which each string keeps both its readings.

mod body;
mod parser;

pub(crate) use body::JsonBody;

use crate::native::syntax_error;
use crate::{Body, Diagnostic, Diagnostics, Expr, ExprKind, Severity, Source};

/// The name of a property that stands for a comment.
const COMMENT: &str = "//";

pub fn parse_json_file(source: &Source) -> (Body, Diagnostics) {
    let root = match parse_json_expression(source) {
        Ok(root) => root,
        Err(error) => return (Body::default(), error.into()),
    };
    if !matches!(root.kind, ExprKind::Object(_) | ExprKind::Tuple(_)) {
        let error = Diagnostic::error("Root value must be object", "The file must hold a JSON object.");
        return (Body::default(), syntax_error(error.at(root.span)).into());
    }
    let mut diagnostics: Diagnostics = encoding_warning(source, &root).into_iter().collect();
    let body = JsonBody::read(&root, &mut diagnostics);
    (body, diagnostics)
}

/// For a string that held bytes which are not UTF-8. That cannot be an error, since Terraform accepts it.
fn encoding_warning(source: &Source, root: &Expr) -> Option<Diagnostic> {
    if source.is_utf8() {
        return None;
    }
    let mut comments = Vec::new();
    root.walk(&mut |expr| {
        for item in expr.as_map().unwrap_or_default() {
            if item.key.as_string().is_some_and(|name| name == COMMENT) && item.value.as_string().is_some() {
                comments.push(item.value.span.range());
            }
        }
    });
    comments.sort_by_key(|comment| comment.start);
    // It has no span, since the excerpt could show a secret.
    let mut warning = source.check_encoding_outside(comments).err()?.at(None);
    warning.severity = Severity::Warning;
    warning.detail += " Each of those bytes is read as the replacement character, U+FFFD.";
    Some(warning)
}

/// Parses a text that is one JSON value.
pub fn parse_json_expression(source: &Source) -> Result<Expr, Diagnostic> {
    parser::parse(source).map_err(syntax_error)
}
