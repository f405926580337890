//! Deletes old uploads, and old plan files with the messages of their runs. States, records and logs stay.

use std::time::Duration;

use axum::http::StatusCode;
use jiff::Timestamp;
use tokio::time::sleep;

use crate::App;
use crate::error::Result;
use crate::service::agents;
use crate::service::runs::{WorkspaceTransaction, choice};
use crate::service::vcs::snapshots;
use crate::store::{Blob, MessageChunk, Run, RunStatus, Sql, sql};

const PAUSE: Duration = Duration::from_mins(10);
const BATCH: i64 = 200;

/// Never returns. Replicas may do this at the same time.
pub(crate) async fn keep_tidy(app: &App) {
    loop {
        if let Err(error) = tidy(app, Timestamp::now()).await {
            tracing::warn!(cause = %error, "cannot delete what is old");
        }
        sleep(PAUSE).await;
    }
}

pub(crate) async fn tidy(app: &App, now: Timestamp) -> Result<()> {
    agents::forget_silent(&app.db, now).await?;
    loop {
        let due = sql!("SELECT id, workspace_id FROM blobs WHERE aging_since < ?", now - app.settings.retention);
        let due = app.db.rows(due.then(sql!("LIMIT ?", BATCH))).await?;
        if due.is_empty() {
            snapshots::delete_unused(&app.db, now).await?;
            return app.blobs.collect(now).await;
        }
        for mut row in due {
            let id: String = row.take()?;
            let workspace_id: String = row.take()?;
            match WorkspaceTransaction::begin(app, &workspace_id).await {
                Ok(transaction) => retire(transaction, &id, now).await?,
                // The workspace was just deleted, and its blobs with it.
                Err(error) if error.status == StatusCode::NOT_FOUND => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// What is still needed is looked at again after another period.
async fn retire(transaction: WorkspaceTransaction<'_>, id: &str, now: Timestamp) -> Result<()> {
    let WorkspaceTransaction { db, workspace, .. } = transaction;
    // A plan's file is named after its run, and an upload after its configuration.
    let owner = id.split('/').next().unwrap_or(id);
    let runs = sql!("WHERE (id = ? OR configuration_id = ?)", owner, owner);
    let live = sql!("(id = ? OR", workspace.run_id).then(Sql::among("status", RunStatus::UNFINISHED)).then(sql!(")"));
    let is_needed = db.count::<Run>(runs.and(live)).await? > 0
        || choice::last_applied(&db, &workspace.id).await?.is_some_and(|applied| applied.id == id)
        || choice::newest_uploads(&db, &workspace.id, 1).await?.iter().any(|newest| newest.id == id);
    if is_needed {
        db.execute(sql!("UPDATE blobs SET aging_since = ? WHERE id = ?", now, id)).await?;
    } else {
        db.delete::<Blob>(id).await?;
        db.delete_all::<MessageChunk>(sql!("WHERE run_id = ?", owner)).await?;
        db.execute(sql!("UPDATE configurations SET is_archived = 1 WHERE id = ?", id)).await?;
    }
    db.commit().await
}
