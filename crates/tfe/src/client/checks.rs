//! What HCP Terraform's policies and run tasks say of a run, and overriding them.

use std::collections::BTreeSet;

use oxisol_net::urls::escape;

use super::Run;
use super::api::CONFLICT;
use crate::Result;
use crate::wire::{self, Check, CheckAttributes, CheckStatus, PolicySetOutcomeAttributes, ToMany};

const SENTINEL_CHECKS: &str = "policy-checks";
const TASK_STAGES: &str = "task-stages";
const TERRAFORM_POLICIES: &str = "tf-policy-evaluations";

pub enum PolicyReport {
    /// What a Sentinel policy check printed.
    Text(String),
    Evaluation(CheckAttributes, Vec<PolicySetOutcomeAttributes>),
}

/// A check that holds the run until someone overrides it.
pub struct FailedCheck {
    path: String,
    /// It is a Sentinel policy check, in which only soft-mandatory policies failed.
    pub is_soft_failure: bool,
    /// Whether the token may override it.
    pub may_override: bool,
}

impl Run {
    /// The reports that are ready, except those whose ids are in `seen`. Adds their ids to it.
    pub fn policy_reports(&self, seen: &mut BTreeSet<String>) -> Result<Vec<PolicyReport>> {
        let related = self.relationships();
        let mut reports = Vec::new();
        for id in ids(&related.policy_checks) {
            if seen.contains(id) {
                continue;
            }
            let response = self.api().fetch(&format!("{SENTINEL_CHECKS}/{}/output", escape(id)))?;
            // A check that has not run has no report.
            if response.status == 200 {
                seen.insert(id.to_owned());
                reports.push(PolicyReport::Text(String::from_utf8_lossy(&response.body).into()));
            }
        }
        // Each evaluation comes with the path of its outcomes.
        let mut evaluations = Vec::new();
        for stage in ids(&related.task_stages) {
            for evaluation in self.checks(&format!("{TASK_STAGES}/{}/policy-evaluations", escape(stage)))? {
                let path = format!("policy-evaluations/{}/policy-set-outcomes", escape(&evaluation.id));
                evaluations.push((evaluation, path));
            }
        }
        for evaluation in self.terraform_policy_evaluations()? {
            let path = format!("{TERRAFORM_POLICIES}/{}/tf-policy-set-outcomes", escape(&evaluation.id));
            evaluations.push((evaluation, path));
        }
        for (evaluation, path) in evaluations {
            if has_result(&evaluation) && seen.insert(evaluation.id) {
                let sets: Vec<wire::PolicySetOutcome> = self.api().list(&path, &[])?.unwrap_or_default();
                let sets = sets.into_iter().map(|set| set.attributes).collect();
                reports.push(PolicyReport::Evaluation(evaluation.attributes, sets));
            }
        }
        Ok(reports)
    }

    pub fn failed_checks(&self) -> Result<Vec<FailedCheck>> {
        let related = self.relationships();
        let mut checks: Vec<(&str, Check)> = Vec::new();
        for (kind, relationship) in [(SENTINEL_CHECKS, &related.policy_checks), (TASK_STAGES, &related.task_stages)] {
            for id in ids(relationship) {
                checks.extend(self.api().find(&format!("{kind}/{}", escape(id)))?.map(|check| (kind, check)));
            }
        }
        checks.extend(self.terraform_policy_evaluations()?.into_iter().map(|check| (TERRAFORM_POLICIES, check)));
        let mut failed = Vec::new();
        for (kind, check) in checks {
            let CheckAttributes { status, actions, permissions, .. } = check.attributes;
            if matches!(status.known(), Some(CheckStatus::SoftFailed | CheckStatus::AwaitingOverride)) {
                failed.push(FailedCheck {
                    path: format!("{kind}/{}", escape(&check.id)),
                    is_soft_failure: kind == SENTINEL_CHECKS,
                    may_override: actions.is_overridable && permissions.can_override,
                });
            }
        }
        Ok(failed)
    }

    pub fn override_check(&self, check: &FailedCheck) -> Result<()> {
        let response = self.api().send_empty("POST", &format!("{}/actions/override", check.path))?;
        // Someone else may have decided first, or this request may have arrived twice.
        if response.status == CONFLICT && self.failed_checks()?.iter().all(|other| other.path != check.path) {
            return Ok(());
        }
        response.success().map(drop)
    }

    /// A server that has no such policies is not asked.
    fn terraform_policy_evaluations(&self) -> Result<Vec<Check>> {
        if self.relationships().tf_policy_evaluations.is_none() {
            return Ok(Vec::new());
        }
        self.checks(&format!("runs/{}/{TERRAFORM_POLICIES}", escape(self.id())))
    }

    fn checks(&self, path: &str) -> Result<Vec<Check>> {
        Ok(self.api().list(path, &[])?.unwrap_or_default())
    }
}

fn ids(relationship: &Option<ToMany>) -> impl Iterator<Item = &str> {
    relationship.iter().flat_map(|many| &many.data).map(|identifier| identifier.id.as_str())
}

fn has_result(check: &Check) -> bool {
    use CheckStatus::{Pending, Queued, Running, Unreachable};
    !matches!(check.attributes.status.known(), Some(Pending | Queued | Running | Unreachable))
}
