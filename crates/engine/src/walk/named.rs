//! Variables and outputs.

use oxisol_config::{ModuleId, Output, ROOT, Variable};
use oxisol_lang::TypeConstraint;
use oxisol_model::{Dialect, InstanceKey};
use oxisol_syntax::{Code, Diagnostic, Span};
use oxisol_value::{ConvertError, Marks, Value};

use super::{Phase, Place, Rule, Walk};
use crate::graph::NodeId;
use crate::schedule::Outcome;

impl Walk<'_> {
    pub(super) fn variable(&self, id: NodeId, variable: &Variable) -> Outcome {
        // Many instances of a module often receive the same large value, which is then converted once.
        let mut last = None;
        self.checks.expect_one_in_each_frame(self, id);
        self.in_each_frame(id, |place| {
            self.variable_in(id, variable, place, self.caller(place.module, place.frame), &mut last)
        })
    }

    /// `last` is the latest value that was given, and what it was converted to.
    pub(super) fn variable_in(
        &self,
        id: NodeId,
        variable: &Variable,
        place: Place<'_>,
        caller: Option<Place<'_>>,
        last: &mut Option<(Value, Value)>,
    ) -> Outcome<Value> {
        let module = self.graph.nodes[id].module;
        let argument = self.engine.config.call(module).and_then(|call| call.arguments.get(&variable.name));
        let unknown = || Value::unknown(variable.constraint.ty().without_optional());
        let declared = variable.marks();
        let (given, span) = match (argument.zip(caller), self.inputs.get(&variable.name)) {
            (Some((argument, caller)), _) => (Some(self.accept(caller.evaluate(&argument.expr))?), argument.expr.span),
            _ if module != ROOT => (None, variable.span),
            (None, Some(input)) => (Some(input.value.clone()), input.span.unwrap_or(variable.span)),
            (None, None) if self.phase == Phase::Validate => (Some(unknown()), variable.span),
            (None, None) if self.phase == Phase::Inspect && variable.default.is_none() => {
                (Some(unknown()), variable.span)
            }
            (None, None) => (None, variable.span),
        };
        // A call may hold the secret itself, and an error would quote it.
        let span = if self.graph.is_outline && variable.is_secret() { variable.span } else { span };
        let value = match (given, &*last) {
            (Some(given), Some((same, converted))) if given == *same => converted.clone(),
            (Some(given), _) => {
                let converted = self.accept(self.settle(variable, &given, module, span))?;
                last.insert((given, converted)).1.clone()
            }
            (None, _) => self.accept(variable.default.clone().ok_or_else(|| unset(variable)))?,
        };
        let value = value.with_marks(declared);
        self.conditions(
            id,
            &variable.validations,
            Rule::Validation(span),
            place.with_pending(id, &value),
            &InstanceKey::None,
        )?;
        // A module is valid or not whatever it is called with.
        Ok(if self.phase == Phase::Validate { unknown().with_marks(declared) } else { value })
    }

    /// The variable's value, from what was given for it.
    fn settle(&self, variable: &Variable, given: &Value, module: ModuleId, span: Span) -> Result<Value, Diagnostic> {
        let (name, is_root) = (&variable.name, module == ROOT);
        let refuse = |detail: String| {
            Diagnostic::error(format!("Invalid value for var.{name}"), detail).code(Code::InvalidVariableValue).at(span)
        };
        let is_missing = self.engine.config.modules[module].module.is_missing;
        if !variable.ephemeral && given.deep_marks().is_ephemeral() && !is_missing {
            return Err(refuse("The value is ephemeral, and the variable is not.".into())
                .hint(format!("add ephemeral = true to variable \"{name}\"")));
        }
        // An argument is reported once, by validate; the root's inputs are not known then.
        if let Some(why) = &variable.deprecated
            && !given.is_null()
            && if is_root { self.phase == Phase::Plan } else { self.phase == Phase::Validate }
        {
            self.report(Diagnostic::warning(format!("The variable \"{name}\" is deprecated"), why.as_str()).at(span));
        }
        let value = self.constrain(&variable.constraint, given).map_err(|error| {
            let declared = self.engine.config.sources.location(variable.span);
            // The path may hold the keys of a sensitive map.
            let why = if variable.sensitive || given.deep_marks().is_sensitive() {
                error.message.clone()
            } else {
                error.to_string()
            };
            refuse(format!("It does not fit the type declared at {declared}: {why}."))
        })?;
        if variable.nullable || !value.is_null() {
            return Ok(value);
        }
        variable
            .default
            .clone()
            .ok_or_else(|| refuse("The value is null, and the variable has nullable = false.".into()))
    }

    fn constrain(&self, constraint: &TypeConstraint, value: &Value) -> Result<Value, ConvertError> {
        match self.graph.is_outline {
            true => constraint.apply(&crate::objects::fill_in(value, constraint.ty())),
            false => constraint.apply(value),
        }
    }

    pub(super) fn output(&self, id: NodeId, output: &Output) -> Outcome {
        self.checks.expect_one_in_each_frame(self, id);
        self.in_each_frame(id, |place| self.output_in(id, output, place))
    }

    pub(super) fn output_in(&self, id: NodeId, output: &Output, place: Place<'_>) -> Outcome<Value> {
        self.conditions(id, &output.preconditions, Rule::Precondition, place, &InstanceKey::None)?;
        let value = self.accept(self.output_value(output, place))?;
        let value = value.with_marks(Marks::declared(output.sensitive, output.ephemeral));
        // The module may turn out to have no instance, and so no secret.
        Ok(if self.phase == Phase::Validate { value.without_marks_deep(Marks::SENSITIVE) } else { value })
    }

    fn output_value(&self, output: &Output, place: Place<'_>) -> Result<Value, Diagnostic> {
        let name = &output.name;
        let mut value = place.evaluate(&output.expr)?;
        if let Some(constraint) = &output.constraint {
            value = self.constrain(constraint, &value).map_err(|error| {
                let detail = format!("It does not fit the declared type: {error}.");
                Diagnostic::error(format!("Invalid value for output \"{name}\""), detail).at(output.expr.span)
            })?;
        }
        if self.phase == Phase::Inspect {
            return Ok(value);
        }
        let is_root = place.module == ROOT;
        if is_root && output.ephemeral && !self.engine.host.is_test {
            let detail = "The root module's outputs are stored in the state, so they cannot be ephemeral.";
            return Err(Diagnostic::error("Ephemeral output not allowed", detail).at(output.span));
        }
        if !output.ephemeral && value.deep_marks().is_ephemeral() {
            let fix =
                if is_root { "wrap the value in ephemeralasnull(...)" } else { "add ephemeral = true to the output" };
            let detail = format!("The value of output \"{name}\" is ephemeral, and the output is not.");
            return Err(Diagnostic::error("Ephemeral value not allowed", detail).at(output.expr.span).hint(fix));
        }
        // OpenTofu leaves this to the plan.
        let is_checked = self.phase != Phase::Validate || self.engine.config.dialect != Dialect::OpenTofu;
        if is_root && !output.sensitive && is_checked && value.deep_marks().is_sensitive() {
            let detail = format!("Output \"{name}\" holds a sensitive value, which would be shown.");
            return Err(Diagnostic::error("Output refers to sensitive values", detail)
                .at(output.span)
                .hint("add sensitive = true to the output, or wrap what is no secret in nonsensitive(...)"));
        }
        Ok(value)
    }
}

fn unset(variable: &Variable) -> Diagnostic {
    let name = &variable.name;
    Diagnostic::error(format!("No value for var.{name}"), "The variable has no default, and nothing sets it.")
        .code(Code::MissingVariableValue)
        .at(variable.span)
        .hint(format!("pass -var='{name}=...', set it in terraform.tfvars, or export TF_VAR_{name}"))
}
