//! The value of `module.NAME`: the outputs of all instances that one module call has.

use oxisol_config::{ModuleId, Repetition};
use oxisol_value::{Names, Type, Value};

use super::{Expansion, ModuleInstanceId, Walk, WalkPurpose};
use crate::graph::NodeId;

/// For when everything in the module has been evaluated.
pub(super) fn finished(walk: &Walk<'_>, module: ModuleId, caller: ModuleInstanceId) -> Value {
    match walk.modules.call_value(module, caller) {
        Some(kept) => kept.get_or_init(|| so_far(walk, module, caller)).clone(),
        None => Value::dynamic(),
    }
}

/// The outputs that have not been evaluated are unknown.
pub(crate) fn so_far(walk: &Walk<'_>, module: ModuleId, caller: ModuleInstanceId) -> Value {
    gather(walk, module, caller, |id, callee| walk.values.get(id, callee).cloned())
}

/// `output` gives the value of an output in an instance of the module, or `None` for an unknown.
pub(super) fn gather(
    walk: &Walk<'_>,
    module: ModuleId,
    caller: ModuleInstanceId,
    output: impl Fn(NodeId, ModuleInstanceId) -> Option<Value>,
) -> Value {
    let Some(expansion) = walk.modules.call_expansion(module, caller) else { return Value::dynamic() };
    let config = walk.engine.config;
    let called = &config.modules[module].module;
    if called.is_missing {
        return expansion.gather(vec![Value::dynamic(); expansion.len()]);
    }
    let names: Names = called.outputs.keys().cloned().collect();
    let constraints = called.outputs.values().map(|output| output.constraint.as_ref());
    let types = constraints.map(|constraint| constraint.map_or(Type::Dynamic, |constraint| constraint.ty().clone()));
    let declared_type = Type::object_from_names(names.clone(), types.collect());
    let instance_type = declared_type.without_optional();
    if walk.purpose == WalkPurpose::Validate {
        return Value::unknown(match config.call(module).map(|call| &call.repetition) {
            Some(Repetition::Count(_)) => Type::list(instance_type),
            Some(Repetition::ForEach(_)) => Type::map(instance_type),
            _ => instance_type,
        });
    }

    let output_types = instance_type.as_object().map_or(&[][..], |object| object.types());
    let instance = |callee| {
        let outputs = walk.graph.symbols[module].outputs.values().zip(output_types);
        let values = outputs.map(|(id, ty)| output(*id, callee).unwrap_or_else(|| Value::unknown(ty.clone())));
        Value::object_from_names(names.clone(), values.collect())
    };
    let whole = expansion.gather(walk.modules.callees(module, caller).map(instance).collect());

    // Where every output declares an exact type, the instances form a list or a map, and not a tuple or an object.
    // With no instance, Terraform leaves the optional attributes in that type, and the state shows it.
    let element_type = if whole.is_empty() { declared_type } else { instance_type };
    if element_type.has_dynamic() {
        return whole;
    }
    match (expansion, whole.entries()) {
        (Expansion::Count(_), _) => Value::list(element_type, whole.children().to_vec()),
        (Expansion::ForEach(_), Some(entries)) => {
            Value::map_from_names(element_type, entries.names().clone(), entries.values().to_vec())
        }
        _ => whole,
    }
}
