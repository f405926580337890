//! From a job's report to its run's next status.

use axum::body::Body;
use axum::response::Response;
use oxisol_worker::protocol::{Outcome, Report};

use super::Lease;
use crate::api::{no_content, parse, read_body};
use crate::error::Result;
use crate::service::runs::{Turn, results};
use crate::store::{Json, Phase, Run, RunStatus, sql};

pub(super) async fn finish(lease: Lease, body: Body) -> Result<Response> {
    let report: Report = parse(&read_body(body, lease.app.settings.upload_limit).await?)?;
    let (mut turn, job, mut run) = lease.take_turn().await?;
    let failure = if report.outcome == Outcome::Canceled { RunStatus::Canceled } else { RunStatus::Errored };
    let has_succeeded = report.outcome == Outcome::Succeeded;
    if job.phase == Phase::Apply {
        run.apply_counts = Some(Json(report.counts));
        if has_succeeded {
            let adopt = sql!("UPDATE configurations SET is_provisional = 0 WHERE id = ?", run.configuration_id);
            turn.db.execute(adopt).await?;
        }
        let warning = leak_warning(&run);
        turn.end_run(&mut run, if has_succeeded { RunStatus::Applied } else { failure }, &warning).await?;
    } else {
        if has_succeeded || !report.declared.is_empty() {
            results::keep_declared(&turn, &run, &report.declared).await?;
        }
        match (has_succeeded, run.cancel_asked_at) {
            (true, None) => conclude_plan(&mut turn, &mut run, &report).await?,
            (true, Some(_)) => turn.end_run(&mut run, RunStatus::Canceled, "The run was canceled.").await?,
            (false, _) => turn.end_run(&mut run, failure, "").await?,
        }
    }
    turn.end().await?;
    lease.app.metrics.count_end(job.phase, Some(report.outcome));
    Ok(no_content(()))
}

/// In one step with the plan's end, or a client could see a finished plan and nothing to apply.
async fn conclude_plan(turn: &mut Turn<'_>, run: &mut Run, report: &Report) -> Result<()> {
    let is_finished = run.is_plan_only || !(report.has_changes || run.allows_empty_apply);
    let is_stale = !is_finished && run.state_id != turn.workspace.state_id;
    turn.end_phase(run, if is_stale { "The state changed during the plan, so it cannot be applied." } else { "" })
        .await?;
    (run.has_changes, run.plan_counts) = (report.has_changes, Some(Json(report.counts)));
    match () {
        () if is_finished => turn.end_run(run, RunStatus::PlannedAndFinished, "").await,
        () if is_stale => turn.end_run(run, RunStatus::Discarded, "").await,
        () if run.saves_plan => turn.set_status(run, RunStatus::PlannedAndSaved).await,
        () => {
            turn.set_status(run, RunStatus::Planned).await?;
            if run.auto_apply { turn.set_status(run, RunStatus::Confirmed).await } else { Ok(()) }
        }
    }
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
