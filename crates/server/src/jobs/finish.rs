//! From a job's report to its run's next status.

use axum::body::Body;
use axum::response::Response;
use oxisol_worker::protocol::{Outcome, Report};

use super::Lease;
use crate::api::{no_content, parse, read_body};
use crate::error::Result;
use crate::service::runs::{WorkspaceTransaction, results};
use crate::store::{Json, Run, RunPhase, RunStatus, sql};

pub(super) async fn finish(lease: Lease, body: Body) -> Result<Response> {
    let report: Report = parse(&read_body(body, lease.app.settings.upload_limit).await?)?;
    let (mut transaction, job, mut run) = lease.begin_transaction().await?;
    match job.phase {
        RunPhase::Plan => finish_plan(&mut transaction, &mut run, &report).await?,
        RunPhase::Apply => finish_apply(&mut transaction, &mut run, &report).await?,
    }
    transaction.commit().await?;
    lease.app.metrics.count_end(job.phase, Some(report.outcome));
    Ok(no_content(()))
}

async fn finish_apply(transaction: &mut WorkspaceTransaction<'_>, run: &mut Run, report: &Report) -> Result<()> {
    run.apply_counts = Some(Json(report.counts));
    let status = match report.outcome {
        Outcome::Succeeded => RunStatus::Applied,
        Outcome::Failed => RunStatus::Errored,
        Outcome::Canceled => RunStatus::Canceled,
    };
    if status == RunStatus::Applied {
        let adopt = sql!("UPDATE configurations SET is_provisional = 0 WHERE id = ?", run.configuration_id);
        transaction.db.execute(adopt).await?;
    }
    let warning = leak_warning(run);
    transaction.end_run(run, status, &warning).await
}

async fn finish_plan(transaction: &mut WorkspaceTransaction<'_>, run: &mut Run, report: &Report) -> Result<()> {
    // A plan that failed may not have got as far as reading the variables.
    if report.outcome == Outcome::Succeeded || !report.declared.is_empty() {
        results::keep_declared(transaction, run, &report.declared).await?;
    }
    match report.outcome {
        Outcome::Succeeded if run.cancel_asked_at.is_none() => conclude_plan(transaction, run, report).await,
        Outcome::Succeeded => transaction.end_run(run, RunStatus::Canceled, "The run was canceled.").await,
        Outcome::Failed => transaction.end_run(run, RunStatus::Errored, "").await,
        Outcome::Canceled => transaction.end_run(run, RunStatus::Canceled, "").await,
    }
}

/// In one transaction with the plan's end, or a client could see a finished plan and nothing to apply.
async fn conclude_plan(transaction: &mut WorkspaceTransaction<'_>, run: &mut Run, report: &Report) -> Result<()> {
    let is_finished = run.is_plan_only || !(report.has_changes || run.allows_empty_apply);
    let is_stale = !is_finished && run.state_id != transaction.workspace.state_id;
    let last_words = if is_stale { "The state changed during the plan, so it cannot be applied." } else { "" };
    transaction.end_phase(run, last_words).await?;
    run.has_changes = report.has_changes;
    run.plan_counts = Some(Json(report.counts));
    if is_finished {
        return transaction.end_run(run, RunStatus::PlannedAndFinished, "").await;
    }
    if is_stale {
        return transaction.end_run(run, RunStatus::Discarded, "").await;
    }
    if run.saves_plan {
        return transaction.set_status(run, RunStatus::PlannedAndSaved).await;
    }
    transaction.set_status(run, RunStatus::Planned).await?;
    if run.auto_apply {
        transaction.set_status(run, RunStatus::Confirmed).await?;
    }
    Ok(())
}

fn leak_warning(run: &Run) -> String {
    if run.leaked.0.is_empty() {
        return String::new();
    }
    let names = Vec::from_iter(run.leaked.0.iter().map(String::as_str)).join(", ");
    format!(
        "Warning: the state now holds the value of a sensitive variable: {names}.\nAnyone who may read the state can \
         read it. An ephemeral variable and a write-only argument keep a value out."
    )
}
