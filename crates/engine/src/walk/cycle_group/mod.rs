//! Evaluates a cycle group: blocks that refer to each other, and are therefore ordered instance by instance.
//!
//! Elsewhere a node of the graph is evaluated whole, after all the nodes that it refers to. That cannot work here:
//!
//! ```hcl
//! locals {
//!   ips = aws_instance.server[*].private_ip
//! }
//!
//! resource "aws_instance" "server" {
//!   count     = 2
//!   user_data = count.index == 0 ? "leader" : local.ips[0]
//! }
//! ```
//!
//! The resource and the local value need each other, but the instances form no cycle: `server[1]` needs `server[0]`,
//! which needs nothing. That order depends on values, here on `count.index`, so it can only be found by evaluating.
//!
//! # Parts and attempts
//!
//! The nodes of a group are divided into [parts](part::PartKind), such as one instance of a resource, or one element of
//! a local value. While the group is *open*, a reference to a member *requests* the smallest part that answers it. If
//! that part is not done, the request is noted, and the evaluation goes on with an unknown value in its place.
//!
//! To *attempt* a part is to evaluate its expressions in this way. If it requested only parts that were done, its
//! result stands. Otherwise the result is thrown away, and the part is attempted again once those are done. So nothing
//! recurses, and a chain of instances may have any length.
//!
//! To plan the example, these parts are needed. Each is done after those that it requests.
//!
//! | part | requests | result |
//! | --- | --- | --- |
//! | the expansion of `server` | nothing | the keys 0 and 1 |
//! | the shape of `server` | its expansion | two unknown objects |
//! | the shape of `local.ips` | the shape of `server` | two unknown strings |
//! | `server[0]` | the shape of `local.ips`, for the type of the branch not taken | planned by the provider |
//! | `local.ips[0]` | the shape of `server`, and `server[0]` | the planned IP address |
//! | `server[1]` | `local.ips[0]` | planned by the provider |
//!
//! The requests also tell that `server[1]` depends on `server[0]`. The plan keeps that, to order the apply. Had
//! `server[0]` referred to `local.ips[1]`, the parts would wait for each other, and that is reported as a cycle.
//!
//! # Files
//!
//! - [`part`] defines the parts, and [`table`] holds those that are done or waiting.
//! - [`scheduler`] attempts parts until the wanted ones are done, and [`error`] explains a cycle among them.
//! - [`attempt`] and [`variables_and_outputs`] have the attempt at each kind of part, and [`trial`] finds what an
//!   instance must wait for.
//! - [`references`] decides which parts answer a reference, and [`request`] asks for them.
//! - [`dependencies`] works out from the requests which instances depend on which.
//!
//! [`crate::graph::CycleGroup`] says which nodes form a group.

mod attempt;
mod dependencies;
mod error;
mod part;
mod references;
mod request;
mod scheduler;
mod table;
mod trial;
mod variables_and_outputs;

use std::cell::RefCell;

use fixedbitset::FixedBitSet;
use oxisol_model::{InstanceAddress, InstanceKey};
use oxisol_value::Value;

use self::dependencies::DependencyTable;
pub(crate) use self::dependencies::InstanceDependencies;
use self::part::{Part, PartKind, PartResult};
pub(super) use self::references::{open_target, resolve};
use self::request::RequestLog;
use self::table::PartTable;
use super::{Expansion, ModuleInstanceId, Walk};
use crate::graph::{CycleGroup, NodeId, NodeKind};
use crate::resource::Instance;
use crate::schedule::Outcome;

/// What one walk has worked out so far, for all its cycle groups.
pub(crate) struct CycleGroups {
    /// Whether a reference that an unknown key or condition decides waits for every instance that it could mean. A plan
    /// must wait. A walk that has unknowns where a plan has values must not, or it would find cycles that no plan has.
    pub waits_for_possible_references: bool,
    /// The members of the open groups, by node.
    open_members: RefCell<FixedBitSet>,
    parts: PartTable,
    requests: RequestLog,
    dependencies: DependencyTable,
}

impl CycleGroups {
    pub(super) fn new(waits_for_possible_references: bool) -> Self {
        Self {
            waits_for_possible_references,
            open_members: RefCell::default(),
            parts: PartTable::default(),
            requests: RequestLog::default(),
            dependencies: DependencyTable::default(),
        }
    }

    /// From here until [`close`], a reference to a member requests parts.
    pub(crate) fn open(&self, group: &CycleGroup) {
        self.open_members.borrow_mut().extend(group.members.iter().map(|id| id.index()));
    }

    /// Whether the node is a member of an open group.
    pub(crate) fn is_open(&self, id: NodeId) -> bool {
        self.open_members.borrow().contains(id.index())
    }

    /// The instances of a block or a module call, if its group has worked them out.
    pub(crate) fn finished_expansion(&self, node: NodeId, module_instance: ModuleInstanceId) -> Option<Expansion> {
        match self.parts.result(&Part { node, module_instance, kind: PartKind::Expansion })? {
            (_, PartResult::Expansion { expansion, .. }) => Some(expansion),
            _ => None,
        }
    }

    /// The value of the instance at a position of that expansion, if its group has worked it out.
    pub(crate) fn finished_value(
        &self,
        node: NodeId,
        module_instance: ModuleInstanceId,
        position: usize,
    ) -> Option<Value> {
        match self.parts.result(&Part { node, module_instance, kind: PartKind::Instance(position) })? {
            (_, PartResult::Value(selection)) => Some(selection.value),
            _ => None,
        }
    }
}

/// Gives the instances of resources and data sources their values. A plan, for example, asks their providers.
pub(crate) trait InstanceSource {
    /// Whether [`Self::value`] evaluates the instance's arguments, and so must wait for what they refer to. If it does
    /// not, instances wait for no others, and get no dependencies.
    const EVALUATES_ARGUMENTS: bool;

    /// Called once for each instance.
    async fn value(&self, instance: &Instance<'_>, dependencies: InstanceDependencies) -> Outcome<Value>;
}

/// A plain function serves for values that are at hand, such as stored ones.
impl<F: Fn(&Instance<'_>) -> Outcome<Value>> InstanceSource for F {
    const EVALUATES_ARGUMENTS: bool = false;

    async fn value(&self, instance: &Instance<'_>, _: InstanceDependencies) -> Outcome<Value> {
        self(instance)
    }
}

/// Works out the instances of an open group that `is_wanted` picks, and all that they need.
pub(crate) async fn evaluate_instances(
    walk: &Walk<'_>,
    group: &CycleGroup,
    source: &impl InstanceSource,
    is_wanted: impl Fn(NodeId, &InstanceAddress) -> bool,
) -> Outcome {
    let request_wanted = || {
        for (id, block) in walk.graph.blocks_of(group) {
            for scope in request::scopes(walk, walk.graph.nodes[id].module) {
                let Some(expansion) = request::expansion(walk, id, scope.module_instance) else { continue };
                let mut address = block.resource_in(scope.address()).instance(InstanceKey::None);
                for position in 0..expansion.len() {
                    address.key = expansion.key(position);
                    if is_wanted(id, &address) {
                        request::instance_value(walk, id, scope.module_instance, position);
                    }
                }
            }
        }
    };
    scheduler::repeat_until_complete(walk, source, request_wanted).await?;
    Ok(())
}

/// Works out all that the expressions of one instance in an open group need, so that the caller can evaluate them.
/// Gives no instance if the configuration does not have it.
pub(crate) async fn prepare_instance<'w>(
    walk: &'w Walk<'w>,
    id: NodeId,
    address: &InstanceAddress,
    source: &impl InstanceSource,
) -> Outcome<(Option<Instance<'w>>, InstanceDependencies)> {
    let request_arguments = || {
        let module = walk.graph.nodes[id].module;
        request::module_instances(walk, module)?;
        let module_instance = walk.modules.find(module, &address.resource.module)?;
        let position = request::expansion(walk, id, module_instance)?.position(&address.key)?;
        let instance = request::instance(walk, id, module_instance, position)?;
        trial::instance(&instance);
        Some(instance)
    };
    scheduler::repeat_until_complete(walk, source, request_arguments).await
}

/// Works out all of a group that is not done yet, and ends its evaluation in parts.
///
/// Its variables and outputs have their values afterwards. The caller must give its blocks theirs, for which
/// [`crate::resource::BlockInstances`] takes over the finished instances. Local values are then evaluated as usual.
pub(crate) async fn close(walk: &Walk<'_>, group: &CycleGroup, source: &impl InstanceSource) -> Outcome {
    // A walk that has no work for single instances, such as the console's, has not opened the group yet.
    walk.cycle_groups.open(group);
    evaluate_instances(walk, group, source, |_, _| true).await?;

    let request_variables_and_outputs = || {
        let mut by_node = Vec::new();
        for &id in &group.members {
            let node = &walk.graph.nodes[id];
            // This is asked for every member, since a module that has no block in the group must be expanded too.
            let scopes = request::scopes(walk, node.module);
            if matches!(node.kind, NodeKind::Variable(_) | NodeKind::Output(_)) {
                let values = scopes.filter_map(|scope| request::whole_value(walk, id, scope.module_instance));
                by_node.push((id, values.collect()));
            }
        }
        by_node
    };
    let (by_node, _) = scheduler::repeat_until_complete(walk, source, request_variables_and_outputs).await?;
    for (id, values) in by_node {
        walk.checks.expect_one_in_each_module_instance(walk, id);
        walk.values.set(id, values);
    }
    for id in &group.members {
        walk.cycle_groups.open_members.borrow_mut().remove(id.index());
    }
    Ok(())
}
