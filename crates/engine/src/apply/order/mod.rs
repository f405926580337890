//! The order of an apply: a pure function from a plan to a graph of operations.
//!
//! Two things decide the order:
//!
//! - Creates, updates and reads follow the references in the *configuration*, like the plan itself.
//! - Deletes follow the dependencies in the *state*. The configuration cannot order them, because it may no longer
//!   declare the old object, and if it does, it describes the new one. [`rules`] says how, with examples. They
//!   also place each delete before or after the creates and updates around it.
//!
//! [`order`] builds the graph in passes:
//!
//! | pass | adds |
//! | --- | --- |
//! | [`changes`] | an operation for each create, update, read and delete |
//! | [`actions`] | the actions, and their edges |
//! | [`references`] | the edges for references in the configuration |
//! | [`blocks`] | the edges for the state's `dependencies`, which name whole resource blocks |
//! | [`instances`] | the edges for the state's `instance_dependencies`, where repeated blocks refer to each other or themselves |
//! | [`cycles`] | nothing, but removes the edges of the lowest [`Priority`] if the others contradict them |

mod actions;
mod blocks;
mod changes;
mod cycles;
mod instances;
mod references;
mod rules;

use oxisol_model::{Action, Plan};
use oxisol_syntax::Diagnostic;
use petgraph::graph::{DiGraph, NodeIndex};

use self::rules::Priority;
use crate::graph::{Graph, NodeId};

/// `change` and `invocation` are positions in the plan's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    /// Evaluates a node of the configuration's graph. For a resource block, this comes after its creates and updates,
    /// so that what refers to the block sees the new objects.
    Evaluate(NodeId),
    /// Works out a block's instances from its `count` or `for_each`, before any of them is created or updated.
    Expand(NodeId),
    /// Also reads a data source, or checks the conditions of an object that does not change.
    CreateOrUpdate {
        node: NodeId,
        change: usize,
    },
    /// Also forgets an object. It runs the actions that the delete triggers.
    Delete {
        change: usize,
    },
    Invoke {
        node: NodeId,
        invocation: usize,
    },
    /// Does nothing. N operations wait for M others through a barrier, with N + M edges in place of N × M.
    Barrier,
}

impl Operation {
    /// Whether it waits for a provider. The others only evaluate something.
    pub(crate) fn takes_time(self, plan: &Plan) -> bool {
        match self {
            Self::CreateOrUpdate { change, .. } => plan.changes[change].action != Action::NoOp,
            Self::Delete { .. } | Self::Invoke { .. } => true,
            Self::Evaluate(_) | Self::Expand(_) | Self::Barrier => false,
        }
    }

    /// Whether the plan asks for it. The other operations only prepare or connect those.
    pub(crate) fn is_planned(self) -> bool {
        matches!(self, Self::CreateOrUpdate { .. } | Self::Delete { .. } | Self::Invoke { .. })
    }

    /// The name of a planned operation, for errors.
    pub(crate) fn describe(self, plan: &Plan) -> Option<String> {
        match self {
            Self::CreateOrUpdate { change, .. } => Some(plan.changes[change].address.to_string()),
            Self::Delete { change } => Some(format!("{} (destroy)", plan.changes[change].address)),
            Self::Invoke { invocation, .. } => Some(plan.action_invocations[invocation].address.to_string()),
            Self::Evaluate(_) | Self::Expand(_) | Self::Barrier => None,
        }
    }
}

/// An edge runs from the earlier operation to the later one. The `Evaluate` of a node has that node's index.
pub(crate) type Operations = DiGraph<Operation, Priority>;

/// Gives a graph with no cycle, in which every change of the plan has its operations.
pub(crate) fn order(graph: &Graph<'_>, plan: &Plan) -> Result<Operations, Diagnostic> {
    let mut operations = Operations::with_capacity(graph.len() + plan.changes.len(), 2 * plan.changes.len());
    for id in graph.nodes.node_indices() {
        operations.add_node(Operation::Evaluate(id));
    }

    let mut planned = changes::add(&mut operations, graph, plan)?;
    actions::add(&mut operations, graph, plan, &mut planned)?;
    references::add(&mut operations, graph, plan, &planned);
    blocks::add(&mut operations, graph, plan, &planned.steps);
    instances::add(&mut operations, plan, &planned.steps);
    cycles::resolve(&mut operations, plan)?;
    Ok(operations)
}

/// Adds an edge that never gives way.
fn require(operations: &mut Operations, earlier: NodeIndex, later: NodeIndex) {
    operations.add_edge(earlier, later, Priority::Required);
}
