//! States, plans and uploads, sealed, in the database or in a bucket. Each belongs to a workspace, and goes with it.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use oxisol_context::Context;
use tokio::task::spawn_blocking;

use super::bucket::Bucket;
use super::sql::record;
use super::{Db, Keys, sql};
use crate::error::{Error, Result};

record!(Blob in blobs {
    id: String,
    workspace_id: String,
    /// Only on what the retention rule may delete.
    aging_since: Option<Timestamp>,
    object_id: Option<String>,
    /// Empty where an object has the bytes.
    sealed: Vec<u8>,
});

pub(crate) struct Blobs {
    db: Db,
    keys: Arc<Keys>,
    bucket: Option<Bucket>,
}

impl Blobs {
    pub(crate) async fn open(context: &Context, db: &Db, keys: Arc<Keys>, bucket_url: Option<&str>) -> Result<Self> {
        Ok(Self { bucket: Bucket::attach(context, db, bucket_url).await?, db: db.outside(), keys })
    }

    /// Does the slow part of storing, before the transaction in which [`Blob::keep`] makes it count.
    pub(crate) async fn stage(&self, workspace_id: &str, id: String, bytes: Bytes) -> Result<Blob> {
        let blob = self.seal(workspace_id, id, bytes).await?;
        self.place(&self.db, blob).await
    }

    /// For what is small and is made within a transaction, which must not wait for a bucket. It stays in the database.
    pub(crate) async fn seal(&self, workspace_id: &str, id: String, bytes: Bytes) -> Result<Blob> {
        let keys = self.keys.clone();
        let place = id.clone();
        let sealed = spawn_blocking(move || keys.seal(&place, &bytes)).await??;
        Ok(Blob { id, workspace_id: workspace_id.into(), aging_since: None, object_id: None, sealed })
    }

    /// Moves its bytes to the bucket, if there is one.
    pub(super) async fn place(&self, db: &Db, mut blob: Blob) -> Result<Blob> {
        if let Some(bucket) = &self.bucket {
            blob.object_id = Some(bucket.put(db, &blob.workspace_id, std::mem::take(&mut blob.sealed)).await?);
        }
        Ok(blob)
    }

    /// The reverse of [`Self::place`].
    pub(super) async fn fetch(&self, mut blob: Blob) -> Result<Blob> {
        let Some(object_id) = blob.object_id.take() else { return Ok(blob) };
        let Some(bucket) = &self.bucket else {
            return Err(Error::internal(format!("{} is in a bucket, and this replica has no -storage.", blob.id)));
        };
        blob.sealed = bucket.get(&object_id).await?.into();
        Ok(blob)
    }

    /// None only if the database has no such blob. An object that is missing is an error.
    pub(crate) async fn find(&self, db: &Db, id: &str) -> Result<Option<Bytes>> {
        let Some(blob) = db.find::<Blob>(sql!("WHERE id = ?", id)).await? else { return Ok(None) };
        let blob = self.fetch(blob).await?;
        let keys = self.keys.clone();
        let plain = spawn_blocking(move || keys.open(&blob.id, &blob.sealed)).await??;
        Ok(Some(plain.into()))
    }

    /// For a blob that a record promises. Its absence is a fault, which no client may take for "there is none".
    pub(crate) async fn get(&self, db: &Db, id: &str) -> Result<Bytes> {
        self.find(db, id).await?.ok_or_else(|| Error::internal(format!("The stored bytes of {id} are missing.")))
    }

    /// Deletes the objects of deleted blobs and of abandoned uploads, in time.
    pub(crate) async fn collect(&self, now: Timestamp) -> Result<()> {
        let Some(bucket) = &self.bucket else { return Ok(()) };
        bucket.collect(&self.db, now).await
    }
}

impl Blob {
    /// Puts it under the retention rule.
    pub(crate) fn aging(self) -> Self {
        Self { aging_since: Some(Timestamp::now()), ..self }
    }

    /// Replaces any blob with the same id.
    pub(crate) async fn keep(&self, transaction: &Db) -> Result<()> {
        transaction.delete::<Self>(&self.id).await?;
        self.keep_if_new(transaction).await
    }

    pub(crate) async fn keep_if_new(&self, transaction: &Db) -> Result<()> {
        let is_new = transaction.insert_if_new(self).await?;
        if is_new && let Some(object_id) = &self.object_id {
            Bucket::give(transaction, object_id, &self.id).await?;
        }
        Ok(())
    }
}
