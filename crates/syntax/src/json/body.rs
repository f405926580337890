//! Reads JSON objects as bodies. Only a schema can tell a block from an attribute.

use oxisol_value::Str;

use super::COMMENT;
use crate::body::remove_repeats;
use crate::{
    Attribute, Block, BlockSchema, Body, BodySchema, Content, Diagnostic, Diagnostics, Expr, ExprKind, Label,
    ObjectItem, Span,
};

/// The properties of an object, repeated names included and comments left out.
#[derive(Debug)]
pub(crate) struct JsonBody(Vec<Attribute>);

impl JsonBody {
    /// `value` is an object, or an array of objects that are read as one.
    pub(crate) fn read(value: &Expr, diagnostics: &mut Diagnostics) -> Body {
        let mut properties = properties(value, "arguments and blocks", diagnostics);
        properties.retain(|property| property.name != COMMENT);
        Body::json(JsonBody(properties), value.span)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = (&Str, Span)> {
        self.0.iter().map(|property| (&property.name, property.name_span))
    }

    pub(crate) fn attributes(&self) -> (Vec<Attribute>, Diagnostics) {
        let mut attributes = self.0.clone();
        let mut diagnostics = Diagnostics::new();
        remove_repeats(&mut attributes, "Duplicate attribute definition", &mut diagnostics);
        (attributes, diagnostics)
    }

    pub(crate) fn split(&self, schema: &BodySchema, diagnostics: &mut Diagnostics) -> (Content, JsonBody) {
        let mut content = Content::default();
        let mut rest = Vec::new();
        for property in &self.0 {
            if schema.has_attribute(&property.name) {
                content.attributes.push(property.clone());
            } else if let Some(schema) = schema.find_block(&property.name) {
                let mut reader = BlockReader { schema, kind_span: property.name_span, blocks: &mut content.blocks };
                reader.read(&property.expr, Vec::new(), diagnostics);
            } else {
                rest.push(property.clone());
            }
        }
        remove_repeats(&mut content.attributes, "Duplicate argument", diagnostics);
        (content, JsonBody(rest))
    }
}

struct BlockReader<'a> {
    schema: &'a BlockSchema,
    kind_span: Span,
    blocks: &'a mut Vec<Block>,
}

impl BlockReader<'_> {
    /// Each label is one more level of objects.
    fn read(&mut self, value: &Expr, labels: Vec<Label>, diagnostics: &mut Diagnostics) {
        let kind = &self.schema.kind;
        if let Some(label) = self.schema.labels.get(labels.len()) {
            let errors = diagnostics.len();
            let properties = properties(value, &format!("the {label} of each \"{kind}\" block"), diagnostics);
            if properties.is_empty() && diagnostics.len() == errors {
                let detail = format!("This needs at least one property, named for the {label} of a \"{kind}\" block.");
                diagnostics.push(Diagnostic::error("Missing block label", detail).at(value.span));
            }
            for property in properties {
                let label = Label { text: property.name, span: property.name_span };
                self.read(&property.expr, labels.iter().cloned().chain([label]).collect(), diagnostics);
            }
            return;
        }
        for body in one_or_many(value) {
            self.blocks.push(Block {
                kind: kind.clone(),
                labels: labels.clone(),
                body: JsonBody::read(body, diagnostics),
                kind_span: self.kind_span,
                header_span: Span { end: value.span.start + 1, ..value.span },
                span: body.span,
            });
        }
    }
}

/// Wherever an object is expected, an array stands for several, and null for none.
fn one_or_many(value: &Expr) -> &[Expr] {
    match &value.kind {
        ExprKind::Tuple(items) => items,
        _ if value.is_null_literal() => &[],
        _ => std::slice::from_ref(value),
    }
}

fn properties(value: &Expr, meaning: &str, diagnostics: &mut Diagnostics) -> Vec<Attribute> {
    let mut properties = Vec::new();
    for object in one_or_many(value) {
        if let ExprKind::Object(items) = &object.kind {
            properties.extend(items.iter().filter_map(property));
        } else {
            let detail = format!("This must be a JSON object, whose properties give {meaning}.");
            diagnostics.push(Diagnostic::error("Incorrect JSON value type", detail).at(object.span));
        }
    }
    properties
}

fn property(ObjectItem { key, value }: &ObjectItem) -> Option<Attribute> {
    let name = key.as_string()?.clone();
    Some(Attribute { name, expr: value.clone(), name_span: key.span, span: key.span.to(value.span) })
}
