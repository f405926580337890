//! An apply with `-allow-deferral` plans and applies until nothing is deferred.

use std::collections::{BTreeSet, HashSet};

use oxisol_engine::PlanOptions;
use oxisol_model::{DeferralReason, Plan, PlanMode};
use oxisol_syntax::Diagnostic;

/// How many causes the error for a round with no progress lists.
const MOST_CAUSES: usize = 10;

#[derive(Default)]
pub(crate) struct Rounds {
    /// What each round so far has left to the next.
    deferred: Vec<BTreeSet<String>>,
}

impl Rounds {
    /// The first round is number 1.
    pub(crate) fn current(&self) -> usize {
        self.deferred.len() + 1
    }

    /// Whether another round follows that of `plan`. Refuses a plan after which the next would be no further.
    pub(crate) fn goes_on_after(&self, plan: &Plan) -> Result<bool, Diagnostic> {
        if plan.deferred.is_empty() || plan.errored || plan.mode != PlanMode::Normal {
            return Ok(false);
        }
        // To defer just what an earlier round deferred is to go in a circle.
        if plan.applyable && !self.deferred.contains(&deferred_addresses(plan)) {
            return Ok(true);
        }
        let is_cause = |reason| matches!(reason, DeferralReason::UnknownInstances | DeferralReason::UnknownImport);
        let mut detail = format!("Round {} would bring these no nearer, so it was not applied:", self.current());
        for deferral in plan.deferred.iter().filter(|deferral| is_cause(deferral.reason)).take(MOST_CAUSES) {
            detail += &format!("\n  {}: {}", deferral.address, deferral.explanation);
        }
        Err(Diagnostic::error("Deferral makes no progress", detail).hint(
            "their keys rest on something that is new in every plan, such as timestamp(), uuid() or an object that \
             is always replaced, or on something that -target leaves out; build them from values that last",
        ))
    }

    /// For when `plan` has been applied. `-replace` then holds only for what has not been replaced yet.
    pub(crate) fn begin_next(&mut self, plan: &Plan, options: &mut PlanOptions) {
        self.deferred.push(deferred_addresses(plan));
        let replaced: HashSet<_> =
            plan.changes.iter().filter(|change| change.action.creates()).map(|change| &change.address).collect();
        options.replace.retain(|address| !replaced.contains(address));
        options.replace.extend(plan.deferred_replacements().cloned());
    }
}

fn deferred_addresses(plan: &Plan) -> BTreeSet<String> {
    plan.deferred.iter().map(|deferral| deferral.address.clone()).collect()
}

/// The warning for an apply that ends with something deferred, as that of a saved plan does.
pub(crate) fn what_remains(plan: &Plan) -> Option<Diagnostic> {
    let (first, rest) = plan.deferred.split_first()?;
    let others = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    let detail = format!("The plan deferred {}{others}, and only what it showed was applied.", first.address);
    let mut command = "oxisol plan -allow-deferral".to_owned();
    for address in plan.deferred_replacements() {
        command += &format!(" -replace={}", shlex::try_quote(&address.to_string()).unwrap_or_default());
    }
    Some(Diagnostic::warning("More remains to be done", detail).hint(format!("run `{command}`")))
}
