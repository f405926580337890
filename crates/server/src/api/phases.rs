//! Plans, applies and their logs.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use oxisol_worker::protocol::Artifact;

use super::prelude::*;
use crate::App;
use crate::access::Purpose;
use crate::service::runs::{self, logs, results};
use crate::store::{Phase, Run};

const LONGEST_READ: u32 = 4 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) fn show(call: &Call, run: &Run, phase: Phase) -> Resource {
    let (kind, counts) =
        if phase == Phase::Plan { ("plans", &run.plan_counts) } else { ("applies", &run.apply_counts) };
    let (id, counts) = (run.phase_id(phase), counts.as_ref().map(|counts| counts.0).unwrap_or_default());
    let attributes = object! {
        "status": run.status_of(phase),
        "has-changes": run.has_changes,
        "generated-configuration": run.has_generated_configuration,
        "resource-additions": counts.additions,
        "resource-changes": counts.changes,
        "resource-destructions": counts.destructions,
        "resource-imports": counts.imports,
        "log-read-url": call.app.links.url(&call.base, Purpose::Log, &id),
    };
    let (queued, running) = phase.statuses();
    let time = |status| run.history.0.get(&status).copied();
    let end = run.history.0.range(running..).nth(1).map(|(_, time)| *time);
    let times =
        Object::default().time("queued-at", time(queued)).time("started-at", time(running)).time("finished-at", end);
    Resource::new(kind, &id, attributes.nest("status-timestamps", times))
}

/// A run's id stands for its plan.
fn split(id: &str) -> (String, Phase) {
    Run::split_phase_id(id).unwrap_or_else(|| (id.into(), Phase::Plan))
}

pub(super) async fn read(call: Call, Path(id): Path<String>) -> Answer {
    let (run_id, phase) = split(&id);
    ok(show(&call, &runs::get(&call, &run_id, Role::Read).await?.0, phase))
}

async fn artifact(call: &Call, id: &str, artifact: Artifact) -> Answer {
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

/// With `wait`, the answer is held back until there is more, or the phase is over.
pub(super) async fn log(State(app): State<Arc<App>>, Path(link): Path<String>, query: Query) -> Answer {
    let (run_id, phase) = split(app.links.open(Purpose::Log, &link)?);
    let (offset, limit) = (query.number("offset")?.unwrap_or(0), query.number("limit")?);
    let limit = limit.map_or(u32::MAX, |limit| limit.min(LONGEST_READ));
    let patience = query.get("wait").map_or(Duration::ZERO, |_| LONGEST_WAIT);
    if phase == Phase::Apply && offset == 0 {
        logs::note_reader(&app, &run_id).await?;
    }
    let text = logs::read(&app, &run_id, phase, offset, limit, patience).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response())
}
