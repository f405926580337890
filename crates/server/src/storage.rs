//! Where the data is, and opening it.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;

use oxisol_context::Context;
use oxisol_os::Access;

use crate::error::{Error, Result};
use crate::store::{DataKey, Db, Fact, Keys, MasterKey, Use, sql};

const SQLITE_FILE: &str = "oxisol.db";
const LOCK_FILE: &str = "lock";

#[derive(Clone)]
pub struct Storage {
    pub folder: PathBuf,
    /// A PostgreSQL URL. Without one, the database is a file in the folder.
    pub database: Option<String>,
    /// `s3://bucket/prefix`. Without one, states, plans and uploads are in the database.
    pub bucket: Option<String>,
    pub key: KeySource,
}

#[derive(Clone)]
pub enum KeySource {
    /// Made with a new database.
    File(PathBuf),
    Given(MasterKey),
}

impl KeySource {
    pub(crate) fn read(&self, context: &Context, may_create: bool) -> Result<MasterKey> {
        match self {
            Self::File(path) => MasterKey::from_file(context, path, may_create),
            Self::Given(key) => Ok(key.clone()),
        }
    }
}

impl Storage {
    /// For a server. Creates what is missing, and migrates the database.
    pub(crate) async fn open(&self, context: &Context) -> Result<(Db, Keys)> {
        let db = self.open_database(context, Use::Serve).await?;
        refuse_if_moved(&db).await?;
        let is_new = db.count::<DataKey>(sql!("")).await? == 0;
        let keys = Keys::load(&db, &self.key.read(context, is_new)?).await?;
        Ok((db, keys))
    }

    /// For a command. Creates nothing.
    pub(crate) async fn visit(&self, context: &Context) -> Result<(Db, Keys)> {
        let db = self.open_database(context, Use::Visit).await?;
        refuse_if_moved(&db).await?;
        let keys = Keys::read(&db, &self.key.read(context, false)?).await?;
        Ok((db, keys))
    }

    pub(crate) async fn open_database(&self, context: &Context, purpose: Use) -> Result<Db> {
        if let Some(url) = &self.database {
            return Db::open_postgres(context, url, purpose).await;
        }
        if purpose == Use::Visit {
            self.require_sqlite_file(context)?;
        } else {
            // SQLite gives its other files this one's mode.
            self.create(context, SQLITE_FILE)?;
        }
        Db::open_sqlite(&context.resolve(&self.folder).join(SQLITE_FILE), purpose).await
    }

    pub(crate) fn require_sqlite_file(&self, context: &Context) -> Result<()> {
        if !context.resolve(&self.folder).join(SQLITE_FILE).exists() {
            return Err(Error::internal(format!("{} holds no server's data. Check -data.", self.folder.display())));
        }
        Ok(())
    }

    /// Keeps servers, and commands that need them stopped, from the folder until the file is closed.
    pub(crate) fn lock_folder(&self, context: &Context) -> Result<File> {
        let file = self.create(context, LOCK_FILE)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::Error(error)) => Err(self.failure(error)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::internal(format!("A server is running on the folder {}.", self.folder.display())))
            }
        }
    }

    /// Opens a file of the folder. Either is made if it is missing, for its owner only.
    fn create(&self, context: &Context, name: &str) -> Result<File> {
        let folder = context.resolve(&self.folder);
        oxisol_os::create_private_folder(&folder).map_err(|error| self.failure(error))?;
        Access::PrivateFile
            .options()
            .create(true)
            .append(true)
            .open(folder.join(name))
            .map_err(|error| self.failure(error))
    }

    pub(crate) fn failure(&self, error: io::Error) -> Error {
        Error::internal(format!("Cannot use the folder {}: {error}.", self.folder.display()))
    }
}

/// Two servers would each think that they hold a workspace's lock.
async fn refuse_if_moved(db: &Db) -> Result<()> {
    if let Some(when) = Fact::Moved.read(db).await? {
        return Err(Error::internal(format!("This data was moved to PostgreSQL at {when}. Give that as -database.")));
    }
    Ok(())
}
