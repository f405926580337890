//! The dependency graph, for reading.

use std::sync::Arc;

use oxisol_config::{BoundBody, Config, Local, ModuleId, Output, Resource, Variable};
use oxisol_model::{BlockAddress, Mode, ModuleInstance, ProviderAddress, ResourceAddress, ResourceName, Schema};
use oxisol_syntax::{Span, Traversal};

use crate::graph::{self, NodeId, NodeKind, ResolvedReference};

/// It has one node for each thing that a module declares, however many instances that has.
#[derive(Clone, Copy)]
pub struct Graph<'e>(pub(super) &'e graph::Graph<'e>);

/// What a node stands for.
#[derive(Clone, Copy)]
pub enum Declaration<'e> {
    /// The start of a module, which works out its instances. Everything in the module waits for it.
    ModuleStart,
    /// The end of a module, which waits for everything in it.
    ModuleEnd,
    Variable(&'e Variable),
    Local(&'e Local),
    Output(&'e Output),
    Block(Block<'e>),
    Provider,
    Check,
    /// A step of the engine's own, which no block declares.
    Internal,
}

/// A resource, a data source or another block whose type a provider defines, matched to its schema.
#[derive(Clone, Copy)]
pub struct Block<'e> {
    pub address: &'e BlockAddress,
    pub config: &'e Resource,
    pub provider: &'e ProviderAddress,
    pub schema: &'e Arc<Schema>,
    /// The provider is not installed, and `schema` has only what the body sets.
    pub is_guessed: bool,
    pub body: &'e BoundBody,
}

impl<'e> Block<'e> {
    pub(super) fn of(block: &'e graph::Block<'e>) -> Self {
        Self {
            address: &block.address,
            config: block.config,
            provider: &block.provider,
            schema: &block.schema,
            is_guessed: block.is_guessed,
            body: &block.body,
        }
    }

    pub fn mode(self) -> Mode {
        self.address.resource.mode
    }

    pub fn resource_in(self, module: &ModuleInstance) -> ResourceAddress {
        ResourceAddress { module: module.clone(), name: self.address.resource.clone() }
    }
}

/// Nodes.
impl<'e> Graph<'e> {
    pub fn config(self) -> &'e Config {
        self.0.config
    }

    pub fn nodes(self) -> impl Iterator<Item = NodeId> + use<> {
        self.0.nodes.node_indices()
    }

    pub fn module_of(self, id: NodeId) -> ModuleId {
        self.0.nodes[id].module
    }

    pub fn declaration(self, id: NodeId) -> Declaration<'e> {
        match &self.0.nodes[id].kind {
            NodeKind::Call => Declaration::ModuleStart,
            NodeKind::Closed => Declaration::ModuleEnd,
            NodeKind::Variable(variable) => Declaration::Variable(variable),
            NodeKind::Local(local) => Declaration::Local(local),
            NodeKind::Output(output) => Declaration::Output(output),
            NodeKind::Block(block) => Declaration::Block(Block::of(block)),
            NodeKind::Provider(_) => Declaration::Provider,
            NodeKind::Check(_) => Declaration::Check,
            NodeKind::Triggers(_) | NodeKind::CycleGroup => Declaration::Internal,
        }
    }

    pub fn block(self, id: NodeId) -> Option<Block<'e>> {
        self.0.block(id).map(Block::of)
    }

    pub fn blocks(self) -> impl Iterator<Item = (NodeId, Block<'e>)> {
        self.0.blocks().map(|(id, block)| (id, Block::of(block)))
    }

    /// A node's address for people, without instance keys, and where it is declared or given its value.
    pub fn describe(self, id: NodeId) -> (String, Option<Span>) {
        self.0.describe(id)
    }
}

/// Finding nodes by name.
impl<'e> Graph<'e> {
    pub fn module_start(self, module: ModuleId) -> NodeId {
        self.0.symbols[module].call
    }

    pub fn module_end(self, module: ModuleId) -> NodeId {
        self.0.symbols[module].closed
    }

    pub fn variable(self, module: ModuleId, name: &str) -> Option<NodeId> {
        self.0.symbols[module].variables.get(name).copied()
    }

    /// In no particular order.
    pub fn variables(self, module: ModuleId) -> impl Iterator<Item = NodeId> {
        self.0.symbols[module].variables.values().copied()
    }

    pub fn local(self, module: ModuleId, name: &str) -> Option<NodeId> {
        self.0.symbols[module].locals.get(name).copied()
    }

    pub fn output(self, module: ModuleId, name: &str) -> Option<NodeId> {
        self.0.symbols[module].outputs.get(name).copied()
    }

    /// Sorted by name.
    pub fn outputs(self, module: ModuleId) -> impl Iterator<Item = (&'e str, NodeId)> {
        self.0.symbols[module].outputs.iter().map(|(name, id)| (*name, *id))
    }

    pub fn block_named(self, module: ModuleId, name: &ResourceName) -> Option<NodeId> {
        self.0.symbols[module].blocks.get(name).copied()
    }

    /// The schema of a block's type, even if the block does not fit it.
    pub fn schema_of(self, module: ModuleId, name: &ResourceName) -> Option<&'e Arc<Schema>> {
        match self.block_named(module, name) {
            Some(id) => Some(self.block(id)?.schema),
            None => self.0.symbols[module].unfitting_schemas.get(name),
        }
    }

    /// The block that declares a resource in every instance of its module.
    pub fn block_of(self, resource: &ResourceAddress) -> Option<NodeId> {
        self.0.block_of(resource)
    }
}

/// References and edges.
impl<'e> Graph<'e> {
    /// The references that a node's expressions make. The arguments of a module call belong to the variables.
    pub fn references(self, id: NodeId) -> &'e [ResolvedReference] {
        self.0.references(id)
    }

    /// What a traversal that is written in `module` refers to. `None` if it is no reference, as when it starts with
    /// the iterator of a `dynamic` block.
    pub fn resolved(self, module: ModuleId, traversal: &Traversal) -> Option<&'e ResolvedReference> {
        self.0.resolved(module, traversal)
    }

    /// The nodes that `id` needs directly.
    pub fn needs(self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.0.needs(id)
    }

    /// The nodes that need `id` directly.
    pub fn needed_by(self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.0.nodes.neighbors(id)
    }

    /// `starts` and all that they need, sorted.
    pub fn with_needs(self, starts: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        self.0.with_needs(starts).ones().map(NodeId::new).collect()
    }

    /// `starts` and all that need them, sorted.
    pub fn with_dependents(self, starts: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        self.0.closure(starts, |id| self.needed_by(id)).ones().map(NodeId::new).collect()
    }

    /// The resources that `id` depends on, directly or not.
    pub fn upstream_resources(self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.0.upstream_resources(id)
    }

    /// Whether the two nodes need each other, so that their instances are put in order one by one.
    pub fn share_cycle(self, one: NodeId, other: NodeId) -> bool {
        self.0.in_same_group(one, other)
    }
}
