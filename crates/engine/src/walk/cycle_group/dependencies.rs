//! Which instances of a cycle group depend on which.
//!
//! Each part passes on a set of instances to the parts that use it. An instance passes on itself, and any other part
//! passes on what it received. So if `b[0]` reads a local value that reads `a[0]`, then `b[0]` depends on `a[0]`. What
//! `a[0]` in turn depends on is left out, since an order that puts `a[0]` first has that before it anyway.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxisol_model::{InstanceAddress, Mode};

use super::table::PartId;

/// A value that is handed down a chain, such as a list to which each instance adds its id, comes to depend on every
/// instance so far, which would cost quadratic space. A set larger than this drops the instances that others in it
/// depend on.
const LARGEST_UNPRUNED_SET: usize = 8;

/// What an instance depends on inside its cycle group.
pub(crate) struct InstanceDependencies {
    /// Sorted. A data source among them brings the resources that it depends on.
    pub instances: Vec<InstanceAddress>,
    /// It depends, however indirectly, on a block or a module call whose instances are not known yet.
    pub is_deferred: bool,
}

/// The same by the ids of the instances' parts. Many parts pass on just what they received, so the set is shared.
#[derive(Clone, Default)]
pub(super) struct DependencySet {
    instances: Rc<[PartId]>,
    pub is_deferred: bool,
}

/// Both maps have only parts that are done.
#[derive(Default)]
pub(super) struct DependencyTable {
    passed_on: RefCell<HashMap<PartId, DependencySet>>,
    instances: RefCell<HashMap<PartId, FinishedInstance>>,
}

struct FinishedInstance {
    address: InstanceAddress,
    depends_on: Rc<[PartId]>,
}

impl DependencyTable {
    /// What an attempt receives from the parts that it used.
    pub(super) fn received_from(&self, used: &[PartId]) -> DependencySet {
        let passed_on = self.passed_on.borrow();
        let sets = || used.iter().map(|id| &passed_on[id]);
        let distinct = sets().map(|set| &set.instances).filter(|ids| !ids.is_empty()).unique_by(|ids| Rc::as_ptr(ids));
        let instances = match distinct.exactly_one() {
            Ok(only) => only.clone(),
            Err(all) => all.flat_map(|ids| ids.iter().copied()).sorted_unstable().dedup().collect(),
        };
        DependencySet { instances, is_deferred: sets().any(|set| set.is_deferred) }
    }

    pub(super) fn with_addresses(&self, set: &DependencySet) -> InstanceDependencies {
        let finished = self.instances.borrow();
        let addresses = set.instances.iter().map(|id| finished[id].address.clone());
        InstanceDependencies { instances: addresses.sorted().collect(), is_deferred: set.is_deferred }
    }

    pub(super) fn add_instance(&self, id: PartId, address: InstanceAddress, received: DependencySet) {
        let mut finished = self.instances.borrow_mut();
        let mut passed_on = Vec::new();
        // The state keeps no order for data sources, so whatever reads one must itself depend on the resources behind
        // it.
        if address.mode() == Mode::Data {
            passed_on.extend(received.instances.iter().filter(|id| finished[id].address.mode() == Mode::Managed));
        }
        passed_on.push(id);
        let passed_on = DependencySet { instances: passed_on.into(), is_deferred: received.is_deferred };
        self.passed_on.borrow_mut().insert(id, passed_on);
        finished.insert(id, FinishedInstance { address, depends_on: received.instances });
    }

    /// For a part that is not an instance.
    pub(super) fn add_other(&self, id: PartId, mut received: DependencySet) {
        if received.instances.len() > LARGEST_UNPRUNED_SET {
            received.instances = self.without_implied(&received.instances);
        }
        self.passed_on.borrow_mut().insert(id, received);
    }

    /// Leaves out the instances that another of them depends on. Only resources count for that, since the state will
    /// not record what a data source depends on.
    fn without_implied(&self, instances: &[PartId]) -> Rc<[PartId]> {
        let finished = self.instances.borrow();
        let mut implied: HashSet<PartId> = HashSet::default();
        for id in instances {
            let instance = &finished[id];
            if instance.address.mode() == Mode::Managed {
                implied.extend(instance.depends_on.iter());
            }
        }
        instances.iter().copied().filter(|id| !implied.contains(id)).collect()
    }
}
