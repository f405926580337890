//! Whether the plan that a root gets with its real upstream values stays within the plan that was reviewed.

use std::collections::{HashMap, HashSet};

use oxisol_engine::check_compatible;
use oxisol_model::{Action, ActionInvocation, Mode, Plan, ProviderCatalog, ResourceChange, Secrets};
use oxisol_syntax::Diagnostic;

/// How many differences the error lists.
const MOST_LISTED: usize = 10;

/// The review covers these changes of the real plan:
/// - one that it showed, with the values that it showed as known
/// - an update, where it showed a replacement
/// - a create in a block that it showed as deferred
/// - a read
pub(crate) fn check(reviewed: &Plan, real: &Plan, catalog: &dyn ProviderCatalog) -> Result<(), Diagnostic> {
    let shown: HashMap<_, _> = reviewed.changes.iter().map(|it| ((&it.address, &it.deposed), it)).collect();
    let deferred: HashSet<_> = reviewed.deferred.iter().map(|deferral| deferral.block.as_str()).collect();
    let mut differences = Vec::new();
    for change in &real.changes {
        let difference = match shown.get(&(&change.address, &change.deposed)) {
            _ if is_harmless(change) => None,
            Some(shown) => compare(shown, change, catalog)?,
            None if is_new_instance(change) && deferred.contains(&*change.address.resource.block().to_string()) => None,
            None => Some(format!("would be {}, which the review did not show", fate(change))),
        };
        differences.extend(difference.map(|words| format!("{} {words}.", change.address)));
    }
    let identity = |it: &ActionInvocation| (it.address.clone(), it.trigger.as_ref().map(|it| it.resource.clone()));
    let invoked: HashSet<_> = reviewed.action_invocations.iter().map(identity).collect();
    for invocation in real.action_invocations.iter().filter(|it| !invoked.contains(&identity(it))) {
        differences.push(format!("{} would be invoked, which the review did not show.", invocation.address));
    }
    if differences.is_empty() { Ok(()) } else { Err(refusal(&differences, real, catalog)) }
}

fn is_harmless(change: &ResourceChange) -> bool {
    change.address.mode() != Mode::Managed || (change.action == Action::NoOp && change.import.is_none())
}

/// A create, or an import that changes nothing.
fn is_new_instance(change: &ResourceChange) -> bool {
    matches!(change.action, Action::Create | Action::NoOp)
}

/// The words follow the address.
fn compare(
    shown: &ResourceChange,
    real: &ResourceChange,
    catalog: &dyn ProviderCatalog,
) -> Result<Option<String>, Diagnostic> {
    let is_milder = match real.action {
        Action::NoOp => true,
        Action::Update => shown.action.is_replace(),
        _ => false,
    };
    if is_milder {
        return Ok(None);
    }
    if real.action != shown.action {
        return Ok(Some(format!("would be {}, where the review had it {}", fate(real), fate(shown))));
    }
    let schemas = catalog.schema(&real.provider.source)?;
    let name = &real.address.resource.name;
    let schema = schemas.resource(name.mode, &name.type_name);
    if schema.is_some_and(|schema| check_compatible(&schema.block, &shown.after, &real.after).is_empty()) {
        return Ok(None);
    }
    Ok(Some(format!("would be {} with other values than the review showed", fate(real))))
}

fn fate(change: &ResourceChange) -> &'static str {
    match change.action {
        Action::NoOp | Action::Read => "left as it is",
        Action::Create => "created",
        Action::Update => "updated",
        Action::Delete => "destroyed",
        Action::Forget => "forgotten",
        Action::CreateThenDelete => "replaced, with the new object first",
        Action::DeleteThenCreate | Action::ForgetThenCreate | Action::CreateThenForget => "replaced",
    }
}

fn refusal(differences: &[String], real: &Plan, catalog: &dyn ProviderCatalog) -> Diagnostic {
    let mut detail = "With the real outputs of the roots before it, this root needs more than was approved:".to_owned();
    for difference in differences.iter().take(MOST_LISTED) {
        detail += &format!("\n  {difference}");
    }
    if differences.len() > MOST_LISTED {
        detail += &format!("\n  and {} more", differences.len() - MOST_LISTED);
    }
    // An instance's key may be a secret.
    let secrets = Secrets::default();
    secrets.add_plan(real, catalog);
    secrets.hide_unmistakable(&mut detail);
    Diagnostic::error("The plan has changed since its review", detail)
        .hint("run `oxisol apply -recursive` again, and review what remains")
}
