//! Trial evaluations, which are made only for the parts that they request.
//!
//! Their values and their errors are thrown away. Once nothing is missing, the same expressions are evaluated in the
//! usual way, and that reports the errors.

use oxisol_config::Condition;
use oxisol_syntax::Expr;
use oxisol_value::Value;

use super::references;
use crate::resource::Instance;
use crate::walk::ModuleScope;

pub(super) fn expression(expr: &Expr, scope: ModuleScope<'_>) {
    let _ = scope.evaluate(expr);
}

pub(super) fn conditions(conditions: &[Condition], scope: ModuleScope<'_>) {
    for condition in conditions {
        expression(&condition.condition, scope);
        expression(&condition.error_message, scope);
    }
}

/// Requests all that an instance must wait for. This has to cover every expression that a plan or an apply evaluates
/// for an instance: one that is left out here would see an unknown in place of a part that is not done.
pub(super) fn instance(instance: &Instance<'_>) {
    let block = instance.block;
    let lifecycle = &block.config.lifecycle;
    let scope = instance.scope();
    let _ = block.body.evaluate(&scope);
    if let Some(key) = &block.config.provider.key {
        expression(key, scope);
    }
    if let Some(prevent_destroy) = lifecycle.prevent_destroy.expr() {
        expression(prevent_destroy, scope);
    }
    conditions(&lifecycle.preconditions, scope);

    // What follows may name the instance itself. That gets an unknown object, and does not make it wait for itself.
    let own_object = Value::unknown(block.schema.block.ty().clone());
    let scope_with_self = instance.scope_with_self(&own_object);
    conditions(&lifecycle.postconditions, scope_with_self);
    for body in block.provisioners.iter().flat_map(|provisioner| provisioner.bodies()) {
        let _ = body.evaluate(&scope_with_self);
    }
    for traversal in &block.config.depends_on {
        references::depend_on(scope_with_self, traversal, None);
    }
    for trigger in &lifecycle.replace_triggered_by {
        let key = trigger.instance.key.as_ref().and_then(|key| scope.evaluate(key).ok());
        if let Some(&id) = scope.walk.graph.symbols[scope.module].blocks.get(&trigger.instance.name)
            && scope.walk.cycle_groups.is_open(id)
        {
            references::select_in_block(scope_with_self, id, key.as_ref());
        }
    }
    depends_on_of_module_calls(scope);
}

/// Everything in a module waits for what the `depends_on` of its call names, and for those of the calls around that.
pub(super) fn depends_on_of_module_calls(mut scope: ModuleScope<'_>) {
    while let Some(call) = scope.walk.engine.config.call(scope.module)
        && let Some(caller) = scope.caller()
    {
        for traversal in &call.depends_on {
            references::depend_on(caller, traversal, Some(scope));
        }
        scope = caller;
    }
}
