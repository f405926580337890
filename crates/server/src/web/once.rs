//! Makes each submission of a form act once, on any number of replicas, and gives a repeat the first one's result.
//!
//! Each copy of a form has a random part in its proof, so two requests with the same address and body are one
//! submission. The first stores a receipt before it acts. A result may hold a secret, such as a new token, so it is
//! sealed with a key that is derived from the request, and that the server does not keep.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::prelude::*;
use crate::service::sign_in::SESSION_LIFETIME;
use crate::store::{Db, Receipt, sql};

/// How long a repeat waits for the first request to end.
const PATIENCE: Duration = Duration::from_secs(30);
/// After that a repeat still does nothing, but is not shown the result.
const RESULT_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// Awaits `action` only if the submission is new.
pub(super) async fn act(visit: &Visit, action: impl Future<Output = Result<Done>>) -> Result<Done> {
    let db = &visit.app.db;
    let mut receipt = Receipt { id: visit.submission.id(), sealed_result: None, created_at: Timestamp::now() };
    while !db.insert_if_new(&receipt).await? {
        if let Some(done) = earlier_result(visit).await? {
            return Ok(done);
        }
    }
    let result = action.await;
    receipt.sealed_result = match &result {
        Ok(done) => Some(visit.submission.seal(&serde_json::to_vec(done).map_err(Error::internal)?)?),
        Err(error) if error.status.is_client_error() => None,
        // The change may have been made before the failure.
        Err(_) => Some(Vec::new()),
    };
    // Whatever becomes of the receipt, this request knows its own result.
    if let Err(error) = settle(db, &receipt).await {
        tracing::warn!(cause = %error, "cannot store the result of a form");
    }
    result
}

/// A refused form changed nothing, so it leaves no receipt and may be sent again.
async fn settle(db: &Db, receipt: &Receipt) -> Result<()> {
    let transaction = db.begin().await?;
    match receipt.sealed_result {
        Some(_) => transaction.update(receipt).await?,
        None => transaction.delete::<Receipt>(&receipt.id).await?,
    }
    // A form's proof ends with its session, so no older form is accepted.
    transaction.delete_all::<Receipt>(sql!("WHERE created_at < ?", receipt.created_at - SESSION_LIFETIME)).await?;
    transaction.announce(&receipt.id).await;
    transaction.commit().await
}

/// Waits while the first request is under way. None if there was none, or it was refused.
pub(super) async fn earlier_result(visit: &Visit) -> Result<Option<Done>> {
    let db = &visit.app.db;
    let id = visit.submission.id();
    let find = || db.find::<Receipt>(sql!("WHERE id = ?", id));
    let has_ended = || async {
        let is_under_way = find().await?.is_some_and(|receipt| receipt.sealed_result.is_none());
        Ok(if is_under_way { None } else { Some(()) })
    };
    db.wakeups().wait_for(&id, PATIENCE, has_ended).await?;

    let Some(receipt) = find().await? else { return Ok(None) };
    let result = receipt.sealed_result.and_then(|sealed| visit.submission.open(&sealed));
    match result.and_then(|text| serde_json::from_slice(&text).ok()) {
        Some(done) if Timestamp::now() < receipt.created_at + RESULT_LIFETIME => Ok(Some(done)),
        _ => Err(Error::conflict("This form was sent before, so it did nothing now. Check what it did then.")),
    }
}
