//! When each workspace is checked for drift.

use std::time::Duration;

use jiff::Timestamp;
use oxisol_tfe::wire::{ConfigurationChoice, NewRun};
use tokio::time::sleep;

use crate::App;
use crate::access::Call;
use crate::error::{Error, Result, ensure};
use crate::service::runs::choice::{self, Chosen};
use crate::service::runs::{self, ASSESSMENT, Author, Request, WorkspaceTransaction, waiting};
use crate::store::{Role, Run, RunStatus, SERVER_QUEUE, Sql, Workspace, sql};

const TOPIC: &str = "assessments";
/// For the server's own workers, and for each pool. People's runs get all the other workers.
const MOST_IN_A_QUEUE: i64 = 2;
const PAUSE_DURING_AN_APPLY: Duration = Duration::from_secs(30);

/// Never returns. Every replica runs it.
pub(crate) async fn keep_checking(app: &App) {
    loop {
        if let Err(error) = app.db.wakeups().wait_for(TOPIC, Duration::from_mins(1), || start_next(app)).await {
            tracing::warn!(cause = %error, "cannot start drift detection");
            sleep(Duration::from_secs(2)).await;
        }
    }
}

pub(crate) async fn check_now(call: &Call, workspace_id: &str) -> Result<()> {
    let (_, within) = call.workspace(workspace_id, Role::Plan).await?;
    let mut transaction = WorkspaceTransaction::begin(&call.app, workspace_id).await?;
    ensure(transaction.workspace.assessment_due_at.is_some(), "Drift detection is off in this workspace.")?;
    runs::check_executable(&call.app, &transaction.workspace)?;
    if choice::last_applied(&transaction.db, workspace_id).await?.is_none() {
        return Err(Error::invalid("The workspace has applied no configuration yet, so nothing can have drifted."));
    }
    make_due(&mut transaction).await;
    transaction.commit_as(call, &within, "workspace.assess", workspace_id).await.map(drop)
}

/// Unless drift detection is off.
pub(super) async fn make_due(transaction: &mut WorkspaceTransaction<'_>) {
    if let Some(due_at) = &mut transaction.workspace.assessment_due_at {
        *due_at = Timestamp::now().min(*due_at);
        transaction.db.announce(TOPIC).await;
    }
}

/// Deals with the workspace that has been due longest, and gives its id.
pub(crate) async fn start_next(app: &App) -> Result<Option<String>> {
    let now = Timestamp::now();
    let full = sql!("SELECT queue FROM jobs JOIN runs ON runs.id = jobs.run_id WHERE runs.source = ?", ASSESSMENT)
        .then(sql!("GROUP BY queue HAVING COUNT(*) >= ?", MOST_IN_A_QUEUE));
    let due = sql!("WHERE assessment_due_at <= ? AND COALESCE(pool_id, ?) NOT IN (", now, SERVER_QUEUE).then(full);
    let Some(Workspace { id, .. }) = app.db.find(due.then(sql!(") ORDER BY assessment_due_at"))).await? else {
        return Ok(None);
    };
    if let Err(error) = start(app, &id, now).await {
        // One workspace's trouble must not keep the others waiting.
        let postpone = sql!("UPDATE workspaces SET assessment_due_at = ?", now + Duration::from_mins(10));
        app.db.execute(postpone.then(sql!("WHERE id = ? AND assessment_due_at <= ?", id, now))).await?;
        tracing::warn!(workspace = id, cause = %error, "cannot start drift detection");
    }
    Ok(Some(id))
}

async fn start(app: &App, workspace_id: &str, now: Timestamp) -> Result<()> {
    let mut transaction = WorkspaceTransaction::begin(app, workspace_id).await?;
    // Another replica may have been quicker.
    if transaction.workspace.assessment_due_at.is_none_or(|due_at| due_at > now) {
        return Ok(());
    }
    let mut next = next_turn(workspace_id, now, app.settings.drift_interval);
    if is_changing(&transaction).await? {
        next = now + PAUSE_DURING_AN_APPLY;
    } else if runs::check_executable(app, &transaction.workspace).is_ok() {
        add_run(&transaction).await?;
    }
    transaction.workspace.assessment_due_at = Some(next);
    transaction.commit().await.map(drop)
}

/// Unless one is under way, or nothing was ever applied.
async fn add_run(transaction: &WorkspaceTransaction<'_>) -> Result<()> {
    let WorkspaceTransaction { db, workspace, .. } = transaction;
    let under_way = sql!("WHERE workspace_id = ? AND source = ?", workspace.id, ASSESSMENT)
        .and(Sql::among("status", RunStatus::UNFINISHED));
    let Some(configuration) = choice::last_applied(db, &workspace.id).await? else { return Ok(()) };
    let Some(last) = db.find::<Run>(sql!("WHERE id = ?", workspace.run_id)).await? else { return Ok(()) };
    if db.count::<Run>(under_way).await? > 0 {
        return Ok(());
    }
    let attributes = NewRun { message: Some("Drift detection".into()), plan_only: Some(true), ..NewRun::default() };
    let request = Request::new(attributes, ASSESSMENT);
    let author = Author { name: "drift detection", id: "", base: &last.server_url };
    let chosen = Chosen { configuration, choice: ConfigurationChoice::LastApplied };
    runs::add(transaction, author, &chosen, request).await.map(drop)
}

/// Whether the real objects may be ahead of the workspace's state.
pub(super) async fn is_changing(WorkspaceTransaction { db, workspace, .. }: &WorkspaceTransaction<'_>) -> Result<bool> {
    let applying = sql!("WHERE id = ?", workspace.lock_holder)
        .and(Sql::among("status", [RunStatus::ApplyQueued, RunStatus::Applying]));
    Ok(db.count::<Run>(applying).await? > 0 || waiting::awaited_state(db, workspace).await?.is_some())
}

/// Each workspace has its own moment in the interval, by its id, so that the checks are spread evenly.
fn next_turn(workspace_id: &str, now: Timestamp, interval: Duration) -> Timestamp {
    let interval = interval.as_secs().max(1);
    let moment = u64::from(crc32fast::hash(workspace_id.as_bytes()));
    let since_last = (now.as_second().unsigned_abs() + moment) % interval;
    now + Duration::from_secs(interval - since_last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::new_id;

    #[test]
    fn turns_are_spread_over_the_interval_and_keep_their_time() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let day = Duration::from_hours(24);
        let mut by_hour = [0; 24];
        for _ in 0..2400 {
            let id = new_id("ws");
            let turn = next_turn(&id, now, day);
            assert_eq!(next_turn(&id, turn + Duration::from_mins(5), day), turn + day);
            by_hour[(turn.duration_since(now).as_secs() as usize - 1) / 3600] += 1;
        }
        assert!(by_hour.iter().all(|count| (40..170).contains(count)), "{by_hour:?}");
    }
}
