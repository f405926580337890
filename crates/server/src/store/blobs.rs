//! States, plans and uploads, sealed. Each belongs to a workspace, and goes with it.

use std::sync::Arc;

use bytes::Bytes;
use tokio::task::spawn_blocking;

use super::sql::record;
use super::{Db, Keys, sql};
use crate::error::{Error, Result};

record!(Blob in blobs { id: String, workspace_id: String, sealed: Vec<u8> });

pub(crate) struct Blobs {
    keys: Arc<Keys>,
}

impl Blobs {
    pub(crate) fn new(keys: Arc<Keys>) -> Self {
        Self { keys }
    }

    /// Does the slow part of storing, before the transaction in which [`Blob::keep`] makes it count.
    pub(crate) async fn stage(&self, workspace_id: &str, id: String, bytes: Bytes) -> Result<Blob> {
        let (keys, workspace_id) = (self.keys.clone(), workspace_id.to_owned());
        spawn_blocking(move || Ok(Blob { sealed: keys.seal(&id, &bytes)?, id, workspace_id })).await?
    }

    pub(crate) async fn find(&self, db: &Db, id: &str) -> Result<Option<Bytes>> {
        let Some(blob) = db.find::<Blob>(sql!("WHERE id = ?", id)).await? else { return Ok(None) };
        let keys = self.keys.clone();
        spawn_blocking(move || Ok(Some(keys.open(&blob.id, &blob.sealed)?.into()))).await?
    }

    /// For a blob that a record promises. Its absence is a fault, which no client may take for "there is none".
    pub(crate) async fn get(&self, db: &Db, id: &str) -> Result<Bytes> {
        self.find(db, id).await?.ok_or_else(|| Error::internal(format!("The stored bytes of {id} are missing.")))
    }
}

impl Blob {
    /// Replaces any blob with the same id.
    pub(crate) async fn keep(&self, transaction: &Db) -> Result<()> {
        transaction.delete::<Self>(&self.id).await?;
        transaction.insert(self).await
    }
}
