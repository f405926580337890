//! Answers a reference to a member of an open cycle group from the smallest parts that will do.
//!
//! The evaluator passes keys down to the reference: for `a.b[each.key].id` it evaluates `each.key` first, and then asks
//! for `a.b` with that key. It also says how much it needs of the answer, as a [`Need`].
//!
//! An unknown key is never passed down. The evaluator then asks for all of `a.b`, as merely [`Need::Possible`].

use oxisol_config::{ModuleId, Subject};
use oxisol_lang::{Need, key_of};
use oxisol_model::InstanceKey;
use oxisol_syntax::Traversal;
use oxisol_value::{Str, Type, Value, convert};

use super::part::{PartKind, Selection};
use super::request;
use crate::graph::{NodeId, NodeKind};
use crate::walk::{Expansion, ModuleInstanceId, ModuleScope, Walk};

/// The member of an open group that a reference waits for in the graph. For `module.m.out` and `module.m["k"].out` that
/// is the output, or the call if there is no such output. For any other reference to a module it is the module's end.
#[derive(Clone, Copy)]
pub(in crate::walk) struct Target {
    node: NodeId,
    /// How many steps of the traversal form the name, as `.b` does in `a.b[0].id`. The others select from its value.
    name_steps: usize,
}

/// `None` for a reference to anything but a member of an open group.
pub(in crate::walk) fn open_target(scope: ModuleScope<'_>, traversal: &Traversal) -> Option<Target> {
    let reference = scope.walk.graph.resolved(scope.module, traversal)?;
    let node = reference.target?;
    if !scope.walk.cycle_groups.is_open(node) {
        return None;
    }
    let name_steps = match &reference.subject {
        Subject::Resource { key, .. } if *key != InstanceKey::None => reference.steps - 1,
        Subject::Resource { .. } => reference.steps,
        _ => 1,
    };
    Some(Target { node, name_steps })
}

/// As [`oxisol_lang::Scope::resolve_part`]. `None` for a reference to anything but a member of an open group.
pub(in crate::walk) fn resolve(
    scope: ModuleScope<'_>,
    traversal: &Traversal,
    keys: &[Value],
    need: Need,
) -> Option<(Value, usize)> {
    let Target { node, name_steps } = open_target(scope, traversal)?;
    let groups = &scope.walk.cycle_groups;
    let path: Vec<_> = traversal.steps[name_steps..].iter().map(key_of).chain(keys.iter().cloned()).collect();
    let needs_only_shape = match need {
        Need::Shape => true,
        Need::Certain => false,
        // An unknown key or condition decides what is meant. If it may be unknown only for lack of a part, the next
        // attempt will know better, and to wait for everything now could close a cycle that does not exist. In
        // `a.b[local.parent]`, say, the key is a placeholder until `local.parent` is done, and then names one instance.
        Need::Possible => groups.requests.has_placeholder() || !groups.waits_for_possible_references,
    };
    let (selection, lacked_a_part) = groups.requests.for_reference(traversal.span(), || {
        // A variable's validation refers to that variable.
        if matches!(scope.walk.graph.nodes[node].kind, NodeKind::Variable(_))
            && let Some(value) = scope.own_value(node)
        {
            return Some(Selection::whole(value.clone()));
        }
        if needs_only_shape { select_shape(scope, node) } else { select_value(scope, node, &path) }
    });
    // What a merely possible reference gives is unknown in any case, so its lack does not count.
    if lacked_a_part && need != Need::Possible {
        groups.requests.note_placeholder();
    }
    let selection = selection.unwrap_or_else(|| Selection::whole(Value::dynamic()));
    Some((selection.value, name_steps + selection.keys_used))
}

fn select_shape(scope: ModuleScope<'_>, id: NodeId) -> Option<Selection> {
    let walk = scope.walk;
    let node = &walk.graph.nodes[id];
    match &node.kind {
        NodeKind::Variable(_) | NodeKind::Local(_) | NodeKind::Block(_) => whole_shape(scope, id),
        // The reference names one output. The shape of the whole call will not do, since the module's other outputs
        // may be outside the group, and be evaluated after it.
        NodeKind::Output(_) if !walk.engine.config.call(node.module)?.repetition.is_keyed() => {
            request::module_instances(walk, node.module)?;
            let callee = walk.modules.callee(node.module, scope.module_instance, &InstanceKey::None)?;
            Some(Selection { value: request::shape(walk, id, callee)?, keys_used: 1 })
        }
        NodeKind::Output(_) | NodeKind::Call => Some(Selection::whole(Value::dynamic())),
        // The end of a module stands for its whole call.
        _ => whole_shape(scope, walk.graph.symbols[node.module].call),
    }
}

/// This also answers a key that does not exist: the evaluator then reports it, with no need to wait for any instance.
fn whole_shape(scope: ModuleScope<'_>, id: NodeId) -> Option<Selection> {
    request::shape(scope.walk, id, scope.module_instance).map(Selection::whole)
}

fn select_value(scope: ModuleScope<'_>, id: NodeId, path: &[Value]) -> Option<Selection> {
    let node = &scope.walk.graph.nodes[id];
    match &node.kind {
        NodeKind::Variable(_) | NodeKind::Local(_) => select_element(scope.walk, id, scope.module_instance, path),
        NodeKind::Block(_) => select_in_block(scope, id, path.first()),
        _ => select_in_module_call(scope, node.module, path),
    }
}

/// In a variable, a local value or an output.
fn select_element(walk: &Walk<'_>, id: NodeId, module_instance: ModuleInstanceId, path: &[Value]) -> Option<Selection> {
    let keys = path.iter().map_while(InstanceKey::from_value).collect();
    request::element(walk, id, module_instance, keys)
}

/// The instance with `key`, or else the whole block.
pub(super) fn select_in_block(scope: ModuleScope<'_>, id: NodeId, key: Option<&Value>) -> Option<Selection> {
    let ModuleScope { walk, module_instance, .. } = scope;
    let expansion = request::expansion(walk, id, module_instance)?;
    // In a postcondition or a provisioner, an instance may name its own block, and must not wait for itself.
    let own = match (scope.own_value(id), scope.each()) {
        (Some(value), Some(each)) => Some((position_of(&expansion, &each.key).unwrap_or(0), value)),
        _ => None,
    };
    // For a block with no `count` or `for_each`, the first step of the path is an attribute, and not a key.
    if let Some(key) = key
        && matches!(expansion, Expansion::Count(_) | Expansion::ForEach(_))
    {
        let Some(position) = position_of(&expansion, key) else { return whole_shape(scope, id) };
        let value = match own {
            Some((own_position, value)) if own_position == position => value.clone(),
            _ => request::instance_value(walk, id, module_instance, position)?,
        };
        return Some(Selection { value, keys_used: 1 });
    }
    let whole = match own {
        Some(_) => request::all_instances(walk, id, module_instance, own)?,
        None => request::whole_value(walk, id, module_instance)?,
    };
    Some(Selection::whole(whole))
}

/// The path has the key of an instance if the call is repeated, then the name of an output, then keys within that.
/// It may end at any point.
fn select_in_module_call(scope: ModuleScope<'_>, module: ModuleId, path: &[Value]) -> Option<Selection> {
    let walk = scope.walk;
    let inside = &walk.graph.symbols[module];
    request::module_instances(walk, module)?;
    let expansion = walk.modules.call_expansion(module, scope.module_instance)?;

    let mut callee = walk.modules.callees(module, scope.module_instance).start;
    let mut keys_used = 0;
    if !matches!(expansion, Expansion::Single) {
        let Some(key) = path.first() else {
            return request::whole_value(walk, inside.call, scope.module_instance).map(Selection::whole);
        };
        let Some(position) = position_of(expansion, key) else { return whole_shape(scope, inside.call) };
        callee += position;
        keys_used += 1;
    }

    let Some(name) = path.get(keys_used) else {
        let outputs = inside.outputs.iter().map(|(name, id)| {
            let output = select_in_output(walk, *id, callee, &[]);
            (Str::from(*name), output.map_or_else(Value::dynamic, |output| output.value))
        });
        return Some(Selection { value: Value::object(outputs), keys_used });
    };
    let Some(&output) = name.as_str().and_then(|name| inside.outputs.get(name)) else {
        return whole_shape(scope, inside.call);
    };
    keys_used += 1;
    let selection = select_in_output(walk, output, callee, &path[keys_used..])?;
    Some(Selection { value: selection.value, keys_used: keys_used + selection.keys_used })
}

/// A module may have only some of its outputs in the group.
fn select_in_output(
    walk: &Walk<'_>,
    id: NodeId,
    module_instance: ModuleInstanceId,
    path: &[Value],
) -> Option<Selection> {
    if walk.cycle_groups.is_open(id) {
        return select_element(walk, id, module_instance, path);
    }
    Some(Selection::whole(walk.values.get(id, module_instance).cloned().unwrap_or_else(Value::dynamic)))
}

/// Requests all that one entry of a `depends_on` names. If that is the `depends_on` of a module call, `dependent` is
/// the instance of the module that is asking, which does not wait for itself.
pub(super) fn depend_on(scope: ModuleScope<'_>, traversal: &Traversal, dependent: Option<ModuleScope<'_>>) {
    let Some(target) = open_target(scope, traversal) else { return };
    let walk = scope.walk;
    let node = &walk.graph.nodes[target.node];
    if !matches!(node.kind, NodeKind::Closed) {
        resolve(scope, traversal, &[], Need::Certain);
        return;
    }
    // To depend on a module is to wait for all that is in it, and not only for the outputs that form its value.
    let ((), lacked_a_part) = walk.cycle_groups.requests.for_reference(traversal.span(), || {
        let key = traversal.steps.get(target.name_steps).map(key_of);
        for callee in named_callees(scope, node.module, key.as_ref()).unwrap_or_default() {
            let is_dependent = dependent.is_some_and(|own| own.module == node.module && own.module_instance == callee);
            if !is_dependent {
                request::part(walk, target.node, callee, PartKind::WHOLE_VALUE);
            }
        }
    });
    if lacked_a_part {
        walk.cycle_groups.requests.note_placeholder();
    }
}

/// The instance of `module` that the scope calls under `key`, or with no key, all that it calls.
fn named_callees(
    scope: ModuleScope<'_>,
    module: ModuleId,
    key: Option<&Value>,
) -> Option<std::ops::Range<ModuleInstanceId>> {
    let modules = &scope.walk.modules;
    request::module_instances(scope.walk, module)?;
    let all = modules.callees(module, scope.module_instance);
    let Some(key) = key else { return Some(all) };
    let callee = all.start + position_of(modules.call_expansion(module, scope.module_instance)?, key)?;
    Some(callee..callee + 1)
}

/// The key is converted as in an index expression, where `a.b["0"]` means `a.b[0]`.
fn position_of(expansion: &Expansion, key: &Value) -> Option<usize> {
    let ty = if matches!(expansion, Expansion::Count(_)) { Type::Number } else { Type::String };
    expansion.position(&InstanceKey::from_value(&convert(key, &ty).ok()?)?)
}
