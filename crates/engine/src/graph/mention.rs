//! Where an edge of the graph is written.

use oxisol_config::{ModuleId, Reference, Subject};
use oxisol_lang::{Usage, free_traversals};
use oxisol_syntax::{Span, Traversal};

use super::{Graph, Kind, NodeId};

impl Graph<'_> {
    /// The first reference by which `id` needs `needed`, if that is in an argument or in `depends_on`.
    pub(super) fn mention(&self, id: NodeId, needed: NodeId) -> Option<Span> {
        let node = &self.nodes[id];
        let (call, parent) = (self.config.call(node.module), self.config.modules[node.module].parent);
        let mut traversals: Vec<&Traversal> = Vec::new();
        let (module, expr, depends_on) = match &node.kind {
            Kind::Local(local) => (node.module, Some(&local.expr), &[][..]),
            Kind::Output(output) => (node.module, Some(&output.expr), &output.depends_on[..]),
            Kind::Variable(variable) => (parent?, Some(&call?.arguments.get(&variable.name)?.expr), &[][..]),
            Kind::Call => (parent?, call?.repetition.expr(), &call?.depends_on[..]),
            Kind::Block(block) => {
                block.body.visit(&mut |usage| {
                    if let Usage::Traversal(traversal) = usage {
                        traversals.push(traversal);
                    }
                });
                (node.module, block.config.repetition.expr(), &block.config.depends_on[..])
            }
            _ => return None,
        };
        traversals.extend(expr.into_iter().flat_map(free_traversals).chain(depends_on.iter().map(|it| &**it)));
        traversals.into_iter().filter(|it| self.is_named_by(needed, it, module)).map(Traversal::span).min()
    }

    fn is_named_by(&self, id: NodeId, traversal: &Traversal, module: ModuleId) -> bool {
        let symbols = &self.symbols[module];
        match Reference::parse(traversal).map(|reference| reference.subject) {
            Ok(Subject::Variable(name)) => symbols.variables.get(name.as_str()) == Some(&id),
            Ok(Subject::Local(name)) => symbols.locals.get(name.as_str()) == Some(&id),
            Ok(Subject::Resource { name, .. }) => symbols.blocks.get(&name) == Some(&id),
            Ok(Subject::Module { call, output, .. }) => {
                let is_other =
                    matches!((&self.nodes[id].kind, output), (Kind::Output(it), Some(name)) if it.name != name);
                self.config.modules[module].children.get(&call) == Some(&self.nodes[id].module) && !is_other
            }
            _ => false,
        }
    }
}
