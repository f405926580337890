//! A run's policies as HCP Terraform shows them: one task stage, its one evaluation, and an outcome for each set. Like a
//! phase's, their ids have the run's own letters.

use bytes::Bytes;
use oxisol_policy::{Enforcement, Finding, Status};
use serde_json::{Value, json};

use super::prelude::*;
use crate::service::policies::checks;
use crate::service::runs;
use crate::store::{Run, RunStatus, Verdict};

type Shown = Resource<Value, Value>;

const STAGE: &str = "ts";
const EVALUATION: &str = "poleval";

fn id_of(run: &Run, kind: &str) -> String {
    run.id.replacen("run", kind, 1)
}

fn run_id(id: &str) -> String {
    format!("run-{}", id.split_once('-').unwrap_or_default().1)
}

/// None for a run that has no policies.
pub(super) fn stages(run: &Run) -> Option<ToMany> {
    run.verdict.map(|_| ToMany::new(ResourceType::TaskStages, [id_of(run, STAGE)]))
}

pub(super) fn show_stage(run: &Run, within: &Within) -> Option<Shown> {
    let awaits_override = run.status == RunStatus::AwaitingOverride;
    let status = match run.verdict? {
        Verdict::Pending if run.status.is_final() => "unreachable",
        Verdict::Pending => "pending",
        Verdict::Passed | Verdict::Overridden => "passed",
        Verdict::Overridable if awaits_override => "awaiting_override",
        Verdict::Overridable | Verdict::Refused => "failed",
    };
    let may_override = checks::may_override(within);
    let attributes = json!({
        "stage": "post_plan",
        "status": status,
        "created-at": Time(run.created_at),
        "actions": { "is-overridable": awaits_override },
        "permissions": { "can-override": may_override, "can-override-policy": may_override, "can-override-tasks": false },
    });
    let relationships = json!({
        "run": ToOne::new(ResourceType::Runs, &run.id),
        "task-results": ToMany::default(),
        "policy-evaluations": ToMany::new(ResourceType::PolicyEvaluations, [id_of(run, EVALUATION)]),
    });
    Some(Resource::with_relationships(ResourceType::TaskStages, id_of(run, STAGE), attributes, relationships))
}

fn show_evaluation(run: &Run, findings: &[Finding]) -> Shown {
    let status = match run.verdict {
        None | Some(Verdict::Pending) if run.status.is_final() => "unreachable",
        None | Some(Verdict::Pending) => "pending",
        Some(Verdict::Passed) => "passed",
        Some(Verdict::Overridden) => "overridden",
        Some(Verdict::Overridable | Verdict::Refused) => "failed",
    };
    let attributes = json!({
        "status": status,
        "policy-kind": "opa",
        "result-count": count(findings),
        "created-at": Time(run.created_at),
    });
    let relationships = json!({ "policy-attachable": ToOne::new(ResourceType::TaskStages, id_of(run, STAGE)) });
    Resource::with_relationships(ResourceType::PolicyEvaluations, id_of(run, EVALUATION), attributes, relationships)
}

fn count(findings: &[Finding]) -> wire::PolicyCounts {
    let mut counts = wire::PolicyCounts::default();
    for finding in findings {
        match (finding.outcome.status, finding.policy.enforcement) {
            (Status::Passed, _) => counts.passed += 1,
            (Status::Failed, Enforcement::Advisory) => counts.advisory_failed += 1,
            (Status::Failed, Enforcement::Mandatory) => counts.mandatory_failed += 1,
            (Status::Errored, _) => counts.errored += 1,
        }
    }
    counts
}

/// `id` is that of the run, of its stage or of its evaluation.
async fn find(call: &Call, id: &str) -> Result<(Run, Within, Vec<Finding>)> {
    let (run, workspace, within) = runs::get(call, &run_id(id), Role::Read).await?;
    let findings = checks::findings(&call.app, &run, &workspace).await?;
    Ok((run, within, findings))
}

pub(super) async fn of_run(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (run, _, within) = runs::get(&call, &id, Role::Read).await?;
    ok(sliced(show_stage(&run, &within), query.page()?, |stage| stage))
}

pub(super) async fn read_stage(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (run, within, findings) = find(&call, &id).await?;
    let stage = show_stage(&run, &within).ok_or_else(Error::not_found)?;
    let mut included = Vec::new();
    if query.includes("policy_evaluations") {
        included.push(show_evaluation(&run, &findings).into());
    }
    ok(Document::new(stage).including(included))
}

pub(super) async fn override_stage(call: Call, Path(id): Path<String>, query: Query, body: Bytes) -> Answer {
    let comment = serde_json::from_slice::<wire::RunComment>(&body).unwrap_or_default().comment;
    checks::override_them(&call, &run_id(&id), &comment.unwrap_or_default()).await?;
    read_stage(call, Path(id), query).await
}

pub(super) async fn evaluations(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (run, _, findings) = find(&call, &id).await?;
    ok(sliced(run.verdict, query.page()?, |_| show_evaluation(&run, &findings)))
}

pub(super) async fn outcomes(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (run, _, findings) = find(&call, &id).await?;
    let sets = findings.chunk_by(|one, other| one.set == other.set).enumerate();
    ok(sliced(sets, query.page_or_all()?, |(position, set)| {
        let outcome = |Finding { policy, outcome, .. }: &Finding| {
            json!({
                "policy_name": policy.name,
                "description": policy.description,
                "query": policy.query,
                "enforcement_level": policy.enforcement,
                "status": outcome.status,
                "messages": outcome.messages,
            })
        };
        let attributes = json!({
            "policy-set-name": set[0].set,
            "overridable": set[0].is_overridable,
            "result_count": count(set),
            "outcomes": Value::from_iter(set.iter().map(outcome)),
        });
        let evaluation = ToOne::new(ResourceType::PolicyEvaluations, id_of(&run, EVALUATION));
        let relationships = json!({ "policy-evaluation": evaluation });
        let id = format!("{}-{position}", id_of(&run, "psout"));
        Resource::with_relationships(ResourceType::PolicySetOutcomes, id, attributes, relationships)
    }))
}
