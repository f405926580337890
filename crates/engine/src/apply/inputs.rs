//! What must hold before a plan is applied, and the variables that its apply sees.

use oxisol_config::Config;
use oxisol_config::inputs::{InputValue, Origin};
use oxisol_model::{Action, Plan};
use oxisol_syntax::Diagnostic;

use crate::walk::Inputs;

pub(super) fn check_applicable(plan: &Plan) -> Result<(), Diagnostic> {
    if plan.errored {
        let detail = "Planning ended with an error, so the plan is incomplete.";
        return Err(Diagnostic::error("Cannot apply a failed plan", detail));
    }
    for change in &plan.changes {
        let is_generated = change.import.as_ref().is_some_and(|import| import.generated_config.is_some());
        if is_generated && change.action != Action::NoOp {
            let detail = format!("The generated block for {} would change the imported object.", change.address);
            let error = Diagnostic::error("Cannot apply generated configuration", detail);
            return Err(error.hint("check the block, and plan again"));
        }
    }
    Ok(())
}

/// The plan's own values, and from `given` those of the ephemeral variables, which no plan holds.
pub(super) fn for_apply(config: &Config, plan: &Plan, given: Inputs) -> Result<Inputs, Diagnostic> {
    let variables = &config.root().module.variables;
    let mut inputs = given;
    inputs.retain(|name, _| variables.get(name).is_some_and(|variable| variable.ephemeral));
    if let Some(name) = plan.apply_time_variables.iter().find(|name| !inputs.contains_key(*name)) {
        let detail =
            format!("var.{name} is ephemeral, so the plan does not hold its value. Set it again for the apply.");
        let span = variables.get(name).map(|variable| variable.span);
        return Err(Diagnostic::error("No value for required variable", detail).at(span));
    }
    for (name, value) in &plan.variables {
        let planned = InputValue { value: value.unmarked_deep(), origin: Origin::Plan, span: None };
        inputs.entry(name.clone()).or_insert(planned);
    }
    Ok(inputs)
}
