//! What a body may hold, and what it was found to hold.

use oxisol_value::Str;

use crate::{Attribute, Block};

/// Built as `BodySchema::new().required("value").optional(["description"]).block("dynamic", ["type"])`.
#[derive(Clone, Debug, Default)]
pub struct BodySchema {
    pub attributes: Vec<AttributeSchema>,
    pub blocks: Vec<BlockSchema>,
}

#[derive(Clone, Debug)]
pub struct AttributeSchema {
    pub name: Str,
    pub required: bool,
}

#[derive(Clone, Debug)]
pub struct BlockSchema {
    pub kind: Str,
    /// What each label means, for error messages.
    pub labels: Vec<&'static str>,
}

impl BodySchema {
    pub fn new() -> BodySchema {
        BodySchema::default()
    }

    #[must_use]
    pub fn required(mut self, name: impl Into<Str>) -> BodySchema {
        self.attributes.push(AttributeSchema { name: name.into(), required: true });
        self
    }

    #[must_use]
    pub fn optional(mut self, names: impl IntoIterator<Item = impl Into<Str>>) -> BodySchema {
        self.attributes.extend(names.into_iter().map(|name| AttributeSchema { name: name.into(), required: false }));
        self
    }

    #[must_use]
    pub fn block(mut self, kind: impl Into<Str>, labels: impl IntoIterator<Item = &'static str>) -> BodySchema {
        self.blocks.push(BlockSchema { kind: kind.into(), labels: labels.into_iter().collect() });
        self
    }

    pub(crate) fn has_attribute(&self, name: &str) -> bool {
        self.attributes.iter().any(|attribute| attribute.name == name)
    }

    pub(crate) fn find_block(&self, kind: &str) -> Option<&BlockSchema> {
        self.blocks.iter().find(|block| block.kind == kind)
    }
}

/// The parts of a body that a schema names, in source order. Each block has as many labels as its schema.
#[derive(Clone, Debug, Default)]
pub struct Content {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

impl Content {
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }
}
