//! The values that a walk has worked out.

use std::cell::OnceCell;

use oxisol_value::Value;

use super::ModuleInstanceId;
use crate::graph::NodeId;

/// By node, then by instance of its module. The value of a block holds all its instances in that module instance.
#[derive(Clone)]
pub(crate) struct NodeValues(Vec<OnceCell<Vec<Value>>>);

impl NodeValues {
    pub(super) fn new(node_count: usize) -> Self {
        Self(vec![OnceCell::new(); node_count])
    }

    /// `None` for a node that the walk has not reached, has left out, or that failed.
    pub(crate) fn get(&self, id: NodeId, module_instance: ModuleInstanceId) -> Option<&Value> {
        self.0[id.index()].get()?.get(module_instance)
    }

    /// A node that has values keeps them. That is how a test's assertions see the values of its apply.
    pub(crate) fn set(&self, id: NodeId, values: Vec<Value>) {
        self.0[id.index()].get_or_init(|| values);
    }
}
