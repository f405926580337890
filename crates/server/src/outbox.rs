//! What must follow a change, but cannot be done in its transaction.
//!
//! An errand is stored with the change, so a crash drops none. A replica takes one by moving its time on, and deletes it
//! when it is done. So a request to the outside is sent at least once. An errand that changes the database deletes itself
//! in that same transaction, with [`settle`], and so takes effect exactly once.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::App;
use crate::error::{Error, Result};
use crate::service::vcs::{comparison, progress, reports, sync};
use crate::service::{assessments, notifications, triggers};
use crate::store::{Db, Delivery, Errand, Json, new_id, sql};

const TOPIC: &str = "outbox";
const AT_ONCE: usize = 16;
/// How long after a replica's last sign of life another takes its errand.
const TAKEOVER: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_mins(15);
const GIVEN_UP_AFTER: Duration = Duration::from_hours(24);

/// An errand waits for those that were posted to its `lane` before it.
pub(crate) async fn post(transaction: &Db, lane: &str, errand: Errand) -> Result<()> {
    let last = transaction.find::<Delivery>(sql!("WHERE lane = ? ORDER BY ordinal DESC", lane)).await?;
    let now = Timestamp::now();
    let delivery = Delivery {
        id: new_id("dlv"),
        lane: lane.into(),
        ordinal: last.map_or(0, |last| last.ordinal + 1),
        errand: Json(errand),
        attempts: 0,
        due_at: now,
        created_at: now,
    };
    transaction.insert(&delivery).await?;
    transaction.announce(TOPIC).await;
    Ok(())
}

/// Fails as not found if another replica has done the errand.
pub(crate) async fn settle(transaction: &Db, delivery_id: &str) -> Result<()> {
    let deleted = transaction.delete_all::<Delivery>(sql!("WHERE id = ?", delivery_id)).await?;
    transaction.announce(TOPIC).await;
    if deleted == 0 { Err(Error::not_found()) } else { Ok(()) }
}

/// For an errand that acts on the present, and has not looked at it yet. It then stands for its repeats in the lane.
pub(crate) async fn absorb_repeats(db: &Db, delivery: &Delivery) -> Result<()> {
    let repeats =
        sql!("WHERE lane = ? AND ordinal > ? AND errand = ?", delivery.lane, delivery.ordinal, delivery.errand);
    db.delete_all::<Delivery>(repeats).await.map(drop)
}

/// Never returns. Every replica runs it.
pub(crate) async fn keep_delivering(app: &Arc<App>) {
    let mut running = JoinSet::new();
    loop {
        while running.try_join_next().is_some() {}
        if running.len() >= AT_ONCE {
            running.join_next().await;
        }
        match app.db.wakeups().wait_for(TOPIC, TAKEOVER, || take(&app.db)).await {
            Ok(Some(delivery)) => {
                let app = app.clone();
                running.spawn(async move { attempt(&app, delivery).await });
            }
            Ok(None) => {}
            Err(error) => {
                tracing::warn!(cause = %error, "cannot read the outbox");
                sleep(Duration::from_secs(2)).await;
            }
        }
    }
}

/// The errand that has been due longest, among those that are first in their lanes.
pub(crate) async fn take(db: &Db) -> Result<Option<Delivery>> {
    loop {
        let now = Timestamp::now();
        let earlier = sql!("SELECT 1 FROM deliveries AS earlier WHERE earlier.lane = deliveries.lane")
            .and(sql!("earlier.ordinal < deliveries.ordinal"));
        let due = sql!("WHERE due_at <= ? AND NOT EXISTS (", now).then(earlier).then(sql!(") ORDER BY due_at"));
        let Some(delivery) = db.find::<Delivery>(due).await? else { return Ok(None) };
        let claim = sql!("UPDATE deliveries SET attempts = attempts + 1, due_at = ?", now + TAKEOVER).then(sql!(
            "WHERE id = ? AND attempts = ?",
            delivery.id,
            delivery.attempts
        ));
        if db.execute(claim).await? == 1 {
            return Ok(Some(delivery));
        }
    }
}

/// As for a client of the server, only a 5xx is a failure that may pass.
pub(crate) async fn attempt(app: &App, delivery: Delivery) {
    let done = CancellationToken::new();
    let work = async {
        let _done = done.drop_guard_ref();
        carry_out(app, &delivery).await
    };
    let (result, ()) = tokio::join!(work, keep_claim(&app.db, &delivery.id, &done));
    let mut again_at = None;
    if let Err(error) = result {
        let is_repeated = error.status.is_server_error() && Timestamp::now() < delivery.created_at + GIVEN_UP_AFTER;
        tracing::warn!(lane = delivery.lane, is_repeated, cause = %error, "an errand of the outbox failed");
        if is_repeated {
            let pause = Duration::from_secs(1 << delivery.attempts.clamp(0, 16)).min(LONGEST_PAUSE);
            again_at = error.retry_at.max(Some(Timestamp::now() + pause));
        }
    }
    let noted = match again_at {
        Some(time) => postpone(&app.db, &delivery.id, time).await,
        None => forget(&app.db, &delivery.id).await,
    };
    if let Err(error) = noted {
        tracing::warn!(lane = delivery.lane, cause = %error, "cannot update the outbox");
    }
}

async fn carry_out(app: &App, delivery: &Delivery) -> Result<()> {
    let id = &delivery.id;
    match &delivery.errand.0 {
        Errand::Notify { notification_id, occasion, news } => {
            notifications::deliver(app, id, notification_id, *occasion, news).await
        }
        Errand::Trigger { workspace_id, run_id } => triggers::start_run(app, id, workspace_id, run_id).await,
        Errand::Assess { run_id } => assessments::store_result(app, id, run_id).await,
        Errand::Sync { repository_id } => sync::run(app, delivery, repository_id).await,
        Errand::SetStatus { revision_id } => reports::set_status(app, delivery, revision_id).await,
        Errand::Comment { pull_request_id } => reports::write_comment(app, delivery, pull_request_id).await,
        Errand::Reconsider { run_id } => progress::reconsider(app, run_id).await,
        Errand::Supersede { run_id } => progress::supersede(app, run_id).await,
        Errand::Compare { run_id } => comparison::store(app, run_id).await,
    }
}

/// An errand may take long, as when it downloads a large repository.
async fn keep_claim(db: &Db, id: &str, done: &CancellationToken) {
    while done.run_until_cancelled(sleep(TAKEOVER / 3)).await.is_some() {
        let _ = postpone(db, id, Timestamp::now() + TAKEOVER).await;
    }
}

async fn postpone(db: &Db, id: &str, until: Timestamp) -> Result<()> {
    db.execute(sql!("UPDATE deliveries SET due_at = ? WHERE id = ?", until, id)).await.map(drop)
}

async fn forget(db: &Db, id: &str) -> Result<()> {
    let transaction = db.begin().await?;
    transaction.delete::<Delivery>(id).await?;
    transaction.announce(TOPIC).await;
    transaction.commit().await
}
