//! A schema for a body whose provider is not installed, from what the body itself holds.

use std::collections::{BTreeMap, BTreeSet};

use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_syntax::{Attribute, Block, Body, BodySchema, ExprKind};
use oxisol_value::{Str, Type};

use super::{BoundBody, Form};

/// Each argument takes any value, and the blocks of each type form a list, or a map if they have labels.
pub fn guess_schema(body: &Body) -> BlockSchema {
    shared_schema(std::slice::from_ref(body))
}

/// Mistakes are passed over: binding reports them.
fn shared_schema(bodies: &[Body]) -> BlockSchema {
    let mut arguments = BTreeSet::new();
    let mut nested: BTreeMap<Str, (bool, Vec<Body>)> = BTreeMap::new();
    for body in bodies {
        let (attributes, blocks) = read(body);
        arguments.extend(attributes.into_iter().map(|attribute| attribute.name));
        for block in blocks {
            let (has_labels, bodies) = nested.entry(block.effective_kind().clone()).or_default();
            if block.kind == "dynamic" {
                let schema = BodySchema::new().optional(["labels"]).block("content", []);
                let (parts, ..) = block.body.partial_content(&schema);
                *has_labels |= parts.get("labels").is_some();
                bodies.extend(parts.blocks.into_iter().map(|content| content.body));
            } else {
                *has_labels |= !block.labels.is_empty();
                bodies.push(block.body);
            }
        }
    }
    let arguments = arguments.into_iter().filter(|name| !nested.contains_key(name));
    let mut members: Vec<_> = arguments.map(|name| Member::attribute(name, Type::Dynamic).optional()).collect();
    members.extend(nested.into_iter().map(|(name, (has_labels, bodies))| {
        let nesting = if has_labels { Nesting::Map } else { Nesting::List };
        Member::block(name, Nested { nesting, block: shared_schema(&bodies), min_items: 0, max_items: 0 })
    }));
    BlockSchema::new(members)
}

/// The arguments and the blocks of a body.
fn read(body: &Body) -> (Vec<Attribute>, Vec<Block>) {
    // For each type of block, whether it has a label.
    let mut kinds: BTreeMap<Str, bool> =
        body.native_blocks().into_iter().map(|block| (block.kind.clone(), !block.labels.is_empty())).collect();
    if body.as_native().is_none() {
        for kind in json_block_kinds(body) {
            kinds.entry(kind).or_default();
        }
    }
    kinds.remove("dynamic");
    let mut schema = BodySchema::new().block("dynamic", ["type"]);
    for (kind, has_label) in kinds {
        schema = if has_label { schema.block(kind, ["key"]) } else { schema.block(kind, []) };
    }
    let (content, rest, _) = body.partial_content(&schema);
    (rest.attributes().0, content.blocks)
}

/// JSON writes a block as it writes an object. So a property counts as a block only if it is repeated, if a `dynamic`
/// block makes it, or if it holds one.
fn json_block_kinds(body: &Body) -> Vec<Str> {
    let (dynamic, rest, _) = body.partial_content(&BodySchema::new().block("dynamic", ["type"]));
    let mut kinds: Vec<Str> = dynamic.blocks.iter().map(|block| block.effective_kind().clone()).collect();
    let (attributes, repeats) = rest.attributes();
    let is_repeated = |name: &Str| {
        let (.., errors) = rest.partial_content(&BodySchema::new().optional([name]));
        errors.has_errors()
    };
    let is_block =
        |attribute: &Attribute| holds_dynamic_block(attribute) || !repeats.is_empty() && is_repeated(&attribute.name);
    kinds.extend(attributes.into_iter().filter(is_block).map(|attribute| attribute.name));
    kinds
}

fn holds_dynamic_block(attribute: &Attribute) -> bool {
    let mut is_found = false;
    attribute.expr.walk(&mut |expr| {
        if let ExprKind::Object(items) = &expr.kind {
            let mut keys = items.iter().map(|item| &item.key).filter(|key| key.is_json_string());
            is_found |= keys.any(|key| key.as_string().is_some_and(|name| name == "dynamic"));
        }
    });
    is_found
}

impl BoundBody {
    /// Has each block from a sensitive `for_each` marked as a whole. For the legacy SDK's schemas Terraform marks only
    /// its own arguments, which leaves those of a `dynamic` block inside it open.
    pub fn mark_generated_blocks(&mut self) {
        for setting in &mut self.settings {
            let Form::Blocks(blocks) = &mut setting.form else { continue };
            for item in &mut blocks.items {
                if let Some(dynamic) = &mut item.dynamic {
                    dynamic.marks_blocks = true;
                }
                item.body.mark_generated_blocks();
            }
        }
    }
}
