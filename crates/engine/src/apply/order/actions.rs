//! Orders actions against the changes that trigger them.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use oxisol_model::Plan;
use oxisol_syntax::Diagnostic;
use petgraph::graph::NodeIndex;

use super::changes::{PlannedOperations, undeclared};
use super::rules::Priority;
use super::{Operation, Operations, require};
use crate::graph::{Graph, NodeId};

/// The actions that an instance triggers run one after another, before or after its own create or update.
pub(super) fn add(
    operations: &mut Operations,
    graph: &Graph<'_>,
    plan: &Plan,
    planned: &mut PlannedOperations<'_>,
) -> Result<(), Diagnostic> {
    // By the change that triggers it, and whether it runs before that change.
    let mut last_action: HashMap<(usize, bool), NodeIndex> = HashMap::default();
    // By action and resource.
    let mut depends_on_resource: HashMap<(NodeId, NodeId), bool> = HashMap::default();
    // By action, the changes whose deletes run it.
    let mut run_by_deletes: BTreeMap<NodeId, BTreeSet<usize>> = BTreeMap::new();

    for (position, invocation) in plan.action_invocations.iter().enumerate() {
        let address = &invocation.address;
        let node = graph.block_of(&address.resource).ok_or_else(|| undeclared(address))?;
        if let Some(trigger) = invocation.destroy_trigger() {
            run_by_deletes.entry(node).or_default().extend(plan.position_of(trigger));
            continue;
        }
        let action = operations.add_node(Operation::Invoke { node, invocation: position });
        planned.expand(operations, node);
        require(operations, node, action);

        let Some(trigger) = &invocation.trigger else { continue };
        let Some(change) = plan.position_of(trigger) else { continue };
        let Some(create) = planned.creates[change] else { continue };
        let Operation::CreateOrUpdate { node: resource, .. } = operations[create] else { continue };
        let is_before = trigger.event.is_before();
        if let Some(previous) = last_action.insert((change, is_before), action) {
            require(operations, previous, action);
        }
        if !is_before {
            require(operations, create, action);
            // A failed action halts what depends on its resource. If the action itself does, the edge would only close
            // a cycle, and one such edge for each instance would make that slow to resolve.
            let needs_resource = || graph.upstream_resources(node).any(|upstream| upstream == resource);
            if !*depends_on_resource.entry((node, resource)).or_insert_with(needs_resource) {
                operations.add_edge(action, resource, Priority::AroundAction);
            }
            continue;
        }
        require(operations, action, create);
        // `caller` is the planned object, whose arguments need all that the resource needs.
        if graph.block(node).is_some_and(|block| block.uses_caller)
            && let Some(&expand) = planned.expands.get(&resource)
        {
            require(operations, expand, action);
        }
    }
    if !run_by_deletes.is_empty() {
        order_deletes(operations, graph, plan, &run_by_deletes);
    }
    Ok(())
}

/// A delete that runs an action needs the action's provider. It also needs the objects that the action refers to, such
/// as the function that it calls, so it goes before their deletes.
fn order_deletes(
    operations: &mut Operations,
    graph: &Graph<'_>,
    plan: &Plan,
    run_by_deletes: &BTreeMap<NodeId, BTreeSet<usize>>,
) {
    let mut by_change = HashMap::default();
    let mut by_block: HashMap<NodeId, Vec<(usize, NodeIndex)>> = HashMap::default();
    for delete in operations.node_indices() {
        if let Operation::Delete { change } = operations[delete] {
            by_change.insert(change, delete);
            if let Some(block) = graph.block_of(&plan.changes[change].address.resource) {
                by_block.entry(block).or_default().push((change, delete));
            }
        }
    }

    for (&action, changes) in run_by_deletes {
        let provider = graph.block(action).and_then(|block| graph.providers.get(&*block.provider));
        let done = operations.add_node(Operation::Barrier);
        for &delete in changes.iter().filter_map(|change| by_change.get(change)) {
            if let Some(&provider) = provider {
                require(operations, provider, delete);
            }
            require(operations, delete, done);
        }
        for resource in graph.upstream_resources(action) {
            for &(change, delete) in by_block.get(&resource).into_iter().flatten() {
                if !changes.contains(&change) {
                    operations.add_edge(done, delete, Priority::AroundAction);
                }
            }
        }
    }
}
