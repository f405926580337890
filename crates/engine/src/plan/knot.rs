//! Plans the instances of a knot, each once those that it refers to are planned.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use oxisol_model::{Action, ImportKey, InstanceAddress, Mode, StoredObject};
use oxisol_value::Value;

use super::Planner;
use crate::graph::{Knot, NodeId};
use crate::resource::Instance;
use crate::schedule::Outcome;
use crate::walk::{Needs, Source};

struct KnotPlanner<'k> {
    planner: &'k Planner<'k>,
    /// By block.
    imports: HashMap<NodeId, HashMap<InstanceAddress, ImportKey>>,
    /// By block, and only those outside the knot.
    read_blockers: HashMap<NodeId, Vec<NodeId>>,
    /// The instances that `-exclude` names, and those that need them.
    excluded: RefCell<HashSet<InstanceAddress>>,
}

impl Planner<'_> {
    pub(super) async fn knot(&self, knot: &Knot) -> Outcome {
        let (walk, graph) = (self.walk, self.walk.graph);
        let mut source = KnotPlanner {
            planner: self,
            imports: HashMap::default(),
            read_blockers: HashMap::default(),
            excluded: RefCell::default(),
        };
        for (id, block) in graph.blocks_of(knot) {
            source.imports.insert(id, self.imports(id, block, None)?);
            if block.mode() == Mode::Data {
                let outside = graph.read_blockers(id).into_iter().filter(|other| !graph.share_knot(id, *other));
                source.read_blockers.insert(id, outside.collect());
            }
        }
        let filters: HashMap<_, _> =
            graph.blocks_of(knot).map(|(id, _)| (id, self.selection.instance_filter(graph, id))).collect();
        walk.open_knot(knot);
        walk.settle_instances(knot, &source, |id, address| filters[&id](address)).await?;
        walk.close_knot(knot, &|instance: &Instance<'_>| self.unplanned_value(instance.subject())).await?;
        let mut outcome = Ok(());
        for (id, block) in graph.blocks_of(knot) {
            outcome = self.block(id, block).await.and(outcome);
        }
        outcome
    }

    /// What the state is to record for an object until its change, if it has one, is applied.
    pub(super) fn instance_dependencies(
        &self,
        address: &InstanceAddress,
        stored: &StoredObject,
        is_unchanged: bool,
    ) -> Arc<[InstanceAddress]> {
        let needs = self.instance_needs.borrow();
        // Terraform and OpenTofu drop the records when they write a state.
        let is_unrecorded = || {
            let mut objects = self.stored.instances().flat_map(|(.., instance)| instance.objects());
            objects.all(|(_, object)| object.instance_dependencies.is_empty())
        };
        match needs.get(address) {
            Some(needed) if is_unchanged || *self.is_order_unrecorded.get_or_init(is_unrecorded) => {
                needed.iter().filter(|it| it.mode() == Mode::Managed).cloned().collect()
            }
            None if is_unchanged => Arc::default(),
            _ => stored.instance_dependencies.clone(),
        }
    }

    fn has_pending_change(&self, address: &InstanceAddress) -> bool {
        let Some(block) = self.walk.graph.block_of(&address.resource).map(|id| &self.blocks[id.index()]) else {
            return false;
        };
        block.positions.borrow().get(address).is_some_and(|at| block.changes.borrow()[*at].action != Action::NoOp)
    }
}

impl Source for KnotPlanner<'_> {
    const EVALUATES: bool = true;

    async fn value(&self, instance: &Instance<'_>, Needs { instances, is_deferred }: Needs) -> Outcome<Value> {
        let (planner, address) = (self.planner, &instance.address);
        if planner.selection.excludes(address) || instances.iter().any(|it| self.excluded.borrow().contains(it)) {
            self.excluded.borrow_mut().insert(address.clone());
            return planner.unplanned_value(instance.subject());
        }
        if is_deferred && planner.walk.may_defer {
            return planner.defer_in_knot(instance);
        }
        let is_awaiting = address.mode() == Mode::Data
            && instances.iter().any(|it| it.mode() == Mode::Managed && planner.has_pending_change(it));
        if !instances.is_empty() {
            planner.instance_needs.borrow_mut().insert(address.clone(), instances);
        }
        match self.read_blockers.get(&instance.id) {
            Some(blockers) => planner.data_source(instance, blockers, is_awaiting).await,
            None => planner.managed(instance, self.imports[&instance.id].get(address)).await,
        }
    }
}
