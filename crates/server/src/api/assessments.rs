use axum::http::StatusCode;
use oxisol_worker::protocol::Artifact;
use serde_json::{Value, json};

use super::prelude::*;
use crate::service::assessments;
use crate::store::Assessment;

fn show(assessment: &Assessment) -> Resource<Value, Value> {
    let checks = assessment.checks.0;
    let attributes = json!({
        "succeeded": assessment.has_succeeded,
        "error-msg": if assessment.has_succeeded { None } else { Some("The plan failed. Its run's log says why.") },
        "drifted": assessment.drifted > 0,
        "resources-drifted": assessment.drifted,
        "resources-undrifted": assessment.undrifted,
        "all-checks-succeeded": assessment.failed_checks() == 0,
        "checks-passed": checks.passed,
        "checks-failed": checks.failed,
        "checks-errored": checks.errored,
        "checks-unknown": checks.unknown,
        "created-at": Time(assessment.created_at),
    });
    let relationships = json!({
        "workspace": ToOne::new(ResourceType::Workspaces, &assessment.workspace_id),
        "run": ToOne::new(ResourceType::Runs, &assessment.run_id),
    });
    Resource::with_relationships(ResourceType::AssessmentResults, &assessment.id, attributes, relationships)
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&assessments::get(&call, &id).await?))
}

pub(super) async fn current(call: Call, Path(id): Path<String>) -> Answer {
    ok(show(&assessments::current(&call, &id).await?))
}

pub(super) async fn json(call: Call, Path(id): Path<String>) -> Answer {
    super::phases::artifact(&call, &assessments::get(&call, &id).await?.run_id, Artifact::PlanJson).await
}

pub(super) async fn check_now(call: Call, Path(id): Path<String>) -> Result<StatusCode> {
    assessments::check_now(&call, &id).await?;
    Ok(StatusCode::ACCEPTED)
}
