//! An apply with `-allow-deferral` plans and applies until nothing is deferred.

use std::collections::{BTreeSet, HashSet};

use oxisol_engine::PlanOptions;
use oxisol_model::{DeferralReason, Plan, PlanMode};
use oxisol_syntax::Diagnostic;

use crate::ui::Ui;

#[derive(Default)]
pub(crate) struct Rounds {
    /// What each round so far has left to the next.
    deferred: Vec<BTreeSet<String>>,
}

impl Rounds {
    /// From 1.
    pub(crate) fn current(&self) -> usize {
        self.deferred.len() + 1
    }

    /// Whether another round follows that of `plan`. Refuses one after which the next would be no further.
    pub(crate) fn goes_on_after(&self, plan: &Plan) -> Result<bool, Diagnostic> {
        if plan.deferred.is_empty() || plan.errored || plan.mode != PlanMode::Normal {
            return Ok(false);
        }
        if plan.applyable && !self.deferred.contains(&addresses(plan)) {
            return Ok(true);
        }
        const MOST_SHOWN: usize = 10;
        let is_cause = |reason| matches!(reason, DeferralReason::UnknownInstances | DeferralReason::UnknownImport);
        let causes = plan.deferred.iter().filter(|deferral| is_cause(deferral.reason)).take(MOST_SHOWN);
        let causes: String = causes.map(|it| format!("\n  {}: {}", it.address, it.explanation)).collect();
        let detail = format!("Round {} would bring these no nearer, so it was not applied:{causes}", self.current());
        Err(Diagnostic::error("Deferral makes no progress", detail).hint(
            "their keys rest on something that is new in every plan, such as timestamp(), uuid() or an object that \
             is always replaced, or on something that -target leaves out; build them from values that last",
        ))
    }

    /// For when `plan` has been applied.
    pub(crate) fn begin_next(&mut self, ui: &Ui, plan: &Plan, options: &mut PlanOptions) {
        self.deferred.push(addresses(plan));
        let replaced = plan.changes.iter().filter(|change| change.action.creates());
        let replaced: HashSet<_> = replaced.map(|change| &change.address).collect();
        options.replace.retain(|address| !replaced.contains(address));
        options.replace.extend(plan.deferred_replacements().cloned());
        let text = format!("Round {}: planning what was deferred.", self.current());
        match ui.stream() {
            Some(stream) => stream.log(&text),
            None => ui.note(&ui.bold(&text)),
        }
    }
}

fn addresses(plan: &Plan) -> BTreeSet<String> {
    plan.deferred.iter().map(|deferral| deferral.address.clone()).collect()
}

/// For an apply that ends with something deferred, as that of a saved plan does.
pub(crate) fn what_remains(plan: &Plan) -> Option<Diagnostic> {
    let first = plan.deferred.first()?;
    let others = if plan.deferred.len() > 1 { format!(" and {} more", plan.deferred.len() - 1) } else { String::new() };
    let detail = format!("The plan deferred {}{others}, and only what it showed was applied.", first.address);
    let replace = |address| format!(" -replace={}", shlex::try_quote(&format!("{address}")).unwrap_or_default());
    let flags: String = plan.deferred_replacements().map(replace).collect();
    Some(
        Diagnostic::warning("More remains to be done", detail)
            .hint(format!("run `oxisol plan -allow-deferral{flags}`")),
    )
}
