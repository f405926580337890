//! When a repository is read. Its syncs are errands in one lane of the outbox, so only one replica is at it.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep;

use crate::error::Result;
use crate::store::{Db, Delivery, Errand, Repository, sql};
use crate::{App, outbox};

const TOPIC: &str = "repositories";
/// A host that is slow to answer then leaves room in the outbox for all other errands.
const MOST_POLLS_AT_ONCE: i64 = 6;

/// Never returns. Every replica runs it.
pub(crate) async fn keep_polling(app: &App) {
    loop {
        if let Err(error) = app.db.wakeups().wait_for(TOPIC, Duration::from_mins(1), || poll_next(app)).await {
            tracing::warn!(cause = %error, "cannot poll the repositories");
            sleep(Duration::from_secs(2)).await;
        }
    }
}

async fn poll_next(app: &App) -> Result<Option<()>> {
    let now = Timestamp::now();
    let Some(Repository { id, .. }) = app.db.find(sql!("WHERE poll_due_at <= ? ORDER BY poll_due_at", now)).await?
    else {
        return Ok(None);
    };
    if app.db.count::<Delivery>(sql!("WHERE lane IN (SELECT id FROM repositories)")).await? >= MOST_POLLS_AT_ONCE {
        return Ok(None);
    }
    let transaction = app.db.begin().await?;
    let postpone = sql!("UPDATE repositories SET poll_due_at = ?", now + app.settings.poll_interval);
    // Another replica may have been quicker.
    if transaction.execute(postpone.then(sql!("WHERE id = ? AND poll_due_at <= ?", id, now))).await? == 1 {
        ask(&transaction, &id).await?;
    }
    transaction.commit().await.map(Some)
}

/// The transaction must hold the repository's row.
pub(super) async fn ask(transaction: &Db, repository_id: &str) -> Result<()> {
    outbox::post(transaction, repository_id, Errand::Sync { repository_id: repository_id.into() }).await
}

pub(crate) async fn ask_soon(db: &Db, repository_id: &str) -> Result<()> {
    let transaction = db.begin().await?;
    transaction.lock::<Repository>(repository_id).await?;
    ask(&transaction, repository_id).await?;
    transaction.commit().await
}

/// Notes how a sync went. The next poll comes no later than `again_at`.
pub(super) async fn note(db: &Db, repository_id: &str, problem: &str, again_at: Option<Timestamp>) -> Result<()> {
    let transaction = db.begin().await?;
    let mut repository: Repository = transaction.lock(repository_id).await?;
    repository.read_problem = problem.into();
    if problem.is_empty() {
        repository.polled_at = Some(Timestamp::now());
    }
    repository.poll_due_at = repository.poll_due_at.min(again_at.unwrap_or(Timestamp::MAX));
    transaction.update(&repository).await?;
    transaction.announce(TOPIC).await;
    transaction.commit().await
}
