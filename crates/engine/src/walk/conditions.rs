//! Validations, pre- and postconditions and assertions: evaluating them, and keeping their results.

use std::cell::RefCell;
use std::collections::BTreeMap;

use oxisol_config::{Check, Condition};
use oxisol_model::{
    CheckResult, CheckResults, CheckStatus, Checkable, InstanceKey, InstanceResult, Mode, ModuleInstance,
};
use oxisol_syntax::{Diagnostic, Severity, Span};
use oxisol_value::{Type, Value, convert};

use super::{Phase, Place, Walk};
use crate::graph::{Graph, Kind, NodeId};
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

/// The results so far, for each node that has conditions.
pub(crate) struct Checks(RefCell<BTreeMap<NodeId, Tallies>>);

struct Tallies {
    subject: Checkable,
    rule_count: usize,
    /// `None` until the instances are known.
    instances: Option<BTreeMap<(ModuleInstance, InstanceKey), Tally>>,
}

struct Tally {
    reported: usize,
    result: InstanceResult,
}

impl Default for Tally {
    fn default() -> Self {
        Self { reported: 0, result: InstanceResult { status: CheckStatus::Pass, failure_messages: Vec::new() } }
    }
}

impl Checks {
    pub(crate) fn new(graph: &Graph<'_>) -> Self {
        let tallies = graph.nodes.node_indices().filter_map(|id| {
            let (subject, rule_count) = match &graph.nodes[id].kind {
                Kind::Variable(variable) => (Checkable::Variable(variable.name.clone()), variable.validations.len()),
                Kind::Output(output) => (Checkable::Output(output.name.clone()), output.preconditions.len()),
                Kind::Check(check) => (Checkable::Check(check.name.clone()), check.asserts.len()),
                Kind::Block(block) if block.mode() != Mode::Action => {
                    (Checkable::Resource(block.address.resource.clone()), block.condition_count())
                }
                _ => return None,
            };
            (rule_count > 0).then_some((id, Tallies { subject, rule_count, instances: None }))
        });
        Self(RefCell::new(tallies.collect()))
    }

    pub(crate) fn nodes(&self) -> Vec<NodeId> {
        self.0.borrow().keys().copied().collect()
    }

    /// Notes the instances of a node, whose results are unknown until all their conditions are reported.
    pub(crate) fn expect(&self, id: NodeId, instances: impl IntoIterator<Item = (ModuleInstance, InstanceKey)>) {
        if let Some(tallies) = self.0.borrow_mut().get_mut(&id) {
            let known = tallies.instances.get_or_insert_default();
            instances.into_iter().for_each(|instance| _ = known.entry(instance).or_default());
        }
    }

    pub(crate) fn expect_one_in_each_frame(&self, walk: &Walk<'_>, id: NodeId) {
        let places = walk.places(walk.graph.nodes[id].module);
        self.expect(id, places.map(|place| (place.address().clone(), InstanceKey::None)));
    }

    /// Expects the instances that a plan found.
    pub(crate) fn expect_as_planned(&self, graph: &Graph<'_>, planned: &CheckResults) {
        for (id, tallies) in &mut *self.0.borrow_mut() {
            let path = graph.config.modules[graph.nodes[*id].module].path.clone();
            if let Some(result) = planned.get(&(path, tallies.subject.clone()))
                && (result.status != CheckStatus::Unknown || !result.instances.is_empty())
            {
                tallies.instances = Some(result.instances.keys().map(|key| (key.clone(), Tally::default())).collect());
            }
        }
    }

    pub(crate) fn record(
        &self,
        id: NodeId,
        module: &ModuleInstance,
        key: &InstanceKey,
        status: CheckStatus,
        message: Option<String>,
    ) {
        if let Some(tallies) = self.0.borrow_mut().get_mut(&id) {
            let tally = tallies.instances.get_or_insert_default().entry((module.clone(), key.clone())).or_default();
            tally.reported += 1;
            tally.result.status = tally.result.status.max(status);
            tally.result.failure_messages.extend(message);
        }
    }

    fn has_failed(&self, id: NodeId, module: &ModuleInstance) -> bool {
        let all = self.0.borrow();
        let tally =
            all.get(&id).and_then(|tallies| tallies.instances.as_ref()?.get(&(module.clone(), InstanceKey::None)));
        tally.is_some_and(|tally| tally.result.status >= CheckStatus::Fail)
    }

    pub(crate) fn results(&self, graph: &Graph<'_>) -> CheckResults {
        let result = |(id, tallies): (&NodeId, &Tallies)| {
            let instance = |(key, tally): (&(ModuleInstance, InstanceKey), &Tally)| {
                let floor = if tally.reported < tallies.rule_count { CheckStatus::Unknown } else { CheckStatus::Pass };
                (key.clone(), InstanceResult { status: tally.result.status.max(floor), ..tally.result.clone() })
            };
            let instances: BTreeMap<_, _> = tallies.instances.iter().flatten().map(instance).collect();
            let floor = if tallies.instances.is_some() { CheckStatus::Pass } else { CheckStatus::Unknown };
            let status = instances.values().map(|result| result.status).fold(floor, CheckStatus::max);
            let path = graph.config.modules[graph.nodes[*id].module].path.clone();
            ((path, tallies.subject.clone()), CheckResult { status, instances })
        };
        self.0.borrow().iter().map(result).collect()
    }
}

impl Walk<'_> {
    /// Evaluates every condition of one instance, and fails if one of them stops the run.
    pub(crate) fn conditions(
        &self,
        id: NodeId,
        conditions: &[Condition],
        rule: Rule,
        place: Place<'_>,
        key: &InstanceKey,
    ) -> Outcome {
        let mut outcome = Ok(());
        let is_validation = matches!(rule, Rule::Validation(_));
        for condition in conditions.iter().filter(|_| self.phase != Phase::Inspect || is_validation) {
            let (status, message, diagnostic) = match self.judge(condition, rule, place) {
                Ok(Verdict::Holds) => (CheckStatus::Pass, None, None),
                Ok(Verdict::Unknown) => (CheckStatus::Unknown, None, self.unknown_assertion(condition, rule)),
                Ok(Verdict::Fails(message)) => {
                    (CheckStatus::Fail, Some(message.clone()), self.failure(condition, rule, message, place))
                }
                Err(error) => (CheckStatus::Error, None, Some(error)),
            };
            self.checks.record(id, place.address(), key, status, message);
            if let Some(mut diagnostic) = diagnostic {
                if let Some(block) = self.graph.block(id) {
                    diagnostic = diagnostic.address(block.resource_in(place.address()).instance(key.clone()));
                }
                // A test finds a failure by its diagnostic, so it must note the very one that is reported.
                self.engine.copied_secrets.borrow().hide_in(&mut diagnostic);
                if status != CheckStatus::Error
                    && let Some(tallies) = self.checks.0.borrow().get(&id)
                {
                    self.engine.hooks.condition_failed(FailedCondition {
                        subject: tallies.subject.clone(),
                        module: place.address().clone(),
                        key: key.clone(),
                        diagnostic: diagnostic.clone(),
                    });
                }
                outcome = if diagnostic.is_error() { Err(Failed) } else { outcome };
                self.diagnostics.borrow_mut().push(diagnostic);
            }
        }
        outcome
    }

    /// Like Terraform's, validation leaves some wrong types to the plan, which may have no instance to find them in.
    fn judge(&self, condition: &Condition, rule: Rule, place: Place<'_>) -> Result<Verdict, Diagnostic> {
        let (is_early, is_of_resource) = (self.phase == Phase::Validate, place.each().is_some());
        let value = place.evaluate(&condition.condition)?;
        let flag = match convert(&value, &Type::Bool) {
            Ok(flag) if !flag.is_null() => flag,
            _ if is_early && (is_of_resource || matches!(rule, Rule::Assertion) || !value.is_known()) => {
                Value::dynamic()
            }
            _ => {
                let found = if value.is_null() { "null".into() } else { format!("a {}", value.ty().friendly_name()) };
                let detail = format!("A condition is true or false, and this is {found}.");
                return Err(Diagnostic::error("Invalid condition result", detail).at(condition.condition.span));
            }
        };
        // A mistake in the message must show before the day that the condition fails.
        let needs_no_message = matches!(rule, Rule::Validation(_)) && flag.as_bool() != Some(false);
        let message = match place.evaluate(&condition.error_message) {
            Err(_) if needs_no_message && flag.is_known() && !is_early => return Ok(Verdict::Holds),
            message => message?,
        };
        let message = match convert(&message, &Type::String) {
            Ok(text) => text,
            Err(_) if needs_no_message || is_early && is_of_resource => Value::dynamic(),
            Err(_) => {
                let detail = format!("error_message must be a string, and this is a {}.", message.ty().friendly_name());
                return Err(Diagnostic::error("Invalid error message", detail).at(condition.error_message.span));
            }
        };
        Ok(match (flag.as_bool(), message.as_str()) {
            (Some(true), _) => Verdict::Holds,
            (None, _) => Verdict::Unknown,
            (_, Some(text)) if message.marks().is_empty() => Verdict::Fails(text.trim().to_owned()),
            (_, Some(_)) => {
                Verdict::Fails("The error message holds a sensitive or ephemeral value, so it is not shown.".into())
            }
            (_, None) => Verdict::Fails("The condition does not hold; its error message is not known yet.".into()),
        })
    }

    fn failure(&self, condition: &Condition, rule: Rule, message: String, place: Place<'_>) -> Option<Diagnostic> {
        let lenient =
            if matches!(self.phase, Phase::Refresh | Phase::Destroy) { Severity::Warning } else { Severity::Error };
        let span = condition.condition.span;
        let diagnostic = match rule {
            Rule::Validation(given) => {
                let rule_place = self.engine.config.sources.location(condition.span);
                let detail = format!("{message}\n\nThe rule is at {rule_place}.");
                Diagnostic::error("Invalid value for variable", detail).at(given)
            }
            _ if self.phase == Phase::Validate => return None,
            Rule::Precondition => Diagnostic::new(lenient, "Precondition failed", message).at(span),
            Rule::Postcondition => Diagnostic::new(lenient, "Postcondition failed", message).at(span),
            Rule::Assertion => Diagnostic::warning("Check block assertion failed", message).at(span),
        };
        Some(oxisol_lang::with_values(diagnostic, &condition.condition, &place))
    }

    fn unknown_assertion(&self, condition: &Condition, rule: Rule) -> Option<Diagnostic> {
        let detail = "The condition depends on values that the apply will give, and is checked then.";
        (rule == Rule::Assertion && self.phase == Phase::Plan).then(|| {
            Diagnostic::warning("Check block assertion known after apply", detail).at(condition.condition.span)
        })
    }

    pub(super) fn check_block(&self, id: NodeId, check: &Check) -> Outcome {
        self.checks.expect_one_in_each_frame(self, id);
        let places = self.places(self.graph.nodes[id].module);
        // A scoped data source that could not be read has failed the check already.
        let is_readable = |place: &Place<'_>| !self.checks.has_failed(id, place.address());
        let outcomes = places
            .filter(|place| is_readable(place) && place.overridden_outputs().is_none())
            .map(|place| self.conditions(id, &check.asserts, Rule::Assertion, place, &InstanceKey::None));
        outcomes.fold(Ok(()), Result::and)
    }
}

enum Verdict {
    Holds,
    Unknown,
    Fails(String),
}
