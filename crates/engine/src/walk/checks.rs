//! The results of conditions, as plans and states keep them.

use std::cell::RefCell;
use std::collections::BTreeMap;

use oxisol_model::{
    CheckResult, CheckResults, CheckStatus, Checkable, InstanceKey, InstanceResult, Mode, ModuleInstance,
};

use super::Walk;
use crate::graph::{Graph, NodeId, NodeKind};

/// The results so far, for each node that has conditions.
pub(crate) struct Checks(RefCell<BTreeMap<NodeId, CheckedNode>>);

struct CheckedNode {
    subject: Checkable,
    condition_count: usize,
    /// `None` until the instances are known.
    instances: Option<BTreeMap<(ModuleInstance, InstanceKey), CheckedInstance>>,
}

struct CheckedInstance {
    /// How many of its conditions have a result.
    recorded_count: usize,
    /// The worst of those results.
    result: InstanceResult,
}

impl Default for CheckedInstance {
    fn default() -> Self {
        Self { recorded_count: 0, result: InstanceResult { status: CheckStatus::Pass, failure_messages: Vec::new() } }
    }
}

impl Checks {
    pub(crate) fn new(graph: &Graph<'_>) -> Self {
        let mut nodes = BTreeMap::new();
        for id in graph.nodes.node_indices() {
            let (subject, condition_count) = match &graph.nodes[id].kind {
                NodeKind::Variable(variable) => {
                    (Checkable::Variable(variable.name.clone()), variable.validations.len())
                }
                NodeKind::Output(output) => (Checkable::Output(output.name.clone()), output.preconditions.len()),
                NodeKind::Check(check) => (Checkable::Check(check.name.clone()), check.asserts.len()),
                NodeKind::Block(block) if block.mode() != Mode::Action => {
                    (Checkable::Resource(block.address.resource.clone()), block.condition_count())
                }
                _ => continue,
            };
            if condition_count > 0 {
                nodes.insert(id, CheckedNode { subject, condition_count, instances: None });
            }
        }
        Self(RefCell::new(nodes))
    }

    /// Those that have conditions.
    pub(crate) fn nodes(&self) -> Vec<NodeId> {
        self.0.borrow().keys().copied().collect()
    }

    pub(super) fn subject(&self, id: NodeId) -> Option<Checkable> {
        Some(self.0.borrow().get(&id)?.subject.clone())
    }

    /// Notes the instances of a node, whose results are unknown until all their conditions are recorded.
    pub(crate) fn expect(&self, id: NodeId, instances: impl IntoIterator<Item = (ModuleInstance, InstanceKey)>) {
        if let Some(node) = self.0.borrow_mut().get_mut(&id) {
            let known = node.instances.get_or_insert_default();
            for instance in instances {
                known.entry(instance).or_default();
            }
        }
    }

    /// For a variable, an output or a `check` block, which have no `count` or `for_each` of their own.
    pub(crate) fn expect_one_in_each_module_instance(&self, walk: &Walk<'_>, id: NodeId) {
        let scopes = walk.scopes(walk.graph.nodes[id].module);
        self.expect(id, scopes.map(|scope| (scope.address().clone(), InstanceKey::None)));
    }

    /// Expects the instances that a plan found.
    pub(crate) fn expect_as_planned(&self, graph: &Graph<'_>, planned: &CheckResults) {
        for (id, node) in &mut *self.0.borrow_mut() {
            let path = graph.config.modules[graph.nodes[*id].module].path.clone();
            let Some(result) = planned.get(&(path, node.subject.clone())) else { continue };
            // A result that is unknown and has no instances means that the plan did not get to know them.
            if result.status != CheckStatus::Unknown || !result.instances.is_empty() {
                let instances = result.instances.keys().map(|key| (key.clone(), CheckedInstance::default()));
                node.instances = Some(instances.collect());
            }
        }
    }

    /// Adds the result of one condition.
    pub(crate) fn record(
        &self,
        id: NodeId,
        module: &ModuleInstance,
        key: &InstanceKey,
        status: CheckStatus,
        message: Option<String>,
    ) {
        if let Some(node) = self.0.borrow_mut().get_mut(&id) {
            let instance = node.instances.get_or_insert_default().entry((module.clone(), key.clone())).or_default();
            instance.recorded_count += 1;
            instance.result.status = instance.result.status.max(status);
            instance.result.failure_messages.extend(message);
        }
    }

    /// For a node with no `count` or `for_each`.
    pub(super) fn has_failed(&self, id: NodeId, module: &ModuleInstance) -> bool {
        let nodes = self.0.borrow();
        let Some(instances) = nodes.get(&id).and_then(|node| node.instances.as_ref()) else { return false };
        let instance = instances.get(&(module.clone(), InstanceKey::None));
        instance.is_some_and(|instance| instance.result.status >= CheckStatus::Fail)
    }

    pub(crate) fn results(&self, graph: &Graph<'_>) -> CheckResults {
        let mut results = CheckResults::new();
        for (id, node) in &*self.0.borrow() {
            let path = graph.config.modules[graph.nodes[*id].module].path.clone();
            results.insert((path, node.subject.clone()), node.result());
        }
        results
    }
}

impl CheckedNode {
    fn result(&self) -> CheckResult {
        let Some(instances) = &self.instances else {
            return CheckResult { status: CheckStatus::Unknown, instances: BTreeMap::new() };
        };
        let mut whole = CheckResult { status: CheckStatus::Pass, instances: BTreeMap::new() };
        for (key, instance) in instances {
            let mut result = instance.result.clone();
            if instance.recorded_count < self.condition_count {
                result.status = result.status.max(CheckStatus::Unknown);
            }
            whole.status = whole.status.max(result.status);
            whole.instances.insert(key.clone(), result);
        }
        whole
    }
}
