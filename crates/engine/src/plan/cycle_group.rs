//! Plans the instances of a cycle group, each once those that it refers to are planned.
//!
//! [`crate::walk::cycle_group`] finds that order. What other blocks get from the graph must be decided for each
//! instance here: whether it is excluded, whether it is deferred, and whether a data source has to wait for the apply.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use oxisol_model::{Action, ImportKey, InstanceAddress, Mode, StoredObject};
use oxisol_value::Value;

use super::Planner;
use super::data::ReadBlockers;
use crate::graph::{CycleGroup, NodeId};
use crate::resource::Instance;
use crate::schedule::Outcome;
use crate::walk::{InstanceDependencies, InstanceSource, cycle_group};

impl Planner<'_> {
    pub(super) async fn cycle_group(&self, group: &CycleGroup) -> Outcome {
        let walk = self.walk;
        let graph = walk.graph;
        let source = GroupPlanner::new(self, group)?;
        let is_selected: HashMap<_, _> =
            graph.blocks_of(group).map(|(id, _)| (id, self.selection.instance_filter(graph, id))).collect();

        // The selected instances are planned, and so is all that they need. The rest keep their stored values.
        walk.cycle_groups.open(group);
        cycle_group::evaluate_instances(walk, group, &source, |id, address| is_selected[&id](address)).await?;
        cycle_group::close(walk, group, &|instance: &Instance<'_>| self.unplanned_value(instance.subject())).await?;

        // No instance is planned again here. This plans what has left each block, and gives the block its value.
        let mut outcome = Ok(());
        for (id, block) in graph.blocks_of(group) {
            outcome = self.block(id, block).await.and(outcome);
        }
        outcome
    }

    /// The instances that an object is to depend on in the state, until its change, if it has one, is applied.
    ///
    /// An object that is going to change keeps the stored ones, since its delete must follow what it really uses.
    pub(super) fn instance_dependencies(
        &self,
        address: &InstanceAddress,
        stored: &StoredObject,
        is_unchanged: bool,
    ) -> Arc<[InstanceAddress]> {
        match self.instance_needs.borrow().get(address) {
            Some(needed) if is_unchanged || self.has_no_stored_order() => {
                needed.iter().filter(|needed| needed.mode() == Mode::Managed).cloned().collect()
            }
            None if is_unchanged => Arc::default(),
            _ => stored.instance_dependencies.clone(),
        }
    }

    /// Terraform and OpenTofu drop `instance_dependencies` when they write a state. The configuration is then the best
    /// guide to what the stored objects use.
    fn has_no_stored_order(&self) -> bool {
        *self.is_order_unrecorded.get_or_init(|| {
            let mut objects = self.stored.instances().flat_map(|(.., instance)| instance.objects());
            objects.all(|(_, object)| object.instance_dependencies.is_empty())
        })
    }

    /// For an instance in an open group.
    fn has_pending_change(&self, address: &InstanceAddress) -> bool {
        let Some(id) = self.walk.graph.block_of(&address.resource) else { return false };
        let block = &self.blocks[id.index()];
        let Some(&position) = block.positions.borrow().get(address) else { return false };
        block.changes.borrow()[position].action != Action::NoOp
    }
}

struct GroupPlanner<'g> {
    planner: &'g Planner<'g>,
    /// By block.
    imports: HashMap<NodeId, HashMap<InstanceAddress, ImportKey>>,
    /// For each data source, what outside the group can put off its read until the apply.
    read_blockers: HashMap<NodeId, ReadBlockers>,
    /// The instances so far that `-exclude` names, or that need one that it names.
    excluded: RefCell<HashSet<InstanceAddress>>,
}

impl<'g> GroupPlanner<'g> {
    fn new(planner: &'g Planner<'g>, group: &CycleGroup) -> Outcome<Self> {
        let graph = planner.walk.graph;
        let mut imports = HashMap::default();
        let mut read_blockers = HashMap::default();
        for (id, block) in graph.blocks_of(group) {
            imports.insert(id, planner.imports(id, block, None)?);
            if block.mode() == Mode::Data {
                let mut blockers = planner.read_blockers(id);
                blockers.resources.retain(|blocker| !graph.in_same_group(id, *blocker));
                read_blockers.insert(id, blockers);
            }
        }
        Ok(Self { planner, imports, read_blockers, excluded: RefCell::default() })
    }
}

impl InstanceSource for GroupPlanner<'_> {
    const EVALUATES_ARGUMENTS: bool = true;

    async fn value(&self, instance: &Instance<'_>, dependencies: InstanceDependencies) -> Outcome<Value> {
        let planner = self.planner;
        let address = &instance.address;
        let needed = dependencies.instances;
        if planner.selection.excludes(address) || needed.iter().any(|other| self.excluded.borrow().contains(other)) {
            self.excluded.borrow_mut().insert(address.clone());
            return planner.unplanned_value(instance.subject());
        }
        if dependencies.is_deferred && planner.walk.may_defer {
            return planner.defer_in_group(instance);
        }
        let awaits_change = address.mode() == Mode::Data
            && needed.iter().any(|other| other.mode() == Mode::Managed && planner.has_pending_change(other));
        if !needed.is_empty() {
            planner.instance_needs.borrow_mut().insert(address.clone(), needed);
        }
        if address.mode() == Mode::Data {
            planner.data_source(instance, &self.read_blockers[&instance.id], awaits_change).await
        } else {
            planner.managed(instance, self.imports[&instance.id].get(address)).await
        }
    }
}
