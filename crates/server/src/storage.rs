//! Where the data is, and opening it.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::store::{DataKey, Db, Fact, Keys, MasterKey, Use, sql};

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
    pub(crate) fn read(&self, may_create: bool) -> Result<MasterKey> {
        match self {
            Self::File(path) => MasterKey::from_file(path, may_create),
            Self::Given(key) => Ok(key.clone()),
        }
    }
}

impl Storage {
    pub(crate) fn sqlite_file(&self) -> PathBuf {
        self.folder.join("oxisol.db")
    }

    /// For a server. Creates what is missing, and migrates the database.
    pub(crate) async fn open(&self) -> Result<(Db, Keys)> {
        let db = self.open_database(Use::Serve).await?;
        refuse_if_moved(&db).await?;
        let keys = Keys::load(&db, &self.key.read(db.count::<DataKey>(sql!("")).await? == 0)?).await?;
        Ok((db, keys))
    }

    /// For a command. Creates nothing.
    pub(crate) async fn visit(&self) -> Result<(Db, Keys)> {
        let db = self.open_database(Use::Visit).await?;
        refuse_if_moved(&db).await?;
        let keys = Keys::read(&db, &self.key.read(false)?).await?;
        Ok((db, keys))
    }

    pub(crate) async fn open_database(&self, purpose: Use) -> Result<Db> {
        if let Some(url) = &self.database {
            return Db::open_postgres(url, purpose).await;
        }
        if purpose == Use::Visit {
            self.require_sqlite_file()?;
        } else {
            // SQLite gives its other files this one's mode.
            self.create(self.sqlite_file())?;
        }
        Db::open_sqlite(&self.sqlite_file(), purpose).await
    }

    pub(crate) fn require_sqlite_file(&self) -> Result<()> {
        let missing = || Error::internal(format!("{} holds no server's data. Check -data.", self.folder.display()));
        self.sqlite_file().exists().then_some(()).ok_or_else(missing)
    }

    /// Keeps servers, and commands that need them stopped, from the folder until the file is closed.
    pub(crate) fn lock_folder(&self) -> Result<File> {
        let file = self.create(self.folder.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::Error(error)) => Err(self.failure(error)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::internal(format!("A server is running on the folder {}.", self.folder.display())))
            }
        }
    }

    /// Opens a file of the folder. Either is made if it is missing, for its owner only.
    fn create(&self, path: PathBuf) -> Result<File> {
        let folder = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        folder
            .and_then(|()| File::options().create(true).append(true).mode(0o600).open(path))
            .map_err(|error| self.failure(error))
    }

    pub(crate) fn failure(&self, error: io::Error) -> Error {
        Error::internal(format!("Cannot use the folder {}: {error}.", self.folder.display()))
    }
}

/// Two servers would each think that they hold a workspace's lock.
async fn refuse_if_moved(db: &Db) -> Result<()> {
    let refusal =
        |when| Error::internal(format!("This data was moved to PostgreSQL at {when}. Give that as -database."));
    Fact::Moved.read(db).await?.map(refusal).map_or(Ok(()), Err)
}
