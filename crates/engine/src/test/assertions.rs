//! A run's `assert` blocks, and its outputs.

use itertools::Itertools;
use oxisol_config::test_file::Command;
use oxisol_config::{Condition, Reference, Subject};
use oxisol_lang::functions::FunctionError;
use oxisol_lang::{Runtime, Scope, describe, evaluate, with_failed_elements, with_values};
use oxisol_model::TestStatus;
use oxisol_syntax::{BinaryOperator, Diagnostic, Diagnostics, Expr, ExprKind, Traversal};
use oxisol_value::{Str, Type, Value, convert};

use super::job::Job;
use crate::Values;

/// The root module's values at the end of a run, and its file's.
pub(super) struct AssertionScope<'a> {
    pub job: &'a Job<'a>,
    pub values: &'a Values<'a>,
}

impl AssertionScope<'_> {
    /// The value of `run.NAME`.
    pub(super) fn outputs(&self) -> Value {
        Value::object(self.job.config.root().module.outputs.values().map(|output| {
            let reference = Reference { subject: Subject::Output(output.name.clone()), steps: 1, span: output.span };
            let value = self.values.resolve_reference(&reference).map_or_else(|_| Value::dynamic(), |(value, _)| value);
            (output.name.clone(), value)
        }))
    }

    pub(super) fn check_assertions(&self, diagnostics: &mut Diagnostics) -> TestStatus {
        let mut status = TestStatus::Pass;
        for assertion in &self.job.run.asserts {
            match self.judge(assertion) {
                Ok(None) => {}
                Ok(Some(failure)) => {
                    diagnostics.push(failure);
                    status = status.max(TestStatus::Fail);
                }
                Err(error) => {
                    diagnostics.push(error);
                    status = status.max(TestStatus::Error);
                }
            }
        }
        for diagnostic in diagnostics.iter_mut() {
            self.values.secrets().hide_in(diagnostic);
        }
        status
    }

    /// Gives the failure, if the assertion does not hold.
    fn judge(&self, Condition { condition, error_message, .. }: &Condition) -> Result<Option<Diagnostic>, Diagnostic> {
        let flag = self.typed(condition, &Type::Bool, "Invalid condition run", "A condition is true or false")?;
        let message =
            self.typed(error_message, &Type::String, "Invalid error message", "An error message is a string")?;
        let message = match (flag.as_bool(), message.as_str()) {
            (Some(true), _) => return Ok(None),
            (None, _) => return Err(self.unknown(condition)),
            (_, None) => "The condition does not hold; its error message is not known yet.",
            (_, Some(text)) if message.marks().is_empty() => text.trim(),
            (_, Some(_)) => "The error message holds a sensitive or ephemeral value, so it is not shown.",
        };
        let failure = Diagnostic::error("Test assertion failed", message).at(condition.span);
        let failure = with_failed_elements(failure, condition, self);
        Ok(Some(self.with_sides(with_values(failure, condition, self), condition)))
    }

    fn typed(&self, expr: &Expr, ty: &Type, summary: &str, rule: &str) -> Result<Value, Diagnostic> {
        let value = evaluate(expr, self)?;
        convert(&value, ty).ok().filter(|value| !value.is_null()).ok_or_else(|| {
            Diagnostic::error(summary, format!("{rule}, and this is {}.", describe(&value))).at(expr.span)
        })
    }

    fn unknown(&self, condition: &Expr) -> Diagnostic {
        let error = Diagnostic::error("Unknown condition value", "The condition rests on values that are not known.");
        with_values(error.at(condition.span), condition, self).hint(match self.job.run.command {
            Command::Plan => "use command = apply, or mock the values with override_during = plan",
            Command::Apply => "assert only on what this run or an earlier one has applied",
        })
    }

    /// Shows the two sides of a failed `==` in full.
    fn with_sides(&self, mut failure: Diagnostic, condition: &Expr) -> Diagnostic {
        let ExprKind::Binary(binary) = &condition.kind else { return failure };
        if binary.operator != BinaryOperator::Equal {
            return failure;
        }
        let Ok(left) = evaluate(&binary.left, self) else { return failure };
        let Ok(right) = evaluate(&binary.right, self) else { return failure };
        for (name, expr, value) in [("the left side", &binary.left, &left), ("the right side", &binary.right, &right)] {
            // A literal speaks for itself, and a reference to a simple value is shown already.
            if !value.is_empty() || !matches!(expr.kind, ExprKind::Literal(_) | ExprKind::Traversal(_)) {
                failure = failure.value(name, format!("is {}", on_one_line(value)));
            }
        }
        let is_secret = !left.deep_marks().is_empty() || !right.deep_marks().is_empty();
        if is_secret || !convert(&right, left.ty()).is_ok_and(|right| right == left) {
            return failure;
        }
        failure.hint(format!(
            "only the types differ: {} and {}. Convert one side, as with tolist(...), tomap(...) or tostring(...)",
            left.ty().friendly_name(),
            right.ty().friendly_name()
        ))
    }

    /// A variable whose validation failed, as expected, still has the value that it was given.
    fn refused_input(&self, name: &Str) -> Option<Value> {
        let variable = self.job.config.root().module.variables.get(name)?;
        let given = self.job.inputs.get(name).map(|input| &input.value).or(variable.default.as_ref())?;
        Some(variable.constraint.apply(given).ok()?.with_marks(variable.marks()))
    }
}

fn on_one_line(value: &Value) -> String {
    const LONGEST: usize = 2000;
    let text = oxisol_lang::format_value(value).lines().map(str::trim).join(" ");
    text.char_indices().nth(LONGEST).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}

impl Scope for AssertionScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let reference = Reference::parse_in_test(traversal)?;
        if let Some(value) = self.job.file_values.get(&reference.subject) {
            return Ok((value.clone()?, reference.steps));
        }
        let (value, steps) = self.values.resolve_reference(&reference)?;
        Ok(match &reference.subject {
            Subject::Variable(name) if !value.is_known() => (self.refused_input(name).unwrap_or(value), steps),
            _ => (value, steps),
        })
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.values.runtime()
    }

    fn call_provider_function(
        &self,
        local: &str,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        self.values.call_provider_function(local, function, arguments)
    }
}
