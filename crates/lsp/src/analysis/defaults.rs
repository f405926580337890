//! Tells the errors that a module has from those that only its defaults give.
//!
//! If nothing sets any variable, the real values probably come from a caller or from a `-var-file` that the editor does
//! not know. A default such as an empty list may then fail where no real run would.

use foldhash::HashSet;
use oxisol_config::inputs::{InputValue, Origin};
use oxisol_engine::Engine;
use oxisol_project::Draft;
use oxisol_syntax::{Diagnostic, Diagnostics, Severity, Span};
use oxisol_value::Value;

use super::evaluate;

/// Turns each error in `evaluated` into a warning if it needs the defaults. `validated` has those that need no value.
pub(super) fn soften(evaluated: &mut Diagnostics, validated: &Diagnostics, draft: &Draft, engine: &Engine<'_>) {
    let variables = &draft.config.root().module.variables;
    if !draft.project.inputs.values.is_empty() || variables.values().all(|variable| variable.default.is_none()) {
        return;
    }
    let mut certain = places_of(validated);
    let is_doubtful = |error: &Diagnostic, certain: &HashSet<_>| error.is_error() && !certain.contains(&error.span);
    if !evaluated.iter().any(|error| is_doubtful(error, &certain)) {
        return;
    }

    let unknown = || InputValue { value: Value::dynamic(), origin: Origin::Flag, span: None };
    let inputs = variables.keys().map(|name| (name.clone(), unknown())).collect();
    certain.extend(places_of(&evaluate(engine, inputs).run.take_diagnostics()));
    for error in evaluated.iter_mut().filter(|error| is_doubtful(error, &certain)) {
        error.severity = Severity::Warning;
        error.detail += " A plan fails here if the variables keep their defaults.";
    }
}

fn places_of(diagnostics: &Diagnostics) -> HashSet<Option<Span>> {
    diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).map(|error| error.span).collect()
}
