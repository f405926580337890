//! What the policies said of a plan.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::{Enforcement, Policy, PolicySet};

oxisol_tfe::words! {
    pub enum Status {
        Passed = "passed",
        Failed = "failed",
        /// It could not be evaluated.
        Errored = "errored",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    /// What its query gave, or why it could not be evaluated.
    pub messages: Vec<String>,
}

/// A policy with its outcome. The server stores it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub set: String,
    pub is_overridable: bool,
    pub policy: Policy,
    pub outcome: Outcome,
}

impl Outcome {
    pub fn errored(why: &str) -> Self {
        Self { status: Status::Errored, messages: vec![why.into()] }
    }
}

impl Finding {
    pub fn blocks(&self) -> bool {
        match self.outcome.status {
            Status::Passed => false,
            Status::Failed => self.policy.enforcement == Enforcement::Mandatory,
            Status::Errored => true,
        }
    }

    /// The words follow the policy's name.
    pub fn verdict(&self) -> &'static str {
        match (self.outcome.status, self.policy.enforcement) {
            (Status::Passed, _) => "passed",
            (Status::Failed, Enforcement::Advisory) => "failed, and is advisory",
            (Status::Failed, Enforcement::Mandatory) => "failed, and is mandatory",
            (Status::Errored, _) => "could not be evaluated",
        }
    }
}

/// `outcomes` are in the order of the sets and their policies. A policy that has none could not be evaluated.
pub fn findings(sets: &[PolicySet], outcomes: impl IntoIterator<Item = Outcome>) -> Vec<Finding> {
    let mut outcomes = outcomes.into_iter();
    let mut findings = Vec::new();
    for set in sets {
        for policy in &set.policies {
            let missing = || Outcome::errored("Its worker stopped before it, or is too old to evaluate policies.");
            let outcome = outcomes.next().unwrap_or_else(missing);
            let policy = policy.clone();
            findings.push(Finding { set: set.name.clone(), is_overridable: set.is_overridable, policy, outcome });
        }
    }
    findings
}

/// For a terminal or a log: the totals, and each policy that did not pass with its messages.
pub fn describe(findings: &[Finding]) -> String {
    let others: Vec<_> = findings.iter().filter(|finding| finding.outcome.status != Status::Passed).collect();
    let mut text = format!("Policies: {} of {} passed.", findings.len() - others.len(), findings.len());
    for finding in others {
        let _ = write!(text, "\n\n  {} in {} {}:", finding.policy.name, finding.set, finding.verdict());
        for line in finding.outcome.messages.iter().flat_map(|message| message.lines()) {
            let _ = write!(text, "\n    {line}");
        }
    }
    // A message may quote anything in the plan, such as an escape sequence.
    text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
}
