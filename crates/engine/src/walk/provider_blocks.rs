//! Evaluates `provider` blocks, and the keys with which resources choose among their instances.

use oxisol_config::{ModuleId, ProviderReference, Repetition};
use oxisol_model::InstanceKey;
use oxisol_syntax::{Diagnostic, Expr};
use oxisol_value::{Type, Value, convert};

use super::{Each, ModuleScope, Walk, WalkPurpose};
use crate::graph::ProviderNode;
use crate::schedule::{self, Outcome};

/// A normal plan configures the provider at once. Any other walk does so when the first operation needs it.
pub(super) async fn evaluate(walk: &Walk<'_>, module: ModuleId, node: &ProviderNode<'_>) -> Outcome {
    if is_ignored(walk, module, node) {
        return Ok(());
    }
    if walk.engine.config.is_draft {
        check_draft(walk, module, node);
        return Ok(());
    }
    let body = walk.reporter.accept(node.body.as_ref().map_err(Clone::clone))?;
    // A module that has a `provider` block cannot be repeated.
    let scope = ModuleScope::new(walk, module, 0);
    let repetition = node.config.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
    let expansion = walk.expander.expand(&repetition, scope)?;
    if walk.purpose == WalkPurpose::Validate {
        let config = walk.reporter.accept(body.evaluate(&scope.with_each(&Each::unknown(&repetition))))?;
        return walk.connections.validate(&node.address, &config).await;
    }
    for position in 0..expansion.len() {
        let config = walk.reporter.accept(body.evaluate(&scope.with_each(&expansion.each(position))))?;
        walk.connections.declare(&node.address, expansion.key(position), config);
    }
    if walk.purpose == WalkPurpose::Plan {
        let connect = async |position| {
            walk.connections.connect(&node.address, &expansion.key(position)).await?;
            Ok(())
        };
        schedule::for_each(0..expansion.len(), walk.limits.parallelism(), connect).await?;
    }
    Ok(())
}

/// Reports what needs no process. A mistake here does not keep the provider's resources from being checked.
fn check_draft(walk: &Walk<'_>, module: ModuleId, node: &ProviderNode<'_>) {
    if walk.engine.host.catalog.schema(&node.address.source).is_err() {
        return;
    }
    let each = Each { key: Value::unknown(Type::String), value: Value::dynamic() };
    let scope = ModuleScope::new(walk, module, 0).with_each(&each);
    if let Err(errors) = node.body.as_ref().map_err(Clone::clone).and_then(|body| body.evaluate(&scope)) {
        walk.reporter.report(errors);
    }
}

/// An error in the arguments is left for [`evaluate`] to report.
pub(crate) fn has_unknown_arguments(walk: &Walk<'_>, module: ModuleId, node: &ProviderNode<'_>) -> bool {
    let scope = ModuleScope::new(walk, module, 0);
    let repetition = node.config.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
    let (Ok(body), Ok(expansion)) = (&node.body, walk.expander.expand(&repetition, scope)) else { return false };
    let arguments = |position| body.evaluate(&scope.with_each(&expansion.each(position)));
    (0..expansion.len()).any(|position| arguments(position).is_ok_and(|config| !config.is_wholly_known()))
}

fn is_ignored(walk: &Walk<'_>, module: ModuleId, node: &ProviderNode<'_>) -> bool {
    let is_empty =
        node.config.body.as_native().is_some_and(|body| body.attributes.is_empty() && body.blocks.is_empty());
    match walk.purpose {
        WalkPurpose::Inspect => true,
        // An empty block in a module may stand for a configuration that the caller will give.
        WalkPurpose::Validate if is_empty => true,
        // A module inside one that a test overrides has no instances.
        _ if walk.engine.host.is_test && walk.modules.count(module) == 0 => true,
        _ => walk.engine.hooks.replaces_provider(&node.address),
    }
}

/// Which instance of a `provider` block with `for_each` a reference picks, for the resource instance of `scope`.
pub(crate) fn provider_key(reference: &ProviderReference, scope: ModuleScope<'_>) -> Outcome<InstanceKey> {
    let Some((expr, written_in)) = key_expression(reference, scope) else { return Ok(InstanceKey::None) };
    let reporter = &scope.walk.reporter;
    let value = reporter.accept(written_in.evaluate(expr))?;
    if let Ok(name) = convert(&value, &Type::String)
        && name.marks().is_empty()
        && let Some(key) = InstanceKey::from_value(&name)
    {
        return Ok(key);
    }
    let detail = "The key of a provider instance must be a string that is known and not sensitive.";
    reporter.fail(Diagnostic::error("Invalid provider instance key", detail).at(expr.span))
}

/// The key is written in the resource's `provider` argument, or in the `providers` argument of a module call above it.
fn key_expression<'a>(
    reference: &'a ProviderReference,
    mut scope: ModuleScope<'a>,
) -> Option<(&'a Expr, ModuleScope<'a>)> {
    if let Some(expr) = &reference.key {
        return Some((expr, scope));
    }
    let passed = scope.walk.engine.config.modules[scope.module].provider(reference).key.as_ref()?;
    while let Some(caller) = scope.caller() {
        if scope.module == passed.callee {
            return Some((&passed.expr, caller));
        }
        scope = caller;
    }
    Some((&passed.expr, scope))
}
