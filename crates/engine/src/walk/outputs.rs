//! Evaluates outputs.

use oxisol_config::{Output, ROOT};
use oxisol_model::{Dialect, InstanceKey};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Marks, Value};

use super::variables::apply_constraint;
use super::{ModuleScope, Rule, Walk, WalkPurpose, conditions};
use crate::graph::NodeId;
use crate::schedule::Outcome;

pub(super) fn evaluate(walk: &Walk<'_>, id: NodeId, output: &Output) -> Outcome {
    walk.checks.expect_one_in_each_module_instance(walk, id);
    walk.evaluate_in_each(id, |scope| evaluate_one(id, output, scope))
}

/// The value in one instance of the module.
pub(super) fn evaluate_one(id: NodeId, output: &Output, scope: ModuleScope<'_>) -> Outcome<Value> {
    let walk = scope.walk;
    conditions::check(id, &output.preconditions, Rule::Precondition, scope, &InstanceKey::None)?;
    let value = walk.reporter.accept(typed_value(output, scope))?;
    if walk.purpose != WalkPurpose::Inspect {
        walk.reporter.accept(check_marks(output, &value, scope))?;
    }
    let value = value.with_marks(Marks::declared(output.sensitive, output.ephemeral));
    // The module may turn out to have no instance, and so no secret.
    if walk.purpose == WalkPurpose::Validate {
        return Ok(value.without_marks_deep(Marks::SENSITIVE));
    }
    Ok(value)
}

fn typed_value(output: &Output, scope: ModuleScope<'_>) -> Result<Value, Diagnostic> {
    let value = scope.evaluate(&output.expr)?;
    let Some(constraint) = &output.constraint else { return Ok(value) };
    apply_constraint(scope.walk, constraint, &value).map_err(|error| {
        let detail = format!("Output \"{}\" does not fit its declared type: {error}.", output.name);
        Diagnostic::error("Invalid output value", detail).at(output.expr.span)
    })
}

/// An output must declare it if its value is ephemeral, and in the root module also if it is sensitive.
fn check_marks(output: &Output, value: &Value, scope: ModuleScope<'_>) -> Result<(), Diagnostic> {
    let walk = scope.walk;
    let name = &output.name;
    let is_root = scope.module == ROOT;
    if is_root && output.ephemeral && !walk.engine.host.is_test {
        let detail = "The root module's outputs are stored in the state, so they cannot be ephemeral.";
        return Err(Diagnostic::error("Ephemeral output not allowed", detail).at(output.span));
    }
    if !output.ephemeral && value.deep_marks().is_ephemeral() {
        let fix = if is_root { "wrap the value in ephemeralasnull(...)" } else { "add ephemeral = true to the output" };
        let detail = format!("The value of output \"{name}\" is ephemeral, and the output is not.");
        return Err(Diagnostic::error("Ephemeral value not allowed", detail).at(output.expr.span).hint(fix));
    }
    let is_left_to_plan = walk.purpose == WalkPurpose::Validate && walk.engine.config.dialect == Dialect::OpenTofu;
    if is_root && !output.sensitive && !is_left_to_plan && value.deep_marks().is_sensitive() {
        let detail = format!("Output \"{name}\" holds a sensitive value, which would be shown.");
        return Err(Diagnostic::error("Output refers to sensitive values", detail)
            .at(output.span)
            .hint("add sensitive = true to the output, or wrap what is no secret in nonsensitive(...)"));
    }
    Ok(())
}
