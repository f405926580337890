//! Requests for parts, and the log of those that the current attempt has made.
//!
//! Each function here gives `None` if a part that it needs is not done. The request is in the log by then, so a caller
//! may also request a part only to wait for it, and ignore the answer.

use std::cell::RefCell;

use oxisol_config::ModuleId;
use oxisol_model::InstanceKey;
use oxisol_syntax::Span;
use oxisol_value::Value;

use super::part::{Part, PartKind, PartResult, Selection};
use super::table::PartId;
use crate::graph::NodeId;
use crate::resource::Instance;
use crate::walk::{Each, Expansion, ModuleInstanceId, ModuleScope, Walk};

/// One log serves the whole walk, since an attempt never awaits and so no two overlap.
#[derive(Default)]
pub(super) struct RequestLog(RefCell<Requests>);

#[derive(Default)]
pub(super) struct Requests {
    /// Those that were done. The dependencies come from these.
    pub used: Vec<PartId>,
    pub missing: Vec<MissingPart>,
    /// A reference was answered with an unknown only because its part was missing.
    has_placeholder: bool,
}

pub(super) struct MissingPart {
    pub part: Part,
    /// The reference that requested it, if one did.
    pub reference: Option<Span>,
}

impl RequestLog {
    /// Runs `attempt`, and returns what it requested.
    pub(super) fn record<T>(&self, attempt: impl FnOnce() -> T) -> (T, Requests) {
        // References are also evaluated between attempts, as when a provider is given an instance's arguments.
        self.0.take();
        let result = attempt();
        (result, self.0.take())
    }

    /// Runs `request` for the reference at `span`, which a cycle's error will then show. Also returns whether it found
    /// a part missing.
    pub(super) fn for_reference<T>(&self, span: Span, request: impl FnOnce() -> T) -> (T, bool) {
        let earlier = self.0.borrow().missing.len();
        let result = request();
        let mut requests = self.0.borrow_mut();
        for missing in &mut requests.missing[earlier..] {
            missing.reference = Some(span);
        }
        (result, requests.missing.len() > earlier)
    }

    pub(super) fn note_placeholder(&self) {
        self.0.borrow_mut().has_placeholder = true;
    }

    /// Whether a key or a condition that is unknown in this attempt may be known in the next.
    pub(super) fn has_placeholder(&self) -> bool {
        self.0.borrow().has_placeholder
    }
}

/// `None` if the current attempt has lacked any part so far. An attempt calls this before it does anything that cannot
/// be taken back, such as reporting an error or recording the result of a condition.
pub(super) fn ensure_nothing_missing(walk: &Walk<'_>) -> Option<()> {
    if walk.cycle_groups.requests.0.borrow().missing.is_empty() { Some(()) } else { None }
}

pub(super) fn part(
    walk: &Walk<'_>,
    node: NodeId,
    module_instance: ModuleInstanceId,
    kind: PartKind,
) -> Option<PartResult> {
    let part = Part { node, module_instance, kind };
    let mut requests = walk.cycle_groups.requests.0.borrow_mut();
    let Some((id, result)) = walk.cycle_groups.parts.result(&part) else {
        requests.missing.push(MissingPart { part, reference: None });
        return None;
    };
    requests.used.push(id);
    Some(result)
}

fn selection(walk: &Walk<'_>, node: NodeId, module_instance: ModuleInstanceId, kind: PartKind) -> Option<Selection> {
    match part(walk, node, module_instance, kind)? {
        PartResult::Value(selection) => Some(selection),
        PartResult::Expansion { .. } | PartResult::Nothing => None,
    }
}

/// The element at `keys` of a variable, a local value or an output.
pub(super) fn element(
    walk: &Walk<'_>,
    node: NodeId,
    module_instance: ModuleInstanceId,
    keys: Vec<InstanceKey>,
) -> Option<Selection> {
    selection(walk, node, module_instance, PartKind::Value(keys))
}

pub(super) fn whole_value(walk: &Walk<'_>, node: NodeId, module_instance: ModuleInstanceId) -> Option<Value> {
    Some(selection(walk, node, module_instance, PartKind::WHOLE_VALUE)?.value)
}

pub(super) fn shape(walk: &Walk<'_>, node: NodeId, module_instance: ModuleInstanceId) -> Option<Value> {
    Some(selection(walk, node, module_instance, PartKind::Shape)?.value)
}

pub(super) fn instance_value(
    walk: &Walk<'_>,
    node: NodeId,
    module_instance: ModuleInstanceId,
    position: usize,
) -> Option<Value> {
    Some(selection(walk, node, module_instance, PartKind::Instance(position))?.value)
}

/// The value of a whole block, from all its instances. The instance that asks cannot wait for itself, so it gives its
/// position and its value as `own`.
pub(super) fn all_instances(
    walk: &Walk<'_>,
    node: NodeId,
    module_instance: ModuleInstanceId,
    own: Option<(usize, &Value)>,
) -> Option<Value> {
    let expansion = expansion(walk, node, module_instance)?;
    let mut values = Vec::new();
    // The loop goes on past a missing instance. Were they requested one to an attempt, the cost would be quadratic.
    for position in 0..expansion.len() {
        match own {
            Some((own_position, value)) if own_position == position => values.push(value.clone()),
            _ => values.extend(instance_value(walk, node, module_instance, position)),
        }
    }
    if values.len() < expansion.len() {
        return None;
    }
    Some(expansion.gather(values))
}

pub(super) fn expansion(walk: &Walk<'_>, node: NodeId, module_instance: ModuleInstanceId) -> Option<Expansion> {
    match part(walk, node, module_instance, PartKind::Expansion)? {
        PartResult::Expansion { expansion, .. } => Some(expansion),
        PartResult::Value(_) | PartResult::Nothing => None,
    }
}

/// What `count` and `each` give at one position of the expansion of a block or a module call.
pub(super) fn each(walk: &Walk<'_>, node: NodeId, module_instance: ModuleInstanceId, position: usize) -> Option<Each> {
    let PartResult::Expansion { expansion, is_from_shape } = part(walk, node, module_instance, PartKind::Expansion)?
    else {
        return None;
    };
    let mut each = expansion.each(position);
    if is_from_shape && !each.value.is_wholly_known() {
        each.value = selection(walk, node, module_instance, PartKind::EachValue(position))?.value;
    }
    Some(each)
}

/// All that it takes to evaluate the expressions of an instance, and not the instance's value.
pub(super) fn instance<'w>(
    walk: &'w Walk<'w>,
    node: NodeId,
    module_instance: ModuleInstanceId,
    position: usize,
) -> Option<Instance<'w>> {
    let key = expansion(walk, node, module_instance)?.key(position);
    let each = each(walk, node, module_instance, position)?;
    let scope = ModuleScope::new(walk, walk.graph.nodes[node].module, module_instance);
    Some(Instance::new(node, walk.graph.block(node)?, scope, key, each))
}

/// Succeeds once `walk.modules` has the instances of the module. A call outside the group was expanded before it.
pub(super) fn module_instances(walk: &Walk<'_>, module: ModuleId) -> Option<()> {
    let call = walk.graph.symbols[module].call;
    if walk.cycle_groups.is_open(call) {
        part(walk, call, 0, PartKind::ModuleInstances)?;
    }
    if walk.modules.is_expanded(module) { Some(()) } else { None }
}

pub(super) fn scope<'w>(walk: &'w Walk<'w>, module: ModuleId, instance: ModuleInstanceId) -> Option<ModuleScope<'w>> {
    module_instances(walk, module)?;
    Some(ModuleScope::new(walk, module, instance))
}

/// The scope of each instance of a module. There are none while those instances are missing.
pub(super) fn scopes<'w>(walk: &'w Walk<'w>, module: ModuleId) -> impl Iterator<Item = ModuleScope<'w>> {
    module_instances(walk, module);
    walk.scopes(module)
}
