//! Readings of an expression that need no evaluation. In JSON, a string stands for the native text inside it.

use std::sync::Arc;

use oxisol_value::{Str, Value};

use crate::native::{expression_at, traversal_at};
use crate::{Diagnostic, Expr, ExprKind, ObjectItem, Span, Traversal};

impl Expr {
    /// Whether this is a string of the JSON syntax, and not one of the native syntax.
    pub fn is_json_string(&self) -> bool {
        matches!(self.kind, ExprKind::JsonString(_))
    }

    pub(crate) fn is_null_literal(&self) -> bool {
        matches!(&self.kind, ExprKind::Literal(value) if value.is_null())
    }

    /// The text of a native string with no interpolation, or of any JSON string.
    pub fn as_string(&self) -> Option<&Str> {
        match &self.kind {
            ExprKind::Literal(value) => value.as_string(),
            ExprKind::JsonString(string) => Some(&string.text),
            _ => None,
        }
    }

    /// The same expression with each JSON string taken as it stands, not as a template: for variable defaults, variable
    /// files, descriptions and whatever else is evaluated with no variables. Native expressions do not change.
    #[must_use]
    pub fn literal_reading(&self) -> Expr {
        let kind = match &self.kind {
            ExprKind::JsonString(string) if string.repeated => string.template.kind.clone(),
            ExprKind::JsonString(string) => ExprKind::Literal(Value::from(string.text.clone())),
            ExprKind::Tuple(items) => ExprKind::Tuple(items.iter().map(Expr::literal_reading).collect()),
            ExprKind::Object(items) if items.first().is_some_and(|item| item.key.is_json_string()) => {
                let read = |item: &ObjectItem| ObjectItem {
                    key: item.key.literal_reading(),
                    value: item.value.literal_reading(),
                };
                ExprKind::Object(Arc::new(items.iter().map(read).collect::<Vec<_>>().into()))
            }
            other => other.clone(),
        };
        Expr::new(kind, self.span)
    }

    /// A JSON string parsed as a native expression, as for `type` or `from`. Anything else does not change.
    pub fn native_reading(&self) -> Result<Expr, Diagnostic> {
        match &self.kind {
            ExprKind::JsonString(string) => expression_at(&string.text, inside_quotes(self.span)),
            _ => Ok(self.clone()),
        }
    }

    /// A native string or a JSON string parsed as a traversal, for the quoted references of Terraform 0.11.
    pub fn quoted_traversal(&self) -> Option<Result<Traversal, Diagnostic>> {
        Some(traversal_at(self.as_string()?, inside_quotes(self.span)))
    }

    /// `a.b[0]`, and in JSON `"a.b[0]"`. The words `true`, `false` and `null` count as names.
    pub fn as_traversal(&self) -> Option<Arc<Traversal>> {
        let word = match &self.kind {
            ExprKind::Traversal(traversal) | ExprKind::BareKey(traversal) => return Some(traversal.clone()),
            ExprKind::JsonString(_) => return self.quoted_traversal()?.ok().map(Arc::new),
            ExprKind::Literal(value) if value.is_null() => "null".into(),
            ExprKind::Literal(value) => value.as_bool()?.to_string().into(),
            _ => return None,
        };
        Some(Arc::new(Traversal { root: word, root_span: self.span, steps: Vec::new() }))
    }

    /// A single bare word, such as `all` or `string`.
    pub fn as_keyword(&self) -> Option<Str> {
        self.as_traversal().filter(|traversal| traversal.steps.is_empty()).map(|traversal| traversal.root.clone())
    }

    /// The items of `[a, b]`.
    pub fn as_list(&self) -> Option<&[Expr]> {
        match &self.kind {
            ExprKind::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// The items of `{ a = b }`.
    pub fn as_map(&self) -> Option<&[ObjectItem]> {
        match &self.kind {
            ExprKind::Object(items) => Some(items),
            _ => None,
        }
    }
}

fn inside_quotes(span: Span) -> Span {
    if span.range().len() < 2 { span } else { Span { start: span.start + 1, end: span.end - 1, ..span } }
}
