//! From a job's report to its run's next event.

use axum::body::Body;
use axum::response::Response;
use oxisol_worker::protocol::{Outcome, Report};

use super::Deliverer;
use crate::api::{no_content, parse, read_body};
use crate::error::Result;
use crate::service::policies::checks;
use crate::service::runs::{WorkspaceTransaction, choice, results};
use crate::service::states;
use crate::store::{Failure, Json, Run, RunEvent, RunPhase, sql};

pub(super) async fn finish(worker: Deliverer, body: Body) -> Result<Response> {
    let report: Report = parse(&read_body(body, worker.app.settings.upload_limit).await?)?;
    let (mut transaction, job, mut run) = worker.begin_transaction().await?;
    let phase = job.map(|job| job.phase);
    match phase {
        Some(RunPhase::Plan) => finish_plan(&mut transaction, &mut run, &report).await?,
        Some(RunPhase::Apply) => finish_apply(&mut transaction, &mut run, &report).await?,
        None => finish_late(&mut transaction, &mut run, &report).await?,
    }
    transaction.commit().await?;
    if let Some(phase) = phase {
        worker.app.metrics.count_end(phase, Some(report.outcome));
    }
    Ok(no_content(()))
}

async fn finish_apply(transaction: &mut WorkspaceTransaction<'_>, run: &mut Run, report: &Report) -> Result<()> {
    run.apply_counts = Some(Json(report.counts));
    if report.keeps_state {
        return transaction.record(run, RunEvent::Failed(Failure::StateNotStored)).await;
    }
    states::mark_result(transaction, &run.id).await?;
    let event = match report.outcome {
        Outcome::Succeeded => RunEvent::Applied,
        Outcome::Failed => RunEvent::Failed(Failure::Reported),
        Outcome::Canceled => RunEvent::Stopped,
    };
    if report.outcome == Outcome::Succeeded {
        let adopt = sql!("UPDATE configurations SET is_provisional = 0 WHERE id = ?", run.configuration_id);
        transaction.db.execute(adopt).await?;
    }
    transaction.record(run, event).await
}

/// The run has ended, and its workspace is held for its state.
async fn finish_late(transaction: &mut WorkspaceTransaction<'_>, run: &mut Run, report: &Report) -> Result<()> {
    run.apply_counts = Some(Json(report.counts));
    if report.keeps_state {
        return transaction.db.update(run).await;
    }
    states::mark_result(transaction, &run.id).await?;
    transaction.record(run, RunEvent::StateStored).await
}

async fn finish_plan(transaction: &mut WorkspaceTransaction<'_>, run: &mut Run, report: &Report) -> Result<()> {
    // A plan that failed may not have got as far as reading the variables.
    if report.outcome == Outcome::Succeeded || !report.declared.is_empty() {
        results::keep_declared(transaction, run, &report.declared).await?;
    }
    match report.outcome {
        Outcome::Succeeded if run.cancel_asked_at.is_none() => conclude_plan(transaction, run, report).await,
        Outcome::Succeeded | Outcome::Canceled => transaction.record(run, RunEvent::Stopped).await,
        Outcome::Failed => transaction.record(run, RunEvent::Failed(Failure::Reported)).await,
    }
}

/// In one transaction with the plan's end, or a client could see a finished plan and nothing to apply.
async fn conclude_plan(transaction: &mut WorkspaceTransaction<'_>, run: &mut Run, report: &Report) -> Result<()> {
    let is_stale = run.state_id != transaction.workspace.state_id;
    run.plan_counts = Some(Json(report.counts));
    checks::judge(transaction, run, &report.policies).await?;
    transaction.stop_auto_apply_if_barred(run);
    transaction.record(run, RunEvent::Planned { has_changes: report.has_changes, is_stale }).await?;
    choice::note_if_applied(&transaction.db, run).await?;
    transaction.confirm_if_automatic(run).await
}
