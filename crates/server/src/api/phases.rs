//! Plans, applies and their logs.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use oxisol_worker::protocol::Artifact;

use super::prelude::*;
use crate::App;
use crate::access::Purpose;
use crate::service::runs::{self, logs, messages, results};
use crate::store::{Run, RunPhase};

const LONGEST_READ: u32 = 4 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) fn show(call: &Call, run: &Run, phase: RunPhase) -> wire::PlanOrApply {
    let id = run.phase_id(phase);
    let counts = match phase {
        RunPhase::Plan => &run.plan_counts,
        RunPhase::Apply => &run.apply_counts,
    };
    let counts = counts.as_ref().map(|counts| counts.0).unwrap_or_default();
    let history = &run.history.0;
    let attributes = wire::PhaseAttributes {
        status: run.status_of(phase).into(),
        has_changes: run.has_changes,
        generated_configuration: run.has_generated_configuration,
        resource_additions: counts.additions,
        resource_changes: counts.changes,
        resource_destructions: counts.destructions,
        resource_imports: counts.imports,
        log_read_url: call.app.links.url(&call.base, Purpose::Log, &id),
        has_messages: true,
        status_timestamps: wire::PhaseTimestamps {
            queued_at: history.get(&phase.queued_status()).copied().map(Time),
            started_at: history.get(&phase.running_status()).copied().map(Time),
            finished_at: run.finished_at(phase).map(Time),
        },
    };
    Resource::new(phase.resource_type(), id, attributes)
}

/// A run's id stands for its plan.
fn split(id: &str) -> (String, RunPhase) {
    Run::split_phase_id(id).unwrap_or_else(|| (id.into(), RunPhase::Plan))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (run_id, phase) = split(&id);
    let (run, ..) = runs::get(&call, &run_id, Role::Read).await?;
    ok(show(&call, &run, phase))
}

pub(super) async fn artifact(call: &Call, id: &str, artifact: Artifact) -> Answer {
    Ok(results::artifact(call, &split(id).0, artifact).await?.map_or_else(|| no_content(()), super::json))
}

pub(super) async fn json(call: Call, Path(id): Path<String>) -> Answer {
    artifact(&call, &id, Artifact::PlanJson).await
}

pub(super) async fn generated_configuration(call: Call, Path(id): Path<String>) -> Answer {
    let text = results::artifact(&call, &split(&id).0, Artifact::GeneratedConfiguration).await?;
    Ok(text.map_or_else(|| no_content(()), IntoResponse::into_response))
}

pub(super) async fn redacted_json(call: Call, Path(id): Path<String>) -> Answer {
    artifact(&call, &id, Artifact::PlanRedacted).await
}

pub(super) async fn messages(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (run_id, phase) = split(&id);
    let offset = query.number("offset")?.unwrap_or(0);
    Ok(axum::Json(messages::read(&call, &run_id, phase, offset.into()).await?).into_response())
}

/// With `wait`, the answer is held back until there is more, or the phase is over.
pub(super) async fn log(State(app): State<Arc<App>>, Path(link): Path<String>, query: Query) -> Answer {
    let (run_id, phase) = split(app.links.open(Purpose::Log, &link)?);
    let offset = query.number("offset")?.unwrap_or(0);
    let limit = query.number("limit")?.map_or(u32::MAX, |limit| limit.min(LONGEST_READ));
    let patience = if query.get("wait").is_some() { LONGEST_WAIT } else { Duration::ZERO };
    if phase == RunPhase::Apply && offset == 0 {
        logs::note_reader(&app, &run_id).await?;
    }
    let text = logs::read(&app, &run_id, phase, offset, limit, patience).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response())
}
