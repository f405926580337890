//! Objects in S3.
//!
//! Each is written once, under a new random name, and counts only when a transaction gives it to a blob. So a writer
//! that is late can replace nothing. Its row in `objects` comes first, so that it is collected if it never counts, and
//! nothing is ever deleted that this database did not write.

use std::time::Duration;

use axum::http::StatusCode;
use bytes::Bytes;
use futures::future::try_join_all;
use jiff::Timestamp;
use oxisol_context::Context;
use oxisol_net::S3Folder;
use oxisol_syntax::Diagnostic;
use tokio::sync::Semaphore;

use super::sql::record;
use super::{Db, Fact, Sql, random_text, sql};
use crate::error::{Error, Result};

/// Holds [`Fact::Installation`].
const MARKER: &str = "installation";
/// At once, so that a store that hangs cannot take all of the process's sockets.
const REQUESTS: usize = 16;
/// From an object's row to the transaction that makes it count.
const LONGEST_UPLOAD: Duration = Duration::from_hours(1);
/// So long, an earlier copy of the database still finds all its objects.
const GRACE: Duration = Duration::from_hours(7 * 24);
const BATCH: i64 = 64;

record!(Object in objects {
    id: String,
    /// None until a transaction gives it to a blob, and again once that blob is deleted.
    blob_id: Option<String>,
    created_at: Timestamp,
    unused_since: Option<Timestamp>,
});

pub(super) struct Bucket {
    folder: S3Folder,
    requests: Semaphore,
}

impl Bucket {
    /// Refuses any bucket but the database's own, and none where it has one. A database with none adopts an unused one.
    pub(super) async fn attach(context: &Context, db: &Db, url: Option<&str>) -> Result<Option<Self>> {
        let installation = Fact::Installation.establish(db, random_text(26)).await?;
        let known = Fact::Bucket.read(db).await?;
        let mistake = |first: &str| {
            Error::internal(format!("The objects of this database were put in {first}. Give that as -storage."))
        };
        let Some(url) = url else {
            return match known {
                Some(first) => Err(mistake(&first)),
                None => Ok(None),
            };
        };
        let folder = S3Folder::new(context, url).map_err(failure)?;
        let location = folder.location();
        let bucket = Self { folder, requests: Semaphore::new(REQUESTS) };
        match (bucket.ask(bucket.folder.get(MARKER)).await?, &known) {
            (Some(marker), _) if marker != installation => {
                return Err(Error::internal(format!("{location} belongs to another database. Check -database.")));
            }
            (Some(_), Some(_)) => return Ok(Some(bucket)),
            (None, Some(first)) => return Err(mistake(first)),
            (Some(_), None) => {}
            (None, None) => bucket.ask(bucket.folder.put(MARKER, installation.into())).await?,
        }
        // Another replica may have started at the same time, with another bucket.
        let first = Fact::Bucket.establish(db, location.clone()).await?;
        if first == location { Ok(Some(bucket)) } else { Err(mistake(&first)) }
    }

    /// Gives the new object's id.
    pub(super) async fn put(&self, db: &Db, workspace_id: &str, sealed: Vec<u8>) -> Result<String> {
        let id = format!("{workspace_id}/{}", random_text(26));
        db.insert(&Object { id: id.clone(), blob_id: None, created_at: Timestamp::now(), unused_since: None }).await?;
        self.ask(self.folder.put(&id, sealed.into())).await?;
        Ok(id)
    }

    pub(super) async fn get(&self, id: &str) -> Result<Bytes> {
        let missing = || Error::internal(format!("The object {}{id} is missing.", self.folder.location()));
        self.ask(self.folder.get(id)).await?.ok_or_else(missing)
    }

    /// Fails if the collector came first, so no clock decides whether an object in use survives.
    pub(super) async fn give(transaction: &Db, id: &str, blob_id: &str) -> Result<()> {
        let give = sql!("UPDATE objects SET blob_id = ? WHERE id = ? AND unused_since IS NULL", blob_id, id);
        if transaction.execute(give).await? != 1 {
            return Err(Error::internal(format!("The upload of {id} took too long.")));
        }
        Ok(())
    }

    /// Marks the objects that no blob has, and deletes those that were marked long ago.
    pub(super) async fn collect(&self, db: &Db, now: Timestamp) -> Result<()> {
        let unused = sql!("WHERE blob_id IS NULL AND unused_since IS NULL AND created_at < ?", now - LONGEST_UPLOAD);
        db.execute(sql!("UPDATE objects SET unused_since = ?", now).then(unused)).await?;
        loop {
            let due = sql!("WHERE blob_id IS NULL AND unused_since < ? LIMIT ?", now - GRACE, BATCH);
            let due: Vec<Object> = db.all(due).await?;
            if due.is_empty() {
                return Ok(());
            }
            // A few at a time, so that requests that people wait for still get through.
            for few in due.chunks(REQUESTS / 4) {
                try_join_all(few.iter().map(|object| self.ask(self.folder.delete(&object.id)))).await?;
            }
            let ids = Sql::among("id", due.iter().map(|object| &object.id));
            db.delete_all::<Object>(sql!("WHERE").then(ids)).await?;
        }
    }

    async fn ask<T>(&self, request: impl Future<Output = Result<T, Diagnostic>>) -> Result<T> {
        let _permit = self.requests.acquire().await;
        request.await.map_err(failure)
    }
}

fn failure(error: Diagnostic) -> Error {
    let hint = error.hint.as_ref().map(|hint| format!(" Hint: {hint}.")).unwrap_or_default();
    Error::new(StatusCode::SERVICE_UNAVAILABLE, format!("The object storage failed. {error}{hint}"))
}
