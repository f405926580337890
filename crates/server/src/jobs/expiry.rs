//! Ends what nobody is working on any more, so that no run is stuck.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::App;
use crate::error::Result;
use crate::service::configurations;
use crate::service::runs::{WorkspaceTransaction, logs};
use crate::store::{Delivery, Fact, Failure, Job, JobStatus, Run, RunEvent, RunPhase, RunStatus, Sql, Token, sql};

const MOST_PLAN_ATTEMPTS: i64 = 3;

/// Never returns.
pub(crate) async fn watch_leases(app: &App) {
    let lease = app.settings.lease;
    // While the server or the database was down, no worker could renew its lease.
    let mut reachable_since = Instant::now();
    let pause = (lease / 10).min(Duration::from_secs(2));
    loop {
        // The time includes the pause, so that it also shows when this process was suspended.
        let began = Instant::now();
        sleep(pause).await;
        let answer = app.db.rows(sql!("SELECT 1")).await.map(drop);
        if answer.is_err() || began.elapsed() > pause + lease / 4 {
            reachable_since = Instant::now();
        }
        let result = if reachable_since.elapsed() > lease { sweep(app).await } else { answer };
        if let Err(error) = result {
            tracing::warn!(cause = %error, "cannot look for lost leases");
        }
    }
}

pub(crate) async fn sweep(app: &App) -> Result<()> {
    let now = Timestamp::now();
    for Job { id, run_id, workspace_id, .. } in app.db.all(sql!("WHERE lease_end < ?", now)).await? {
        let take_back = async {
            let mut transaction = WorkspaceTransaction::begin(app, &workspace_id).await?;
            if let Some(job) = transaction.db.find(sql!("WHERE id = ? AND lease_end < ?", id, now)).await? {
                expire(&mut transaction, job).await?;
            }
            transaction.commit().await
        };
        // One workspace's trouble must not keep the others waiting.
        if let Err(error) = take_back.await {
            tracing::warn!(run = run_id, cause = %error, "cannot take a lost lease back");
        }
    }
    configurations::give_up_on_uploads(app, now - Duration::from_hours(1)).await?;
    // Kept for a while, so that their owners can see what expired.
    let forgotten = || sql!("WHERE expires_at < ?", now - Duration::from_hours(30 * 24));
    if app.db.count::<Token>(forgotten()).await? > 0 {
        app.db.delete_all::<Token>(forgotten()).await?;
    }
    Ok(())
}

/// After a restore. The server that was backed up may have applied any run that was unfinished then.
pub(crate) async fn end_copied_runs(app: &App) -> Result<()> {
    let Some(copied_at) = Fact::Copied.read(&app.db).await? else { return Ok(()) };
    let unfinished = sql!("WHERE").then(Sql::among("status", RunStatus::UNFINISHED));
    let runs: Vec<Run> = app.db.all(unfinished.clone()).await?;
    // Otherwise another replica has ended them, and these are new.
    if Fact::Copied.read(&app.db).await?.is_none() {
        return Ok(());
    }
    // It may also have sent what was in its outbox, and started those runs.
    app.db.delete_all::<Delivery>(sql!("")).await?;
    app.db.execute(sql!("UPDATE repositories SET is_restored = 1")).await?;
    for workspace_id in BTreeSet::from_iter(runs.iter().map(|run| &run.workspace_id)) {
        let mut transaction = WorkspaceTransaction::begin(app, workspace_id).await?;
        for mut run in transaction.db.all::<Run>(unfinished.clone().and(sql!("workspace_id = ?", workspace_id))).await?
        {
            if runs.iter().any(|copied| copied.id == run.id) {
                transaction.record(&mut run, RunEvent::Failed(Failure::RestoredFromBackup)).await?;
            }
        }
        transaction.commit().await?;
    }
    tracing::warn!(copied_at, runs = runs.len(), "ended the runs that were unfinished in the backup");
    Fact::Copied.forget(&app.db).await
}

async fn expire(transaction: &mut WorkspaceTransaction<'_>, job: Job) -> Result<()> {
    tracing::warn!(run = job.run_id, worker = job.worker, phase = %job.phase, "a lease was lost");
    let mut run: Run = transaction.db.get(&job.run_id).await?;
    if job.status == JobStatus::Started {
        transaction.app.metrics.count_end(job.phase, None);
        if job.phase == RunPhase::Apply {
            return transaction.record(&mut run, RunEvent::Failed(Failure::LostInApply)).await;
        }
        if run.cancel_asked_at.is_some() {
            return transaction.record(&mut run, RunEvent::Stopped).await;
        }
        if job.attempts >= MOST_PLAN_ATTEMPTS {
            return transaction.record(&mut run, RunEvent::Failed(Failure::EveryWorkerLost)).await;
        }
        logs::append(transaction, &run, "\nThe worker was lost. The plan starts again.\n\n").await?;
        transaction.record(&mut run, RunEvent::Requeued).await?;
    }
    transaction.db.delete::<Job>(&job.id).await?;
    transaction.offer(&run, job.attempts).await
}
