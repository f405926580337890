//! The record of what each reference means. Linking resolves a reference once, and all else looks it up here.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashMap;
use oxisol_config::{ModuleId, Reference, Subject};
use oxisol_syntax::{Span, Traversal};

use super::{Graph, NodeId};

/// One reference, in one place of the module tree. A folder that is called twice has each of its references twice.
#[derive(Clone, Debug)]
pub struct ResolvedReference {
    /// The module whose names it uses. For an argument of a module call, that is the caller.
    pub module: ModuleId,
    /// All of the traversal, such as `aws_subnet.a[0].tags.Name`.
    pub span: Span,
    /// What it names, with the instance key if that is written as a literal.
    pub subject: Subject,
    /// How many of the traversal's steps name the subject. The others look into its value.
    pub steps: usize,
    /// The node of the variable, local value, resource or output. For a module call with no single output named, the
    /// node that waits for all of the module. `None` for what is not declared, and for `each.key` and its like.
    pub target: Option<NodeId>,
    pub role: ReferenceRole,
}

/// The part of its block that a reference is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceRole {
    /// An argument, `count` or `for_each`, or the expression of a local value or an output.
    Argument,
    DependsOn,
    ReplaceTriggeredBy,
    /// A condition, a provisioner, an import, an action trigger, or the key of a provider's instance.
    Other,
}

#[derive(Default)]
pub(super) struct References {
    /// Those of one node lie together.
    all: Vec<ResolvedReference>,
    /// By node.
    ranges: Vec<Range<usize>>,
    /// Positions in `all`. Most runs never look a reference up by its place, so this is built on first use.
    by_place: OnceCell<HashMap<(ModuleId, Span), Vec<usize>>>,
}

impl References {
    /// Nodes must be added in the order of their indexes.
    pub(super) fn add_node(&mut self, node: NodeId, references: Vec<ResolvedReference>) {
        debug_assert_eq!(node.index(), self.ranges.len());
        let start = self.all.len();
        self.all.extend(references);
        self.ranges.push(start..self.all.len());
    }

    fn index_by_place(&self) -> HashMap<(ModuleId, Span), Vec<usize>> {
        let mut by_place: HashMap<_, Vec<usize>> = HashMap::default();
        for (position, reference) in self.all.iter().enumerate() {
            by_place.entry((reference.module, reference.span)).or_default().push(position);
        }
        by_place
    }
}

impl Graph<'_> {
    /// The references that a node's expressions make. The arguments of a module call belong to the variables.
    pub(crate) fn references(&self, id: NodeId) -> &[ResolvedReference] {
        match self.references.ranges.get(id.index()) {
            Some(range) => &self.references.all[range.clone()],
            // The node was added after linking, and has no text.
            None => &[],
        }
    }

    /// What a traversal that is written in `module` refers to. `None` if it is no reference, as when it starts with
    /// the iterator of a `dynamic` block.
    pub(crate) fn resolved(&self, module: ModuleId, traversal: &Traversal) -> Option<&ResolvedReference> {
        let References { all, by_place, .. } = &self.references;
        let positions = by_place.get_or_init(|| self.references.index_by_place()).get(&(module, traversal.span()))?;
        // In a JSON string with escapes, every part has the span of the whole string, so the span alone cannot tell
        // one reference from another.
        if traversal.span() == traversal.root_span {
            let wanted = Reference::parse(traversal).ok()?;
            let mut candidates = positions.iter().map(|position| &all[*position]);
            return candidates.find(|found| found.subject == wanted.subject && found.steps == wanted.steps);
        }
        Some(&all[*positions.first()?])
    }
}
