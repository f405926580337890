//! The things that an explanation names: unlike a node, each lies in one instance of its module.

use oxisol_config::ModuleId;
use oxisol_engine::inspect::{Declaration, Graph, ModuleScope, NodeId};
use oxisol_model::{Fact, InstanceAddress, InstanceKey, ResourceAddress};
use oxisol_value::{Step, Value};

use crate::outline::Outline;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Item {
    /// A module's start stands for one of its instances, and its end for all that one instance of the parent calls.
    pub node: NodeId,
    /// The instance of the node's module. For a module's end, the instance of the parent.
    pub module_instance: usize,
    /// For a block, one of its instances; without it, all of them.
    pub key: Option<InstanceKey>,
}

impl Item {
    pub(super) fn new(node: NodeId, module_instance: usize) -> Self {
        Self { node, module_instance, key: None }
    }

    pub(super) fn instance(node: NodeId, module_instance: usize, key: InstanceKey) -> Self {
        Self { node, module_instance, key: Some(key) }
    }
}

impl Outline<'_> {
    pub(super) fn module_of(&self, item: &Item) -> ModuleId {
        self.graph.module_of(item.node)
    }

    pub(super) fn scope(&self, item: &Item) -> ModuleScope<'_> {
        let module = self.module_of(item);
        let module = match self.graph.declaration(item.node) {
            Declaration::ModuleEnd => self.graph.config().modules[module].parent.unwrap_or(module),
            _ => module,
        };
        self.evaluation().scope(module, item.module_instance)
    }

    pub(super) fn resource_address(&self, item: &Item) -> Option<ResourceAddress> {
        Some(self.graph.block(item.node)?.resource_in(self.scope(item).address()))
    }

    pub(super) fn instance_address(&self, item: &Item) -> Option<InstanceAddress> {
        Some(self.resource_address(item)?.instance(item.key.clone()?))
    }

    /// One item for each instance of a block whose instances are known, and otherwise the item itself.
    pub(super) fn instances(&self, item: &Item) -> Vec<Item> {
        match self.run.expansion(item.node, item.module_instance) {
            Some(all) if item.key.is_none() && !all.is_empty() => (0..all.len())
                .map(|position| Item::instance(item.node, item.module_instance, all.key(position)))
                .collect(),
            _ => vec![item.clone()],
        }
    }

    /// The value as references see it.
    pub(super) fn value(&self, item: &Item) -> Option<Value> {
        let evaluation = self.evaluation();
        let module = self.module_of(item);
        match self.graph.declaration(item.node) {
            Declaration::ModuleEnd => Some(evaluation.call_value(module, item.module_instance)),
            Declaration::ModuleStart if self.graph.config().modules[module].module.is_missing => Some(Value::dynamic()),
            Declaration::ModuleStart => {
                let mut outputs = Vec::new();
                for (name, id) in self.graph.outputs(module) {
                    outputs.push((name, evaluation.value(id, item.module_instance)?.clone()));
                }
                Some(Value::object(outputs))
            }
            _ => {
                let whole = evaluation.value(item.node, item.module_instance)?;
                match item.key.as_ref().and_then(InstanceKey::to_value) {
                    Some(key) => part(whole, &[Step::Index(key)]),
                    None => Some(whole.clone()),
                }
            }
        }
    }

    /// The item's address, and where it is declared.
    pub(super) fn fact(&self, item: &Item) -> Fact {
        let instance = self.scope(item).address();
        let module = &self.graph.config().modules[self.module_of(item)];
        let Fact { kind, name, span, .. } = node_fact(self.graph, item.node);
        // The node's name starts with the module's path, in place of which the instance's address goes.
        let own_name = match self.graph.declaration(item.node) {
            Declaration::ModuleStart => return Fact::new(kind, instance, span),
            Declaration::Provider => return Fact::new(kind, name, span),
            Declaration::ModuleEnd => &format!("module.{}", module.call_name),
            _ => name[module.path.to_string().len()..].trim_start_matches('.'),
        };
        let dot = if instance.is_root() { "" } else { "." };
        Fact::new(kind, format_args!("{instance}{dot}{own_name}{}", item.key.clone().unwrap_or_default()), span)
    }
}

/// For all instances in all instances of the module.
pub(super) fn node_fact(graph: Graph<'_>, id: NodeId) -> Fact {
    let (name, span) = graph.describe(id);
    match graph.declaration(id) {
        Declaration::ModuleStart | Declaration::ModuleEnd => Fact::new("module", name, span),
        Declaration::Variable(variable) => Fact::new("variable", name, variable.span),
        Declaration::Local(_) => Fact::new("local", name, span),
        Declaration::Output(_) => Fact::new("output", name, span),
        Declaration::Block(block) => Fact::new(block.mode().keyword(), name, span),
        Declaration::Internal => Fact::new("resource", name, span),
        Declaration::Provider => Fact::new("provider", name, span),
        Declaration::Check => Fact::new("check", name, span),
    }
}

/// The part at `path`, with the marks of all that lies around it. A part of an unknown is unknown.
pub(super) fn part(value: &Value, path: &[Step]) -> Option<Value> {
    let mut part = value.clone();
    for step in path {
        let inner = if part.is_known() { step.apply(&part)?.clone() } else { Value::dynamic() };
        part = inner.with_marks(part.marks());
    }
    Some(part)
}
