//! The results of a run's policies, as text.

use oxisol_tfe::PolicyReport;
use oxisol_tfe::wire::{CheckAttributes, PolicyCounts};

/// An evaluation gives its totals, and a line for each policy that did not pass.
pub(super) fn describe(report: PolicyReport) -> String {
    let (evaluation, sets) = match report {
        PolicyReport::Text(text) => return text,
        PolicyReport::Evaluation(evaluation, sets) => (evaluation, sets),
    };
    let status = evaluation.status.to_string().replace('_', " ");
    let mut text = format!("\n{}: {status} ({})", title(&evaluation), totals(&evaluation.result_count));
    for set in sets {
        for policy in set.outcomes.iter().filter(|policy| policy.status != "passed") {
            text += &format!("\n  {} in {}: {}", policy.policy_name, set.policy_set_name, policy.status);
            if !policy.enforcement_level.is_empty() {
                text += &format!(" ({})", policy.enforcement_level.replace('_', ", "));
            }
            if !policy.description.is_empty() {
                text += &format!("\n    {}", policy.description);
            }
        }
    }
    text
}

fn title(evaluation: &CheckAttributes) -> String {
    match (evaluation.policy_kind.as_str(), evaluation.stage_type.as_str()) {
        ("opa", _) => "OPA policies".into(),
        ("sentinel", _) => "Sentinel policies".into(),
        (_, "") => "Policies".into(),
        (_, stage) => format!("Terraform policies of the {} stage", stage.to_lowercase()),
    }
}

fn totals(counts: &PolicyCounts) -> String {
    let mut text = format!("{} passed, {} failed", counts.passed, counts.mandatory_failed);
    for (count, word) in
        [(counts.advisory_failed, "advisory"), (counts.errored, "errored"), (counts.unknown, "unknown")]
    {
        if count > 0 {
            text += &format!(", {count} {word}");
        }
    }
    text
}
