//! What a database records about the installation itself.

use super::column::stored_as_words;
use super::sql::record;
use super::{Db, sql};
use crate::error::Result;

oxisol_tfe::words! {
    pub(crate) enum Fact {
        /// A random id, which its bucket holds too.
        Installation = "installation",
        /// Where its objects were first put.
        Bucket = "bucket",
        /// When its data went to another database.
        Moved = "moved",
        /// When it was copied from a server that went on. Until a start has ended them, its unfinished runs are stale.
        Copied = "copied",
        /// When the secrets of the runs of an earlier release were remembered.
        SecretsRemembered = "secrets-remembered",
    }
}

stored_as_words!(Fact);

record!(Recorded in facts { id: Fact, value: String });

impl Fact {
    pub(crate) async fn read(self, db: &Db) -> Result<Option<String>> {
        Ok(db.find::<Recorded>(sql!("WHERE id = ?", self)).await?.map(|fact| fact.value))
    }

    /// The first value stays, and is given.
    pub(crate) async fn establish(self, db: &Db, value: String) -> Result<String> {
        db.insert_if_new(&Recorded { id: self, value }).await?;
        Ok(db.one::<Recorded>(sql!("WHERE id = ?", self)).await?.value)
    }

    pub(crate) async fn forget(self, db: &Db) -> Result<()> {
        db.delete_all::<Recorded>(sql!("WHERE id = ?", self)).await.map(drop)
    }
}
