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

use crate::App;
use crate::error::{Error, Result};
use crate::service::{assessments, notifications, triggers};
use crate::store::{Db, Delivery, Errand, Json, new_id, sql};

const TOPIC: &str = "outbox";
const AT_ONCE: usize = 16;
/// Far longer than an attempt may take.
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
    let id = &delivery.id;
    let result = match &delivery.errand.0 {
        Errand::Notify { notification_id, occasion, news } => {
            notifications::deliver(app, id, notification_id, *occasion, news).await
        }
        Errand::Trigger { workspace_id, run_id } => triggers::start_run(app, id, workspace_id, run_id).await,
        Errand::Assess { run_id } => assessments::store_result(app, id, run_id).await,
    };
    let mut is_repeated = false;
    if let Err(error) = result {
        is_repeated = error.status.is_server_error() && Timestamp::now() < delivery.created_at + GIVEN_UP_AFTER;
        tracing::warn!(lane = delivery.lane, is_repeated, cause = %error, "an errand of the outbox failed");
    }
    let noted = if is_repeated { postpone(&app.db, &delivery).await } else { forget(&app.db, id).await };
    if let Err(error) = noted {
        tracing::warn!(lane = delivery.lane, cause = %error, "cannot update the outbox");
    }
}

async fn postpone(db: &Db, delivery: &Delivery) -> Result<()> {
    let pause = Duration::from_secs(1 << delivery.attempts.clamp(0, 16)).min(LONGEST_PAUSE);
    db.execute(sql!("UPDATE deliveries SET due_at = ? WHERE id = ?", Timestamp::now() + pause, delivery.id)).await?;
    Ok(())
}

async fn forget(db: &Db, id: &str) -> Result<()> {
    let transaction = db.begin().await?;
    transaction.delete::<Delivery>(id).await?;
    transaction.announce(TOPIC).await;
    transaction.commit().await
}
