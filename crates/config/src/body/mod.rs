//! Bodies that a provider's schema describes. One is matched to its schema once, and then evaluated for each instance.

mod bind;
mod evaluate;
mod guess;
mod hint;
mod inspect;
#[cfg(test)]
mod tests;

use oxisol_model::Nesting;
use oxisol_syntax::{Attribute, Block, Diagnostics, Expr, Span};
use oxisol_value::{Str, Type, Value};

pub(crate) use self::bind::labels_of;
pub use self::guess::guess_schema;

/// The arguments and nested blocks of one block, with as much of the schema as evaluating them needs.
#[derive(Clone, Debug)]
pub struct BoundBody {
    /// An object with what each member is when it is not set.
    empty: Value,
    ty: Type,
    /// In the schema's order, which is by name.
    settings: Vec<Setting>,
}

/// A member of the schema that the body sets.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: Str,
    pub form: Form,
    /// Among the attributes of the block's value.
    position: usize,
}

#[derive(Clone, Debug)]
pub enum Form {
    Argument(Argument),
    Blocks(Blocks),
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub attribute: Attribute,
    /// What the value is converted to; members of nested attributes may be optional.
    constraint: Type,
    is_read_only: bool,
}

/// The nested blocks of one type, in source order. There is at least one.
#[derive(Clone, Debug)]
pub struct Blocks {
    pub nesting: Nesting,
    /// The schema has an attribute here, which the legacy SDK's users may write as blocks.
    pub is_attribute: bool,
    pub items: Vec<NestedBlock>,
    ty: Type,
    /// The value if `dynamic` blocks give nothing.
    empty: Value,
    min_items: usize,
    /// Zero for no limit.
    max_items: usize,
    /// The body that holds the blocks.
    parent_span: Span,
}

#[derive(Clone, Debug)]
pub struct NestedBlock {
    /// For a `dynamic` block, that of its `content`.
    pub body: BoundBody,
    /// As written: for a `dynamic` block, the type is its label.
    pub syntax: Block,
    pub dynamic: Option<Dynamic>,
}

#[derive(Clone, Debug)]
pub struct Dynamic {
    pub for_each: Expr,
    pub iterator: Str,
    /// The key, where the blocks form a map.
    pub label: Option<Expr>,
    /// Whether the marks of `for_each` go on each block, and not only on its arguments.
    marks_blocks: bool,
    /// What is wrong with `content`. As in Terraform, it counts only once a block is made from that.
    mistakes: Diagnostics,
}

impl BoundBody {
    /// What the body sets, sorted by name.
    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    pub fn setting(&self, name: &str) -> Option<&Setting> {
        self.settings.binary_search_by(|setting| setting.name.as_str().cmp(name)).ok().map(|at| &self.settings[at])
    }
}
