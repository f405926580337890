//! One attempt at each kind of part.
//!
//! An attempt may be made many times, and `None` means that it gave up for lack of another part. It must report and
//! record nothing until [`request::ensure_nothing_missing`] has shown that this attempt is its last.

use oxisol_config::{ModuleId, Repetition};
use oxisol_lang::{evaluate_part, evaluate_shape, free_traversals};
use oxisol_model::InstanceKey;
use oxisol_syntax::Expr;
use oxisol_value::{Type, Value};

use super::part::{Part, PartKind, PartResult, Selection};
use super::{open_target, request, trial, variables_and_outputs};
use crate::graph::{NodeId, NodeKind};
use crate::resource::Instance;
use crate::schedule::Outcome;
use crate::walk::expander::Expander;
use crate::walk::{ModuleInstanceId, ModuleScope, Walk, module_value};

pub(super) enum Attempt<'w> {
    Finished(Outcome<PartResult>),
    /// All that is left is for the [`super::InstanceSource`] to give its value.
    InstanceReady(Instance<'w>),
}

pub(super) fn attempt<'w>(walk: &'w Walk<'w>, part: &Part, evaluates_arguments: bool) -> Option<Attempt<'w>> {
    let Part { node: id, module_instance, .. } = *part;
    let result = match &part.kind {
        PartKind::Expansion => expansion(walk, id, module_instance)?,
        PartKind::EachValue(position) => each_value(walk, id, module_instance, *position)?,
        PartKind::Instance(position) => {
            let instance = request::instance(walk, id, module_instance, *position)?;
            if evaluates_arguments {
                trial::instance(&instance);
            }
            return Some(Attempt::InstanceReady(instance));
        }
        PartKind::ModuleInstances => module_instances(walk, id)?,
        PartKind::Shape => Ok(shape(walk, id, module_instance)?.into()),
        PartKind::Value(keys) => value(walk, id, module_instance, keys)?,
    };
    Some(Attempt::Finished(result))
}

/// The `count` or `for_each` of a block or a module call, and the scope in which it is written.
fn repetition<'w>(
    walk: &'w Walk<'w>,
    id: NodeId,
    module_instance: ModuleInstanceId,
) -> Option<(&'w Repetition, ModuleScope<'w>)> {
    let module = walk.graph.nodes[id].module;
    if let Some(block) = walk.graph.block(id) {
        return Some((&block.config.repetition, request::scope(walk, module, module_instance)?));
    }
    let config = walk.engine.config;
    let caller = request::scope(walk, config.modules[module].parent?, module_instance)?;
    Some((&config.call(module)?.repetition, caller))
}

fn expansion(walk: &Walk<'_>, id: NodeId, module_instance: ModuleInstanceId) -> Option<Outcome<PartResult>> {
    let (repetition, scope) = repetition(walk, id, module_instance)?;
    let mut shape = None;
    if let Some(expr) = repetition.expr()
        && refers_to_open_group(expr, scope)
    {
        // The shape is tried first. `for_each = a.b` needs only the keys of `a.b`, and so waits for none of its
        // instances.
        shape = evaluate_shape(expr, &scope).ok().filter(shows_keys);
        request::ensure_nothing_missing(walk)?;
        if shape.is_none() {
            trial::expression(expr, scope);
            request::ensure_nothing_missing(walk)?;
        }
    }
    let is_from_shape = shape.is_some();
    let expansion = walk.expander.expand_with(repetition, scope, |expr| match shape {
        Some(shape) => Ok(shape),
        None => Expander::evaluate(repetition, expr, scope),
    });
    Some(expansion.map(|expansion| PartResult::Expansion { expansion, is_from_shape }))
}

fn refers_to_open_group(expr: &Expr, scope: ModuleScope<'_>) -> bool {
    free_traversals(expr).into_iter().any(|traversal| open_target(scope, traversal).is_some())
}

/// Whether the shape of a `count` or a `for_each` is enough to tell its keys. The keys of a set are its elements.
fn shows_keys(shape: &Value) -> bool {
    if matches!(shape.ty(), Type::Set(_)) { shape.is_wholly_known() } else { shape.is_known() }
}

fn each_value(
    walk: &Walk<'_>,
    id: NodeId,
    module_instance: ModuleInstanceId,
    position: usize,
) -> Option<Outcome<PartResult>> {
    let (repetition, scope) = repetition(walk, id, module_instance)?;
    let key = request::expansion(walk, id, module_instance)?.key(position).to_value()?;
    let selected = evaluate_part(repetition.expr()?, std::slice::from_ref(&key), &scope);
    request::ensure_nothing_missing(walk)?;
    Some(walk.reporter.accept(selected).map(|(value, keys_used)| {
        if keys_used > 0 {
            return value.into();
        }
        // The evaluator could not single out the element, and gave the whole collection.
        let element = key.as_str().and_then(|name| value.get(name));
        element.cloned().unwrap_or_else(Value::dynamic).into()
    }))
}

fn module_instances(walk: &Walk<'_>, call: NodeId) -> Option<Outcome<PartResult>> {
    let module = walk.graph.nodes[call].module;
    for caller in request::scopes(walk, walk.engine.config.modules[module].parent?) {
        request::expansion(walk, call, caller.module_instance);
    }
    request::ensure_nothing_missing(walk)?;
    Some(walk.modules.expand(walk, module).map(|()| PartResult::Nothing))
}

/// A shape never fails. A mistake in the expression is reported when the value itself is worked out.
fn shape(walk: &Walk<'_>, id: NodeId, module_instance: ModuleInstanceId) -> Option<Value> {
    let node = &walk.graph.nodes[id];
    match &node.kind {
        NodeKind::Local(local) => {
            let scope = request::scope(walk, node.module, module_instance)?;
            Some(evaluate_shape(&local.expr, &scope).unwrap_or_else(|_| Value::dynamic()))
        }
        NodeKind::Variable(_) | NodeKind::Output(_) => variables_and_outputs::shape(walk, id, module_instance),
        NodeKind::Block(block) => {
            let expansion = request::expansion(walk, id, module_instance)?;
            let unknown = Value::unknown(block.schema.block.ty().clone());
            Some(expansion.gather(vec![unknown; expansion.len()]))
        }
        NodeKind::Call => call_value(walk, node.module, module_instance, |_, _| None),
        // No reference asks for the shape of another kind of node.
        _ => None,
    }
}

fn value(
    walk: &Walk<'_>,
    id: NodeId,
    module_instance: ModuleInstanceId,
    keys: &[InstanceKey],
) -> Option<Outcome<PartResult>> {
    let node = &walk.graph.nodes[id];
    match &node.kind {
        NodeKind::Local(local) => {
            let keys: Vec<_> = keys.iter().filter_map(InstanceKey::to_value).collect();
            let selected = evaluate_part(&local.expr, &keys, &request::scope(walk, node.module, module_instance)?);
            request::ensure_nothing_missing(walk)?;
            let selected = walk.reporter.accept(selected);
            Some(selected.map(|(value, keys_used)| PartResult::Value(Selection { value, keys_used })))
        }
        NodeKind::Variable(_) | NodeKind::Output(_) => {
            Some(variables_and_outputs::value(walk, id, module_instance, keys)?.map(PartResult::Value))
        }
        NodeKind::Block(_) => Some(Ok(request::all_instances(walk, id, module_instance, None)?.into())),
        NodeKind::Call => {
            let output = |id, callee| request::whole_value(walk, id, callee);
            Some(Ok(call_value(walk, node.module, module_instance, output)?.into()))
        }
        // The only other node whose value is requested is the end of a module, by `depends_on`.
        _ => {
            request_all_in_module(walk, node.module, module_instance);
            Some(Ok(PartResult::Nothing))
        }
    }
}

/// The value of `module.NAME`. `open_output` gives the outputs that are in the group, or `None` for an unknown.
fn call_value(
    walk: &Walk<'_>,
    module: ModuleId,
    caller: ModuleInstanceId,
    open_output: impl Fn(NodeId, ModuleInstanceId) -> Option<Value>,
) -> Option<Value> {
    request::module_instances(walk, module)?;
    Some(module_value::gather(walk, module, caller, |id, callee| {
        if walk.cycle_groups.is_open(id) { open_output(id, callee) } else { walk.values.get(id, callee).cloned() }
    }))
}

/// Requests what the group has of one instance of a module, and of the modules that it calls.
fn request_all_in_module(walk: &Walk<'_>, module: ModuleId, module_instance: ModuleInstanceId) {
    let symbols = &walk.graph.symbols[module];
    for &id in symbols.blocks.values().chain(symbols.outputs.values()) {
        if walk.cycle_groups.is_open(id) && walk.graph.is_evaluated_by_group(id) {
            request::whole_value(walk, id, module_instance);
        }
    }
    for &child in walk.engine.config.modules[module].children.values() {
        let end = walk.graph.symbols[child].closed;
        if walk.cycle_groups.is_open(end) && request::module_instances(walk, child).is_some() {
            for callee in walk.modules.callees(child, module_instance) {
                request::part(walk, end, callee, PartKind::WHOLE_VALUE);
            }
        }
    }
}
