//! Refreshes a block's objects before the walk reaches the block.
//!
//! A read needs only the stored object and a configured provider, and none of the values that the block refers to. So
//! in a chain `vpc → subnet → server` all three are read at once, and the walk then finds the answers waiting. But a
//! data source or an ephemeral resource may write a file or open a tunnel that the read needs. So a read still waits
//! for those that its block depends on, however indirectly.
//!
//! Reading ahead changes only *when* an object is read. Whichever of the two comes first does the read: the task here,
//! or the walk. An answer and its diagnostics are kept aside until the walk takes them, so a block that the walk never
//! reaches leaves no trace in the plan.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use oxisol_model::{DeposedKey, InstanceAddress, InstanceKey, Mode};
use oxisol_syntax::Diagnostics;
use petgraph::graph::DiGraph;
use tokio::sync::Mutex;

use super::{Refreshed, Stored};
use crate::graph::{Block, Graph, NodeId, NodeKind};
use crate::plan::orphans::Leftover;
use crate::plan::{Owner, Planner, Task};
use crate::resource::Subject;
use crate::schedule::{self, Chains, Outcome};

#[derive(Default)]
pub(in crate::plan) struct RefreshesAhead {
    /// By node. It is not set if nothing is read ahead.
    chains: OnceCell<Chains>,
    slots: RefCell<HashMap<ObjectAddress, Rc<Mutex<Slot>>>>,
    /// After a failure, the walk may never reach the blocks that are still to be read.
    is_stopped: Cell<bool>,
}

type ObjectAddress = (InstanceAddress, Option<DeposedKey>);

/// It is locked while its object is being read ahead.
#[derive(Default)]
enum Slot {
    #[default]
    Unread,
    Read(Box<Answer>),
    Taken,
}

struct Answer {
    provider_key: InstanceKey,
    refreshed: Outcome<Refreshed>,
    diagnostics: Diagnostics,
}

impl RefreshesAhead {
    pub(in crate::plan) fn stop(&self) {
        self.is_stopped.set(true);
    }

    /// The objects that most of the plan waits for are read first, so that planning them overlaps with the other reads.
    pub(super) fn priority(&self, graph: &Graph<'_>, address: &InstanceAddress) -> u32 {
        let Some(chains) = self.chains.get() else {
            return 0;
        };
        graph.block_of(&address.resource).map_or(0, |id| chains.through(id).remaining)
    }

    fn slot(&self, address: &InstanceAddress, deposed: Option<&DeposedKey>) -> Rc<Mutex<Slot>> {
        self.slots.borrow_mut().entry((address.clone(), deposed.cloned())).or_default().clone()
    }
}

impl Planner<'_> {
    /// Adds a task for each block whose objects can be read ahead. `tasks` starts with one for each node of the graph.
    pub(in crate::plan) fn add_refreshes_ahead(&self, tasks: &mut DiGraph<Task, ()>) {
        let graph = self.walk.graph;
        let blocks = self.blocks_to_refresh_ahead();
        if blocks.is_empty() {
            return;
        }
        let is_block = |task: &Task| matches!(task, Task::Node(id) if graph.block(*id).is_some());
        self.refreshes_ahead.chains.get_or_init(|| Chains::of(tasks, is_block));

        // Each node gets a barrier that opens once the data sources and ephemeral resources before the node are done.
        // The barriers mirror the graph, so this takes one edge for each of its edges.
        let barriers: Vec<_> = (0..graph.len()).map(|_| tasks.add_node(Task::Barrier)).collect();
        for (earlier, later) in graph.waits() {
            let awaited = if may_prepare_reads(graph, earlier) { earlier } else { barriers[earlier.index()] };
            tasks.add_edge(awaited, barriers[later.index()], ());
        }
        for (id, block) in blocks {
            let task = tasks.add_node(Task::RefreshAhead(id));
            tasks.add_edge(barriers[id.index()], task, ());
            if let Some(provider) = graph.providers.get(&*block.provider) {
                tasks.add_edge(*provider, task, ());
            }
        }
    }

    /// The blocks for which it is clear in advance which objects the plan will refresh.
    fn blocks_to_refresh_ahead(&self) -> Vec<(NodeId, &Block<'_>)> {
        let graph = self.walk.graph;
        // A test may override an instance, or a whole module.
        if self.walk.engine.host.is_test {
            return Vec::new();
        }
        let mut undecided = if self.walk.may_defer {
            may_be_deferred(graph, self.options.defers_unknown_providers)
        } else {
            FixedBitSet::new()
        };
        // Among blocks that refer to each other, only the walk finds out which instance needs which.
        for group in &graph.cycle_groups {
            if !self.selection.is_everything() || group.members.iter().any(|id| may_prepare_reads(graph, *id)) {
                undecided.extend(group.members.iter().map(|id| id.index()));
            }
        }
        let mut blocks = Vec::new();
        for (id, block) in graph.blocks() {
            if block.calls_an_api()
                && self.selection.has_node(id)
                && !undecided.contains(id.index())
                && self.stored_by_block.contains_key(&block.address)
            {
                blocks.push((id, block));
            }
        }
        blocks
    }

    /// Never fails. It is for the walk to report what went wrong, if it gets that far.
    pub(in crate::plan) async fn refresh_ahead(&self, id: NodeId) -> Outcome {
        let graph = self.walk.graph;
        let Some(block) = graph.block(id) else {
            return Ok(());
        };
        let is_selected = self.selection.instance_filter(graph, id);
        let objects = self.stored_objects(&block.address).filter(|object| match object.deposed {
            None => is_selected(&object.address),
            Some(_) => self.selection.names(&object.address),
        });
        let refresh = async |object: Leftover<'_>| {
            self.refresh_object_ahead(block, &object).await;
            Ok(())
        };
        schedule::for_each(objects, self.walk.limits.refreshes_at_once(), refresh).await
    }

    async fn refresh_object_ahead(&self, block: &Block<'_>, object: &Leftover<'_>) {
        let walk = self.walk;
        let ahead = &self.refreshes_ahead;
        let is_wanted = || !ahead.is_stopped.get();
        let owner = Owner { provider: block.provider.clone(), key: object.instance.provider_key.clone() };
        if !is_wanted() || !walk.connections.exists(&owner.provider, &owner.key) {
            return;
        }
        let Ok(provider) = walk.connections.provider_of(&object.address, &owner.provider, &owner.key).await else {
            return ahead.stop();
        };
        let slot = ahead.slot(&object.address, object.deposed);
        let mut slot = slot.lock().await;
        if !matches!(*slot, Slot::Unread) {
            return;
        }

        let reporter = walk.reporter.aside();
        let subject = Subject { reporter: &reporter, ..Subject::of_block(walk, block, &object.address) };
        let stored =
            Stored { subject, provider: &*provider, owner: &owner, deposed: object.deposed, object: object.object };
        let refreshed = self.upgrade_and_read(stored, is_wanted).await;
        let mut diagnostics = reporter.take();
        if refreshed.is_err() {
            ahead.stop();
            if !diagnostics.has_errors() {
                // The read never started.
                return;
            }
            // Only one error has the output of a crash, and the others refer to it.
            if provider.process().is_some_and(|process| process.has_crashed) {
                walk.reporter.report(std::mem::take(&mut diagnostics));
            }
        }
        *slot = Slot::Read(Box::new(Answer { provider_key: owner.key, refreshed, diagnostics }));
    }

    /// Waits for a read that is under way. With `None`, the object is the caller's to read.
    pub(super) async fn take_refresh_ahead(&self, stored: Stored<'_>) -> Option<Outcome<Refreshed>> {
        self.refreshes_ahead.chains.get()?;
        let slot = self.refreshes_ahead.slot(stored.subject.address, stored.deposed);
        let Slot::Read(mut answer) = std::mem::replace(&mut *slot.lock().await, Slot::Taken) else {
            return None;
        };
        // The configuration has given the instance to another instance of its provider.
        if answer.provider_key != stored.owner.key {
            return None;
        }
        // The blocks before this one have been evaluated since, and may have had more secrets.
        for diagnostic in answer.diagnostics.iter_mut() {
            self.walk.engine.secrets.given.hide_in(diagnostic);
        }
        self.walk.reporter.report(answer.diagnostics);
        Some(answer.refreshed)
    }
}

fn may_prepare_reads(graph: &Graph<'_>, id: NodeId) -> bool {
    graph.block(id).is_some_and(|block| matches!(block.mode(), Mode::Data | Mode::Ephemeral))
}

/// The nodes whose instances or imports may turn out to be unknown, and all that depends on them.
fn may_be_deferred(graph: &Graph<'_>, defers_unknown_providers: bool) -> FixedBitSet {
    let may_be_unknown = |id: &NodeId| {
        let node = &graph.nodes[*id];
        match &node.kind {
            NodeKind::Block(block) => block.config.repetition.expr().is_some() || !block.imports.is_empty(),
            NodeKind::Call => graph.config.call(node.module).is_some_and(|call| call.repetition.expr().is_some()),
            NodeKind::Provider(provider) => {
                provider.config.for_each.is_some() || (defers_unknown_providers && graph.needs(*id).next().is_some())
            }
            _ => false,
        }
    };
    graph.with_dependents(graph.nodes.node_indices().filter(may_be_unknown))
}
