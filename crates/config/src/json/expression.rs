//! Expressions as their constant values and their references. `dynamic` blocks do not appear.

use std::collections::BTreeMap;

use oxisol_lang::free_traversals;
use oxisol_model::{BlockSchema, InstanceKey, Nesting};
use oxisol_syntax::{Attribute, Block, Body, BodySchema, Content, Expr, StepKind, Traversal};
use oxisol_value::{ObjectType, Str, Type, Value, convert, go_quote};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::body::labels_of;
use crate::{Reference, Subject, shape};

pub(super) type Expressions = BTreeMap<Str, Member>;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Member {
    Argument(Expression),
    Single(Expressions),
    List(Vec<Expressions>),
    Map(BTreeMap<Str, Expressions>),
}

#[derive(Serialize)]
pub(super) struct Expression {
    #[serde(skip_serializing_if = "Option::is_none")]
    constant_value: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    references: Vec<String>,
}

impl Expression {
    pub(super) fn new(expr: &Expr) -> Self {
        let mut references = Vec::new();
        let constant = constant(expr, &mut references);
        Self { constant_value: constant.as_ref().and_then(raw), references }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.constant_value.is_none() && self.references.is_empty()
    }
}

pub(super) fn raw(value: &Value) -> Option<Box<RawValue>> {
    RawValue::from_string(oxisol_value::json::encode_plain(value).ok()?).ok()
}

/// Also adds the expression's references.
fn constant(expr: &Expr, references: &mut Vec<String>) -> Option<Value> {
    for traversal in free_traversals(expr) {
        add_reference(traversal, references);
    }
    shape::constant(expr).ok()
}

/// Adds the whole traversal, then each shorter one down to its subject, then what holds the subject.
fn add_reference(traversal: &Traversal, references: &mut Vec<String>) {
    let Ok(Reference { subject, steps, .. }) = Reference::parse(traversal) else { return };
    let start = references.len();
    let mut text = subject.to_string();
    for step in &traversal.steps[steps..] {
        references.push(text.clone());
        text += &match &step.kind {
            StepKind::Index(key) if let Some(key) = key.as_str() => format!("[{}]", go_quote(key)),
            StepKind::Index(key) if key.as_number().is_none() => "[]".to_owned(),
            _ => step.to_string(),
        };
    }
    references.push(text);
    references[start..].reverse();
    references.extend(match subject {
        Subject::Module { call, key, output: Some(_) } => Some(format!("module.{call}{key}")),
        Subject::Module { call, key, .. } if key != InstanceKey::None => Some(format!("module.{call}")),
        Subject::Resource { name, key } if key != InstanceKey::None => Some(name.to_string()),
        _ => None,
    });
}

pub(super) fn of_attributes<'a>(attributes: impl IntoIterator<Item = &'a Attribute>) -> Expressions {
    attributes
        .into_iter()
        .map(|attribute| (attribute.name.clone(), Member::Argument(Expression::new(&attribute.expr))))
        .collect()
}

pub(super) fn of_body(body: &Body, schema: &BlockSchema) -> Expressions {
    let mut wanted = BodySchema::new().block("dynamic", ["type"]);
    for member in schema.members() {
        wanted = if member.is_block {
            wanted.block(member.name.clone(), labels_of(member))
        } else {
            wanted.optional([member.name.clone()])
        };
    }
    let content = split(body, &wanted, schema.members().iter().map(|member| (&member.name, &member.ty)));
    let mut expressions = of_attributes(&content.attributes);
    for member in schema.members() {
        let blocks: Vec<&Block> = content.blocks_of(&member.name).collect();
        let Some(first) = blocks.first() else { continue };
        let json = match &member.nested {
            Some(nested) if member.is_block => {
                let inner = |block: &Block| of_body(&block.body, &nested.block);
                match nested.nesting {
                    Nesting::Single | Nesting::Group => Member::Single(inner(first)),
                    Nesting::List | Nesting::Set => Member::List(blocks.into_iter().map(inner).collect()),
                    Nesting::Map => Member::Map(
                        blocks.into_iter().map(|block| (block.labels[0].text.clone(), inner(block))).collect(),
                    ),
                }
            }
            _ => {
                let mut references = Vec::new();
                let constant = blocks_as_value(&blocks, &member.ty, &mut references);
                Member::Argument(Expression { constant_value: constant.as_ref().and_then(raw), references })
            }
        };
        expressions.insert(member.name.clone(), json);
    }
    expressions
}

/// What `wanted` names, and also the blocks that stand for an attribute that is a collection of objects.
fn split<'a>(body: &Body, wanted: &BodySchema, types: impl Iterator<Item = (&'a Str, &'a Type)>) -> Content {
    let (mut content, rest, _) = body.partial_content(wanted);
    let ambiguous = types.filter(|(_, ty)| ty.element().and_then(Type::as_object).is_some());
    let as_blocks = ambiguous.fold(BodySchema::new(), |schema, (name, _)| schema.block(name.clone(), []));
    content.blocks.extend(rest.partial_content(&as_blocks).0.blocks);
    content
}

/// Blocks that are written for an attribute count as one expression, with the blocks in source order.
fn blocks_as_value(blocks: &[&Block], ty: &Type, references: &mut Vec<String>) -> Option<Value> {
    let object = ty.element()?.as_object()?;
    // Every block adds its references, even after one that is not constant.
    let mut values = Vec::new();
    for block in blocks {
        values.push(block_as_value(&block.body, object, references));
    }
    Some(Value::tuple(values.into_iter().collect::<Option<_>>()?))
}

fn block_as_value(body: &Body, object: &ObjectType, references: &mut Vec<String>) -> Option<Value> {
    let content = split(body, &BodySchema::new().optional(object.iter().map(|(name, _)| name.clone())), object.iter());
    let mut attribute = |name: &Str, ty: &Type| {
        let blocks: Vec<&Block> = content.blocks_of(name).collect();
        let value = match content.get(name) {
            Some(attribute) => constant(&attribute.expr, references)?,
            None if blocks.is_empty() => Value::null(ty.clone()),
            None => blocks_as_value(&blocks, ty, references)?,
        };
        Some((name.clone(), convert(&value, ty).ok()?))
    };
    // Every attribute adds its references, even after one that is not constant.
    let mut attributes = Vec::new();
    for (name, ty) in object.iter() {
        attributes.push(attribute(name, ty));
    }
    Some(Value::object(attributes.into_iter().collect::<Option<Vec<_>>>()?))
}
