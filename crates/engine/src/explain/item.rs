//! The things that an explanation names: unlike a node, each lies in one instance of its module.

use oxisol_config::ModuleId;
use oxisol_model::{Fact, InstanceKey, ResourceAddress};
use oxisol_value::{Step, Value};

use crate::graph::{Graph, Kind, NodeId};
use crate::outline::Outline;
use crate::walk::Place;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Item {
    /// A module's `Call` stands for one of its instances, and its `Closed` for all that one instance of the parent calls.
    pub node: NodeId,
    /// For `Closed`, the parent's.
    pub frame: usize,
    /// For a block, one of its instances; without it, all of them.
    pub key: Option<InstanceKey>,
}

impl Item {
    pub(super) fn new(node: NodeId, frame: usize) -> Self {
        Self { node, frame, key: None }
    }

    pub(super) fn instance(node: NodeId, frame: usize, key: InstanceKey) -> Self {
        Self { node, frame, key: Some(key) }
    }
}

impl Outline<'_> {
    pub(super) fn module_of(&self, item: &Item) -> ModuleId {
        self.walk.graph.nodes[item.node].module
    }

    pub(super) fn place(&self, item: &Item) -> Place<'_> {
        let module = self.module_of(item);
        let parent = self.walk.engine.config.modules[module].parent;
        let is_closed = matches!(self.walk.graph.nodes[item.node].kind, Kind::Closed);
        Place::new(&self.walk, parent.filter(|_| is_closed).unwrap_or(module), item.frame)
    }

    pub(super) fn resource_address(&self, item: &Item) -> Option<ResourceAddress> {
        let name = self.walk.graph.block(item.node)?.address.resource.clone();
        Some(ResourceAddress { module: self.place(item).address().clone(), name })
    }

    /// One for each instance of a block whose instances are known, and otherwise the item itself.
    pub(super) fn instances(&self, item: &Item) -> Vec<Item> {
        match self.expansion(item.node, item.frame).filter(|it| item.key.is_none() && it.len() > 0) {
            Some(all) => (0..all.len()).map(|at| Item::instance(item.node, item.frame, all.key(at))).collect(),
            None => vec![item.clone()],
        }
    }

    /// As references see it.
    pub(super) fn value(&self, item: &Item) -> Option<Value> {
        let (walk, module) = (&self.walk, self.module_of(item));
        match (&walk.graph.nodes[item.node].kind, item.key.as_ref().and_then(InstanceKey::to_value)) {
            (Kind::Closed, _) => Some(walk.call_value(module, item.frame, false)),
            (Kind::Call, _) if walk.engine.config.modules[module].module.is_missing => Some(Value::dynamic()),
            (Kind::Call, _) => {
                let outputs = walk.graph.symbols[module].outputs.iter();
                let values = outputs.map(|(name, id)| Some((*name, walk.value(*id, item.frame)?.clone())));
                values.collect::<Option<Vec<_>>>().map(Value::object)
            }
            (_, Some(key)) => part(walk.value(item.node, item.frame)?, &[Step::Index(key)]),
            (_, None) => walk.value(item.node, item.frame).cloned(),
        }
    }

    /// Its address, and where it is declared.
    pub(super) fn fact(&self, item: &Item) -> Fact {
        let (graph, module) = (self.walk.graph, self.place(item).address());
        let Fact { kind, name, span, .. } = node_fact(graph, item.node);
        let node = &self.walk.engine.config.modules[self.module_of(item)];
        let own = match &graph.nodes[item.node].kind {
            Kind::Call => return Fact::new(kind, module, span),
            Kind::Provider(_) => return Fact::new(kind, name, span),
            Kind::Closed => &format!("module.{}", node.call_name),
            _ => name[node.path.to_string().len()..].trim_start_matches('.'),
        };
        let dot = if module.is_root() { "" } else { "." };
        Fact::new(kind, format_args!("{module}{dot}{own}{}", item.key.clone().unwrap_or_default()), span)
    }
}

/// For all instances in all instances of the module.
pub(super) fn node_fact(graph: &Graph<'_>, id: NodeId) -> Fact {
    let (name, span) = graph.describe(id);
    let (kind, span) = match &graph.nodes[id].kind {
        Kind::Call | Kind::Closed => ("module", span),
        Kind::Variable(variable) => ("variable", Some(variable.span)),
        Kind::Local(_) => ("local", span),
        Kind::Output(_) => ("output", span),
        Kind::Block(block) => (block.mode().keyword(), span),
        Kind::Triggers(_) | Kind::Knot => ("resource", span),
        Kind::Provider(_) => ("provider", span),
        Kind::Check(_) => ("check", span),
    };
    Fact::new(kind, name, span)
}

/// With the marks of all around it. A part of an unknown is unknown.
pub(super) fn part(value: &Value, path: &[Step]) -> Option<Value> {
    path.iter().try_fold(value.clone(), |outer, step| {
        let inner = if outer.is_known() { step.apply(&outer)?.clone() } else { Value::dynamic() };
        Some(inner.with_marks(outer.marks()))
    })
}
