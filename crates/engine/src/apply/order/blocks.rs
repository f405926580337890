//! Applies the [rules](super::rules) to the state's `dependencies`.
//!
//! Those name whole blocks, with no keys, and are transitive: a server lists its subnet and also its network. So each
//! operation is ordered directly against all operations on each block that it lists. With 1,000 servers and 1,000
//! subnets that would be a million edges. Instead, operations that are alike form a [`Batch`] between two barriers,
//! and one edge orders two batches:
//!
//! ```text
//!         ┌─ delete server[0] ─┐                  ┌─ delete subnet[0] ─┐
//! start ──┼─ delete server[1] ─┼── end ── start ──┼─ delete subnet[1] ─┼── end
//!         └─ …                ─┘                  └─ …                ─┘
//! ```

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use oxisol_model::{BlockAddress, Dependencies, ModuleInstance, Plan, ProviderAddress};
use petgraph::graph::NodeIndex;

use super::changes::Step;
use super::rules::{Effect, First, Priority, goes_first};
use super::{Operation, Operations, require};
use crate::graph::{Graph, Orphans};

/// A block that has operations.
struct ChangedBlock<'p> {
    address: BlockAddress,
    provider: &'p ProviderAddress,
    is_declared: bool,
    /// By the instance of the block's module.
    batches: BTreeMap<&'p ModuleInstance, Vec<Batch>>,
    /// The changed blocks that the configuration makes this one depend on.
    declared: FixedBitSet,
    /// The changed blocks that at least one of its batches lists.
    listed: FixedBitSet,
}

/// The operations on one resource that have the same effect and the same dependencies.
struct Batch {
    effect: Effect,
    dependencies: Dependencies,
    /// Those of `dependencies` that have operations, by their position among the changed blocks.
    listed: FixedBitSet,
    source: Source,
    start: NodeIndex,
    end: NodeIndex,
}

/// Where the dependencies of a batch come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    OwnObjects,
    /// For new objects and reads, of which the state knows nothing.
    Configuration,
    /// Terraform orders a deposed object as if it were the instance's current one. So it is in a second batch, for that.
    CurrentObjects,
}

impl Batch {
    /// The barrier by which another batch is ordered against this one, which is its dependency.
    fn barrier_facing(&self, first: First) -> NodeIndex {
        match first {
            First::Dependent => self.start,
            First::Dependency => self.end,
        }
    }
}

pub(super) fn add(operations: &mut Operations, graph: &Graph<'_>, plan: &Plan, steps: &[Step<'_>]) {
    let blocks = form_batches(operations, graph, plan, steps);
    let mut linker = Linker { operations, blocks: &blocks, shared_barriers: HashMap::default() };
    for (position, block) in blocks.iter().enumerate() {
        for (module, batches) in &block.batches {
            for batch in batches {
                let dependent = Dependent { block: position, module, batch };
                for dependency in batch.listed.ones() {
                    linker.link(dependent, dependency);
                }
            }
        }
    }
}

fn form_batches<'p>(
    operations: &mut Operations,
    graph: &Graph<'_>,
    plan: &Plan,
    steps: &[Step<'p>],
) -> Vec<ChangedBlock<'p>> {
    let resources = || steps.chunk_by(|one, next| one.change.address.resource == next.change.address.resource);

    let mut blocks = Vec::new();
    let mut positions: HashMap<BlockAddress, usize> = HashMap::default();
    for steps in resources() {
        let change = steps[0].change;
        positions.entry(change.address.resource.block()).or_insert_with_key(|address| {
            blocks.push(ChangedBlock {
                address: address.clone(),
                provider: &change.provider,
                is_declared: graph.find_block(address).is_some(),
                batches: BTreeMap::new(),
                declared: FixedBitSet::new(),
                listed: FixedBitSet::new(),
            });
            blocks.len() - 1
        });
    }
    let changed_among = |dependencies: &Dependencies| -> FixedBitSet {
        dependencies.iter().filter_map(|address| positions.get(address).copied()).collect()
    };

    let orphans = Orphans::among(graph, positions.keys());
    let mut declared_by_block = Vec::new();
    for block in &mut blocks {
        let declared =
            graph.find_block(&block.address).map(|id| orphans.added_to_dependencies(graph, id)).unwrap_or_default();
        block.declared = changed_among(&declared);
        declared_by_block.push(declared);
    }

    for steps in resources() {
        let position = positions[&steps[0].change.address.resource.block()];
        let declared = &declared_by_block[position];
        // Moves can make an object list its own block, which orders nothing.
        let listed_by =
            |dependencies: &Dependencies| changed_among(dependencies).ones().filter(|it| *it != position).collect();
        for step in steps {
            let mut join =
                |source, dependencies| blocks[position].join(operations, step, source, dependencies, listed_by);
            match step.stored {
                Some(stored) => join(Source::OwnObjects, &stored.dependencies),
                None => join(Source::Configuration, declared),
            }
            if step.change.deposed.is_some() {
                let current = plan.prior_state.instance(&step.change.address).and_then(|it| it.current.as_ref());
                join(Source::CurrentObjects, current.map_or(declared, |current| &current.dependencies));
            }
        }
    }
    blocks
}

impl<'p> ChangedBlock<'p> {
    /// Puts an operation into the batch of those that are like it. `listed_by` gives a new batch its `listed`.
    fn join(
        &mut self,
        operations: &mut Operations,
        step: &Step<'p>,
        source: Source,
        dependencies: &Dependencies,
        listed_by: impl Fn(&Dependencies) -> FixedBitSet,
    ) {
        let batches = self.batches.entry(&step.change.address.resource.module).or_default();
        let is_alike = |batch: &Batch| {
            batch.effect == step.effect && batch.source == source && batch.dependencies == *dependencies
        };
        let found = batches.iter().position(is_alike).unwrap_or(batches.len());
        if found == batches.len() {
            let listed = listed_by(dependencies);
            if source != Source::CurrentObjects {
                self.listed.union_with(&listed);
            }
            let start = operations.add_node(Operation::Barrier);
            let end = operations.add_node(Operation::Barrier);
            batches.push(Batch { effect: step.effect, dependencies: dependencies.clone(), listed, source, start, end });
        }
        require(operations, batches[found].start, step.operation);
        require(operations, step.operation, batches[found].end);
    }
}

/// A batch, as the dependent of others.
#[derive(Clone, Copy)]
struct Dependent<'b> {
    block: usize,
    module: &'b ModuleInstance,
    batch: &'b Batch,
}

/// Picks some of the batches of a dependency, in all instances of its module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Choice {
    block: usize,
    effect: Effect,
    filter: Filter,
}

/// Where two blocks list each other, tells apart the batches that list the dependent block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Filter {
    All,
    Listing(usize),
    NotListing(usize),
}

impl Choice {
    fn picks(self, batch: &Batch) -> bool {
        let passes_filter = match self.filter {
            Filter::All => true,
            Filter::Listing(block) => batch.listed.contains(block),
            Filter::NotListing(block) => !batch.listed.contains(block),
        };
        // A deposed object is a dependency through its own batch.
        batch.effect == self.effect && batch.source != Source::CurrentObjects && passes_filter
    }
}

struct Linker<'l> {
    operations: &'l mut Operations,
    blocks: &'l [ChangedBlock<'l>],
    /// One barrier before, or after, all the batches of a choice. `None` if it picks no batch.
    shared_barriers: HashMap<(Choice, First), Option<NodeIndex>>,
}

impl Linker<'_> {
    /// Orders a batch against the batches of one block that it depends on.
    fn link(&mut self, dependent: Dependent<'_>, dependency: usize) {
        let is_declared = self.blocks[dependent.block].declared.contains(dependency);
        let is_mutual = is_declared && self.blocks[dependency].listed.contains(dependent.block);
        let priority = if is_declared { Priority::DeclaredDependency } else { Priority::AppliedDependency };

        for effect in Effect::ALL {
            let choice = Choice { block: dependency, effect, filter: Filter::All };
            if is_mutual {
                // Only the objects that list this block contradict it, so only the edges to those are in doubt.
                let listing = Choice { filter: Filter::Listing(dependent.block), ..choice };
                let others = Choice { filter: Filter::NotListing(dependent.block), ..choice };
                self.link_to_choice(dependent, listing, Priority::ReversedDependency);
                self.link_to_choice(dependent, others, priority);
            } else {
                self.link_to_choice(dependent, choice, priority);
            }
        }
    }

    fn link_to_choice(&mut self, dependent: Dependent<'_>, choice: Choice, priority_of_deletes: Priority) {
        let batch = dependent.batch;
        let Some(first) = goes_first(batch.effect, choice.effect) else {
            return;
        };
        let own_block = &self.blocks[dependent.block];
        let other_block = &self.blocks[choice.block];
        let priority = self.priority(dependent, choice, priority_of_deletes);

        // Within one module, `module.m[0]` has nothing to do with `module.m[1]`.
        if own_block.address.module == other_block.address.module {
            for other in other_block.batches.get(dependent.module).into_iter().flatten() {
                if choice.picks(other) {
                    self.add_edge(batch, other.barrier_facing(first), first, priority);
                }
            }
        } else if let Some(barrier) = self.shared_barrier(choice, first) {
            self.add_edge(batch, barrier, first, priority);
        }
    }

    /// `of_deletes` holds in the plain case: both operations are deletes, through one provider configuration.
    fn priority(&self, dependent: Dependent<'_>, choice: Choice, of_deletes: Priority) -> Priority {
        let batch = dependent.batch;
        let own_block = &self.blocks[dependent.block];
        let other_block = &self.blocks[choice.block];

        let is_new_and_on_orphan = batch.source == Source::Configuration && !other_block.is_declared;
        let forgets = batch.effect == Effect::Forget || choice.effect == Effect::Forget;
        if is_new_and_on_orphan || forgets || batch.source == Source::CurrentObjects {
            return Priority::Precaution;
        }

        let are_deletes = batch.effect.is_delete() && choice.effect.is_delete();
        let priority = if are_deletes { of_deletes } else { Priority::DeleteAndCreate };
        if own_block.provider == other_block.provider {
            priority
        } else if priority == Priority::AppliedDependency {
            Priority::AppliedAcrossProviders
        } else {
            Priority::AcrossProviders
        }
    }

    fn add_edge(&mut self, dependent: &Batch, dependency: NodeIndex, first: First, priority: Priority) {
        match first {
            First::Dependent => self.operations.add_edge(dependent.end, dependency, priority),
            First::Dependency => self.operations.add_edge(dependency, dependent.start, priority),
        };
    }

    /// A block has batches in each instance of its module. All its dependents in other modules reach them through one
    /// barrier.
    fn shared_barrier(&mut self, choice: Choice, first: First) -> Option<NodeIndex> {
        if let Some(barrier) = self.shared_barriers.get(&(choice, first)) {
            return *barrier;
        }
        let mut barrier = None;
        for batch in self.blocks[choice.block].batches.values().flatten() {
            if !choice.picks(batch) {
                continue;
            }
            let shared = *barrier.get_or_insert_with(|| self.operations.add_node(Operation::Barrier));
            match first {
                First::Dependent => require(self.operations, shared, batch.start),
                First::Dependency => require(self.operations, batch.end, shared),
            }
        }
        self.shared_barriers.insert((choice, first), barrier);
        barrier
    }
}
