//! The parts into which the nodes of a cycle group are divided.

use oxisol_model::InstanceKey;
use oxisol_value::Value;

use crate::graph::NodeId;
use crate::walk::{Expansion, ModuleInstanceId};

/// A part of one node, in one instance of the module where that node is written. For the node of a module call, that
/// is an instance of the calling module.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Part {
    pub node: NodeId,
    pub module_instance: ModuleInstanceId,
    pub kind: PartKind,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum PartKind {
    /// Of a block or a module call: the keys that its `count` or `for_each` gives.
    Expansion,
    /// Of a block or a module call: `each.value` at a position of the expansion. With `for_each = a.b`, the keys are
    /// known before any instance of `a.b` is, and each instance here then waits only for its own element.
    EachValue(usize),
    /// Of a resource or a data source: the instance at a position of the expansion.
    Instance(usize),
    /// Of a module call: the list of the module's instances, from its expansions in all instances of the calling
    /// module. A call has only one such part, whose `module_instance` is 0.
    ModuleInstances,
    /// The node's value with an unknown in place of each instance in the group. It shows keys, lengths and types, as
    /// `length(a.b)` needs, and waits for no instance.
    Shape,
    /// The node's value. For a variable, a local value or an output, keys may select an element of it. For the node at
    /// a module's end, this has no value, and is done when all in that instance of the module is.
    Value(Vec<InstanceKey>),
}

impl PartKind {
    pub(super) const WHOLE_VALUE: Self = Self::Value(Vec::new());
}

#[derive(Clone)]
pub(super) enum PartResult {
    Value(Selection),
    Expansion {
        expansion: Expansion,
        /// It was made from the shape of `for_each`, so an unknown in it may stand for a [`PartKind::EachValue`].
        is_from_shape: bool,
    },
    /// For a part that is only waited for.
    Nothing,
}

/// The answer to a request for the element at some keys. It may be a larger value that holds that element: the
/// evaluator then applies the remaining keys itself, and reports those that do not exist.
#[derive(Clone)]
pub(super) struct Selection {
    pub value: Value,
    /// How many of the keys led to `value`.
    pub keys_used: usize,
}

impl Selection {
    pub(super) fn whole(value: Value) -> Self {
        Self { value, keys_used: 0 }
    }
}

impl From<Value> for PartResult {
    fn from(value: Value) -> Self {
        Self::Value(Selection::whole(value))
    }
}
