//! The difference between two values: first a tree that borrows from them, then text.
//!
//! Terraform compares the JSON forms of values. So types count only where a schema gives them, and an unknown is
//! equal to a null.

mod align;
mod block;
mod embedded;
mod pair;
mod print;
mod print_string;
mod value;

use oxisol_model::{BlockSchema, Secrets};
use oxisol_value::{Path, Type, Value};
use pair::Pair;
pub(crate) use print::Look;

use crate::redactor::Redactor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edit {
    Keep,
    Add,
    Remove,
    Change,
}

impl Edit {
    /// The edit of a container, given one more of its parts.
    fn including(self, part: Self) -> Self {
        if part == Self::Keep || part == self { self } else { Self::Change }
    }
}

pub(crate) struct Diff<'a> {
    pub(crate) edit: Edit,
    forces_replacement: bool,
    shape: Shape<'a>,
}

enum Shape<'a> {
    /// `None` is null.
    Scalar {
        before: Option<&'a Value>,
        after: Option<&'a Value>,
    },
    /// A removal, and an addition of another type.
    Retyped(Box<[Diff<'a>; 2]>),
    /// With the removal of the earlier value, if there was one.
    Unknown(Option<Box<Diff<'a>>>),
    Sensitive(Sensitivity),
    WriteOnly {
        sensitive: bool,
    },
    Object {
        attributes: Vec<(&'a str, Diff<'a>)>,
        is_nested: bool,
    },
    Map {
        entries: Vec<(&'a str, Diff<'a>)>,
        is_nested: bool,
    },
    Sequence {
        elements: Vec<Diff<'a>>,
        kind: SequenceKind,
    },
    Block {
        attributes: Vec<(&'a str, Diff<'a>)>,
        blocks: Vec<Blocks<'a>>,
    },
}

#[derive(Clone, Copy)]
struct Sensitivity {
    before: bool,
    after: bool,
    /// What happens to the hidden value itself.
    edit: Edit,
    is_block: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum SequenceKind {
    /// Shows the neighbours of each change.
    List,
    /// Shows only the changes.
    Sparse,
    /// Likewise, and it is the elements that are said to force a replacement.
    NestedSet,
}

/// The nested blocks of one type.
struct Blocks<'a> {
    name: &'a str,
    forces_replacement: bool,
    blocks: Vec<Labelled<'a>>,
}

/// A nested block, with its label if it is one of a map.
type Labelled<'a> = (Option<&'a str>, Diff<'a>);

pub(crate) struct Differ<'s> {
    secrets: &'s Secrets,
    show_sensitive: bool,
}

impl<'s> Differ<'s> {
    pub(crate) fn new(redactor: &'s Redactor) -> Self {
        Self { secrets: redactor.secrets(), show_sensitive: redactor.style().show_sensitive }
    }

    /// With `relevant`, changes outside those paths are left out.
    pub(crate) fn resource<'a>(
        &self,
        schema: &'a BlockSchema,
        [before, after]: [&'a Value; 2],
        replace_paths: &'a [Path],
        relevant: Option<&[&'a Path]>,
    ) -> Diff<'a> {
        let pair = Pair::new(before, after, !self.show_sensitive).with_paths(replace_paths, relevant);
        self.block(pair, schema)
    }

    /// For values whose marks count, and whose types are not known.
    pub(crate) fn marked<'a>(&self, [before, after]: [&'a Value; 2]) -> Diff<'a> {
        self.untyped(Pair::new(before, after, !self.show_sensitive))
    }

    /// `ty` may be dynamic.
    pub(crate) fn output<'a>(&self, ty: &'a Type, [before, after]: [&'a Value; 2], sensitive: bool) -> Diff<'a> {
        let pair = Pair::new(before, after, false);
        let unknown = self.opaque(&pair, false, |before| self.typed(before, ty));
        let diff = unknown.unwrap_or_else(|| if ty.is_dynamic() { self.untyped(pair) } else { self.typed(pair, ty) });
        if sensitive && !self.show_sensitive { diff.concealed() } else { diff }
    }
}

impl Diff<'_> {
    /// Hides the value, as if it had always been sensitive.
    fn concealed(self) -> Self {
        self.sensitive(true, true, false)
    }

    fn sensitive(self, before: bool, after: bool, is_block: bool) -> Self {
        let edit = if self.edit == Edit::Keep && before != after { Edit::Change } else { self.edit };
        Self { edit, shape: Shape::Sensitive(Sensitivity { before, after, edit: self.edit, is_block }), ..self }
    }
}
