//! Ends what nobody is working on any more, so that no run is stuck.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::App;
use crate::error::Result;
use crate::service::configurations;
use crate::service::runs::{Turn, logs};
use crate::store::{Job, JobStatus, Phase, Run, RunStatus, Token, sql};

const MOST_PLAN_ATTEMPTS: i64 = 3;
const LOST_APPLY: &str = "The worker was lost during the apply. The state holds its last snapshot, so what it changed \
    after that may be missing from it. The apply is not repeated: check with a new plan.";

/// Never returns.
pub(crate) async fn watch_leases(app: &App) {
    let lease = app.settings.lease;
    // While the server or the database was down, no worker could renew its lease.
    let mut reachable_since = Instant::now();
    loop {
        let asked = Instant::now();
        let swept = if reachable_since.elapsed() > lease {
            sweep(app).await
        } else {
            app.db.rows(sql!("SELECT 1")).await.map(drop)
        };
        if let Err(error) = &swept {
            tracing::warn!(cause = %error, "cannot look for lost leases");
        }
        if swept.is_err() || asked.elapsed() > lease / 4 {
            reachable_since = Instant::now();
        }
        sleep((lease / 10).min(Duration::from_secs(2))).await;
    }
}

pub(crate) async fn sweep(app: &App) -> Result<()> {
    let now = Timestamp::now();
    for Job { id, workspace_id, .. } in app.db.all(sql!("WHERE lease_end < ?", now)).await? {
        let mut turn = Turn::take(app, &workspace_id).await?;
        if let Some(job) = turn.db.find(sql!("WHERE id = ? AND lease_end < ?", id, now)).await? {
            expire(&mut turn, job).await?;
        }
        turn.end().await?;
    }
    configurations::give_up_on_uploads(app, now - Duration::from_hours(1)).await?;
    // Kept for a while, so that their owners can see what expired.
    let forgotten = || sql!("WHERE expires_at < ?", now - Duration::from_hours(30 * 24));
    if app.db.count::<Token>(forgotten()).await? > 0 {
        app.db.delete_all::<Token>(forgotten()).await?;
    }
    Ok(())
}

async fn expire(turn: &mut Turn<'_>, job: Job) -> Result<()> {
    tracing::warn!(run = job.run_id, worker = job.worker, phase = %job.phase, "a lease was lost");
    let mut run: Run = turn.db.get(&job.run_id).await?;
    if job.status == JobStatus::Started {
        if job.phase == Phase::Apply {
            return turn.end_run(&mut run, RunStatus::Errored, LOST_APPLY).await;
        }
        if run.cancel_asked_at.is_some() {
            return turn.end_run(&mut run, RunStatus::Canceled, "The run was canceled.").await;
        }
        if job.attempts >= MOST_PLAN_ATTEMPTS {
            return turn.end_run(&mut run, RunStatus::Errored, "Each worker that tried this plan was lost.").await;
        }
        logs::append(turn, &run, "\nThe worker was lost. The plan starts again.\n\n").await?;
    }
    turn.db.delete::<Job>(&job.id).await?;
    turn.queue(&mut run, job.attempts).await
}
