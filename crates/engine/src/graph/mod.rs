//! The static dependency graph: one node for each thing that a module declares, whatever its number of instances.
//!
//! A node stands for all its instances in all instances of its module, and what refers to it waits for them all. So
//! the graph's size follows the text of the configuration. An edge runs from what is needed to what needs it.

mod build;
mod create_before_destroy;
mod cycle;
mod cycle_groups;
mod dependencies;
mod deprecations;
mod dot;
mod link;
mod mention;
mod orphans;
mod paths;
mod references;
mod selection;
mod warnings;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use oxisol_config::{
    BoundBody, Check, Config, Import, Local, ModuleId, Output, ProviderBlock, ROOT, ReplaceTrigger, Resource, Selector,
    Variable,
};
use oxisol_model::{
    BlockAddress, Dependencies, Mode, ModuleInstance, ProviderAddress, ResourceAddress, ResourceName, ResourceType,
    Schema,
};
use oxisol_syntax::{Diagnostic, Diagnostics, Span};
use oxisol_value::{Path, Value};
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

pub(crate) use self::build::bind_block;
pub(crate) use self::create_before_destroy::StoredCreateBeforeDestroy;
pub(crate) use self::cycle::shortest_cycles;
pub(crate) use self::cycle_groups::CycleGroup;
pub use self::dot::Drawing;
pub(crate) use self::orphans::Orphans;
pub use self::paths::static_path;
pub use self::references::{ReferenceRole, ResolvedReference};
pub(crate) use self::selection::{Selection, is_named};
use crate::provision::BoundProvisioner;

pub type NodeId = NodeIndex;

pub(crate) struct Graph<'c> {
    pub config: &'c Config,
    pub nodes: DiGraph<Node<'c>, ()>,
    /// By module.
    pub symbols: Vec<Symbols<'c>>,
    pub providers: HashMap<ProviderAddress, NodeId>,
    /// Nothing is planned or applied by it, so providers may be missing.
    pub is_outline: bool,
    /// Wrong references that may never be evaluated, as in a `dynamic` block with no elements. Terraform accepts them
    /// until they are, and published modules have them.
    pub errors_if_evaluated: BTreeMap<(ModuleId, Span), Diagnostic>,
    references: references::References,
    pub cycle_groups: Vec<CycleGroup>,
    /// By member, and by the cycle group's own node.
    group_positions: HashMap<NodeId, usize>,
    /// Each node after all that it waits for.
    order: Vec<NodeId>,
    upstream: OnceCell<dependencies::Upstream>,
}

pub(crate) struct Node<'c> {
    pub module: ModuleId,
    pub kind: NodeKind<'c>,
}

pub(crate) enum NodeKind<'c> {
    /// Works out the instances of the module. Everything in the module waits for it.
    Call,
    /// Waits for everything in the module.
    Closed,
    Variable(&'c Variable),
    Local(&'c Local),
    Output(&'c Output),
    Block(Box<Block<'c>>),
    /// Decides which actions the changes of a resource trigger.
    Triggers(NodeId),
    Provider(Box<ProviderNode<'c>>),
    Check(&'c Check),
    /// Works out the instances of nodes that need each other.
    CycleGroup,
}

/// A block whose type a provider defines, matched to its schema.
pub(crate) struct Block<'c> {
    pub address: BlockAddress,
    pub config: &'c Resource,
    pub provider: Arc<ProviderAddress>,
    pub schema: Arc<Schema>,
    /// The provider is not installed, and `schema` has only what the body sets.
    pub is_guessed: bool,
    pub body: BoundBody,
    pub provider_meta: Option<Value>,
    pub provisioners: Vec<BoundProvisioner<'c>>,
    /// Each with the module that it is written in, the outermost first.
    pub imports: Vec<(ModuleId, &'c Import)>,
    /// What `depends_on` names.
    pub depends_on: Vec<NodeId>,
    /// Where the block names itself. That is an error only if it has an instance.
    pub self_reference: Option<Span>,
    /// Also in a provisioner or a postcondition, where that is no error.
    names_itself: bool,
    /// It is an action whose `config` refers to `caller`.
    pub uses_caller: bool,
    dependencies: OnceCell<Dependencies>,
}

impl Block<'_> {
    pub(crate) fn mode(&self) -> Mode {
        self.address.resource.mode
    }

    /// Whether it is a managed resource that exists outside the state, so that a refresh takes a request.
    pub(crate) fn calls_an_api(&self) -> bool {
        self.mode() == Mode::Managed && !self.provider.source.is_built_in()
    }

    pub(crate) fn resource_type(&self) -> ResourceType<'_> {
        let name = &self.address.resource.type_name;
        ResourceType { mode: self.mode(), name, schema: &self.schema, meta: self.provider_meta.as_ref() }
    }

    pub(crate) fn resource_in(&self, module: &ModuleInstance) -> ResourceAddress {
        ResourceAddress { module: module.clone(), name: self.address.resource.clone() }
    }

    /// Checks the attributes that an element of `replace_triggered_by` names in this block, as far as its first key.
    pub(crate) fn check_trigger_path(&self, trigger: &ReplaceTrigger) -> Result<(), Diagnostic> {
        if self.is_guessed {
            return Ok(());
        }
        let mut path = Path::new();
        for selector in &trigger.path {
            let Selector::Attribute(name) = selector else { break };
            path = path.attribute(name.clone());
        }
        paths::check_path(&self.schema.block, &path, &self.address.resource)
            .map_err(|error| error.at(trigger.expr.span))
    }

    pub(crate) fn condition_count(&self) -> usize {
        self.config.lifecycle.preconditions.len() + self.config.lifecycle.postconditions.len()
    }
}

pub(crate) struct ProviderNode<'c> {
    pub address: ProviderAddress,
    pub config: &'c ProviderBlock,
    /// Mistakes count only if something uses the provider.
    pub body: Result<BoundBody, Diagnostics>,
}

/// The nodes of one module, by name.
#[derive(Default)]
pub(crate) struct Symbols<'c> {
    pub call: NodeId,
    pub closed: NodeId,
    /// What the call's `depends_on` names.
    pub depends_on: Vec<NodeId>,
    pub variables: HashMap<&'c str, NodeId>,
    pub locals: HashMap<&'c str, NodeId>,
    pub outputs: BTreeMap<&'c str, NodeId>,
    pub blocks: HashMap<&'c ResourceName, NodeId>,
    /// The schemas of the blocks that do not fit them, and so have no node.
    pub unfitting_schemas: HashMap<&'c ResourceName, Arc<Schema>>,
}

impl<'c> Graph<'c> {
    /// Fails if the reference at `span`, which is now used, is one of [`Graph::errors_if_evaluated`].
    #[inline]
    pub(crate) fn check_evaluated_reference(
        &self,
        module: ModuleId,
        span: impl FnOnce() -> Span,
    ) -> Result<(), Diagnostic> {
        if self.errors_if_evaluated.is_empty() {
            return Ok(());
        }
        self.errors_if_evaluated.get(&(module, span())).cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.node_count()
    }

    pub(crate) fn block(&self, id: NodeId) -> Option<&Block<'c>> {
        match &self.nodes[id].kind {
            NodeKind::Block(block) => Some(block),
            _ => None,
        }
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = (NodeId, &Block<'c>)> {
        self.nodes.node_indices().filter_map(|id| Some((id, self.block(id)?)))
    }

    pub(crate) fn find_block(&self, address: &BlockAddress) -> Option<NodeId> {
        self.symbols[self.config.find(&address.module)?].blocks.get(&address.resource).copied()
    }

    /// The block that declares a resource in every instance of its module.
    pub(crate) fn block_of(&self, resource: &ResourceAddress) -> Option<NodeId> {
        let module = self.config.descend(ROOT, resource.module.0.iter().map(|step| &step.name))?;
        self.symbols[module].blocks.get(&resource.name).copied()
    }

    /// The nodes that `id` needs directly.
    pub(crate) fn needs(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.nodes.neighbors_directed(id, Direction::Incoming)
    }

    /// `starts`, and all that `next` leads to from them.
    pub(crate) fn closure<I: IntoIterator<Item = NodeId>>(
        &self,
        starts: impl IntoIterator<Item = NodeId>,
        next: impl Fn(NodeId) -> I,
    ) -> FixedBitSet {
        let mut reached = FixedBitSet::with_capacity(self.len());
        let mut pending: Vec<NodeId> = starts.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !reached.put(id.index()) {
                pending.extend(next(id));
            }
        }
        reached
    }

    /// `starts`, and all that they need.
    pub(crate) fn with_needs(&self, starts: impl IntoIterator<Item = NodeId>) -> FixedBitSet {
        self.closure(starts, |id| self.needs(id))
    }

    /// `starts`, and all that needs them.
    pub(crate) fn with_dependents(&self, starts: impl IntoIterator<Item = NodeId>) -> FixedBitSet {
        self.closure(starts, |id| self.nodes.neighbors(id))
    }

    /// `starts`, and what must be evaluated for them where resources come from the state, except the `changing` ones.
    pub(crate) fn needed_from_state(
        &self,
        starts: impl IntoIterator<Item = NodeId>,
        changing: impl Fn(NodeId) -> bool,
    ) -> FixedBitSet {
        self.closure(starts, |id| match self.block(id) {
            Some(block)
                if matches!(block.mode(), Mode::Managed | Mode::Data)
                    && !changing(id)
                    && !self.is_evaluated_by_group(id) =>
            {
                vec![self.symbols[self.nodes[id].module].call]
            }
            _ => self.needs(id).collect(),
        })
    }

    /// The same nodes with other weights, for the scheduler. Indexes stay as they are.
    pub(crate) fn tasks<T, E: Default>(&self, task: impl Fn(NodeId) -> T) -> DiGraph<T, E> {
        let mut tasks = self.nodes.filter_map(|id, _| Some(task(id)), |_, ()| None);
        for (earlier, later) in self.waits() {
            tasks.add_edge(earlier, later, E::default());
        }
        tasks
    }

    /// A node's name for people, and where it is declared.
    pub(crate) fn describe(&self, id: NodeId) -> (String, Option<Span>) {
        let node = &self.nodes[id];
        let path = &self.config.modules[node.module].path;
        let (name, span) = match &node.kind {
            NodeKind::Call | NodeKind::Closed => {
                return (path.to_string(), self.config.call(node.module).map(|call| call.span));
            }
            NodeKind::CycleGroup => return (String::new(), None),
            NodeKind::Provider(provider) => return (provider.address.to_string(), Some(provider.config.span)),
            NodeKind::Triggers(resource) => return self.describe(*resource),
            NodeKind::Block(block) => (block.address.resource.to_string(), block.config.span),
            NodeKind::Variable(variable) => {
                let argument = self.config.call(node.module).and_then(|call| call.arguments.get(&variable.name));
                (format!("var.{}", variable.name), argument.map_or(variable.span, |argument| argument.expr.span))
            }
            NodeKind::Local(local) => (format!("local.{}", local.name), local.span),
            NodeKind::Output(output) => (format!("output.{}", output.name), output.span),
            NodeKind::Check(check) => (format!("check.{}", check.name), check.span),
        };
        (if path.is_root() { name } else { format!("{path}.{name}") }, Some(span))
    }
}
