//! A plan as data for a page: what happens to each object and why, with each diff already drawn.
//!
//! The server stores it, so its form must stay readable. Colours in it are only decoration.

use oxisol_model::{Action, CheckStatus, Plan, ProviderCatalog, ResourceChange};
use serde::{Deserialize, Serialize};

use super::findings::{failed_checks, real_drift};
use super::{Printer, Triggered, is_shown, triggered};
use crate::diff::{Differ, Edit, Look};
use crate::redactor::Redactor;
use crate::schemas::{Schemas, marked_versions};
use crate::text::Text;
use crate::{Error, Style};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// Destroys, then replacements, then the rest by module and block.
    pub changes: Vec<Change>,
    /// What changed outside, whether or not it causes a change.
    pub drift: Vec<Change>,
    pub failed_checks: Vec<Remark>,
    pub checks: CheckCounts,
    pub deferred: Vec<Remark>,
    /// The diff of the outputs, unless none changes.
    pub outputs: String,
    /// The actions that the command line asked for.
    pub invocations: String,
    /// Planning failed, and this is as far as it came.
    pub is_partial: bool,
}

/// Of the objects that have conditions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckCounts {
    pub passed: usize,
    pub failed: usize,
    pub errored: usize,
    pub unknown: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    /// As the messages of a `-json` stream have it. It hides no secret, so it is not for people.
    pub addr: String,
    pub label: String,
    /// The address of its module without keys, which is empty for the root.
    pub module_label: String,
    /// The address of its block without keys.
    pub block: String,
    pub kind: Kind,
    /// What happens to it, and why.
    pub fate: String,
    /// What its apply does, in no particular order.
    pub steps: Vec<Step>,
    pub diff: String,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Delete,
    Replace,
    Forget,
    Update,
    Create,
    Read,
    Import,
    Move,
}

/// An operation, as the `action` of a message's `hook` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Create,
    Read,
    Update,
    Delete,
}

#[derive(Serialize, Deserialize)]
pub struct Remark {
    pub label: String,
    pub text: String,
}

impl Kind {
    fn of(change: &ResourceChange) -> Self {
        match change.action {
            Action::NoOp if change.import.is_some() => Self::Import,
            Action::NoOp => Self::Move,
            Action::Create => Self::Create,
            Action::Read => Self::Read,
            Action::Update => Self::Update,
            Action::Delete => Self::Delete,
            Action::Forget => Self::Forget,
            _ => Self::Replace,
        }
    }

    /// Whether it puts an end to an object.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::Delete | Self::Replace)
    }
}

impl Review {
    /// `also_secret` is hidden too, wherever it turns up.
    pub fn of(plan: &Plan, also_secret: &[String], catalog: &dyn ProviderCatalog) -> Result<Self, Error> {
        let redactor = Redactor::of_plan(plan, catalog, Style { color: true, ..Style::default() });
        for text in also_secret {
            redactor.secrets().add_text(text);
        }
        let text = Text::new(&redactor);
        let printer = Printer { out: None, text, plan, schemas: Schemas::new(catalog), differ: Differ::new(&redactor) };
        let words = Text::new(&Redactor::of_secrets(redactor.secrets(), Style::default()));
        Reviewer { printer, words }.review()
    }
}

struct Reviewer<'a> {
    printer: Printer<'a>,
    /// For text without colours.
    words: Text,
}

impl<'a> Reviewer<'a> {
    fn review(&mut self) -> Result<Review, Error> {
        let plan = self.printer.plan;
        let mut review = Review { is_partial: plan.errored, ..Review::default() };
        let mut triggered = triggered(plan);
        for change in plan.changes.iter().filter(|change| is_shown(change)) {
            review.changes.push(self.change(change, &mut triggered)?);
        }
        review.changes.sort_by(|one, other| place(one).cmp(&place(other)));
        for drift in real_drift(plan) {
            review.drift.extend(self.drift(drift)?);
        }
        for (address, message) in failed_checks(plan) {
            review.failed_checks.push(Remark { label: self.plain(&address), text: self.plain(&message) });
        }
        review.checks = count_checks(plan);
        for deferral in &plan.deferred {
            let remark = Remark { label: self.plain(&deferral.address), text: self.plain(&deferral.explanation) };
            review.deferred.push(remark);
        }

        let outputs = self.printer.output_diffs();
        if outputs.iter().any(|(_, diff)| diff.edit != Edit::Keep) {
            self.printer.text.outputs(&outputs);
            review.outputs = self.drawn();
        }
        self.printer.lone_invocations()?;
        review.invocations = self.drawn();
        Ok(review)
    }

    fn change(&mut self, change: &'a ResourceChange, triggered: &mut Triggered<'a>) -> Result<Change, Error> {
        self.printer.change(change, triggered)?;
        self.words.fate(change);
        Ok(self.describe(change))
    }

    fn drift(&mut self, drift: &ResourceChange) -> Result<Option<Change>, Error> {
        let printer = &mut self.printer;
        let schema = printer.schemas.get(&drift.provider.source, &drift.address.resource.name)?;
        let [before, after] = marked_versions(drift, &schema);
        let diff = printer.differ.resource(&schema.block, [&before, &after], &[], None);
        if diff.edit == Edit::Keep && drift.moved_from.is_none() {
            return Ok(None);
        }
        printer.text.heading(drift, true);
        printer.text.diff(&diff, Look::change());
        match &drift.moved_from {
            Some(from) if drift.action == Action::NoOp => self.words.untrusted(&format!("has moved from {from}")),
            _ => self.words.verdict(drift, true),
        }
        Ok(Some(self.describe(drift)))
    }

    /// Takes the change's fate and its diff from the two buffers.
    fn describe(&mut self, change: &ResourceChange) -> Change {
        let fate = self.words.take().trim().to_owned();
        let action = change.action;
        let steps = [
            (Step::Create, action.creates()),
            (Step::Read, action == Action::Read),
            (Step::Update, action == Action::Update),
            (Step::Delete, action.deletes()),
        ];
        let block = change.address.resource.block();
        let addr = change.address.to_string();
        Change {
            label: self.plain(&addr),
            addr,
            module_label: block.module.to_string(),
            block: block.to_string(),
            kind: Kind::of(change),
            fate,
            steps: steps.into_iter().filter(|(_, is_needed)| *is_needed).map(|(step, _)| step).collect(),
            diff: self.drawn(),
        }
    }

    fn plain(&mut self, text: &str) -> String {
        self.words.untrusted(text);
        self.words.take()
    }

    fn drawn(&mut self) -> String {
        self.printer.text.take().trim_matches('\n').to_owned()
    }
}

fn count_checks(plan: &Plan) -> CheckCounts {
    let mut counts = CheckCounts::default();
    for instance in plan.checks.values().flat_map(|result| result.instances.values()) {
        match instance.status {
            CheckStatus::Pass => counts.passed += 1,
            CheckStatus::Fail => counts.failed += 1,
            CheckStatus::Error => counts.errored += 1,
            CheckStatus::Unknown => counts.unknown += 1,
        }
    }
    counts
}

/// The sort is stable, so within one place the changes keep the order of their addresses.
fn place(change: &Change) -> (Kind, &str, &str, Kind) {
    // All that is no loss shares one rank.
    (change.kind.min(Kind::Forget), &change.module_label, &change.block, change.kind)
}
