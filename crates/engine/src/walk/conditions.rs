//! Evaluates validations, preconditions, postconditions and the assertions of `check` blocks.

use oxisol_config::{Check, Condition};
use oxisol_lang::{with_failed_elements, with_values};
use oxisol_model::{CheckStatus, InstanceKey};
use oxisol_syntax::{Code, Diagnostic, Severity, Span};
use oxisol_value::{Type, Value, convert};

use super::{ModuleScope, Walk, WalkPurpose};
use crate::graph::NodeId;
use crate::hooks::FailedCondition;
use crate::schedule::{Failed, Outcome};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rule {
    /// With the place where the value was given.
    Validation(Span),
    Precondition,
    Postcondition,
    Assertion,
}

enum Verdict {
    Holds,
    Unknown,
    /// With the error message.
    Fails(String),
}

pub(super) fn evaluate_check_block(walk: &Walk<'_>, id: NodeId, block: &Check) -> Outcome {
    walk.checks.expect_one_in_each_module_instance(walk, id);
    let mut outcome = Ok(());
    for scope in walk.scopes(walk.graph.nodes[id].module) {
        // A scoped data source that could not be read has failed the check already.
        if walk.checks.has_failed(id, scope.address()) || scope.overridden_outputs().is_some() {
            continue;
        }
        outcome = check(id, &block.asserts, Rule::Assertion, scope, &InstanceKey::None).and(outcome);
    }
    outcome
}

/// Evaluates every condition of one instance and records its result. Fails if one of them stops the run.
pub(crate) fn check(
    id: NodeId,
    conditions: &[Condition],
    rule: Rule,
    scope: ModuleScope<'_>,
    key: &InstanceKey,
) -> Outcome {
    let walk = scope.walk;
    if walk.purpose == WalkPurpose::Inspect && !matches!(rule, Rule::Validation(_)) {
        return Ok(());
    }
    let mut outcome = Ok(());
    for condition in conditions {
        let evaluator = ConditionEvaluator { condition, rule, scope };
        let (status, message, diagnostic) = match evaluator.verdict() {
            Ok(Verdict::Holds) => (CheckStatus::Pass, None, None),
            Ok(Verdict::Unknown) => (CheckStatus::Unknown, None, evaluator.unknown_warning()),
            Ok(Verdict::Fails(message)) => (CheckStatus::Fail, Some(message.clone()), evaluator.failure(message)),
            Err(error) => (CheckStatus::Error, None, Some(error)),
        };
        walk.checks.record(id, scope.address(), key, status, message);

        let Some(mut diagnostic) = diagnostic else { continue };
        if diagnostic.is_error() {
            outcome = Err(Failed);
        }
        if let Some(block) = walk.graph.block(id) {
            diagnostic = diagnostic.address(block.resource_in(scope.address()).instance(key.clone()));
        }
        // A test finds a failure by its diagnostic, so it must be given the very one that is reported.
        walk.engine.secrets.copied.hide_in(&mut diagnostic);
        if status != CheckStatus::Error
            && let Some(subject) = walk.checks.subject(id)
        {
            walk.engine.hooks.condition_failed(FailedCondition {
                subject,
                module: scope.address().clone(),
                key: key.clone(),
                diagnostic: diagnostic.clone(),
            });
        }
        walk.reporter.report_as_is(diagnostic);
    }
    outcome
}

/// Like Terraform's, validation leaves some wrong types to the plan, which may have no instance to find them in.
struct ConditionEvaluator<'a> {
    condition: &'a Condition,
    rule: Rule,
    scope: ModuleScope<'a>,
}

impl ConditionEvaluator<'_> {
    fn is_validating(&self) -> bool {
        self.scope.walk.purpose == WalkPurpose::Validate
    }

    fn is_of_resource(&self) -> bool {
        self.scope.each().is_some()
    }

    fn verdict(&self) -> Result<Verdict, Diagnostic> {
        let holds = self.holds()?;
        // The message is evaluated in any case: a mistake in it must show before the day that the condition fails.
        let message = self.message(holds)?;
        Ok(match (holds, message.as_str()) {
            (Some(true), _) => Verdict::Holds,
            (None, _) => Verdict::Unknown,
            (_, Some(text)) if message.marks().is_empty() => Verdict::Fails(text.trim().to_owned()),
            (_, Some(_)) => {
                Verdict::Fails("The error message holds a sensitive or ephemeral value, so it is not shown.".into())
            }
            (_, None) => Verdict::Fails("The condition does not hold; its error message is not known yet.".into()),
        })
    }

    /// `None` if that is not known yet.
    fn holds(&self) -> Result<Option<bool>, Diagnostic> {
        let expr = &self.condition.condition;
        let value = self.scope.evaluate(expr)?;
        if let Ok(flag) = convert(&value, &Type::Bool)
            && !flag.is_null()
        {
            return Ok(flag.as_bool());
        }
        if self.is_validating() && (self.is_of_resource() || self.rule == Rule::Assertion || !value.is_known()) {
            return Ok(None);
        }
        let found = if value.is_null() { "null".into() } else { format!("a {}", value.ty().friendly_name()) };
        let detail = format!("A condition is true or false, and this is {found}.");
        let is_validation_rule = matches!(self.rule, Rule::Validation(_));
        let summary =
            if is_validation_rule { "Invalid variable validation result" } else { "Invalid condition result" };
        Err(Diagnostic::error(summary, detail).at(expr.span))
    }

    /// A string, or an unknown where a mistake is let pass.
    fn message(&self, holds: Option<bool>) -> Result<Value, Diagnostic> {
        let expr = &self.condition.error_message;
        // Terraform is more lenient with the message of a variable's validation, as long as that does not fail.
        let is_validation_rule = matches!(self.rule, Rule::Validation(_));
        let message = match self.scope.evaluate(expr) {
            Ok(message) => message,
            Err(_) if is_validation_rule && holds == Some(true) && !self.is_validating() => return Ok(Value::dynamic()),
            Err(error) => return Err(error),
        };
        match convert(&message, &Type::String) {
            Ok(text) => Ok(text),
            Err(_) if is_validation_rule && holds != Some(false) => Ok(Value::dynamic()),
            Err(_) if self.is_validating() && self.is_of_resource() => Ok(Value::dynamic()),
            Err(_) => {
                let detail = format!("error_message must be a string, and this is a {}.", message.ty().friendly_name());
                Err(Diagnostic::error("Invalid error message", detail).at(expr.span))
            }
        }
    }

    /// `None` where the failure is left for the plan to report.
    fn failure(&self, message: String) -> Option<Diagnostic> {
        let walk = self.scope.walk;
        let severity = match walk.purpose {
            WalkPurpose::Refresh | WalkPurpose::Destroy => Severity::Warning,
            _ => Severity::Error,
        };
        let span = self.condition.condition.span;
        let failed =
            |severity, summary| Diagnostic::new(severity, summary, &message).code(Code::FailedCondition).at(span);
        let diagnostic = match self.rule {
            Rule::Validation(given) => {
                let location = walk.engine.config.sources.location(self.condition.span);
                let detail = format!("{message}\n\nThe rule is at {location}.");
                Diagnostic::error("Invalid value for variable", detail)
                    .code(Code::FailedValidation)
                    .at(given)
                    .related(self.condition.span, "the rule")
            }
            _ if self.is_validating() => return None,
            Rule::Precondition if !self.is_of_resource() => failed(severity, "Module output value precondition failed"),
            Rule::Precondition => failed(severity, "Resource precondition failed"),
            Rule::Postcondition => failed(severity, "Resource postcondition failed"),
            Rule::Assertion => failed(Severity::Warning, "Check block assertion failed"),
        };
        let condition = &self.condition.condition;
        Some(with_failed_elements(with_values(diagnostic, condition, &self.scope), condition, &self.scope))
    }

    fn unknown_warning(&self) -> Option<Diagnostic> {
        if self.rule != Rule::Assertion || self.scope.walk.purpose != WalkPurpose::Plan {
            return None;
        }
        let detail = "The condition depends on values that the apply will give, and is checked then.";
        Some(Diagnostic::warning("Check block assertion known after apply", detail).at(self.condition.condition.span))
    }
}
