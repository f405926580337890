//! Where an edge of the graph is written.

use oxisol_config::Subject;
use oxisol_syntax::Span;

use super::{Graph, NodeId, NodeKind, ReferenceRole, ResolvedReference};

impl Graph<'_> {
    /// The first reference by which `id` needs `needed`, if that is in an argument or in `depends_on`.
    pub(super) fn mention(&self, id: NodeId, needed: NodeId) -> Option<Span> {
        self.references(id)
            .iter()
            .filter(|reference| matches!(reference.role, ReferenceRole::Argument | ReferenceRole::DependsOn))
            .filter(|reference| self.leads_to(reference, needed))
            .map(|reference| reference.span)
            .min()
    }

    fn leads_to(&self, reference: &ResolvedReference, id: NodeId) -> bool {
        let Some(target) = reference.target else { return false };
        let Subject::Module { output, .. } = &reference.subject else { return target == id };

        // A reference to a module also needs the call, and everything inside but the outputs that it does not name.
        let node = &self.nodes[id];
        let is_other_output = match (&node.kind, output) {
            (NodeKind::Output(declared), Some(name)) => declared.name != *name,
            _ => false,
        };
        node.module == self.nodes[target].module && !is_other_output
    }
}
