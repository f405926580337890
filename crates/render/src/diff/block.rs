//! Diffs of what a schema describes: blocks and nested attributes.

use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_value::{Type, Value};

use super::align::align_sets;
use super::pair::Pair;
use super::value::{map, object, sequence, unless_absent};
use super::{Blocks, Diff, Differ, Edit, Labelled, SequenceKind, Shape};

impl Differ<'_> {
    pub(super) fn block<'a>(&self, mut pair: Pair<'a>, schema: &'a BlockSchema) -> Diff<'a> {
        let has_unknown_attributes = pair.is_unknown() && !pair.before.is_sensitive && !pair.after.is_sensitive;
        let plain = |inner: Pair<'a>| self.block(inner.with_unknown_attributes(has_unknown_attributes), schema);
        if let Some(diff) = self.opaque(&pair, true, plain) {
            return diff;
        }
        pair.keeps_empty_strings = pair.keeps_empty_strings || schema.members().iter().any(is_beyond_legacy_sdk);
        let mut attributes = self.attributes(&pair, schema);
        let mut edit = pair.edit_with(attributes.iter().map(|(_, diff)| diff.edit));
        let mut groups = Vec::new();
        for member in schema.members().iter().filter(|member| member.is_block) {
            let child = pair.nested_block(&member.name);
            if let Some(nested) = member.nested.as_deref()
                && (!child.is_null() || child.is_unknown())
            {
                let (blocks, group_edit) = self.blocks(&child, nested);
                edit = edit.including(group_edit);
                groups.push((member, child, blocks));
            }
        }
        let blocks = groups.into_iter().map(|(member, child, blocks)| group(member, &child, blocks, edit)).collect();
        add_write_only(&mut attributes, schema, edit, |_| pair.clone());
        pair.diff(edit, Shape::Block { attributes, blocks })
    }

    /// The blocks of one type, and what happens to them together.
    fn blocks<'a>(&self, pair: &Pair<'a>, nested: &'a Nested) -> (Vec<Labelled<'a>>, Edit) {
        let block = |pair| self.block(pair, &nested.block);
        let blocks: Vec<_> = match nested.nesting {
            Nesting::Single | Nesting::Group => {
                let diff = block(pair.clone());
                let edit = diff.edit;
                return (vec![(None, diff)], edit);
            }
            Nesting::List => positions(pair).map(|element| (None, block(element))).collect(),
            Nesting::Set => align_sets(pair).into_iter().map(|place| (None, block(pair.matched(place)))).collect(),
            Nesting::Map => pair.names().map(|label| (Some(label), block(pair.entry(label)))).collect(),
        };
        let edit = pair.edit_with(blocks.iter().map(|(_, diff)| diff.edit));
        (blocks, edit)
    }

    fn attributes<'a>(&self, pair: &Pair<'a>, schema: &'a BlockSchema) -> Vec<(&'a str, Diff<'a>)> {
        let versions = [pair.before.value, pair.after.value].map(|version| version.unwrap_or(const { &Value::NULL }));
        let has_secrets = !self.show_sensitive && versions.iter().any(|version| version.deep_marks().is_sensitive());
        let mut attributes = Vec::with_capacity(schema.members().len());
        for member in schema.members().iter().filter(|member| !member.is_block && !member.write_only) {
            let diff = unless_absent(pair.attribute(&member.name), |child| match &member.nested {
                Some(nested) => self.nested_attribute(child, nested.nesting, &nested.block),
                None => self.typed(child, &member.ty),
            });
            let Some(diff) = diff else { continue };
            let is_copy =
                has_secrets && !matches!(diff.shape, Shape::Sensitive(_)) && member.is_copy_of_secret(&versions);
            attributes.push((member.name.as_str(), if is_copy { diff.concealed() } else { diff }));
        }
        attributes
    }

    fn nested_attribute<'a>(&self, pair: Pair<'a>, nesting: Nesting, schema: &'a BlockSchema) -> Diff<'a> {
        let has_unknown_attributes = pair.is_unknown() && !pair.before.is_sensitive && !pair.after.is_sensitive;
        let plain = |inner: Pair<'a>| {
            self.nested_attribute(inner.with_unknown_attributes(has_unknown_attributes), nesting, schema)
        };
        let element = |pair| self.nested_attribute(pair, Nesting::Single, schema);
        self.opaque(&pair, false, plain).unwrap_or_else(|| match nesting {
            Nesting::Single | Nesting::Group => {
                let mut attributes = self.attributes(&pair, schema);
                let edit = pair.edit_with(attributes.iter().map(|(_, diff)| diff.edit));
                add_write_only(&mut attributes, schema, edit, |name| pair.attribute(name));
                object(&pair, attributes, true)
            }
            Nesting::List => sequence(&pair, positions(&pair).map(element), SequenceKind::Sparse),
            Nesting::Set => {
                let elements = align_sets(&pair).into_iter().map(|place| element(pair.matched(place)));
                sequence(&pair, elements, SequenceKind::NestedSet)
            }
            Nesting::Map => map(&pair, true, element),
        })
    }
}

impl Pair<'_> {
    fn with_unknown_attributes(mut self, has_unknown_attributes: bool) -> Self {
        self.has_unknown_attributes = has_unknown_attributes;
        self
    }
}

fn positions<'a>(pair: &Pair<'a>) -> impl Iterator<Item = Pair<'a>> {
    (0..pair.before.elements().len().max(pair.after.elements().len())).map(|index| pair.position(index))
}

/// Applies to each block what is true of their whole collection: that it is unknown, or sensitive.
fn group<'a>(member: &'a Member, pair: &Pair<'a>, blocks: Vec<Labelled<'a>>, parent: Edit) -> Blocks<'a> {
    let before = pair.before.is_sensitive;
    let after = pair.after.is_sensitive;
    let hide = |diff: Diff<'a>| match diff.edit {
        Edit::Add if !after => diff,
        Edit::Remove if !before => diff,
        _ if !(before || after) || matches!(diff.shape, Shape::Sensitive(_)) => diff,
        _ => diff.sensitive(before, after, true),
    };
    let mut shown = Vec::with_capacity(blocks.len());
    if pair.is_unknown() {
        shown.push((None, hide(Diff { edit: parent, forces_replacement: false, shape: Shape::Unknown(None) })));
    }
    for (label, diff) in blocks {
        shown.push((label, hide(diff)));
    }
    Blocks { name: &member.name, forces_replacement: pair.forces_replacement(), blocks: shown }
}

/// Their values are never known, so they come and go with their object and are otherwise unchanged. `source` gives the
/// pair whose marks and forced replacement each one shows.
fn add_write_only<'a>(
    attributes: &mut Vec<(&'a str, Diff<'a>)>,
    schema: &'a BlockSchema,
    edit: Edit,
    source: impl Fn(&str) -> Pair<'a>,
) {
    if !schema.has_write_only() {
        return;
    }
    let edit = if edit == Edit::Change { Edit::Keep } else { edit };
    for member in schema.members().iter().filter(|member| member.write_only) {
        let pair = source(&member.name);
        let sensitive = pair.before.is_sensitive || pair.after.is_sensitive;
        attributes.push((&member.name, pair.diff(edit, Shape::WriteOnly { sensitive })));
    }
    attributes.sort_by_key(|(name, _)| *name);
}

/// Whether the legacy SDK could not have declared this member.
fn is_beyond_legacy_sdk(member: &Member) -> bool {
    match &member.nested {
        Some(nested) => !member.is_block || matches!(nested.nesting, Nesting::Map | Nesting::Group),
        None => {
            let innermost = member.ty.element().and_then(Type::element);
            member.ty.has_dynamic()
                || matches!(member.ty, Type::Tuple(_) | Type::Object(_))
                || innermost.is_some_and(|ty| !ty.is_primitive())
        }
    }
}
